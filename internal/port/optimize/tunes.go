package optimize

import (
	"go/version"
	"maps"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/internal/sandbox/machine"
	"github.com/portyard/portyard/protocol"
)

const (
	languageC    = buildsys.LanguageC
	languageGo   = buildsys.LanguageGo
	languageRust = buildsys.LanguageRust

	ltoFlags  = "-flto=auto -ffat-lto-objects"
	alignFlag = "-falign-functions=64"
)

// untuned returns the baseline's settings.
func untuned(language string) protocol.Variant {
	compiler := map[string]string{languageC: "gcc", languageGo: "go", languageRust: "rust"}[language]
	return protocol.Variant{Compiler: compiler, Flags: []string{}}
}

// planner chooses the tunes for one package on one machine.
type planner struct {
	settings
	machine protocol.Machine
	// own is how the baseline compiles C and C++.
	own protocol.BuildFlags
}

func (p planner) tunes(language string) []protocol.Variant {
	switch language {
	case languageGo:
		return p.goTunes()
	case languageRust:
		return p.rustTunes()
	default:
		return append(p.cTunes("gcc"), p.clangTunes()...)
	}
}

// knowsISA is false for QEMU's default and max CPUs, whose extensions are no board's.
func (p planner) knowsISA() bool {
	model, _, _ := strings.Cut(p.machine.EmulatedCPU, ",")
	return p.machine.Kind == protocol.TargetNative || model != "" && model != "max"
}

// tuneSeries is a list of tunes, each of which keeps the settings of the one before.
type tuneSeries struct {
	settings
	top   protocol.Variant
	tunes []protocol.Variant
}

func (l *tuneSeries) add(technique, label, title string, env map[string]string, flags ...string) {
	if !l.uses(technique) {
		return
	}
	if len(l.tunes) > 0 {
		label = "+" + label
	}
	l.top = with(l.top, env, flags...)
	l.top.Technique, l.top.Label, l.top.Title = technique, label, title
	l.tunes = append(l.tunes, l.top)
}

// with returns a copy of the variant with more settings. A later -march replaces an earlier one.
func with(variant protocol.Variant, env map[string]string, flags ...string) protocol.Variant {
	isMarch := func(flag string) bool { return strings.HasPrefix(flag, "-march=") }
	kept := slices.Clone(variant.Flags)
	if slices.ContainsFunc(flags, isMarch) {
		kept = slices.DeleteFunc(kept, isMarch)
	}
	variant.Flags, variant.Env = append(kept, flags...), merged(variant.Env, env)
	return variant
}

func merged(env, more map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, env)
	maps.Copy(all, more)
	return all
}

func (p planner) cTunes(name string) []protocol.Variant {
	compiler, found := p.machine.Toolchains[name]
	if !found {
		return nil
	}
	l := tuneSeries{settings: p.settings, top: p.cBaseVariant(name)}
	if compiler.Tune != "" {
		l.add(techniqueCore, "mtune", "scheduling for "+compiler.Tune, nil, "-mtune="+compiler.Tune)
	}
	scalar := slices.DeleteFunc(slices.Clone(compiler.Extensions), func(name string) bool { return name == "v" })
	if p.knowsISA() && len(scalar) > 0 {
		l.add(techniqueISA, "march", "the extensions "+strings.Join(scalar, ", "), nil, "-march="+machine.March(scalar))
	}
	if p.knowsISA() && slices.Contains(compiler.Extensions, "v") {
		l.add(techniqueVector, "vector", "the vector extension", nil, "-march="+machine.March(compiler.Extensions))
	}
	if highest := p.own.Levels["-O3"] + p.own.Levels["-Ofast"]; highest < p.own.Compiles {
		l.add(techniqueO3, "O3", "optimization level 3", nil, "-O3")
	}
	if !p.own.LTO && compiler.Flags[ltoFlags] {
		l.add(techniqueLTO, "LTO", "link-time optimization", nil, strings.Fields(ltoFlags)...)
	}
	return l.tunes
}

// cBaseVariant holds what all of a compiler's tunes share.
func (p planner) cBaseVariant(name string) protocol.Variant {
	base := protocol.Variant{Compiler: name, Flags: []string{}}
	if p.machine.Misaligned != protocol.MisalignedFast && p.machine.Toolchains[name].Flags["-mstrict-align"] {
		base.Flags = append(base.Flags, "-mstrict-align")
	}
	return base
}

func (p planner) clangTunes() []protocol.Variant {
	compiler, found := p.machine.Toolchains["clang"]
	if !found || !p.uses(techniqueClang) {
		return nil
	}
	tune := p.cBaseVariant("clang")
	if tunes := p.cTunes("clang"); len(tunes) > 0 {
		tune = tunes[len(tunes)-1]
	}
	tune.Technique, tune.Label, tune.Title = techniqueClang, "clang", "clang "+compiler.Version+" with all its settings for this machine"
	return []protocol.Variant{tune}
}

func (p planner) goTunes() []protocol.Variant {
	release := version.Lang("go" + p.machine.Toolchains["go"].Version)
	atLeast := func(wanted string) bool { return version.Compare(release, wanted) >= 0 }
	l := tuneSeries{settings: p.settings, top: untuned(languageGo)}
	switch {
	case !p.knowsISA():
	case atLeast("go1.25") && p.uses(techniqueVector) && p.machine.Has("zba", "zbb", "zbs", "v", "zicond", "zfa"):
		l.add(techniqueVector, "rva23u64", "the RVA23 profile", map[string]string{"GORISCV64": "rva23u64"})
	// Up to 1.26, Go emits nothing of Zbs.
	case atLeast("go1.23") && p.machine.Has("zba", "zbb") && (p.machine.Has("zbs") || !atLeast("go1.27")):
		l.add(techniqueISA, "rva22u64", "the RVA22 profile", map[string]string{"GORISCV64": "rva22u64"})
	}
	return l.tunes
}

func (p planner) rustTunes() []protocol.Variant {
	compiler := p.machine.Toolchains["rust"]
	l := tuneSeries{settings: p.settings, top: untuned(languageRust)}
	switch {
	// Unlike -mtune, target-cpu turns on the extensions of the named core, which must be this very one.
	case compiler.Tune != "" && compiler.Tune == p.machine.CoreName && p.uses(techniqueCore):
		l.add(techniqueCore, "target-cpu", "code for "+compiler.Tune, nil, "-Ctarget-cpu="+compiler.Tune)
	case p.knowsISA() && len(compiler.Extensions) > 0:
		l.add(techniqueISA, "target-feature", "the extensions "+strings.Join(compiler.Extensions, ", "), nil,
			"-Ctarget-feature=+"+strings.Join(compiler.Extensions, ",+"))
	}
	l.add(techniqueLTO, "LTO", "link-time optimization in one unit",
		map[string]string{"CARGO_PROFILE_RELEASE_LTO": "fat", "CARGO_PROFILE_RELEASE_CODEGEN_UNITS": "1"})
	return l.tunes
}

// aligned returns the variant with its functions laid out anew, or false if its compiler cannot.
func aligned(variant protocol.Variant, profile protocol.Machine) (protocol.Variant, bool) {
	if variant.Compiler == "rust" {
		return with(variant, nil, "-Cllvm-args=-align-all-functions=6"), true
	}
	return with(variant, nil, alignFlag), profile.Toolchains[variant.Compiler].Flags[alignFlag]
}
