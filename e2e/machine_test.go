package e2e_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/internal/testing/testbed"
	"github.com/portyard/portyard/protocol"
)

func TestDoctor(t *testing.T) {
	t.Parallel()
	// states maps each check to its state.
	states := func(u *user, code int) map[string]string {
		var document struct{ Checks []sandbox.Check }
		u.run(code, "doctor", "--json").decode(&document)
		all := map[string]string{}
		for _, check := range document.Checks {
			all[check.Name] = check.State
		}
		return all
	}
	u := newUser(t, nil)
	u.step("a machine that can port", func(u *user) {
		testbed.NeedContainers(u.T)
		got := states(u, 0)
		for _, name := range []string{"engine", "signals", "programs", "network", "keyring", "llm"} {
			if got[name] != sandbox.CheckOK {
				u.Errorf("got %v, want the %s check to pass", got, name)
			}
		}
	})
	newUser(t, nil).step("storage that copies every image", func(u *user) {
		testbed.NeedContainers(u.T)
		u.withOwnImageStore()
		if got := states(u, 0); got["storage"] != sandbox.CheckWarning {
			u.Errorf("got %v, want a warning about the storage", got)
		}
	})
	// This mirror is on loopback, and has no index.
	mirror := httptest.NewServer(http.NotFoundHandler())
	defer mirror.Close()
	u.env = append(u.env, "PORTYARD_DEBIAN_MIRROR="+mirror.URL)
	u.step("a mirror that only the host reaches", func(u *user) {
		testbed.NeedContainers(u.T)
		if got := states(u, 1); got["network"] != sandbox.CheckFailed || got["keyring"] != sandbox.CheckFailed {
			u.Errorf("got %v, want the network and keyring checks to fail", got)
		}
		u.env = append(u.env, "PORTYARD_SANDBOX_NETWORK=host")
		if got := states(u, 1); got["network"] != sandbox.CheckOK {
			u.Errorf("with the remedy: %v", got)
		}
	})
	u.step("bad settings", func(u *user) {
		u.env = append(u.env, "PORTYARD_SANDBOX_MEMORY=plenty", "PORTYARD_LLM_PROVIDER=nobody")
		if got := states(u, 1); got["settings"] != sandbox.CheckFailed || got["llm"] != sandbox.CheckFailed {
			u.Errorf("got %v, want the settings and llm checks to fail", got)
		}
		u.contains(u.run(1, "doctor").stdout.String(), "PORTYARD_SANDBOX_MEMORY")
		u.run(0, "runs") // It needs neither setting.
	})
}

func TestProbeFindsTheExtensionsOfAnEmulatedCPU(t *testing.T) {
	t.Parallel()
	u := newUser(t, nil)
	u.contains(u.run(2, "probe", "--target", "native", "--emulate-cpu", "rv64").stderr.String(), "a board has its own CPU")
	testbed.NeedContainers(t)
	var printed, saved protocol.Machine
	u.run(0, "probe", "--emulate-cpu", "rv64,zba=true,zbb=false", "--json").decode(&printed)
	if !slices.Contains(printed.Extensions, "zba") || slices.Contains(printed.Extensions, "zbb") {
		t.Errorf("got the extensions %v, want zba without zbb", printed.Extensions)
	}
	u.must(json.Unmarshal([]byte(u.read("home/workspace/output/machine_profile_qemu.json")), &saved))
	if !reflect.DeepEqual(printed, saved) {
		t.Errorf("it printed %+v, and saved %+v", printed, saved)
	}
}

// withOwnImageStore gives the user an empty image store and cache folder, and returns a podman that uses them.
func (u *user) withOwnImageStore() (podman func(args ...string) string) {
	if _, err := exec.LookPath("podman"); err != nil {
		u.Skip("only podman can be given an image store of its own")
	}
	// Podman limits the length of its run folder's path.
	runRoot, err := os.MkdirTemp("/tmp", "portyard-run-")
	u.must(err)
	u.Cleanup(func() { _ = os.RemoveAll(runRoot) })
	store := u.path("images")
	u.write("storage.conf", fmt.Sprintf("[storage]\ndriver = 'vfs'\ngraphroot = %q\nrootless_storage_path = %[1]q\nrunroot = %q\n", store, runRoot))
	u.env = append(u.env, "CONTAINERS_STORAGE_CONF="+u.path("storage.conf"), "PORTYARD_ENGINE=podman", "PORTYARD_CACHE_DIR="+u.path("cache"))
	podman = func(args ...string) string {
		u.Helper()
		command := exec.Command("podman", args...)
		var stderr strings.Builder
		command.Env, command.Stderr = u.env, &stderr
		output, err := command.Output()
		if err != nil {
			u.Fatalf("podman %q: %v\n%s", args, err, &stderr)
		}
		return strings.TrimSpace(string(output))
	}
	if got := podman("info", "--format", "{{.Store.GraphRoot}}"); got != store {
		u.Fatalf("podman uses the store %s, not the test's own", got)
	}
	return podman
}

func TestCleanRemovesOnlyWhatItIsAskedTo(t *testing.T) {
	if testing.Short() {
		t.Skip("it needs a container engine")
	}
	t.Parallel()
	const debian, alpine, foreign = "localhost/portyard/debian:old", "localhost/portyard/alpine:old", "localhost/other:1"
	const download = "cache/catalogs-v1/list"
	u := newUser(t, map[string]string{download: "12345", "empty.tar": strings.Repeat("\x00", 1024)})
	podman := u.withOwnImageStore()
	for _, name := range []string{debian, alpine, foreign} {
		podman("import", "--message", name, u.path("empty.tar"), name)
	}
	for _, test := range []struct {
		args      []string
		left      []string
		downloads int64
	}{
		{args: []string{"clean"}, left: []string{foreign, alpine, debian}},
		{args: []string{"clean", "--old-images", "--platform", "alpine"}, left: []string{foreign, debian}},
		{args: []string{"clean", "--all"}, left: []string{foreign}, downloads: 5},
	} {
		u.step(strings.Join(test.args, " "), func(u *user) {
			var done sandbox.Cleaned
			u.run(0, append(test.args, "--json")...).decode(&done)
			left := strings.Fields(podman("images", "--format", "{{.Repository}}:{{.Tag}}"))
			if slices.Sort(left); !slices.Equal(left, test.left) {
				u.Errorf("the images left are %v, want %v", left, test.left)
			}
			_, err := os.Stat(u.path(download))
			if done.DownloadBytes != test.downloads || (err != nil) != (test.downloads > 0) {
				u.Errorf("it freed %d bytes of downloads, want %d; looking for the file gives %v", done.DownloadBytes, test.downloads, err)
			}
		})
	}
}
