package rules

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/tree"
	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/protocol"
)

func fewerJobs(b *failedBuild) []*draft {
	if b.Failure.Cause != protocol.CauseOutOfMemory {
		return nil
	}
	return oneJob(b, "Run one job at a time, to use less memory").only()
}

func oneJob(b *failedBuild, summary string) *draft {
	d := b.draft("%s", summary).replaceInSteps("$(nproc)", "$JOBS")
	d.Recipe.MaxJobs = 1
	if b.system() == buildsys.Go {
		d.addToEnv("GOFLAGS", "-p=1")
	}
	return d
}

var raceSymptom = anyOf(`No such file or directory`, `No rule to make target`, `cannot find -l`, `file truncated`, `malformed archive`,
	`File exists`, `Text file busy`, `file (?:format )?not recognized`)

// serialMake is for a Makefile that leaves out dependencies, so that its jobs race.
func serialMake(b *failedBuild) []*draft {
	silent := b.Failure.Cause == protocol.CauseBuild && strings.Contains(b.Output, "Waiting for unfinished jobs")
	if b.Failure.Phase != protocol.PhaseBuild || b.system().ParallelSafe || !silent && !b.hasError(raceSymptom) {
		return nil
	}
	// No other job makes a header that the distribution has.
	if slices.ContainsFunc(b.needsIn(b.Failure.Message), func(n need) bool {
		return n.kind == buildsys.KindHeader && slices.ContainsFunc(b.providers(n), b.installed)
	}) {
		return nil
	}
	return oneJob(b, "Run one job at a time, as the build's jobs race").guess().only()
}

var (
	makeCommand   = regexp.MustCompile(`^[bg]?make\b(?: -f \S+)?`)
	missingObject = regexp.MustCompile(`(?:cannot find|error:) (\w[\w./+-]*)\.[oa]: No such file`)
)

// generatedHeader is for a makefile that can make a header or an object, and does not say what needs it.
func generatedHeader(b *failedBuild) []*draft {
	command := makeCommand.FindString(b.Failure.Command)
	if command == "" {
		return nil
	}
	wanted := captures(missingHeader, b.Failure.Message)
	for _, stem := range first(captures(missingObject, b.errors), 30) {
		wanted = append(wanted, stem+".o", stem+".a", stem)
	}
	targets := slices.DeleteFunc(wanted, func(target string) bool {
		rule := regexp.MustCompile(buildsys.TargetRule(regexp.QuoteMeta(target)))
		hasRule := func(name string) bool { return path.Dir(name) == b.inDir(".") && rule.MatchString(b.tree.Read(name)) }
		return strings.HasPrefix(target, "-") || !slices.ContainsFunc(b.grep(tree.IsMakefile, target), hasRule)
	})
	if len(targets) == 0 {
		return nil
	}
	return b.draft("Make %s first", strings.Join(targets, ", ")).generate(command + " " + strings.Join(targets, " ")).guess().only()
}
