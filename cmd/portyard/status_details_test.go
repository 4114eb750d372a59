package main

import (
	"slices"
	"testing"

	"github.com/portyard/portyard/internal/report"
	"github.com/portyard/portyard/protocol"
)

func TestALargeRunIsDetailedOnlyInItsFirstFailures(t *testing.T) {
	rows := make([]report.Row, maxDetailedJobs+1)
	for index := range rows {
		rows[index].Status = []protocol.Status{protocol.StatusPass, protocol.StatusFail}[index%2]
	}
	if slices.Contains(detailedRows(rows, true), false) {
		t.Error("a run asked for in detail has a job without details")
	}
	for index, wanted := range detailedRows(rows, false) {
		if want := rows[index].Failed() && index < 2*maxDetailedFailures; wanted != want {
			t.Errorf("job %d (%s): detailed = %t, want %t", index, rows[index].Status, wanted, want)
		}
	}
}
