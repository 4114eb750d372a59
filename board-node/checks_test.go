package boardnode

import (
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/portyard/portyard/internal/base/distro"
	"github.com/portyard/portyard/internal/sandbox/machine"
	"github.com/portyard/portyard/internal/testing/testbed/sshd"
)

func healthyFacts() facts {
	return facts{
		reading: machine.Reading{Arch: "riscv64", Extensions: []string{"i"}},
		values: map[string]string{
			"user": "porter", "uid": "1000", "home": "/home/porter", "work": "/home/porter/portyard", "writable": "yes",
			"has-podman": "yes", "has-flock": "yes", "podman": "5.4.2", "driver": "overlay", "controllers": "cpu memory pids",
			"uids": "1 65536", "gids": "1 65536", "work-free": "20000000", "storage-free": "20000000",
		},
	}
}

func judge(f facts) Checks {
	return slices.DeleteFunc(Checks{
		f.checkArchitecture(false), f.checkHardware(false), f.checkPodman(), f.checkRootless(), f.checkTools("tools", "flock"),
		f.checkWorkDir(), f.checkSpace(), f.checkClock(), f.checkLimits(),
	}, func(c Check) bool { return c.Outcome == Passed })
}

func TestEachFaultHasItsRemedy(t *testing.T) {
	if got := judge(healthyFacts()); len(got) > 0 {
		t.Fatalf("a healthy board:\n%s", got)
	}
	for _, c := range []struct {
		fact, value string
		outcome     Outcome
		remedy      string
	}{
		{"has-podman", "", Failed, "apt install podman"},
		{"podman", "3.4.4", Failed, "upgrade podman"},
		{"podman", "", Failed, "podman info"},
		{"driver", "vfs", Warned, "fuse-overlayfs"},
		{"gids", "1", Failed, "--add-subgids 100000-165535 porter"},
		{"uid", "0", Warned, "ordinary account"},
		{"has-flock", "", Failed, "util-linux"},
		{"work", "/home/porter/", Failed, "PORTYARD_REMOTE_WORKDIR"},
		{"work", "/", Failed, "PORTYARD_REMOTE_WORKDIR"},
		{"work", "/home/porter/x/../.ssh/work", Failed, "PORTYARD_REMOTE_WORKDIR"},
		{"writable", "", Failed, "PORTYARD_REMOTE_WORKDIR"},
		{"storage-free", "9000000", Failed, "larger disk"},
		{"work-free", "0", Failed, "larger disk"},
		{"controllers", "pids", Warned, "cgroup v2"},
	} {
		f := healthyFacts()
		f.values[c.fact] = c.value
		if got := judge(f); len(got) != 1 || got[0].Outcome != c.outcome || !strings.Contains(got[0].Remedy, c.remedy) {
			t.Errorf("%s=%s: want %s with %q, got\n%s", c.fact, c.value, c.outcome, c.remedy, got)
		}
	}
	f := healthyFacts()
	f.skew, f.reading.Core.Model = -time.Hour, "riscv-virtio,qemu"
	if got := judge(f).String(); !strings.Contains(got, "--allow-emulated") || !strings.Contains(got, "1h0m0s behind") {
		t.Errorf("got\n%s", got)
	}
}

func TestPreflightRunsEveryCheckAfterTheLogin(t *testing.T) {
	t.Parallel()
	remote := remoteOf(sshd.Start(t))
	remote.WorkDir = "~"
	outcomes := map[string]Outcome{}
	checks := Preflight(t.Context(), Config{SSH: &remote})
	for _, c := range checks {
		outcomes[c.Name] = c.Outcome
	}
	for name, want := range map[string]Outcome{"login": Passed, "podman": Passed, "tools": Passed, "work folder": Failed, "clock": Passed} {
		if outcomes[name] != want {
			t.Errorf("%s should be %s:\n%s", name, want, checks)
		}
	}
}

func TestPreflightTriesAContainer(t *testing.T) {
	_, cfg := drivenBoard(t)
	// From a container, the board's loopback is out of reach.
	t.Setenv("PORTYARD_DEBIAN_MIRROR", "http://"+localListener(t))
	checks := Preflight(t.Context(), cfg)
	signals := slices.ContainsFunc(checks, func(c Check) bool { return c.Name == "signals" && c.Outcome == Passed })
	if err := checks.Err(); !signals || err == nil || !strings.HasPrefix(err.Error(), "network: ") {
		t.Errorf("want working signals and no network:\n%s", checks)
	}
}

func localListener(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener.Addr().String()
}

func TestAResidentNodeIsToldOfAMirror(t *testing.T) {
	if distro.BootstrapMirror() == "" {
		t.Skip("needs mmdebstrap")
	}
	if command := (&Installer{}).command("board-node"); !slices.Contains(command, distro.FallbackSetting+"="+distro.BootstrapMirror()) {
		t.Errorf("the node starts with %q", command)
	}
}
