package buildsys

import (
	"cmp"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/shellword"
	"github.com/portyard/portyard/protocol"
)

func step(phase protocol.Phase, command string) protocol.Step {
	return protocol.Step{Phase: phase, Command: command}
}

func cmakePlan() protocol.Recipe {
	return protocol.Recipe{BuildSystem: CMake, Steps: []protocol.Step{
		step(protocol.PhaseConfigure, "cmake -S . -B "+OutDir+" -DCMAKE_BUILD_TYPE=Release"),
		step(protocol.PhaseBuild, "cmake --build "+OutDir+` -j "$JOBS"`),
		step(protocol.PhaseInstall, `DESTDIR="$STAGE" cmake --install `+OutDir),
	}}
}

func mesonPlan() protocol.Recipe {
	return protocol.Recipe{BuildSystem: Meson, Steps: []protocol.Step{
		// A wrap download would be a source that nothing pins.
		step(protocol.PhaseConfigure, "meson setup "+OutDir+" --buildtype=release --wrap-mode=nodownload"),
		step(protocol.PhaseBuild, "ninja -C "+OutDir+` -j "$JOBS"`),
		step(protocol.PhaseInstall, "meson install -C "+OutDir+` --no-rebuild --destdir "$STAGE"`),
	}}
}

func cargoPlan(locked bool) protocol.Recipe {
	command := `cargo build --release -j "$JOBS"`
	if locked {
		command += " --locked"
	}
	return protocol.Recipe{
		BuildSystem: Cargo,
		Toolchains:  []protocol.Toolchain{protocol.ToolchainRust},
		Steps:       []protocol.Step{step(protocol.PhaseBuild, command)},
	}
}

// configurePlan covers autotools, with or without its generated script, and hand-written scripts.
func configurePlan(tree fs.FS, sub string) protocol.Recipe {
	plan := protocol.Recipe{BuildSystem: Autotools}
	script := readText(tree, path.Join(sub, "configure"))
	configure := "./configure"
	switch {
	case script == "":
		plan.Steps = append(plan.Steps, step(protocol.PhasePrepare, bootstrapCommand(tree, sub)))
	case !strings.Contains(strings.ToLower(script[:min(len(script), 4096)]), "autoconf"):
		plan.BuildSystem = Configure
		fallthrough
	default:
		configure = invocation(tree, sub, "configure")
	}
	plan.Steps = append(plan.Steps,
		step(protocol.PhaseConfigure, configure),
		step(protocol.PhaseBuild, `make -j "$JOBS"`),
		step(protocol.PhaseInstall, `make install DESTDIR="$STAGE"`))
	return plan
}

// bootstrapCommand prefers the project's own script, which may run generators besides autotools.
func bootstrapCommand(tree fs.FS, sub string) string {
	for _, name := range []string{"autogen.sh", "bootstrap.sh", "bootstrap", "buildconf", "buildconf.sh"} {
		script := readText(tree, path.Join(sub, name))
		// gnulib's bootstrap clones gnulib, which nothing pins.
		if script != "" && !strings.Contains(script, "git clone") {
			return "export NOCONFIGURE=1; " + invocation(tree, sub, name)
		}
	}
	return "autoreconf -fi"
}

// invocation runs a script even when its archive lost the executable bit.
func invocation(tree fs.FS, sub, name string) string {
	if info, err := fs.Stat(tree, path.Join(sub, name)); err == nil && info.Mode()&0o100 == 0 {
		return "chmod +x " + name + " && ./" + name
	}
	return "./" + name
}

var installTarget = regexp.MustCompile(`(?m)^(?:[\w.-]+[ \t]+)*install(?:[ \t]+[\w.-]+)*[ \t]*:`)

// makePlan builds with the default makefile, or with the named one.
func makePlan(tree fs.FS, sub, makefile string) protocol.Recipe {
	command, candidates := "make", []string{"GNUmakefile", "makefile", "Makefile"}
	if makefile != "" {
		command, candidates = "make -f "+shellword.Quote(makefile), []string{makefile}
	}
	plan := protocol.Recipe{BuildSystem: Make, Steps: []protocol.Step{step(protocol.PhaseBuild, command+` -j "$JOBS"`)}}
	if slices.ContainsFunc(candidates, func(name string) bool {
		return installTarget.MatchString(readText(tree, path.Join(sub, name)))
	}) {
		plan.Steps = append(plan.Steps, step(protocol.PhaseInstall, command+` install DESTDIR="$STAGE"`))
	}
	return plan
}

var (
	makefileVariant = regexp.MustCompile(`(?i)^(?:gnu)?makefile[._-](.+)$|^(.+)\.(?:mak|mk|make)$`)
	otherSystem     = regexp.MustCompile(`(?i)^(?:am|in|pl|inc|common|conf|config|dep|deps|rules|old|orig|bak)$|\.in$|win|msvc|nmake|\bvc|mingw|dos|os2|mac|osx|darwin|bsd|sun|solaris|aix|amiga|vms|bcc|watcom|icc|cuda`)
	otherMachine    = regexp.MustCompile(`(?i)sse|avx|x86|i386|amd64|arm|neon|ppc|mic|mpi`)
	portableName    = regexp.MustCompile(`(?i)linux|unix|unx|posix|generic|gcc|gnu`)
)

// makefileVariants lists makefiles such as Makefile.linux, the most portable first.
func makefileVariants(tree fs.FS, sub string) []string {
	const most = 3
	entries, _ := fs.ReadDir(tree, sub)
	var names []string
	for _, entry := range entries {
		match := makefileVariant.FindStringSubmatch(entry.Name())
		if match == nil || entry.IsDir() || otherSystem.MatchString(match[1]+match[2]) {
			continue
		}
		// A .mk file is usually a fragment, unless its name is a system's.
		if match[1] != "" || portableName.MatchString(match[2]) {
			names = append(names, entry.Name())
		}
	}
	score := func(name string) int {
		score := len(name)
		if otherMachine.MatchString(name) {
			score += 200
		}
		if !portableName.MatchString(name) {
			score += 100
		}
		return score
	}
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(score(a), score(b)) })
	return names[:min(len(names), most)]
}
