package machine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/portyard/portyard/protocol"
)

// Describe returns a profile as lines of text for people.
func Describe(profile protocol.Machine) string {
	var text strings.Builder
	row := func(name, value string) {
		if value != "" {
			fmt.Fprintf(&text, "%-12s%s\n", name, value)
		}
	}
	kind := string(profile.Kind)
	if profile.EmulatedBoard {
		kind += " (emulated board)"
	}
	row("Target", kind)
	row("CPU model", profile.EmulatedCPU)
	row("Board", profile.Core.Model)
	row("Core", cmp.Or(profile.CoreName, profile.Core.Uarch))
	row("ISA", profile.Label)
	row("Extensions", strings.Join(profile.Extensions, " "))
	if profile.VLEN > 0 {
		row("VLEN", fmt.Sprintf("%d bits", profile.VLEN))
	}
	row("Misaligned", fmt.Sprintf("%s (source: %s)", profile.Misaligned, profile.MisalignedSource))
	row("CPUs", fmt.Sprint(profile.Cores))
	row("Memory", fmt.Sprintf("%.1f GiB", float64(profile.MemKiB)/(1<<20)))
	row("Kernel", profile.Kernel)
	row("C library", profile.Libc)
	row("Governor", profile.Board.Governor)
	if celsius := profile.Board.Hottest(); celsius > 0 {
		row("Temperature", fmt.Sprintf("%.0f °C", celsius))
	}
	for _, name := range slices.Sorted(maps.Keys(profile.Toolchains)) {
		row(name, describeCompiler(name, profile.Toolchains[name]))
	}
	if profile.MatchingCPU != "" {
		row("On QEMU", "--emulate-cpu "+profile.MatchingCPU)
	}
	for _, warning := range profile.Warnings {
		row("Warning", warning)
	}
	return text.String()
}

func describeCompiler(name string, compiler protocol.Compiler) string {
	facts := []string{compiler.Version}
	if name != "go" {
		facts = append(facts, "generates "+March(compiler.Extensions))
	}
	if compiler.Tune != "" {
		facts = append(facts, "tunes for "+compiler.Tune)
	}
	for _, flag := range slices.Sorted(maps.Keys(compiler.Flags)) {
		if !compiler.Flags[flag] {
			facts = append(facts, "refuses "+flag)
		}
	}
	return strings.Join(facts, ", ")
}
