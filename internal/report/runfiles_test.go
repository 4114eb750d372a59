package report_test

import (
	"fmt"
	"testing"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/fleettest"
	"github.com/portyard/portyard/internal/home"
	"github.com/portyard/portyard/internal/report"
	"github.com/portyard/portyard/protocol"
)

// BenchmarkFilesOf700CachedJobs times all that a night without changes writes, read over real NATS.
func BenchmarkFilesOf700CachedJobs(b *testing.B) {
	f := fleettest.Start(b, coordinator.Config{})
	f.Node(protocol.NodeInfo{Slots: 8}, fleettest.Pass)
	names := make([]string, 700)
	for index := range names {
		names[index] = fmt.Sprint("p", index)
	}
	f.Port(protocol.RunSettings{}, f.Packages(names...)...)
	run := f.Submit(protocol.RunSettings{}, f.Packages(names...)...)
	f.Finish(run)
	for b.Loop() {
		files, err := report.NewRunFiles(b.Context(), home.Home{Root: b.TempDir()}, f.Client, run)
		f.Must(err)
		summary, err := files.Finish(b.Context(), false)
		f.Must(err)
		f.Must(files.Problems())
		if summary.Tally.Cached != len(names) {
			b.Fatalf("the tally is %+v", summary.Tally)
		}
	}
}
