package machine

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/protocol"
)

// tunable are the extensions that the probe tries and that compilers can use unasked, in the
// order that -march wants them.
var tunable = []string{"v", "zicond", "zfa", "zfhmin", "zba", "zbb", "zbs"}

var (
	isaString        = regexp.MustCompile(`^rv64([a-z0-9]*?)([zx][a-z0-9]+)?((?:_[a-z0-9]*)*)$`)
	extensionVersion = regexp.MustCompile(`\d+p\d+`)
)

// parseISA returns the extensions in a string such as rv64imafdc_zicsr_zba.
func parseISA(isa string) []string {
	match := isaString.FindStringSubmatch(extensionVersion.ReplaceAllString(strings.ToLower(isa), ""))
	if match == nil {
		return nil
	}
	var extensions []string
	for _, letter := range strings.ReplaceAll(match[1], "g", "imafd") {
		// Old kernels list the privilege modes s and u among the letters.
		if strings.ContainsRune("imafdqcbvh", letter) {
			extensions = append(extensions, string(letter))
		}
	}
	extensions = append(extensions, strings.FieldsFunc(match[2]+match[3], func(r rune) bool { return r == '_' })...)
	if slices.Contains(extensions, "b") {
		extensions = append(extensions, "zba", "zbb", "zbs")
	}
	if slices.Contains(extensions, "zfh") {
		extensions = append(extensions, "zfhmin")
	}
	return with(nil, extensions...)
}

// parseCPUInfo returns the extensions that all CPUs share, and the first one's identity.
func parseCPUInfo(lines []string) ([]string, protocol.CoreIdentity) {
	var shared []string
	seen := false
	for _, line := range lines {
		isa := parseISA(field([]string{line}, "isa"))
		if isa == nil {
			continue
		}
		if !seen {
			shared, seen = isa, true
		}
		shared = slices.DeleteFunc(shared, func(name string) bool { return !slices.Contains(isa, name) })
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
