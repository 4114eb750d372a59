package buildsys

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/tree"
	"github.com/portyard/portyard/protocol"
)

// CMake configures and builds out of the tree, in OutDir.
var CMake = &System{
	Name:           "cmake",
	Language:       LanguageC,
	Sources:        cSources,
	Files:          []string{"CMakeLists.txt"},
	Detect:         func(f Folder) bool { return f.Has("CMakeLists.txt") },
	Plan:           cmakePlan,
	GeneratedTests: ctest,
	Declared:       readCMake,
	Options:        cmakeOptions,
	Scaffolding: func(name string) bool {
		return strings.HasPrefix(path.Base(name), "cmTC_") || strings.Contains(name, "/CMakeFiles/")
	},
	WorkFolders: []string{"CMakeFiles"},
	Tools: []Tool{
		{Names: []string{"cmake"}, Verbs: []string{"--build"}, BuildsAll: cmakeBuildsAll},
		{Names: []string{"ctest"}, RunsTests: func([]string) bool { return true }},
	},
	Generator: true,
}

func cmakePlan(Folder) []protocol.Recipe {
	return onePlan(
		step(protocol.PhaseConfigure, "cmake -S . -B "+OutDir+" -DCMAKE_BUILD_TYPE=Release"),
		step(protocol.PhaseBuild, "cmake --build "+OutDir+` -j "$JOBS"`),
		step(protocol.PhaseInstall, `DESTDIR="$STAGE" cmake --install `+OutDir))
}

func ctest(f Folder, out string) *TestSuite {
	if !f.Has(path.Join(out, "CTestTestfile.cmake")) {
		return nil
	}
	empty := func(output string) bool { return strings.Contains(output, "No tests were found") }
	return &TestSuite{Framework: "ctest", Command: "ctest --test-dir " + out + ` --output-on-failure -j "$JOBS"`, Empty: empty}
}

func cmakeBuildsAll(args []string) bool {
	var targets []string
	for i, arg := range args {
		if target, ok := strings.CutPrefix(arg, "--target="); ok {
			targets = append(targets, target)
		} else if arg == "--target" || arg == "-t" || arg == "--" {
			targets = append(targets, Operands(args[i+1:], "-j", "--parallel", "--config")...)
		}
	}
	return coverEverything(targets)
}

var (
	cmakeCall   = regexp.MustCompile(`(?i)\b(find_package|pkg_check_modules|pkg_search_module|add_executable|add_library)\s*\(([^()]*)\)`)
	cmakeBlock  = regexp.MustCompile(`(?im)^[ \t]*(?:(if|macro|function)|end(?:if|macro|function))\s*\(`)
	cmakeWord   = regexp.MustCompile(`^[A-Z_]+$`)
	cmakeOption = regexp.MustCompile(`(?is)\b(?:cmake_dependent_)?option\s*\(\s*(\w[\w-]*)\s+(?:"([^"]*)"\s*)?([^\s)]*)` +
		`|\bset\s*\(\s*(\w+)\s+(\S+)\s+CACHE\s+BOOL`)
	cmakeOff = regexp.MustCompile(`(?i)^(?:off|false|no|0|)$`)
)

func readCMake(d *Declarations, file File) {
	if !tree.IsCMake(file.Path) || strings.HasPrefix(file.base(), "Find") {
		return
	}
	for call, conditional := range file.calls(cmakeCall, cmakeBlock) {
		args := strings.Fields(strings.ReplaceAll(call[2], `"`, ""))
		if len(args) == 0 {
			continue
		}
		optional := conditional || path.Ext(file.Path) == ".cmake" || !slices.Contains(args, "REQUIRED")
		switch command := strings.ToLower(call[1]); {
		case command == "find_package":
			d.needs(KindCMake, args[0], optional)
		case strings.HasPrefix(command, "pkg_"):
			for _, module := range args[1:] {
				if !cmakeWord.MatchString(module) {
					d.needs(KindPkgConfig, versionPart.ReplaceAllString(module, ""), optional)
				}
			}
		case slices.ContainsFunc(args, func(arg string) bool {
			return arg == "ALIAS" || arg == "IMPORTED" || arg == "INTERFACE" || arg == "OBJECT"
		}):
		case command == "add_library":
			d.makes("lib" + strings.TrimPrefix(args[0], "lib"))
		default:
			d.makes(args[0])
		}
	}
}

func cmakeOptions(file File, dir string) (found []Option) {
	if !tree.IsCMake(file.Path) {
		return nil
	}
	for _, m := range cmakeOption.FindAllStringSubmatch(file.text(), -1) {
		option := Option{Name: m[1] + m[4], On: "-D" + m[1] + m[4] + "=ON"}
		if !cmakeOff.MatchString(m[3] + m[5]) {
			option.Off = "-D" + option.Name + "=OFF"
		} else if file.Path == path.Join(dir, file.base()) {
			option.Offer = m[2]
		}
		found = append(found, option)
	}
	return found
}
