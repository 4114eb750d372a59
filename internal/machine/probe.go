package machine

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/portyard/portyard/protocol"
)

const probeTimeout = 10 * time.Minute

// Options says what a box runs on.
type Options struct {
	Kind protocol.Target
	// EmulatedCPU is the box's Spec.CPU.
	EmulatedCPU string
	// Host is the board as seen from outside the box, if known. A container hides the device tree,
	// which names the board and shows it to be virtual.
	Host *protocol.Machine
}

// Probe returns the whole profile of the machine under a sandbox's shell, with the toolchains in that sandbox.
// It leaves nothing in the workspace.
func Probe(ctx context.Context, shell Shell, options Options) (protocol.Machine, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	reading, err := Read(ctx, shell)
	if err != nil {
		return protocol.Machine{}, err
	}
	output, err := shell(ctx, trialScript)
	if err != nil {
		return protocol.Machine{}, fmt.Errorf("try instructions: %w", err)
	}
	profile := combine(reading, parseTrial(output), options)
	if profile.Toolchains, err = probeCompilers(ctx, shell, profile); err != nil {
		return protocol.Machine{}, fmt.Errorf("try the compilers: %w", err)
	}
	return profile, nil
}

// ProfileFile is where Atesor keeps a target's profile in its workspace.
func ProfileFile(workspace string, target protocol.Target) string {
	return filepath.Join(workspace, "output", "machine_profile_"+string(target)+".json")
}

func combine(reading Reading, found trial, options Options) protocol.Machine {
	reading.Core = found.identity(reading.Core)
	if host := options.Host; host != nil {
		reading.Core.Model, reading.Core.Compatible = host.Core.Model, host.Core.Compatible
	}
	profile := reading.Machine()
	found.applyTo(&profile)
	if options.Kind != protocol.TargetNative {
		// The sensors and caches are those of the emulator's host.
		profile.Kind, profile.EmulatedCPU = protocol.TargetQEMU, options.EmulatedCPU
		profile.EmulatedBoard, profile.CoreName, profile.Board = false, "", protocol.BoardState{}
		profile.Warnings = append(profile.Warnings, "This is an emulator: its speeds say nothing of any board.")
		return profile
	}
	if options.Host != nil && options.Host.EmulatedBoard {
		profile.EmulatedBoard, profile.CoreName = true, ""
	}
	profile.MatchingCPU = matchingCPU(profile)
	profile.Warnings = append(profile.Warnings, boardWarnings(profile)...)
	return profile
}

func boardWarnings(profile protocol.Machine) []string {
	var warnings []string
	if profile.EmulatedBoard {
		warnings = append(warnings, "This board is emulated: its speeds say nothing of hardware.")
	} else if profile.CoreName == "" {
		warnings = append(warnings, "The core is not a known one, so compilers are not tuned for it.")
	}
	if governor := profile.Board.Governor; governor != "" && governor != "performance" {
		warnings = append(warnings, fmt.Sprintf(
			"The %s governor changes the frequency under load; timings are steadier with the performance governor.", governor))
	}
	return warnings
}

// triedFlags are the flags of performance mode that some compilers, or their runtimes, lack.
var triedFlags = []string{"-mstrict-align", "-flto=auto -ffat-lto-objects", "-fprofile-generate", "-falign-functions=64"}

// compilersScript prints "TOOL FACT VALUE" lines. It is given the flags to try, the whole -march,
// each extension with its own -march, and the names of the core.
const compilersScript = `echo 'int main(void) { return 0; }' >empty.c
try_compiler() {
	tool=$1 cc=$2
	compiles() { "$cc" -Werror "$@" -c empty.c >/dev/null 2>&1; }
	echo "$tool command $cc"
	echo "$tool version $("$cc" -dumpfullversion -dumpversion)"
	compiles -march=%[2]s && all=yes || all=
	for pair in %[3]s; do
		{ [ "$all" ] || compiles "-march=${pair#*=}"; } && echo "$tool extension ${pair%%=*}"
	done
	for tune in %[4]s; do compiles -mtune=$tune && echo "$tool tune $tune" && break; done
	for flags in %[1]s; do
		"$cc" $flags -o empty empty.c >/dev/null 2>&1 && echo "$tool accepts $flags" || echo "$tool refuses $flags"
	done
}
command -v gcc >/dev/null && try_compiler gcc gcc
for cc in clang-22 clang-21 clang-20 clang-19 clang; do
	command -v $cc >/dev/null && { try_compiler clang $cc; break; }
done
if command -v go >/dev/null; then
	echo "go command go"
	echo "go version $(GOTOOLCHAIN=local go env GOVERSION)"
fi
if command -v rustc >/dev/null; then
	echo "rust command rustc"
	echo "rust version $(rustc --version)"
	rustc --print target-features >features 2>/dev/null
	rustc --print target-cpus >cpus 2>/dev/null
	for pair in %[3]s; do grep -q "^ *${pair%%=*} " features && echo "rust extension ${pair%%=*}"; done
	for tune in %[4]s; do grep -qE "^ *$tune( |\$)" cpus && echo "rust tune $tune" && break; done
fi
exit 0`

func probeCompilers(ctx context.Context, shell Shell, profile protocol.Machine) (map[string]protocol.Compiler, error) {
	var pairs []string
	for _, name := range tunableOf(profile.Extensions) {
		pairs = append(pairs, name+"="+March([]string{name}))
	}
	output, err := shell(ctx, inScratch+fmt.Sprintf(compilersScript,
		"'"+strings.Join(triedFlags, "' '")+"'", March(profile.Extensions),
		strings.Join(pairs, " "), strings.Join(tunesOf(profile.CoreName), " ")))
	return parseCompilers(output), err
}

var versionNumber = regexp.MustCompile(`\d+(\.\d+)*`)

func parseCompilers(output string) map[string]protocol.Compiler {
	compilers := map[string]protocol.Compiler{}
	for line := range strings.Lines(output) {
		words := strings.SplitN(strings.TrimSpace(line), " ", 3)
		if len(words) < 3 || !slices.Contains([]string{"gcc", "clang", "go", "rust"}, words[0]) {
			continue
		}
		compiler, fact, value := compilers[words[0]], words[1], words[2]
		switch fact {
		case "command":
			compiler.Command = value
		case "version":
			compiler.Version = versionNumber.FindString(value)
		case "extension":
			compiler.Extensions = append(compiler.Extensions, value)
		case "tune":
			compiler.Tune = value
		case "accepts", "refuses":
			if compiler.Flags == nil {
				compiler.Flags = map[string]bool{}
			}
			compiler.Flags[value] = fact == "accepts"
		}
		compilers[words[0]] = compiler
	}
	return compilers
}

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
