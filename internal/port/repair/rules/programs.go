package rules

import (
	"regexp"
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
	if len(args) == 0 {
		return nil
	}
	b.Failure = protocol.Failure{Cause: protocol.CauseNoOutput, Message: "the project's programs are not built by default"}
	return b.draft("Build the programs too: %s", strings.Join(args, " ")).with(args...).only()
}
