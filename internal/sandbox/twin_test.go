package sandbox_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/internal/sandbox/platform"
	"github.com/portyard/portyard/internal/testing/testbed"
	"github.com/portyard/portyard/protocol"
)

// underQEMU is a C program that prints whether it is emulated and then runs its arguments. QEMU's
// hypervisor leaf spells TCG.
const underQEMU = `#include <cpuid.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
int main(int argc, char **argv) {
  unsigned a, b, c, d;
  __cpuid(0x40000000, a, b, c, d);
  printf("%s %s\n", argv[0], memcmp(&b, "TCG", 3) ? "native" : "emulated");
  fflush(stdout);
  return argc > 1 ? execvp(argv[1], argv + 1) : 7;
}
`

func TestTwin(t *testing.T) {
	needLayer(t)
	pool := testbed.Sandboxes(t)
	dir := testbed.Tree(t, map[string]string{"where.c": underQEMU})
	box := open(t, pool, sandbox.Spec{Arch: sandbox.AMD64, Dir: dir, CPU: "rv64,v=true", BareISA: "rv64gc"})
	run(t, box, "cc where.c -o where; cp where /tmp/outside")

	t.Run("it is amd64, with the riscv64 box's environment", func(t *testing.T) {
		if got := run(t, box, "uname -m; dpkg --print-architecture; bash -c 'echo $HOSTTYPE'"); got != "x86_64\namd64\nx86_64" {
			t.Errorf("the box calls itself %q", got)
		}
		const same = "env | grep -v riscv64 | sort; pwd; ulimit -a; cat /etc/apt/sources.list; cc -dumpversion"
		if diff := cmp.Diff(run(t, open(t, pool, sandbox.Spec{}), same), run(t, box, same)); diff != "" {
			t.Errorf("-riscv64 +amd64:\n%s", diff)
		}
	})
	t.Run("a bare box has what was installed, and no network", func(t *testing.T) {
		install(t, box, "libdaemon-dev")
		run(t, box, `echo 'int daemon_set_verbosity(int); int main() { daemon_set_verbosity(0); }' | cc -xc - -ldaemon -o linked`)
		if got := run(t, bare(t, box, "rv64gc"), "./linked; ls /sys/class/net"); got != "lo" {
			t.Errorf("the bare box has the network devices %q", got)
		}
	})
	t.Run("only the tree's programs are emulated, and only when asked", func(t *testing.T) {
		const script = "./where /tmp/outside sh -c './where ./where'"
		for emulated, want := range map[bool]string{
			false: "./where native\n/tmp/outside native\n./where native\n./where native\n",
			true:  "./where emulated\n/tmp/outside native\n./where emulated\n./where emulated\n",
		} {
			if got, exit := try(t, box, sandbox.Command{Script: script, Emulated: emulated}); got != want || exit.Code != 7 {
				t.Errorf("Emulated %v: got %q and %d, want %q and 7", emulated, got, exit.Code, want)
			}
		}
	})
	t.Run("a broken emulator is an error, and no failure of the script", func(t *testing.T) {
		run(t, box, "rm "+sandbox.EmulatorPath)
		if _, err := box.Exec(t.Context(), sandbox.Command{Script: "./where", Emulated: true}); !errors.Is(err, sandbox.ErrNoTwin) {
			t.Errorf("got %v, want ErrNoTwin", err)
		}
	})
	t.Run("its image is listed as current", func(t *testing.T) {
		env, err := box.Environment(t.Context(), nil)
		stored, listErr := pool.Images(t.Context())
		if !slices.ContainsFunc(stored, func(img sandbox.StoredImage) bool { return img.Name == env.Image && img.Current }) {
			t.Errorf("%s (%v) is not current among %v (%v)", env.Image, err, stored, listErr)
		}
	})
}

func TestTwinHasTheSameGoWithItsLibraryCompiled(t *testing.T) {
	needLayer(t)
	pool := testbed.Sandboxes(t)
	spec := sandbox.Spec{Toolchains: []protocol.Toolchain{protocol.ToolchainGo}, Dir: testbed.Tree(t, map[string]string{
		"go.mod":  "module hello\n\ngo 1.21\n",
		"main.go": "package main\n\nimport (\n\"fmt\"\n\"runtime\"\n)\n\nfunc main() { fmt.Println(runtime.GOARCH) }\n",
	})}
	const same = "go env GOVERSION GOROOT GOCACHE GOMODCACHE CGO_ENABLED"
	want := run(t, open(t, pool, spec), same) + "\nhello\namd64"
	spec.Arch = sandbox.AMD64
	box := open(t, pool, spec)
	// With -v, go build names every package that it compiles.
	if got := run(t, box, same+"; go build -trimpath -v .; ./hello"); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	// Only an emulator prints its version in place of running the program.
	emulated := sandbox.Command{Script: "go run .", Emulated: true, Env: map[string]string{"QEMU_VERSION": "1"}}
	if got, _ := try(t, box, emulated); !strings.HasPrefix(got, "qemu-x86_64 version") {
		t.Errorf("go run did not start the emulator: %q", got)
	}
}

func TestWhereThereIsNoTwinOpenSaysSoWithoutAnEngine(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	emulator := func(context.Context) error { return nil }
	amd64 := sandbox.Config{Emulator: emulator, Accelerate: true}
	for name, test := range map[string]struct {
		cfg  sandbox.Config
		spec sandbox.Spec
	}{
		"a board":          {cfg: sandbox.Config{Accelerate: true}},
		"an arm64 host":    {cfg: sandbox.Config{Emulator: emulator}},
		"the user's image": {amd64, sandbox.Spec{Image: "localhost/mine"}},
		"another platform": {amd64, sandbox.Spec{Platform: platform.Alpine}},
	} {
		t.Run(name, func(t *testing.T) {
			test.cfg.CacheDir, test.spec.Arch = t.TempDir(), sandbox.AMD64
			pool, err := sandbox.New(t.Context(), test.cfg)
			if err != nil {
				t.Fatal(err)
			}
			defer pool.Close()
			if _, err := pool.Open(t.Context(), test.spec); !errors.Is(err, sandbox.ErrNoTwin) {
				t.Errorf("got %v, want ErrNoTwin", err)
			}
		})
	}
}
