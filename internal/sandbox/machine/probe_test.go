package machine_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/internal/sandbox/machine"
	"github.com/portyard/portyard/internal/sandbox/machine/boxprobe"
	"github.com/portyard/portyard/internal/sandbox/platform"
	"github.com/portyard/portyard/internal/testing/testbed"
	"github.com/portyard/portyard/protocol"
)

func TestProbeTellsEmulatedCPUsApart(t *testing.T) {
	pool := testbed.Sandboxes(t)
	for cpu, want := range map[string]struct {
		has, lacks string
		vlen       int
	}{
		"sifive-u54": {"i m a f d c", "v zba zbb zbs zicond zfa zfhmin", 0},
		"rv64,v=false,zba=true,zbb=true,zbs=false": {"zba zbb", "v zbs", 0},
		"rv64,v=true,vlen=128,zbb=false":           {"v zba zbs", "zbb", 128},
		"rv64,v=true,vlen=256":                     {"v zba zbb zbs", "", 256},
	} {
		t.Run(cpu, func(t *testing.T) {
			got, err := boxprobe.Probe(t.Context(), pool, sandbox.Spec{Platform: platform.Default},
				machine.Options{Kind: protocol.TargetQEMU, EmulatedCPU: cpu})
			if err != nil {
				t.Fatal(err)
			}
			lacks := strings.Fields(want.lacks)
			if !got.Has(strings.Fields(want.has)...) || got.VLEN != want.vlen ||
				slices.ContainsFunc(lacks, func(name string) bool { return got.Has(name) || got.Tests[name] != "absent" }) {
				t.Errorf("want %+v, got\n%s", want, machine.Describe(got))
			}
			gcc := got.Toolchains["gcc"]
			if gcc.Version == "" || !gcc.Flags["-mstrict-align"] || slices.Contains(gcc.Extensions, "v") != got.Has("v") {
				t.Errorf("gcc: %+v", gcc)
			}
			if got.Kind != protocol.TargetQEMU || got.EmulatedCPU != cpu || got.CoreName != "" ||
				!strings.HasPrefix(got.Libc, "glibc 2.") || got.Misaligned == protocol.MisalignedUnknown {
				t.Errorf("got\n%s", machine.Describe(got))
			}
		})
	}
}
