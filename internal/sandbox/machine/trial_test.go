package machine

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/portyard/portyard/protocol"
)

func TestInstructionsOverruleTheKernel(t *testing.T) {
	found := parseTrial("hwprobe 4 0x9f\ntest v absent\ntest zba present\ntest zbb present\ntest zbs error\ntest zfa present\n")
	got := combine(parseReading(fixture(t, "spacemit-x60")), found, Options{Kind: protocol.TargetNative})
	if got.Label != "rv64gc+zba+zbb+zfa" || got.VLEN != 0 || !got.Has("zbc") {
		t.Errorf("got\n%s", Describe(got))
	}
	if warnings := strings.Join(got.Warnings, " "); !strings.Contains(warnings, "lists v,") || !strings.Contains(warnings, "lists zbs,") {
		t.Errorf("warnings: %s", warnings)
	}
	if want := "rv64,v=false,zba=true,zbb=true,zbs=false,zfa=true,zfhmin=false,zicond=false"; got.MatchingCPU != want {
		t.Errorf("matching CPU %q, want %q", got.MatchingCPU, want)
	}
}

func TestMisalignedSpeed(t *testing.T) {
	for output, want := range map[string]string{
		"hwprobe 9 0x1\nhwprobe 5 0x3\nmisaligned 1 1": "emulated by hwprobe",
		"hwprobe 5 0x3\nmisaligned 1 100":              "fast by hwprobe",
		"hwprobe 9 0\nmisaligned 1 4":                  "fast by timing test",
		"misaligned 1 4.1":                             "slow by timing test",
		"misaligned 1 40":                              "emulated by timing test",
		"misaligned fault":                             "unsupported by timing test",
		"misaligned 0 0":                               "unknown by none",
		"":                                             "unknown by none",
	} {
		if speed, source := parseTrial(output).misalignedSpeed(); string(speed)+" by "+source != want {
			t.Errorf("%q: %s by %s, want %s", output, speed, source, want)
		}
	}
}

func TestHostShowsWhatAContainerHides(t *testing.T) {
	outside := fixture(t, "thead-c910")
	host := parseReading(outside).Machine()
	inside := parseReading(strings.NewReplacer("model:", "", "compatible:", "").Replace(outside))
	if got := combine(inside, parseTrial(""), Options{Kind: protocol.TargetNative, Host: &host}); got.CoreName != "thead-c910" {
		t.Errorf("core %q", got.CoreName)
	}
}

func TestUnknownFactsAreNull(t *testing.T) {
	profile := combine(parseReading("uname:6.1 riscv64"), parseTrial(""), Options{Kind: protocol.TargetQEMU})
	encoded, err := json.Marshal(profile)
	if err != nil {
		t.Fatal(err)
	}
	for _, field := range []string{"emulated_cpu", "vlen", "core_name", "mem_kib", "libc"} {
		if !strings.Contains(string(encoded), `"`+field+`":null`) {
			t.Errorf("%s is not null in %s", field, encoded)
		}
	}
	var back protocol.Machine
	if err := json.Unmarshal(encoded, &back); err != nil || !cmp.Equal(back, profile, cmpopts.EquateEmpty()) {
		t.Errorf("round trip: %v\n%s", err, cmp.Diff(profile, back))
	}
}
