package coordinator_test

import (
	"context"
	"strings"
	"testing"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/port"
	"github.com/portyard/portyard/internal/sandbox/platform"
	"github.com/portyard/portyard/internal/testing/fleettest"
	"github.com/portyard/portyard/protocol"
)

const (
	laterToolchain protocol.Toolchain = "later"
	lacksIt        string             = "no node for debian/qemu with a release that has toolchain:later"
)

var (
	// An empty list is sent as none, as by the first release.
	firstNode = nodeInfo{Name: "first", Features: []protocol.Feature{}}
	laterNode = nodeInfo{Name: "later", Features: append(protocol.Features(), "toolchain:later")}
)

func passWithLaterToolchain(ctx context.Context, job protocol.Job, session port.Session) port.Outcome {
	outcome := fleettest.Pass(ctx, job, session)
	outcome.Result.Recipe.Toolchains = []protocol.Toolchain{laterToolchain}
	// A test node reports no version of the toolchain, so this proof holds whichever node is asked.
	outcome.Result.Environment.Layers = map[string]string{"base": "first", string(laterToolchain): ""}
	return outcome
}

func TestAJobWaitsForANodeWithItsFeatures(t *testing.T) {
	portedBefore := func(f *fleettest.Fleet) {
		later := f.Node(laterNode, passWithLaterToolchain)
		f.Port(protocol.RunSettings{}, f.Packages("a")...)
		f.Must(later.Stop())
	}
	for name, submit := range map[string]func(*fleettest.Fleet) protocol.Run{
		"of its own recipe": func(f *fleettest.Fleet) protocol.Run {
			portedBefore(f)
			pkg := f.Packages("a")[0]
			pkg.Recipe = &protocol.Recipe{Toolchains: []protocol.Toolchain{laterToolchain}}
			return f.Submit(protocol.RunSettings{}, pkg)
		},
		"of the proof that a node is asked about": func(f *fleettest.Fleet) protocol.Run {
			portedBefore(f)
			return f.Submit(protocol.RunSettings{}, f.Packages("a")...)
		},
		"of the cached recipe": func(f *fleettest.Fleet) protocol.Run {
			portedBefore(f)
			f.Edit("a", "a new revision")
			return f.Submit(protocol.RunSettings{}, f.Packages("a")...)
		},
		"of its checkpoint": func(f *fleettest.Fleet) protocol.Run {
			saved := make(chan error, 1)
			later := f.Node(laterNode, func(ctx context.Context, job protocol.Job, session port.Session) port.Outcome {
				recipe := protocol.Recipe{Toolchains: []protocol.Toolchain{laterToolchain}}
				saved <- session.Checkpoint(ctx, protocol.Checkpoint{Recipe: recipe})
				return fleettest.Hang(ctx, job, session)
			})
			run := f.Submit(protocol.RunSettings{}, f.Packages("a")...)
			f.Must(<-saved)
			f.AwaitJob(run, func(job protocol.JobRecord) bool { return job.Checkpoint != nil })
			f.Must(later.Stop())
			return run
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := fleettest.Start(t, coordinator.Config{})
			run := submit(f)
			first := f.Node(firstNode, fleettest.Pass)
			f.Port(protocol.RunSettings{}, f.Packages("plain")...)
			waiting := f.AwaitJob(run, func(job protocol.JobRecord) bool {
				return job.State == protocol.JobDone || job.Waiting == lacksIt || job.Waiting == lacksIt+": later is absent"
			})
			same(t, "the verdict before a later node joins", waiting.Status, "")
			same(t, "built by the first release's node", first.Built(), []string{"plain"})
			f.Node(laterNode, passWithLaterToolchain)
			job := f.Finish(run)[0]
			same(t, "the job's node", job.Node, "later")
			same(t, "cached", job.Cached, strings.Contains(name, "proof"))
		})
	}
}

func TestNodesStateEveryToolchain(t *testing.T) {
	for _, feature := range protocol.ToolchainFeatures(platform.Toolchains()) {
		if !(nodeInfo{Features: protocol.Features()}).Has(feature) {
			t.Errorf("%s has no row in protocol's table of features", feature)
		}
	}
}
