package machine

import (
	"slices"
	"strings"

	"github.com/portyard/portyard/protocol"
)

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
