package machine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/isa"
	"github.com/portyard/portyard/protocol"
)

// tunable are the extensions that the probe tries and that compilers can use unasked, in the
// order that -march wants them.
var tunable = []string{"v", "zicond", "zfa", "zfhmin", "zba", "zbb", "zbs"}

// parseCPUInfo returns the extensions that all CPUs share, and the first one's identity.
func parseCPUInfo(lines []string) ([]string, protocol.CoreIdentity) {
	var shared []string
	seen := false
	for _, line := range lines {
		extensions, err := isa.Parse(field([]string{line}, "isa"))
		if err != nil {
			continue
		}
		if !seen {
			shared, seen = extensions, true
		}
		shared = slices.DeleteFunc(shared, func(name string) bool { return !slices.Contains(extensions, name) })
	}
	return shared, protocol.CoreIdentity{
		MVendorID: field(lines, "mvendorid"), MArchID: field(lines, "marchid"), MImpID: field(lines, "mimpid"),
		Uarch: field(lines, "uarch"),
	}
}

func with(extensions []string, more ...string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(extensions, more))))
}

func without(extensions []string, name string) []string {
	return slices.DeleteFunc(slices.Clone(extensions), func(other string) bool { return other == name })
}

func tunableOf(extensions []string) []string {
	return slices.DeleteFunc(slices.Clone(tunable), func(name string) bool { return !slices.Contains(extensions, name) })
}

func label(extensions []string) string {
	return strings.Join(append([]string{"rv64gc"}, with(tunableOf(extensions))...), "+")
}

// March returns the value of -march for rv64gc and the tunable ones among the extensions.
func March(extensions []string) string {
	march := "rv64gc"
	for _, name := range tunableOf(extensions) {
		if len(name) > 1 {
			march += "_"
		}
		march += name
	}
	return march
}

// matchingCPU names every tunable extension, since QEMU turns some of them on by default.
func matchingCPU(profile protocol.Machine) string {
	cpu := "rv64"
	for _, name := range with(tunable) {
		cpu += fmt.Sprintf(",%s=%t", name, profile.Has(name))
	}
	if profile.VLEN > 0 {
		cpu += fmt.Sprintf(",vlen=%d", profile.VLEN)
	}
	return cpu
}

type knownCore struct {
	name string
	// compatible are prefixes of the device tree's names for the core, or for chips built on it.
	compatible []string
	// vendor and arch are empty where they do not tell one core from another.
	vendor, arch string
	// tunes are the compilers' names for the core or its nearest kin, best first.
	tunes []string
}

var knownCores = []knownCore{
	{
		name:       "sifive-u74",
		compatible: []string{"sifive,u74", "sifive,bullet0", "sifive,fu740", "starfive,jh71"},
		vendor:     "0x489", arch: "0x8000000000000007",
		tunes: []string{"sifive-u74", "sifive-7-series"},
	},
	{
		name:       "sifive-p550",
		compatible: []string{"sifive,p550", "eswin,eic770"},
		vendor:     "0x489", arch: "0x8000000000000008",
		tunes: []string{"sifive-p550", "generic-ooo"},
	},
	{
		name:       "spacemit-x60",
		compatible: []string{"spacemit,x60", "spacemit,k1"},
		vendor:     "0x710", arch: "0x8000000058000001",
		tunes: []string{"spacemit-x60"},
	},
	{
		name:       "thead-c906",
		compatible: []string{"thead,c906", "allwinner,sun20i-d1", "sophgo,cv18", "sophgo,sg200"},
		tunes:      []string{"thead-c906"},
	},
	{
		name:       "thead-c910",
		compatible: []string{"thead,c910", "thead,th1520", "thead,light"},
		tunes:      []string{"xt-c910", "generic-ooo"},
	},
	{
		// Only the chip tells this core, with its draft vectors, from the SG2044's, which has the same name.
		name:       "thead-c920",
		compatible: []string{"sophgo,sg2042", "sophgo,mango", "milkv,pioneer"},
		tunes:      []string{"xt-c920", "xt-c910", "generic-ooo"},
	},
}

// identify returns the name of a known core, or nothing. The device tree goes before the ids.
func identify(core protocol.CoreIdentity) string {
	for _, name := range append([]string{core.Uarch}, core.Compatible...) {
		for _, known := range knownCores {
			if slices.ContainsFunc(known.compatible, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
				return known.name
			}
		}
	}
	for _, known := range knownCores {
		if known.vendor != "" && known.vendor == core.MVendorID && known.arch == core.MArchID {
			return known.name
		}
	}
	return ""
}

func tunesOf(core string) []string {
	for _, known := range knownCores {
		if known.name == core {
			return known.tunes
		}
	}
	return nil
}
