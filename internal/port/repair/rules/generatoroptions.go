package rules

import (
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/portyard/portyard/internal/base/tree"
	"github.com/portyard/portyard/internal/port/buildsys"
)

// blockSyntax is how a generator's build files write their errors, conditions and subfolders.
type blockSyntax struct {
	file string
	// place captures the file and the line of an error, or of a call that led to it.
	place *regexp.Regexp
	// branch captures a block's keyword and its condition, and option each name that a condition tests.
	branch, option *regexp.Regexp
	// enters is a pattern for the call that takes in a subfolder, up to the folder's name.
	enters string
}

var blockSyntaxes = map[*buildsys.System]blockSyntax{
	buildsys.CMake: {
		file:   "CMakeLists.txt",
		place:  regexp.MustCompile(`(?m)^(?:CMake Error at |  )([\w.][\w./+-]*):(\d+) \(`),
		branch: regexp.MustCompile(`(?im)^[ \t]*(if|elseif|else|endif)\s*\(([^\n]*)`),
		option: regexp.MustCompile(`(?i)\bNOT\s+\S+|(\w[\w-]*)`),
		enters: `(?i:add_subdirectory)\s*\(\s*"?`,
	},
	buildsys.Meson: {
		file:   "meson.build",
		place:  regexp.MustCompile(`(?m)^(?:\.\./)?([\w./+-]+):(\d+):\d+: ERROR`),
		branch: regexp.MustCompile(`(?m)^[ \t]*(if|elif|else|endif)\b([^\n]*)`),
		option: regexp.MustCompile(`\bnot\s+\S+|get_option\s*\(\s*'([\w-]+)'`),
		enters: `subdir\s*\(\s*'`,
	},
}

var (
	unsetVariable = regexp.MustCompile(`(?m)^(\w+)(?: \(ADVANCED\))?\n +(?:linked by target|used as include directory)`)
	// buildsPrograms is an option without which a port would lack its programs.
	buildsPrograms = regexp.MustCompile(`(?i)(?:^|[_-])(?:programs?|apps?|applications?|cli|exe|executables?|bin|binary|binaries|tools?|daemon)$`)
)

// optionsOverError names what the conditions around CMake's or Meson's error test, the innermost first.
func (b *failedBuild) optionsOverError() (names []string) {
	syntax, ok := blockSyntaxes[b.system()]
	if !ok {
		return nil
	}
	report := b.Output[max(0, strings.Index(b.Output, "CMake Error")):]
	for _, place := range syntax.place.FindAllStringSubmatch(report, 3) {
		line, _ := strconv.Atoi(place[2]) // digits
		lines := strings.SplitAfter(b.tree.Read(b.inDir(place[1])), "\n")
		names = addNew(names, b.testedAbove(syntax, b.inDir(place[1]), len(strings.Join(first(lines, line), "")))...)
	}
	// A search that found nothing is reported without its place.
	for _, variable := range first(captures(unsetVariable, report), 1) {
		search := regexp.MustCompile(`(?i:find_\w+)\s*\(\s*` + variable + `\b`)
		for _, file := range b.grep(tree.IsCMake, variable) {
			if at := search.FindStringIndex(b.tree.Read(file)); at != nil {
				names = addNew(names, b.testedAbove(syntax, file, at[0])...)
			}
		}
	}
	return slices.DeleteFunc(names, func(name string) bool {
		return buildsPrograms.MatchString(name) || featureNamed(b.Name).MatchString(name)
	})
}

// testedAbove lists the names in the conditions that lead to an offset of a file, through its parent folders too.
func (b *failedBuild) testedAbove(syntax blockSyntax, file string, offset int) (names []string) {
	var open []string
	for _, branch := range syntax.branch.FindAllStringSubmatch(b.tree.Read(file)[:offset], -1) {
		keyword := strings.ToLower(branch[1])
		if keyword != "if" && len(open) > 0 {
			open = open[:len(open)-1]
		}
		switch keyword {
		case "endif":
		case "else":
			open = append(open, "")
		default:
			open = append(open, branch[2])
		}
	}
	for _, condition := range slices.Backward(open) {
		names = addNew(names, captures(syntax.option, condition)...)
	}
	folder := path.Dir(file)
	if path.Base(file) != syntax.file || folder == b.inDir(".") || folder == "." {
		return names
	}
	parent := path.Join(path.Dir(folder), syntax.file)
	call := regexp.MustCompile(syntax.enters + regexp.QuoteMeta(path.Base(folder)) + `[\s/"')]`)
	if at := call.FindStringIndex(b.tree.Read(parent)); at != nil {
		names = addNew(names, b.testedAbove(syntax, parent, at[0])...)
	}
	return names
}
