package report_test

import (
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/home"
	"github.com/portyard/portyard/internal/report"
	"github.com/portyard/portyard/internal/testing/fleettest"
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

func TestRunFilesAreWrittenAsJobsEnd(t *testing.T) {
	f := fleettest.Start(t, coordinator.Config{})
	f.Node(protocol.NodeInfo{}, fleettest.Pass)
	run := f.Submit(protocol.RunSettings{}, f.Packages("a", "b")...)
	files, err := report.NewRunFiles(t.Context(), home.Home{Root: t.TempDir()}, f.Client, run)
	f.Must(err)
	_, err = f.Client.Watch(t.Context(), run.ID, func(run protocol.Run, changed []protocol.JobRecord) {
		files.Update(t.Context(), run, changed)
	})
	f.Must(err)
	summary, err := files.Finish(t.Context(), false)
	f.Must(errors.Join(err, files.Problems()))
	if len(summary.Results) != 2 {
		t.Fatalf("got %d results, want 2", len(summary.Results))
	}
	for _, path := range []string{summary.Results[0].Files.Report, summary.Results[1].Files.Report, summary.Folder + "/summary.json"} {
		_, err := os.Stat(path)
		f.Must(err)
	}
}
