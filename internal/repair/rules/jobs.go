package rules

import (
	"github.com/portyard/portyard/protocol"
)

func fewerJobs(b *broken) []*draft {
	if b.Failure.Cause != protocol.CauseOutOfMemory {
		return nil
	}
	return oneJob(b, "Run one job at a time, to use less memory").only()
}

func oneJob(b *broken, summary string) *draft {
	d := b.draft("%s", summary).replaceInSteps("$(nproc)", "$JOBS")
	d.Recipe.MaxJobs = 1
	if b.uses("go") {
		d.addToEnv("GOFLAGS", "-p=1")
	}
	return d
}
