package sandbox

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"testing"

	"github.com/portyard/portyard/internal/base/distro"
	"github.com/portyard/portyard/internal/sandbox/engine"
)

func TestEachFaultOfAHostHasItsRemedy(t *testing.T) {
	p, err := New(t.Context(), Config{CacheDir: t.TempDir(), Emulator: func(context.Context) error { return nil }})
	if err != nil {
		t.Fatal(err)
	}
	p.engine.Capabilities = &engine.Capabilities{Name: engine.Podman, Release: distro.Release{ID: "debian", Major: 13}}
	const healthy = "signal yes\nids yes\ncrash 132\nnetwork yes\n"
	for output, want := range map[string]string{
		healthy:                                "",
		"signal refused\n":                     "AppArmor",
		strings.Replace(healthy, "ids", "", 1): "--add-subuids",
		healthy + "crash 126\n":                "apt-get install qemu-user-binfmt",
		healthy + "network .\n":                "cannot reach mirror.example (no answer)",
	} {
		var got string
		for _, finding := range p.judgeProof(engine.ReadPairs(output), &url.URL{Host: "mirror.example"}) {
			if finding.State != CheckOK {
				got += finding.State + " " + finding.Check().Detail
			}
		}
		if !strings.Contains(got, want) || strings.HasPrefix(got, CheckFailed) != (want != "") {
			t.Errorf("after %q: got %q, want %q", output, got, want)
		}
	}
	if got := p.startRemedy(errors.New(`slirp4netns failed: open("/dev/net/tun"): No such device`)); !strings.Contains(got, "tun module") {
		t.Errorf("without TUN: %q", got)
	}
	for version, want := range map[string]string{"6.2": CheckFailed, "7.2": CheckOK, "10.0": CheckOK, "": CheckOK} {
		p.cfg.EmulatorVersion = func(context.Context) string { return version }
		if got := p.checkQEMU(t.Context()); got.State != want || !strings.Contains(got.Detail, version) {
			t.Errorf("QEMU %q: got %+v", version, got)
		}
	}
}
