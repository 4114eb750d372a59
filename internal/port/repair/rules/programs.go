package rules

import (
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/protocol"
)

var (
	offersProgram = regexp.MustCompile(`(?is)\b(?:build|compile|install|enable)\w*\b.{0,60}?\b(?:tools?|utilit(?:y|ies)|utils|programs?|` +
		`executables?|applications?|apps?|binar(?:y|ies)|cli)\b`)
	// offersOther marks a program for the project's developers, or an option that only mentions programs.
	offersOther = regexp.MustCompile(`(?i)test|example|sample|demo|bench|fuzz|debug|devel|maintain|coverage|static|profil|sanitiz|` +
		`\bdoc|support|\busing\b|\bgui\b|deprecat|universal|position|relocat|dynamic|\binto\b|usage|(?:tools?|utils?|utility) librar`)
)

// optionalPrograms is for a project that builds only its library unless it is asked for its programs too.
func optionalPrograms(b *failedBuild) []*draft {
	if b.HasProgram {
		return nil
	}
	var args []string
	for _, option := range buildsys.Options(b.tree, b.Recipe) {
		if offersProgram.MatchString(option.Offer) && !offersOther.MatchString(option.Name+" "+option.Offer) && !negated.MatchString(option.Name) {
			args = addNew(args, option.On)
		}
	}
	b.Failure = protocol.Failure{Cause: protocol.CauseNoOutput, Message: "the project's programs are not built by default"}
	if len(args) > 0 {
		return b.draft("Build the programs too: %s", strings.Join(args, " ")).with(args...).only()
	}
	target := b.programsTarget()
	at := slices.IndexFunc(b.Recipe.Steps, func(s protocol.Step) bool { return s.Phase == protocol.PhaseBuild && makeCall.MatchString(s.Command) })
	if target == "" || at < 0 {
		return nil
	}
	d := b.draft("Build the programs too: make %s", target)
	d.Recipe.Steps = slices.Insert(d.Recipe.Steps, at+1, protocol.Step{Phase: protocol.PhaseBuild, Command: b.Recipe.Steps[at].Command + " " + target})
	return d.only()
}

// programsRule has prerequisites, unlike one that only makes a folder.
var programsRule = regexp.MustCompile(`(?m)^(bin|tools|programs|progs|utils|apps)[ \t]*:[ \t]*[\w$]`)

// programsTarget is a hand-written makefile's target for its programs, unless the default one needs it.
func (b *failedBuild) programsTarget() string {
	makefile := b.tree.Read(b.inDir("Makefile")) + b.tree.Read(b.inDir("Makefile.in"))
	for _, target := range captures(programsRule, makefile) {
		needed := regexp.MustCompile(`(?m)^(?:all|default)[ \t]*:.*\b` + target + `\b`)
		if !needed.MatchString(makefile) && !b.system().Generator && !b.tree.Has(b.inDir("Makefile.am")) && len(b.Recipe.Toolchains) == 0 {
			return target
		}
	}
	return ""
}
