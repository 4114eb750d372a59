package bisect

import (
	"testing"

	"github.com/portyard/portyard/protocol"
)

func TestOnlyTheSameFailureIsBad(t *testing.T) {
	pass := protocol.Result{Status: protocol.StatusPass}
	broken := func(signature string) protocol.Result {
		return protocol.Result{Status: protocol.StatusFail, Cause: protocol.CauseCompile, Failure: &protocol.Failure{Signature: signature}}
	}
	differs := func(subject string) protocol.Result {
		twin := &protocol.Twin{Status: protocol.TwinDifferent, Differences: []protocol.Difference{{Subject: subject}}}
		return protocol.Result{Status: protocol.StatusUnverified, Cause: protocol.CauseBehavesDifferently, Twin: twin}
	}
	tested := func(old, crc string) protocol.Result {
		cases := []protocol.TestCase{{Name: "old", Status: old}, {Name: "crc", Status: crc}}
		return protocol.Result{Status: protocol.StatusPass, Tests: &protocol.Tests{Status: protocol.TestsFailed, CaseList: &cases}}
	}
	const passed, failed = protocol.TestsPassed, protocol.TestsFailed
	noTwin := protocol.Result{Status: protocol.StatusPass, Twin: &protocol.Twin{Status: protocol.TwinUnavailable}}
	for name, c := range map[string]struct {
		followed, probe protocol.Result
		want            mark
	}{
		"the same error":                     {broken("a"), broken("a"), bad},
		"another error":                      {broken("a"), broken("b"), skipped},
		"no error":                           {broken("a"), pass, good},
		"a build that only differs":          {broken("a"), differs("tool"), good},
		"the same difference":                {differs("tool"), differs("tool"), bad},
		"another difference":                 {differs("tool"), differs("other"), skipped},
		"no difference":                      {differs("tool"), pass, good},
		"no twin to differ from":             {differs("tool"), noTwin, skipped},
		"no build to compare":                {differs("tool"), broken("a"), skipped},
		"the same test":                      {tested(failed, failed), tested(passed, failed), bad},
		"only a test that has always failed": {tested(failed, failed), tested(failed, passed), good},
		"no build to test":                   {tested(failed, failed), broken("a"), skipped},
	} {
		if got := symptomOf(c.followed, tested(failed, passed)).markOf(c.probe); got != c.want {
			t.Errorf("%s: got the mark %d, want %d", name, got, c.want)
		}
	}
}
