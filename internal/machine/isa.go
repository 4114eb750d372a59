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
	return slices.Compact(slices.Sorted(slices.Values(append(slices.Clone(extensions), more...))))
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
