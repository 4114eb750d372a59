package rules

import (
	"regexp"
	"strings"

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
