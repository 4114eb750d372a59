package coordinator_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/portyard/portyard/protocol"
)

func TestAFixKeepsItsBestEvidenceAndOutlastsUnprovenOnes(t *testing.T) {
	f := startFleet(t)
	fix := func(signature string, evidence protocol.Evidence) protocol.Fix {
		return protocol.Fix{Role: "fixer", Signature: signature, Evidence: evidence}
	}
	fixes := []protocol.Fix{fix("a", ""), fix("a", protocol.EvidenceTests), fix("a", protocol.EvidenceRuns)}
	for i := range 100 {
		fixes = append(fixes, fix(fmt.Sprint(i), ""))
	}
	f.Must(f.Client.PutFixes(f.Ctx, fixes))
	stored, err := f.Client.Fixes(f.Ctx, "fixer")
	f.Must(err)
	if len(stored) != 100 || stored[0].Evidence != protocol.EvidenceTests || stored[1].Signature != "1" {
		t.Fatalf("%d fixes are stored, starting with %+v; want 100, with a's best evidence and without the oldest other", len(stored), stored[:2])
	}

	f.Must(f.Client.ForgetFixes(f.Ctx, []string{fixes[0].ID()}))
	stored, err = f.Client.Fixes(f.Ctx, "fixer")
	f.Must(err)
	if len(stored) != 99 || slices.ContainsFunc(stored, func(fix protocol.Fix) bool { return fix.Signature == "a" }) {
		t.Errorf("after forgetting a, %d fixes are stored, starting with %+v", len(stored), stored[0])
	}
}
