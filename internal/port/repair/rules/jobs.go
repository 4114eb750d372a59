package rules

import (
	"strings"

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
	return oneJob(b, "Run one job at a time, as the build's jobs race").guess().only()
}
