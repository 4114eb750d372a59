package optimize

import (
	"slices"
	"strings"
	"testing"

	"github.com/portyard/portyard/protocol"
)

func board(goVersion string, extensions ...string) protocol.Machine {
	return protocol.Machine{
		Kind: protocol.TargetNative, CoreName: "spacemit-x60", Extensions: extensions, Misaligned: protocol.MisalignedSlow,
		Toolchains: map[string]protocol.Compiler{
			"gcc":   {Extensions: extensions, Tune: "generic-ooo", Flags: map[string]bool{"-mstrict-align": true, ltoFlags: true}},
			"clang": {Extensions: extensions, Tune: "spacemit-x60"},
			"go":    {Version: goVersion},
			"rust":  {Extensions: extensions},
		},
	}
}

func edited(m protocol.Machine, edit func(*protocol.Machine)) protocol.Machine {
	edit(&m)
	return m
}

func TestTunes(t *testing.T) {
	rva23 := []string{"v", "zicond", "zfa", "zba", "zbb", "zbs"}
	atO2 := protocol.BuildFlags{Compiles: 2, Levels: map[string]int{"-O2": 1, "-O3": 1}}
	qemu := func(cpu string) protocol.Machine {
		return edited(board("1.25.1", rva23...), func(m *protocol.Machine) { m.Kind, m.EmulatedCPU = protocol.TargetQEMU, cpu })
	}
	const rustLTO = "CARGO_PROFILE_RELEASE_CODEGEN_UNITS=1 CARGO_PROFILE_RELEASE_LTO=fat"
	for name, test := range map[string]struct {
		language string
		machine  protocol.Machine
		own      protocol.BuildFlags
		want     []string
	}{
		"C tunes add up": {languageC, board("", "v", "zba"), atO2, []string{
			"gcc -mstrict-align -mtune=generic-ooo",
			"gcc -mstrict-align -mtune=generic-ooo -march=rv64gc_zba",
			"gcc -mstrict-align -mtune=generic-ooo -march=rv64gcv_zba",
			"gcc -mstrict-align -mtune=generic-ooo -march=rv64gcv_zba -O3",
			"gcc -mstrict-align -mtune=generic-ooo -march=rv64gcv_zba -O3 -flto=auto -ffat-lto-objects",
			"clang -mtune=spacemit-x60 -march=rv64gcv_zba -O3",
		}},
		"C repeats nothing that the build or the board has": {
			languageC, edited(board(""), func(m *protocol.Machine) { m.Misaligned = protocol.MisalignedFast }),
			protocol.BuildFlags{Compiles: 2, Levels: map[string]int{"-O3": 2}, LTO: true},
			[]string{"gcc -mtune=generic-ooo", "clang -mtune=spacemit-x60"},
		},
		"Go on RVA23":             {languageGo, board("1.25.1", rva23...), atO2, []string{"go GORISCV64=rva23u64"}},
		"Go too old for RVA23":    {languageGo, board("1.24.4", rva23...), atO2, []string{"go GORISCV64=rva22u64"}},
		"Go too old for profiles": {languageGo, board("1.22", rva23...), atO2, nil},
		"Go 1.26 without Zbs":     {languageGo, board("1.26.8", "zba", "zbb"), atO2, []string{"go GORISCV64=rva22u64"}},
		"Go 1.27 without Zbs":     {languageGo, board("1.27", "zba", "zbb"), atO2, nil},
		"QEMU's default CPU":      {languageGo, qemu(""), atO2, nil},
		"QEMU's max CPU":          {languageGo, qemu("max,vlen=256"), atO2, nil},
		"QEMU with a named CPU":   {languageGo, qemu("rv64,v=true"), atO2, []string{"go GORISCV64=rva23u64"}},
		"Rust for an unknown core": {languageRust, board("", "zba", "zbb"), atO2,
			[]string{"rust -Ctarget-feature=+zba,+zbb", "rust -Ctarget-feature=+zba,+zbb " + rustLTO}},
		"Rust for a known core": {
			languageRust, edited(board("", "zba"), func(m *protocol.Machine) { m.Toolchains["rust"] = protocol.Compiler{Tune: m.CoreName} }), atO2,
			[]string{"rust -Ctarget-cpu=spacemit-x60", "rust -Ctarget-cpu=spacemit-x60 " + rustLTO},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			for _, tune := range (planner{settings{techniques: techniques}, test.machine, test.own}).tunes(test.language) {
				got = append(got, strings.TrimPrefix(describe(tune), "with "))
			}
			if !slices.Equal(got, test.want) {
				t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(test.want, "\n"))
			}
		})
	}
}

func TestStatusOnABoard(t *testing.T) {
	for _, test := range []struct {
		verdicts []string
		err      error
		want     string
	}{
		{[]string{protocol.VerdictSlower, protocol.VerdictRejected}, nil, protocol.OptimizationNoGain},
		{[]string{protocol.VerdictNoEffect}, nil, protocol.OptimizationNoGain},
		{[]string{protocol.VerdictNoChange, protocol.VerdictNotConfirmed}, nil, protocol.OptimizationNotConfirmed},
		{[]string{protocol.VerdictFaster}, errBudget, protocol.OptimizationNotConfirmed},
		// "no gain" is cached, so it must not stand for tunes that had no fair timing.
		{[]string{protocol.VerdictNoChange, protocol.VerdictUnstable}, nil, protocol.OptimizationNotMeasured},
		{[]string{protocol.VerdictNoChange, protocol.VerdictChecked}, errBudget, protocol.OptimizationNotMeasured},
		{[]string{protocol.VerdictNoChange, protocol.VerdictSkipped}, nil, protocol.OptimizationNotMeasured},
		{[]string{protocol.VerdictBuildFailed}, nil, protocol.OptimizationNotMeasured},
		{nil, nil, protocol.OptimizationSkipped},
	} {
		s := &stage{Config: Config{Job: protocol.Job{Target: protocol.TargetNative}}}
		for _, verdict := range test.verdicts {
			s.addTune(protocol.Variant{}).Verdict = verdict
		}
		if s.conclude(test.err); s.Record.Status != test.want {
			t.Errorf("%q and %v gave %q, want %s", test.verdicts, test.err, s.Record.Headline, test.want)
		}
	}
}
