package sandbox_test

import (
	"bytes"
	"io"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/portyard/portyard/internal/port/verify"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/internal/sandbox/platform"
	"github.com/portyard/portyard/internal/testing/testbed"
	"github.com/portyard/portyard/protocol"
)

// standInApk installs the archives in /srv, and takes any other name for an empty package.
const standInApk = `#!/bin/sh
set -e
if [ "$1" = update ]; then cd /srv; exec tar -czf "$4/APKINDEX.0.tar.gz" APKINDEX; fi
shift 3
for name; do
  [ ! -e "/srv/$name.tar" ] || tar -xf "/srv/$name.tar" -C /
  printf 'P:%s\nV:1.0-r0\n\n' "$name" >>/lib/apk/db/installed
done
`

// muslRootScript lays out Debian's BusyBox and musl as Alpine's mini root does. The package greet has
// a library, with a date long past, which the program /srv/hello needs.
const muslRootScript = `mkdir -p /tmp/root /tmp/greet/usr/lib && cd /tmp/root
mkdir -p bin etc/apk lib/apk/db srv tmp usr/lib && cp /usr/bin/busybox /workspace/apk bin/
for name in $(busybox --list); do [ -e bin/$name ] || ln -s busybox bin/$name; done
cp -L /lib/ld-musl-riscv64.so.1 lib/
echo ID=alpine >etc/os-release; : >lib/apk/db/installed
echo https://first.example/alpine/v3.22/main >etc/apk/repositories
printf 'P:greet\nV:1.0-r0\np:so:libgreet.so.1=1\n\n' >srv/APKINDEX
echo 'int greet(void) { return 0; }' | musl-gcc -shared -fPIC -Wl,-soname,libgreet.so.1 -xc - -o /tmp/greet/usr/lib/libgreet.so.1
echo 'int greet(void); int main(void) { return greet(); }' | musl-gcc -xc - -xnone /tmp/greet/usr/lib/libgreet.so.1 -o srv/hello
tar -cf srv/greet.tar --mtime=2001-01-01 -C /tmp/greet usr
tar -cf /workspace/$(date +%s%N).tar .`

func TestAlpinesScriptsOnBusyBoxAndMusl(t *testing.T) {
	dir := testbed.Tree(t, map[string]string{"apk": standInApk})
	maker := open(t, testbed.Sandboxes(t), sandbox.Spec{Dir: dir})
	install(t, maker, "busybox-static", "musl-tools")
	run(t, maker, muslRootScript)
	roots, _ := filepath.Glob(dir + "/*.tar")
	t.Setenv("PORTYARD_ALPINE_ROOTFS", roots[0])
	t.Setenv("PORTYARD_ALPINE_MIRROR", "http://second.example/alpine/")
	t.Setenv("PORTYARD_CACHE_DIR", t.TempDir())

	var progress bytes.Buffer
	t.Cleanup(func() {
		for _, name := range regexp.MustCompile(`localhost/portyard/alpine:[\w-]+`).FindAllString(progress.String(), -1) {
			_ = exec.Command("podman", "rmi", name).Run()
		}
	})
	tree := verify.Folder{Local: t.TempDir(), InBox: sandbox.Workspace}
	box := open(t, testbed.Sandboxes(t), sandbox.Spec{Platform: platform.Alpine, Dir: tree.Local, Progress: &progress})
	if got := run(t, box, "cp /srv/hello .; cat /etc/apk/repositories"); got != "http://second.example/alpine/v3.22/main" {
		t.Errorf("the repositories are %q", got)
	}
	env, err := box.Environment(t.Context(), []string{"greet"})
	if err != nil || env.Tools["cmake"] == "" || env.Packages["greet"] != "1.0-r0" {
		t.Errorf("got %+v, %v", env, err)
	}
	load := func() *verify.Outputs {
		t.Helper()
		outputs, err := verify.Inspect(t.Context(), &verify.Baseline{}, nil, tree)
		if err == nil {
			err = outputs.Load(t.Context(), func() (sandbox.Box, error) { return box.Bare(t.Context(), "") }, verify.DefaultISA, io.Discard)
		}
		if err != nil {
			t.Fatal(err)
		}
		return outputs
	}
	if got := load(); got.Cause != protocol.CauseMissingLibrary || !strings.Contains(got.Verification.Reason, "libgreet") {
		t.Errorf("without its library: %q, %s", got.Cause, got.Verification.Reason)
	}
	install(t, box, "greet")
	if got := load(); got.Cause != "" || got.Verification.Loaded != 1 {
		t.Errorf("with its library installed: %q, %+v", got.Cause, got.Verification)
	}
}
