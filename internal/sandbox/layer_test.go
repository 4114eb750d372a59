package sandbox_test

import (
	"bytes"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/internal/testing/testbed"
	"github.com/portyard/portyard/protocol"
)

func needLayer(t *testing.T) {
	t.Helper()
	if runtime.GOARCH != "amd64" {
		t.Skip("the host-speed layer is for amd64 hosts")
	}
}

func bare(t *testing.T, box sandbox.Box, isa string) sandbox.Box {
	t.Helper()
	second, err := box.Bare(t.Context(), isa)
	return closeLater(t, second, err)
}

// sameEitherWay runs a script with and without the layer, and returns the output that both must give.
func sameEitherWay(t *testing.T, files map[string]string, script string, toolchains ...protocol.Toolchain) string {
	t.Helper()
	needLayer(t)
	pool := testbed.Sandboxes(t)
	fast := run(t, open(t, pool, sandbox.Spec{Dir: testbed.Tree(t, files), Toolchains: toolchains}), script)
	slow := run(t, open(t, pool, sandbox.Spec{Dir: testbed.Tree(t, files), Toolchains: toolchains, NoAccel: true}), script)
	if diff := cmp.Diff(slow, fast); diff != "" {
		t.Errorf("the layer shows (-emulated +host speed):\n%s", diff)
	}
	return fast
}

func TestTheLayerDoesNotShow(t *testing.T) {
	files := map[string]string{
		"lib.c":      "int answer(void) { return 42; }\n",
		"main.cc":    "#include <cassert>\n#include <cstdio>\n#include <local.h>\nint main() { assert(answer()); std::printf(\"%d\\n\", answer()); }\n",
		"host.cmake": "execute_process(COMMAND uname -m)\n",
	}
	output := sameEitherWay(t, files, `
		uname -m; dpkg --print-architecture; cc -dumpmachine; c++ --version | head -n 1
		bash -c 'echo $HOSTTYPE $MACHTYPE'
		echo 'all: ; @echo $(MAKE_HOST)' | make -f -
		perl -MConfig -MData::Dumper -e 'print "$Config{archname}\n"'
		python3 -c 'import ctypes, cProfile, platform, sysconfig; print(platform.machine(), sysconfig.get_config_var("EXT_SUFFIX"))'
		pkg-config --variable pc_path pkg-config; pkg-config --libs libcrypt
		printf 'msgid ""\nmsgstr "Content-Type: text/plain; charset=ISO-8859-1"\nmsgid "a"\nmsgstr "\351"\n' >de.po
		msgfmt -o de.mo de.po 2>/dev/null; sha256sum de.mo
		cmake -P host.cmake; ls -d /usr/lib64 2>/dev/null || true
		echo 'extern "C" int answer();' >/usr/local/include/local.h
		mkdir lib; cc -g -O2 -c lib.c; ar rc lib/libanswer.a lib.o
		c++ -g -O2 -c main.cc; LIBRARY_PATH=lib c++ main.o -lanswer -o main
		sha256sum main lib/libanswer.a; ./main`)
	if strings.Contains(output, "x86") || !strings.HasSuffix(output, "\n42") {
		t.Errorf("got:\n%s", output)
	}
}

func TestToolsRunAtHostSpeed(t *testing.T) {
	needLayer(t)
	box := open(t, testbed.Sandboxes(t), sandbox.Spec{})
	const kinds = `cd /usr/bin; file -L sh bash make cmake ninja m4 perl python3 git sed apt-get as ld "$(cc -print-prog-name=cc1plus)" `
	if got := run(t, box, kinds+"| grep -v x86-64 || true"); got != "" {
		t.Errorf("emulated:\n%s", got)
	}
	if got := run(t, box, "command -v bison flex || true"); got != "" {
		t.Errorf("the layer offers %s, which no recipe installed", got)
	}

	// This module has no compiled code, but lies in riscv64's own folder.
	install(t, box, "libcommon-sense-perl")
	run(t, box, "perl -Mcommon::sense -e 1; file -L /usr/bin/perl | grep x86-64")

	install(t, box, "gperf", "libdaemon-dev", "liblocale-gettext-perl", "musl-tools", "make")
	if got := run(t, box, "file /usr/bin/gperf"); !strings.Contains(got, "x86-64") {
		t.Errorf("an installed tool is emulated: %s", got)
	}
	// Only the riscv64 perl can load this module.
	run(t, box, "perl -MLocale::gettext -e 1")
	run(t, box, `echo 'int daemon_pid_file_proc_default(); int main() { return !daemon_pid_file_proc_default(); }' >a.c; cc a.c -ldaemon -o linked
		echo 'int main() { return 0; }' >m.c; musl-gcc m.c -o on-musl`)

	second := bare(t, box, "rv64gc")
	run(t, second, "./linked; ./on-musl; gperf --version; ! test -e /lib64/ld-linux-x86-64.so.2")
	if got := run(t, second, "ls /sys/class/net"); got != "lo" {
		t.Errorf("the bare box has the network devices %q", got)
	}
}

func TestAnInstallMakesNoFontCache(t *testing.T) {
	box := open(t, testbed.Sandboxes(t), sandbox.Spec{})
	install(t, box, "fontconfig")
	const caches = "find /var/cache -path '*/fontconfig/*' -name '*.cache-*'"
	if got := run(t, box, caches); got != "" {
		t.Errorf("the install made %s", got)
	}
	if run(t, box, "fc-cache -s; "+caches) == "" {
		t.Error("a build cannot make the cache itself")
	}
}

func TestSystemdCanBeInstalled(t *testing.T) {
	box := open(t, testbed.Sandboxes(t), sandbox.Spec{})
	install(t, box, "systemd")
	run(t, bare(t, box, "rv64gc"), "systemctl --version")
}

func TestBareRefusesInstructionsBeyondTheISA(t *testing.T) {
	needLayer(t)
	// One of the three bare boxes starts before the programs are built.
	box := open(t, testbed.Sandboxes(t), sandbox.Spec{BareISA: "rv64gc_zbb"})
	run(t, box, `build() { echo "int main() { asm volatile(\"$2\" ::: \"t0\"); }" | cc -march=rv64gcv_zba_zbb -xc - -o $1; }
		build zba 'sh1add t0, t0, t0'; build zbb 'cpop t0, t0'; build v 'vsetvli t0, zero, e8, m1, ta, ma'`)
	for isa, want := range map[string]string{"rv64gc": "132 132 132", "rv64gc_zbb": "132 0 132", "rva23u64": "0 0 0"} {
		if got := run(t, bare(t, box, isa), `echo $(for p in zba zbb v; do (./$p && echo 0 || echo $?) 2>/dev/null; done)`); got != want {
			t.Errorf("on %s, programs with zba, zbb and v exit with %s; want %s", isa, got, want)
		}
	}
}

func TestAnUnusedBareBoxGoesWithItsParent(t *testing.T) {
	home := t.TempDir()
	box := open(t, homePool(t, home, "node"), sandbox.Spec{BareISA: "rv64gc"})
	run(t, box, "echo 'int main(void) { return 0; }' | cc -xc -")
	if err := box.Close(); err != nil {
		t.Fatal(err)
	}
	if left := containersOf(t, home); left != "" {
		t.Errorf("containers are left: %s", left)
	}
}

func TestGoIsNativeAndItsLibraryIsCompiled(t *testing.T) {
	needLayer(t)
	dir := testbed.Tree(t, map[string]string{
		"go.mod":  "module hello\n\ngo 1.21\n",
		"main.go": "package main\n\n// int answer(void) { return 42; }\nimport \"C\"\nimport \"fmt\"\n\nfunc main() { fmt.Println(C.answer()) }\n",
	})
	box := open(t, testbed.Sandboxes(t), sandbox.Spec{Dir: dir, Toolchains: []protocol.Toolchain{protocol.ToolchainGo}})
	promised, err := testbed.Sandboxes(t).Environment(t.Context(), protocol.EnvironmentQuery{Toolchains: []protocol.Toolchain{protocol.ToolchainGo}})
	if got, boxErr := box.Environment(t.Context(), nil); err != nil || boxErr != nil || len(got.Layers) != 2 || !cmp.Equal(got.Layers, promised.Layers) {
		t.Errorf("the box has the layers %v (%v), but %v were promised (%v)", got.Layers, boxErr, promised.Layers, err)
	}
	// With -v, go build names every package that it compiles.
	got := run(t, box, "go env GOHOSTARCH GOARCH CGO_ENABLED; go build -trimpath -v .; go build -v .; ./hello; go install -v .; cmp hello ~/go/bin/hello")
	if want := "riscv64\nriscv64\n1\nhello\nhello\n42"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestEnvironmentAndIndex(t *testing.T) {
	pool := testbed.Sandboxes(t)
	packages := []string{"make", "zlib1g-dev"}
	promised, err := pool.Environment(t.Context(), protocol.EnvironmentQuery{Packages: packages})
	if err != nil {
		t.Fatal(err)
	}
	box := open(t, pool, sandbox.Spec{})
	install(t, box, packages...)
	want := promised.Packages["make"] + " " + promised.Packages["zlib1g-dev"]
	if got := run(t, box, `dpkg-query -W -f '${Version} ' make zlib1g-dev`); got != want {
		t.Errorf("the box has the versions %q, but %q were promised", got, want)
	}
	if got, err := box.Environment(t.Context(), packages); err != nil || !cmp.Equal(got, promised) || got.Tools["gcc"] == "" {
		t.Errorf("the box says %+v, %v; the pool %+v", got, err, promised)
	}
	for _, name := range []string{"no-such-package", "make; touch /injected", "make-"} {
		var output bytes.Buffer
		exit, err := box.Install(t.Context(), []string{name}, &output)
		if err != nil || exit.Code == 0 || !strings.Contains(output.String(), "Unable to locate package") {
			t.Errorf("installing %q: %+v, %v\n%s", name, exit, err, &output)
		}
	}

	index, err := pool.Index(t.Context(), "ubuntu")
	if err != nil {
		t.Fatal(err)
	}
	files, err := index.Search(t.Context(), "zlib.h", "lib[z].so")
	for _, path := range []string{"/usr/include/zlib.h", "/usr/lib/riscv64-linux-gnu/libz.so"} {
		if !slices.Contains(files, sandbox.PackagedFile{Path: path, Package: "zlib1g-dev"}) {
			t.Errorf("%s is not among %v (%v)", path, files, err)
		}
	}
	for name, want := range map[string]bool{"zlib1g-dev": true, "libz-dev": true, "zlib-dev": false} {
		if got, err := index.Has(t.Context(), name); got != want || err != nil {
			t.Errorf("Has(%q) = %v, %v", name, got, err)
		}
	}
}
