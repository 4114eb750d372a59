package verify

import (
	"bytes"
	"debug/elf"
	"io"
	"strings"
	"testing"

	"github.com/portyard/portyard/protocol"
)

func TestWhatGoAssumesOfAProfile(t *testing.T) {
	for _, test := range []struct{ profile, baseline, want string }{
		{"rva20u64", "rv64gc", ""},
		{"rva22u64", "rv64gc", "zba zbb zbs"},
		{"rva23u64", "rva22u64", "v zfa zicond"},
		{"rva23u64", "rva23u64", ""},
	} {
		if got := strings.Join(beyond(test.baseline, assumedByGo(test.profile)), " "); got != test.want {
			t.Errorf("%s on %s: got %q, want %q", test.profile, test.baseline, got, test.want)
		}
	}
}

func TestAnOldEmulatorTakesTheBlameForAnIllegalInstruction(t *testing.T) {
	for want, unemulated := range map[protocol.Cause][]string{protocol.CauseIllegalInstr: nil, protocol.CauseEmulator: {"zicond"}} {
		var outputs Outputs
		outputs.judgeLoad(check{}, statusSIGILL, "", "rva23u64", unemulated)
		if got := outputs.Verification; outputs.Cause != want || got.Status != protocol.Unverified || !strings.Contains(got.Reason, strings.Join(unemulated, "")) {
			t.Errorf("without %v: got %q, %+v", unemulated, outputs.Cause, got)
		}
	}
}

func FuzzAttributes(f *testing.F) {
	f.Add("A\x30\x00\x00\x00riscv\x00\x01\x26\x00\x00\x00\x05rv64i2p1_m2p0_c2p0_v1p0_zba1p0_zve32f1p0_xtheadba1p0\x00")
	f.Fuzz(func(t *testing.T, attributes string) {
		library := []byte(image(elf.EM_RISCV, elf.ET_DYN, "a", attributes))
		found := identify(io.NewSectionReader(bytes.NewReader(library), 0, int64(len(library))))
		if len(found.extensions) == 0 {
			return
		}
		if own := "rv64gc_" + strings.Join(found.extensions, "_"); len(beyond(own, found.extensions)) > 0 {
			t.Errorf("--isa %s would refuse a file with just those extensions", own)
		}
	})
}
