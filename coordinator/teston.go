package coordinator

import (
	"slices"

	"github.com/portyard/portyard/protocol"
)

// With --test-on native, a job is a native one that starts in the QEMU lane. When it passes there, that
// attempt becomes its record's Built, and it waits for a board, whose verdict is the job's.

// placeTests returns an entry's targets under a run's settings, and those settings as they apply to it.
// An entry that builds only on boards is tested there in any case.
func placeTests(settings protocol.RunSettings, entry, targets []protocol.Target) (protocol.RunSettings, []protocol.Target) {
	if len(entry) > 0 && !slices.Contains(entry, protocol.TargetQEMU) {
		settings.Options.TestOn = ""
	}
	if settings.Options.TestOn == "" {
		return settings, targets
	}
	return settings, []protocol.Target{protocol.TargetNative}
}

// handedToBoard queues a job whose build has passed.
func handedToBoard(r protocol.JobRecord) protocol.JobRecord {
	built := r.Attempt
	r.Attempt = protocol.Attempt{Round: r.Round, Target: r.Target, Source: r.Source}
	r.Built, r.State, r.Checkpoint, r.MinMemoryMB = &built, protocol.JobQueued, nil, 0
	return r
}

// givePart tells a node which part of the job is its own.
func givePart(job *protocol.Job, record protocol.JobRecord) {
	job.Built = record.Built
	if record.Lane().Target != record.Target {
		job.Target, job.Options.Optimize, job.Package.Optimize = protocol.TargetQEMU, false, false
	}
}

// builtObjects are those that a board needs of a job's build.
func builtObjects(record protocol.JobRecord) (objects []*protocol.Object) {
	if record.Built == nil {
		return nil
	}
	for _, object := range record.Built.Objects {
		objects = append(objects, &object)
	}
	return append(objects, record.Built.Result)
}
