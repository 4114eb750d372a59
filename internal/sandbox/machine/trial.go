package machine

import (
	"cmp"
	_ "embed"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/portyard/portyard/protocol"
)

//go:embed trial/trial.c
var trialSource string

var trialScript = inScratch + "cat >trial.c <<'END_OF_TRIAL'\n" + trialSource + "END_OF_TRIAL\ncc -O1 -o trial trial.c && ./trial"

// inScratch begins a script that leaves nothing behind.
const inScratch = `scratch=$(mktemp -d) && cd "$scratch" || exit; trap 'rm -rf "$scratch"' EXIT` + "\n"

// The keys of the riscv_hwprobe system call.
const (
	keyVendor           = 0
	keyArch             = 1
	keyImplementation   = 2
	keyExtensions       = 4
	keyCPUPerformance   = 5
	keyMisalignedScalar = 9
)

// hwprobeBits names the bits of keyExtensions, from the lowest.
var hwprobeBits = strings.Fields(`d c v zba zbb zbs zicboz zbc zbkb zbkc zbkx zknd zkne zknh zksed zksh zkt
	zvbb zvbc zvkb zvkg zvkned zvknha zvknhb zvksed zvksh zvkt zfh zfhmin zihintntl zvfh zvfhmin zfa ztso
	zacas zicond zihintpause zve32x zve32f zve64x zve64f zve64d zimop zca zcb zcd zcf zcmop zawrs`)

var hwprobeSpeeds = map[uint64]protocol.Misaligned{
	1: protocol.MisalignedEmulated, 2: protocol.MisalignedSlow, 3: protocol.MisalignedFast, 4: protocol.MisalignedUnsupported,
}

// trial is what the trial program printed.
type trial struct {
	hwprobe    map[int64]uint64
	tests      map[string]string
	vlen       int
	libc       string
	misaligned *protocol.MisalignedTest
}

func parseTrial(output string) trial {
	found := trial{hwprobe: map[int64]uint64{}, tests: map[string]string{}}
	for line := range strings.Lines(output) {
		fact, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		name, value, _ := strings.Cut(rest, " ")
		switch fact {
		case "hwprobe":
			found.hwprobe[integer(name)], _ = strconv.ParseUint(value, 0, 64)
		case "test":
			found.tests[name] = value
		case "vlen":
			found.vlen = int(integer(rest))
		case "libc":
			found.libc = rest
		case "misaligned":
			found.misaligned = &protocol.MisalignedTest{Faulted: rest == "fault", AlignedNanoseconds: amount(name), MisalignedNanoseconds: amount(value)}
		}
	}
	return found
}

// identity fills in the ids that older kernels leave out of cpuinfo.
func (t trial) identity(core protocol.CoreIdentity) protocol.CoreIdentity {
	for key, id := range map[int64]*string{keyVendor: &core.MVendorID, keyArch: &core.MArchID, keyImplementation: &core.MImpID} {
		if value, ok := t.hwprobe[key]; ok {
			*id = cmp.Or(*id, fmt.Sprintf("%#x", value))
		}
	}
	return core
}

// applyTo adds the trial's facts. An instruction that ran, or did not, overrules the kernel.
func (t trial) applyTo(profile *protocol.Machine) {
	if bits, ok := t.hwprobe[keyExtensions]; ok {
		profile.Sources = append(profile.Sources, "hwprobe")
		for bit, name := range hwprobeBits {
			if bits>>bit&1 == 1 {
				profile.Extensions = with(profile.Extensions, name)
			}
		}
	}
	// The trial program was itself built for rv64gc.
	profile.Extensions = with(profile.Extensions, "i", "m", "a", "f", "d", "c")
	profile.Sources = append(profile.Sources, "tests")
	profile.Tests, profile.Libc = t.tests, t.libc
	for _, name := range tunable {
		switch {
		case t.tests[name] == "present":
			profile.Extensions = with(profile.Extensions, name)
		case slices.Contains(profile.Extensions, name):
			profile.Extensions = without(profile.Extensions, name)
			profile.Warnings = append(profile.Warnings, fmt.Sprintf("The kernel lists %s, but its instruction does not run, so it is left out.", name))
		case t.tests[name] == "error":
			profile.Warnings = append(profile.Warnings, fmt.Sprintf("The instruction of %s gave a wrong result, so it is left out.", name))
		}
	}
	if profile.Has("v") {
		profile.VLEN = t.vlen
	}
	profile.Label = label(profile.Extensions)
	profile.MisalignedTest = t.misaligned
	profile.Misaligned, profile.MisalignedSource = t.misalignedSpeed()
}

// The cost of a misaligned load, in aligned ones: up to the first it is fast, and from the second
// a trap handler must be doing the work.
const (
	fastRatio     = 4
	emulatedRatio = 40
)

func (t trial) misalignedSpeed() (speed protocol.Misaligned, source string) {
	if speed, ok := hwprobeSpeeds[cmp.Or(t.hwprobe[keyMisalignedScalar], t.hwprobe[keyCPUPerformance]&7)]; ok {
		return speed, "hwprobe"
	}
	switch test := t.misaligned; {
	case test == nil, !test.Faulted && test.AlignedNanoseconds <= 0:
		return protocol.MisalignedUnknown, "none"
	case test.Faulted:
		speed = protocol.MisalignedUnsupported
	case test.MisalignedNanoseconds <= fastRatio*test.AlignedNanoseconds:
		speed = protocol.MisalignedFast
	case test.MisalignedNanoseconds >= emulatedRatio*test.AlignedNanoseconds:
		speed = protocol.MisalignedEmulated
	default:
		speed = protocol.MisalignedSlow
	}
	return speed, "timing test"
}
