package systemtest

import (
	"slices"
	"strings"
	"testing"

	"github.com/portyard/portyard/internal/testing/testbed"
	"github.com/portyard/portyard/protocol"
)

// A scripted build's outputs follow from its supplies, so a job that got other ones, or none, changes the results.
func TestFaultsAmongDependentJobs(t *testing.T) {
	t.Parallel()
	f := newFarm(t)
	f.start(t)
	f.addNodes(t, 2, true)
	c := &course{farm: f, ended: map[string][]protocol.JobRecord{}}
	for _, entry := range [][]string{{"app", "mid", "base"}, {"mid", "base"}, {"base"}, {"blocked", "broken-lib", "mid"}, {"broken-lib", "base"}} {
		source := testbed.Tree(t, map[string]string{"name": entry[0]})
		c.packages = append(c.packages, protocol.Package{Name: entry[0], URL: source, Depends: entry[1:]})
	}
	c.undisturbed = c.try(t, nil, func(*trial) {})
	if !slices.EqualFunc(c.undisturbed, []string{"PASS", "PASS", "PASS", "SKIPPED dependency-failed", "FAIL"}, strings.HasPrefix) {
		t.Fatalf("without a fault, the jobs end as %q", c.undisturbed)
	}
	c.suffer(t,
		fault{"kill-node-in-build", killNodeIn("build")},
		fault{"kill-coordinator-in-planning", killCoordinatorIn("planned")},
		fault{"kill-coordinator-after-commit", killCoordinatorIn("committed")},
		fault{"kill-coordinator-in-a-retry", killCoordinatorInRetryOf("base")})
}

// killCoordinatorInRetryOf strikes once a library's retry is stored, and before its dependants are reopened.
func killCoordinatorInRetryOf(name string) func(*trial) {
	return func(tr *trial) {
		tr.submit()
		tr.awaitEnd()
		tr.coordinator.arm(tr, "submit")
		retried := make(chan error, 1)
		go func() {
			_, _, err := tr.client.Retry(tr.Context(), protocol.Retry{Run: tr.run, Names: []string{name}, Options: protocol.Options{Force: true}})
			retried <- err
		}()
		tr.await("the coordinator to store the retry", func() bool { return tr.coordinator.reached("submit") })
		tr.coordinator.kill()
		tr.coordinator.release("submit")
		tr.coordinator.start(tr)
		check(tr, <-retried)
		tr.awaitEnd()
		for _, job := range tr.storedJobs() {
			if job.Round != 1 {
				tr.Errorf("%s depends on %s, and was not asked for again", job.Name, name)
			}
		}
	}
}
