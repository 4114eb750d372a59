package buildsys

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/shellword"
	"github.com/portyard/portyard/internal/base/tree"
	"github.com/portyard/portyard/protocol"
)

// Make is a makefile that needs no configuring.
var Make = &System{
	Name:    "make",
	Sources: cSources,
	Files:   []string{"Makefile", "*.mk"},
	Detect: func(f Folder) bool {
		return f.Has(makefiles...) || !f.Has(configureFiles...) && len(makefileVariants(f)) > 0
	},
	Plan:     makePlans,
	Tests:    makeTests,
	Declared: readMakefile,
	Options:  makeOptions,
	Tools: []Tool{
		{Names: []string{"make"}, BuildsAll: makeBuildsAll, RunsTests: namesTestTarget},
		{Names: []string{"gmake", "bmake"}, BuildsAll: makeBuildsAll},
	},
	OptionsToMake:       true,
	HandWrittenMakefile: true,
}

// makefiles are those that make reads by default.
var makefiles = []string{"GNUmakefile", "makefile", "Makefile"}

// targetRule matches the start of a rule for the target, which may be one of several.
func targetRule(target string) string {
	return `(?m)^(?:[\w.-]+[ \t]+)*` + target + `(?:[ \t]+[\w.-]+)*[ \t]*:`
}

var installTarget = regexp.MustCompile(targetRule("install"))

func makePlans(f Folder) (plans []protocol.Recipe) {
	if f.Has(makefiles...) {
		return makePlan(f, "make", makefiles...)
	}
	for _, makefile := range makefileVariants(f) {
		plans = append(plans, makePlan(f, "make -f "+shellword.Quote(makefile), makefile)...)
	}
	return plans
}

func makePlan(f Folder, command string, files ...string) []protocol.Recipe {
	build := step(protocol.PhaseBuild, command+` -j "$JOBS"`)
	if slices.ContainsFunc(files, func(name string) bool { return installTarget.MatchString(f.Read(name)) }) {
		return onePlan(build, step(protocol.PhaseInstall, command+` install DESTDIR="$STAGE"`))
	}
	return onePlan(build)
}

func makeTests(f Folder) *TestSuite {
	text := f.Read("GNUmakefile") + "\n" + f.Read("makefile") + "\n" + f.Read("Makefile")
	for _, target := range []string{"check", "test"} {
		if regexp.MustCompile(targetRule(target) + `[^=]`).MatchString(text) {
			suite := &TestSuite{Framework: "make", Command: "make -k " + target, Empty: madeNothing}
			if strings.Contains(text, "\ncheck-am:") {
				suite.Empty = ranNoAutomakeTest
			}
			return suite
		}
	}
	return nil
}

// ranNoAutomakeTest spots the check target that every Automake project has. Its own tests are always
// listed as cases, so without any, only a check-local rule can have tested something.
func ranNoAutomakeTest(output string) bool { return !strings.Contains(output, "check-local") }

var makeChatter = regexp.MustCompile(`(?m)^\S*make(?:\[\d+\])?: .*$`)

func madeNothing(output string) bool {
	return strings.Contains(output, "Nothing to be done for") && strings.TrimSpace(makeChatter.ReplaceAllString(output, "")) == ""
}

func makeBuildsAll(args []string) bool {
	return coverEverything(Operands(args, "-C", "-f", "-j", "-l", "-I", "-k"))
}

var (
	makefileVariant = regexp.MustCompile(`(?i)^(?:gnu)?makefile[._-](.+)$|^(.+)\.(?:mak|mk|make)$`)
	otherSystem     = regexp.MustCompile(`(?i)^(?:am|in|pl|inc|common|conf|config|dep|deps|rules|old|orig|bak)$|\.in$` +
		`|win|msvc|nmake|\bvc|mingw|dos|os2|mac|osx|darwin|bsd|sun|solaris|aix|amiga|vms|bcc|watcom|icc|cuda`)
	otherMachine = regexp.MustCompile(`(?i)sse|avx|x86|i386|amd64|arm|neon|ppc|mic|mpi`)
	portableName = regexp.MustCompile(`(?i)linux|unix|unx|posix|generic|gcc|gnu`)
)

// makefileVariants lists makefiles such as Makefile.linux, the most portable first.
func makefileVariants(f Folder) []string {
	const most = 3
	var names []string
	for _, entry := range f.Tree.Entries(f.Dir) {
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

var (
	makeOutput    = regexp.MustCompile(`(?m)^(?:PROG|PROGRAM|TARGET|BIN|EXE)S?\s*[:?]?=(.*)`)
	makeCondition = regexp.MustCompile(`(?m)^\s*(?:ifn?def\s+(\w+)|ifn?eq\s*\(?\s*"?\$[({](\w+)[)}]"?\s*,?\s*"?(\w*))`)
)

func readMakefile(d *Declarations, file File) {
	if !tree.IsMakefile(file.Path) {
		return
	}
	text := file.code()
	// Any line may stand under a condition.
	d.readFlags(text, true)
	for _, match := range makeOutput.FindAllStringSubmatch(text, -1) {
		for name := range strings.FieldsSeq(match[1]) {
			d.makes(name)
		}
	}
}

func makeOptions(file File, _ string) (found []Option) {
	if !tree.IsMakefile(file.Path) && file.base() != "config" || strings.Count(file.Path, "/") >= 2 {
		return nil
	}
	for _, m := range makeCondition.FindAllStringSubmatch(file.text(), -1) {
		found = append(found, makeOption(m[1]+m[2], m[3]))
	}
	return found
}

// makeOption words a variable's two values as its Makefile's condition does.
func makeOption(name, compared string) Option {
	for _, pair := range [][2]string{{"1", "0"}, {"yes", "no"}, {"true", "false"}, {"on", "off"}, {"ON", "OFF"}, {"YES", "NO"}} {
		if slices.Contains(pair[:], compared) {
			return Option{name, name + "=" + pair[0], name + "=" + pair[1]}
		}
	}
	return Option{name, name + "=1", name + "="}
}
