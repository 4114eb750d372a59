package images

import (
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/portyard/portyard/internal/base/wait"
	"github.com/portyard/portyard/internal/sandbox/engine"
	"github.com/portyard/portyard/internal/sandbox/platform"
)

// lines is a writer that hands on what it gets.
type lines chan string

func (l lines) Write(data []byte) (int, error) {
	l <- strings.TrimSpace(string(data))
	return len(data), nil
}

func TestAKilledBuildIsSweptAndALiveOneIsNot(t *testing.T) {
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	l := &Library{Engine: engine.New(engine.Config{Host: engine.Local{}})}
	l.Engine.Capabilities = &engine.Capabilities{Name: "false"}
	// Like mmdebstrap, it makes a root in TMPDIR and, if it may, mounts something there.
	const script = `root=$(mktemp -d "$TMPDIR/mmdebstrap.XXXXXX"); mkdir "$root/dev"
mount -t tmpfs none "$root/dev" 2>/dev/null; : >"$root/dev/file"; echo $$; exec sleep 600`
	said, ended := make(lines, 8), make(chan error)
	go func() {
		layer := platform.Layer{Files: map[string][]byte{platform.BuildScript: []byte(script)}}
		ended <- l.buildRoot(t.Context(), layer, Image{Profile: &platform.Profile{}}, said)
	}()
	var pid int
	select {
	case line := <-said:
		pid, _ = strconv.Atoi(line)
	case err := <-ended:
		t.Fatal(err)
	}
	group, err := syscall.Getpgid(pid)
	if pid == 0 || err != nil || group == syscall.Getpgrp() {
		t.Fatalf("the build is process %d of group %d: %v", pid, group, err)
	}
	sweep := func() int {
		removed, err := l.SweepBuilds(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		return removed
	}
	if sweep() != 0 {
		t.Error("a live build was swept")
	}
	if err := syscall.Kill(-group, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	if <-ended == nil {
		t.Fatal("the killed build reported no error")
	}
	if left, _ := filepath.Glob(temp + "/*/tmp/mmdebstrap.*"); len(left) != 1 {
		t.Fatalf("the killed build left %v", left)
	}
	// The kernel frees the lock a moment after it has closed the output.
	for tries := 0; sweep() == 0 && tries < 100; tries++ {
		wait.For(t.Context(), 100*time.Millisecond)
	}
	if left, _ := os.ReadDir(temp); len(left) > 0 {
		t.Errorf("the sweep left %v", left)
	}
}

func TestABuiltRootIsImportedAndLeavesNothing(t *testing.T) {
	l, temp := privateLibrary(t, "127.0.0.1:1"), t.TempDir()
	t.Setenv("TMPDIR", temp)
	layer := platform.Layer{Files: map[string][]byte{platform.BuildScript: []byte(`mktemp -d && tar -cf "$1" ` + platform.BuildScript)}}
	img := Image{Name: prefix + "debian:built", Profile: &platform.Profile{Arch: platform.RISCV64}}
	if err := l.buildRoot(t.Context(), layer, img, io.Discard); err != nil {
		t.Fatal(err)
	}
	if left, _ := os.ReadDir(temp); len(left) > 0 || l.find(t.Context(), img.Name).arch != platform.RISCV64 {
		t.Errorf("it left %v, and made %+v", left, l.find(t.Context(), img.Name))
	}
}

func TestASilentBuildStillShowsProgress(t *testing.T) {
	shown := make(chan string)
	log := showBuildLog(time.Millisecond, func(line string) {
		select {
		case shown <- line:
		default:
		}
	})
	defer log.Stop()
	_, _ = io.WriteString(log, "I: importing the image\n")
	for seen := 0; seen < 3; {
		if strings.HasSuffix(<-shown, ": importing the image") {
			seen++
		}
	}
}
