package buildsys

import (
	"path"
	"regexp"
	"strings"

	"github.com/portyard/portyard/protocol"
)

// Meson configures into OutDir and builds with Ninja.
var Meson = &System{
	Name:           "meson",
	Language:       LanguageC,
	Sources:        cSources,
	Files:          []string{"meson.build"},
	Detect:         func(f Folder) bool { return f.Has("meson.build") },
	Plan:           mesonPlan,
	GeneratedTests: mesonTests,
	Declared:       readMeson,
	Options:        mesonOptions,
	Scaffolding:    func(name string) bool { return strings.Contains(name, "/meson-private/") },
	Tools: []Tool{
		{Names: []string{"meson"}, Verbs: []string{"compile"}, BuildsAll: mesonBuildsAll, RunsTests: namesTestTarget},
		{Names: []string{"ninja"}, BuildsAll: makeBuildsAll, RunsTests: namesTestTarget},
		{Names: []string{"samu"}, BuildsAll: makeBuildsAll},
	},
	Generator:    true,
	ParallelSafe: true,
}

func mesonPlan(Folder) []protocol.Recipe {
	return onePlan(
		// A wrap download would be a source that nothing pins.
		step(protocol.PhaseConfigure, "meson setup "+OutDir+" --buildtype=release --wrap-mode=nodownload"),
		step(protocol.PhaseBuild, "ninja -C "+OutDir+` -j "$JOBS"`),
		step(protocol.PhaseInstall, "meson install -C "+OutDir+` --no-rebuild --destdir "$STAGE"`))
}

func mesonTests(f Folder, out string) *TestSuite {
	if !f.Has(path.Join(out, "meson-private/coredata.dat")) {
		return nil
	}
	empty := func(output string) bool { return strings.Contains(output, "No tests defined") }
	// Emulation makes tests several times slower than their authors' limits expect.
	return &TestSuite{Framework: "meson", Command: "meson test -C " + out + " --print-errorlogs --timeout-multiplier 10", Empty: empty}
}

func mesonBuildsAll(args []string) bool { return coverEverything(Operands(args[1:], "-C", "-j")) }

var (
	mesonCall   = regexp.MustCompile(`\b(dependency|find_library|find_program|executable|(?:shared_|static_)?library)\s*\(\s*'([^']+)'([^)]*)`)
	mesonBlock  = regexp.MustCompile(`(?m)^[ \t]*(?:(if)|endif)\b`)
	mesonOption = regexp.MustCompile(`(?s)option\s*\(\s*'([\w-]+)'[^)]*?type\s*:\s*'(boolean|feature)'[^)]*`)
	mesonOff    = regexp.MustCompile(`value\s*:\s*'?(?:false|disabled)`)
	mesonHelp   = regexp.MustCompile(`description\s*:\s*'([^']*)`)
)

func readMeson(d *Declarations, file File) {
	if file.base() != "meson.build" {
		return
	}
	kinds := map[string]string{"dependency": KindPkgConfig, "find_library": KindLibrary, "find_program": KindProgram}
	for call, conditional := range file.calls(mesonCall, mesonBlock) {
		if kind, ok := kinds[call[1]]; ok {
			d.needs(kind, call[2], conditional || strings.Contains(call[3], "required") && !strings.Contains(call[3], "true"))
		} else if call[1] == "executable" {
			d.makes(call[2])
		} else {
			d.makes("lib" + call[2])
		}
	}
}

func mesonOptions(file File, dir string) (found []Option) {
	if file.Path != path.Join(dir, "meson_options.txt") && file.Path != path.Join(dir, "meson.options") {
		return nil
	}
	for _, m := range mesonOption.FindAllStringSubmatch(file.text(), -1) {
		values := map[string][2]string{"boolean": {"true", "false"}, "feature": {"enabled", "disabled"}}[m[2]]
		option := Option{Name: m[1], On: "-D" + m[1] + "=" + values[0], Off: "-D" + m[1] + "=" + values[1]}
		if help := mesonHelp.FindStringSubmatch(m[0]); help != nil && mesonOff.MatchString(m[0]) {
			option.Offer = help[1]
		}
		found = append(found, option)
	}
	return found
}
