package rules

import (
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/shellword"
	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/protocol"
)

// advisedSetting is a variable that names our system, on either side of make.
var advisedSetting = anyOf(`\b(\w+=(?i:linux|unix|posix)) +g?make\b`, `\bg?make +(?:\w+ +)?(\w+=(?i:linux|unix|posix))(?:$|[^\w-])`)

// makeAdvice is for a makefile that must be told the system, as its README says.
func makeAdvice(b *failedBuild) (drafts []*draft) {
	if !b.system().HandWrittenMakefile || b.Failure.Phase != protocol.PhaseBuild && b.Failure.Cause != protocol.CauseNoOutput {
		return nil
	}
	advice := buildsys.Instructions(buildsys.Folder{Tree: b.tree, Dir: b.inDir(".")})
	for _, setting := range first(captures(advisedSetting, advice), 2) {
		if name, _, _ := strings.Cut(setting, "="); !regexp.MustCompile(`\b` + name + `=`).MatchString(b.Failure.Command) {
			drafts = append(drafts, b.draft("Make with %s, as the instructions say", setting).makeWith(setting).guess())
		}
	}
	return drafts
}

var (
	asksForTarget = regexp.MustCompile(`(?i)please|choose|specify|usage|one of|no targets\.`)
	offeredTarget = regexp.MustCompile(`\bmake +(\w[\w.-]*\w)`)
	choreTarget   = regexp.MustCompile(`(?i)clean|install|help|test|check|dist|doc|man|tags|depend|lint|debug|bsd|sun|solaris|aix|hpux|irix`)
	makeRule      = regexp.MustCompile(`(?m)^(\w[\w.-]*)[ \t]*:(?:[^=]|$)`)
	absentPart    = anyOf(`No rule to make target '[\w./+-]+\.(?:c|cc|cpp|o)'`, `\*\*\* [\w./+-]+: No such file or directory`)
)

// makeTarget is for a Makefile whose first target only says which others there are, or takes in parts
// that the source lacks.
func makeTarget(b *failedBuild) []*draft {
	handWritten := b.system().HandWrittenMakefile || b.system().ConfigureScript && !b.tree.Has(b.inDir("Makefile.am"))
	lacksPart := absentPart.MatchString(b.Failure.Message)
	if !handWritten || !lacksPart && b.Failure.Cause != protocol.CauseNoOutput &&
		(b.Failure.Cause != protocol.CauseBuild || !asksForTarget.MatchString(b.Output)) {
		return nil
	}
	at := slices.IndexFunc(b.Recipe.Steps, func(step protocol.Step) bool { return step.Phase == protocol.PhaseBuild })
	if at < 0 || !strings.HasSuffix(b.Recipe.Steps[at].Command, `"$JOBS"`) {
		return nil
	}
	makefile := b.tree.Read(b.inDir("GNUmakefile")) + b.tree.Read(b.inDir("makefile")) + b.tree.Read(b.inDir("Makefile"))
	if makefile == "" {
		makefile = b.tree.Read(b.inDir("Makefile.in"))
	}
	byDefault := first(captures(makeRule, makefile), 1)
	isUntried := func(target string) bool {
		return !slices.Contains(byDefault, target) && regexp.MustCompile(buildsys.TargetRule(regexp.QuoteMeta(target))+`(?:[^=]|$)`).MatchString(makefile)
	}
	build := func(target string) *draft {
		d := b.draft("Build the target %s", target).guess()
		d.Recipe.Steps[at].Command += " " + shellword.Quote(target)
		d.Retarget = true
		return d
	}
	if lacksPart {
		if !isUntried(b.Name) {
			return nil
		}
		return build(b.Name).concede("only the target %s is built, since the source lacks other parts", b.Name).only()
	}
	usual := []string{"linux", "Linux", "posix", "generic", "unix", "all", "build", "gcc", b.Name, "lib", "shared", "sysv", "sys_v", "svr4", "bsd"}
	var drafts []*draft
	for _, target := range usual {
		if isUntried(target) && len(drafts) < 3 {
			drafts = append(drafts, build(target))
		}
	}
	offered := slices.DeleteFunc(captures(offeredTarget, b.Output), func(target string) bool {
		compiles := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(target) + `[ \t]*:.*\n(?:\t.*\n)*?\t[ \t@]*(?:\$[({](?:CC|CXX|LD)[)}]|g?cc|[gc]\+\+) `)
		return slices.Contains(usual, target) || !compiles.MatchString(makefile) || !isUntried(target) ||
			choreTarget.MatchString(target) || otherSystem.MatchString(target) || namesMachine(target)
	})
	// Variants share their objects, so one build cannot make several.
	for i, target := range first(offered, 2) {
		d := build(target)
		if others := slices.Delete(slices.Clone(offered), i, i+1); len(others) > 0 {
			d.concede("the makefile's other variants are not built: %s", strings.Join(others, ", "))
		}
		drafts = append(drafts, d)
	}
	return drafts
}

var (
	// choiceList is a run of switches, of which the user is to leave one without its #.
	choiceList = regexp.MustCompile(`(?m)(?:^#?[ \t]*\w+[ \t]*[:?]?=[ \t]*(?i:1|y|yes|true)[ \t]*\n){2,}`)
	choiceLine = regexp.MustCompile(`(?m)^(#?)[ \t]*((?:[A-Z]+_)?(\w+))[ \t]*[:?]?=[ \t]*(\w+)`)
)

// makeChoice takes the next of a makefile's alternatives, when the error names the one that is chosen.
func makeChoice(b *failedBuild) (drafts []*draft) {
	if !b.system().OptionsToMake || b.Failure.Phase != protocol.PhaseBuild {
		return nil
	}
	message := nonWord.ReplaceAllString(strings.ToLower(b.Failure.Message), "")
	for _, list := range choiceList.FindAllString(b.tree.Read(b.inDir("Makefile"))+b.tree.Read(b.inDir("config.mk")), 20) {
		choices := choiceLine.FindAllStringSubmatch(list, -1)
		chosen := slices.DeleteFunc(slices.Clone(choices), func(c []string) bool { return c[1] != "" })
		if len(chosen) != 1 || strings.Contains(b.Failure.Command, chosen[0][2]+"=") {
			continue
		}
		name := chosen[0][2]
		if library := nonWord.ReplaceAllString(strings.ToLower(chosen[0][3]), ""); len(library) < 3 || !strings.Contains(message, library) {
			continue
		}
		for _, other := range choices {
			if other[1] != "" && other[2] != name {
				drafts = append(drafts, b.draft("Choose %s in place of %s", other[2], name).makeWith(name+"=", other[2]+"="+other[4]).guess().
					concede("built with %s in place of %s", other[2], name))
			}
		}
	}
	return first(drafts, 2)
}
