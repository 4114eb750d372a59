package sandbox_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	agentnode "github.com/portyard/portyard/agent-node"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/internal/sandbox/platform"
	"github.com/portyard/portyard/internal/testing/testbed"
	"github.com/portyard/portyard/protocol"
)

// smallRoot returns the archive of a riscv64 root that is only BusyBox, and calls itself Alpine.
func smallRoot(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	box := open(t, testbed.Sandboxes(t), sandbox.Spec{Dir: dir})
	install(t, box, "busybox-static")
	name := fmt.Sprint("root-", time.Now().UnixNano(), ".tar")
	run(t, box, `mkdir -p /tmp/root && cd /tmp/root && mkdir bin etc tmp && cp /usr/bin/busybox bin/ && echo ID=alpine >etc/os-release
		for name in $(busybox --list); do [ -e bin/$name ] || ln -s busybox bin/$name; done
		tar -cf /workspace/`+name+" .")
	return filepath.Join(dir, name)
}

func wantUnavailable(t *testing.T, err error, parts ...string) {
	t.Helper()
	if protocol.CauseOf(err, "") != protocol.CauseImage {
		t.Fatalf("got %v, want an unavailable image", err)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("%q is not in: %v", part, err)
		}
	}
}

func TestImages(t *testing.T) {
	archive := smallRoot(t)

	t.Run("the user's own", func(t *testing.T) {
		pool := testbed.Sandboxes(t)
		name := fmt.Sprint("localhost/portyard-test:", time.Now().UnixNano())
		root, err := os.ReadFile(archive)
		if err != nil {
			t.Fatal(err)
		}
		if err := pool.Import(t.Context(), name, bytes.NewReader(root)); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { podman(t, "rmi", name) })

		_, err = pool.Open(t.Context(), sandbox.Spec{Image: name, Dir: t.TempDir()})
		wantUnavailable(t, err, "holds alpine", "--platform")
		_, err = pool.Open(t.Context(), sandbox.Spec{Image: "--privileged", Dir: t.TempDir()})
		wantUnavailable(t, err, "not the name of an image")

		var progress bytes.Buffer
		box := open(t, pool, sandbox.Spec{Image: name, Platform: platform.Alpine, Progress: &progress})
		if got := run(t, bare(t, box, ""), "uname -m"); got != "riscv64" {
			t.Errorf("uname says %q", got)
		}
		if !strings.Contains(progress.String(), "all but Go is emulated") {
			t.Errorf("nothing says that it is emulated: %q", &progress)
		}
	})

	t.Run("Alpine without its root says what to set", func(t *testing.T) {
		t.Setenv("PORTYARD_ALPINE_ROOTFS", filepath.Join(t.TempDir(), "absent.tar.gz"))
		_, err := testbed.Sandboxes(t).Prepare(t.Context(), sandbox.Spec{Platform: platform.Alpine})
		wantUnavailable(t, err, "absent.tar.gz", "PORTYARD_ALPINE_ROOTFS")
	})

	// This root has no apk, so it makes the first of Alpine's two images, and the second fails.
	t.Run("a node takes what another built, unless asked to refresh", func(t *testing.T) {
		t.Setenv("PORTYARD_ALPINE_ROOTFS", archive)
		store := &folderStore{dir: t.TempDir(), published: make(chan string, 2)}
		prepare := func(freshAfter time.Time) string {
			pool, err := agentnode.Sandboxes(t.Context(), agentnode.Config{Home: t.TempDir(), Images: store})
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { pool.Close() })
			var progress bytes.Buffer
			_, err = pool.Prepare(t.Context(), sandbox.Spec{Platform: platform.Alpine, Progress: &progress, FreshAfter: freshAfter})
			wantUnavailable(t, err, "apk: not found", "PORTYARD_ALPINE_MIRROR")
			return progress.String()
		}
		prepare(time.Time{})
		var name string
		select {
		case key := <-store.published:
			name = "localhost/portyard/alpine:" + strings.TrimPrefix(key, "alpine-")
		case <-time.After(2 * time.Minute):
			t.Fatal("no image was published")
		}
		t.Cleanup(func() { _ = exec.Command("podman", "rmi", name).Run() })

		podman(t, "rmi", name)
		if progress := prepare(time.Time{}); !strings.Contains(progress, "Loading the image "+name) {
			t.Errorf("the second node said:\n%s", progress)
		}
		if progress := prepare(time.Now()); !strings.Contains(progress, "Building the image "+name) {
			t.Errorf("the refreshing node said:\n%s", progress)
		}
	})
}

// folderStore keeps a fleet's images in a folder.
type folderStore struct {
	dir       string
	published chan string
}

func (s *folderStore) Fetch(_ context.Context, key, path string) (bool, error) {
	content, err := os.ReadFile(filepath.Join(s.dir, key))
	if err != nil {
		return false, nil
	}
	return true, os.WriteFile(path, content, 0o644)
}

func (s *folderStore) Publish(_ context.Context, key, path string) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	defer func() { s.published <- key }()
	return os.WriteFile(filepath.Join(s.dir, key), content, 0o644)
}

func TestAMissingEngineSaysWhatToInstall(t *testing.T) {
	tools := t.TempDir()
	for _, name := range []string{"sh", "id", "nproc", "awk", "cat", "grep", "uname"} {
		path, err := exec.LookPath(name)
		if err != nil {
			t.Fatal(err)
		}
		if err := os.Symlink(path, filepath.Join(tools, name)); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", tools)
	pool, err := sandbox.New(t.Context(), sandbox.Config{CacheDir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	defer pool.Close()
	checks := pool.Diagnose(t.Context(), sandbox.Spec{})
	if len(checks) != 1 || checks[0].State != sandbox.CheckFailed || !strings.Contains(checks[0].Detail, "install podman") {
		t.Errorf("got %+v", checks)
	}
}
