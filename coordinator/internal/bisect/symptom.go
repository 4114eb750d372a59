package bisect

import (
	"cmp"
	"slices"

	"github.com/portyard/portyard/internal/evidence"
	"github.com/portyard/portyard/protocol"
)

// symptom is the failure that a bisection follows: a difference from the twin, failing tests or a failed build.
type symptom struct {
	// differences are the subjects in which the port differs from its twin.
	differences []string
	// tests is set if its tests fail. Cases are those that newly do, where the suite names them.
	tests bool
	cases []string
	// cause and signature are those of a failed build.
	cause     protocol.Cause
	signature string
}

func symptomOf(failed, lastGood protocol.Result) symptom {
	switch {
	case len(differencesOf(failed)) > 0:
		return symptom{differences: differencesOf(failed)}
	case failed.Status == protocol.StatusPass || failed.Cause == protocol.CauseTestsFailed:
		failedBefore := failingCases(lastGood)
		cases := slices.DeleteFunc(failingCases(failed), func(name string) bool { return slices.Contains(failedBefore, name) })
		return symptom{tests: true, cases: cases}
	}
	return symptom{cause: failed.Cause, signature: signatureOf(failed)}
}

func (s symptom) inBuild() bool { return !s.tests && len(s.differences) == 0 }

// markOf says whether a revision's result shows the symptom.
func (s symptom) markOf(result protocol.Result) mark {
	switch passed := result.Status == protocol.StatusPass; {
	case s.tests:
		return s.markOfTests(result)
	case len(s.differences) > 0 && shareAny(s.differences, differencesOf(result)):
		return bad
	case len(s.differences) > 0 && result.Twin != nil && result.Twin.Status == protocol.TwinUnavailable:
		return skipped
	case passed:
		return good
	case s.inBuild() && result.Cause == s.cause && signatureOf(result) == s.signature:
		return bad
	case s.inBuild() && result.Cause == protocol.CauseBehavesDifferently:
		return good // It got past the build.
	}
	return skipped
}

func (s symptom) markOfTests(result protocol.Result) mark {
	tests := result.Tests
	switch {
	case tests == nil || tests.Status == protocol.TestsError:
		return skipped
	case !evidence.TestsFail(tests.Status):
		return good
	case len(s.cases) == 0 || shareAny(s.cases, failingCases(result)):
		return bad
	case slices.ContainsFunc(tests.Cases(), func(c protocol.TestCase) bool { return slices.Contains(s.cases, c.Name) }):
		return good
	}
	return skipped
}

// signatureOf is empty for a failure whose message holds only measurements.
func signatureOf(result protocol.Result) string {
	if result.Failure == nil || slices.Contains([]protocol.Cause{protocol.CauseTimeout, protocol.CauseOutOfMemory}, result.Cause) {
		return ""
	}
	return cmp.Or(result.Failure.Signature, result.Failure.Message)
}

func differencesOf(result protocol.Result) (subjects []string) {
	if result.Twin != nil && result.Cause == protocol.CauseBehavesDifferently {
		for _, difference := range result.Twin.Differences {
			subjects = append(subjects, difference.Subject)
		}
	}
	return subjects
}

func failingCases(result protocol.Result) (names []string) {
	for _, c := range cmp.Or(result.Tests, &protocol.Tests{}).Cases() {
		if c.Status == protocol.TestsFailed {
			names = append(names, c.Name)
		}
	}
	return names
}

func shareAny(some, others []string) bool {
	return slices.ContainsFunc(some, func(name string) bool { return slices.Contains(others, name) })
}
