package repair

import (
	"strings"
	"testing"

	"github.com/portyard/portyard/protocol"
)

func TestAConfigureThatRepeatedItsFailedChecksIsOvertaken(t *testing.T) {
	configured := func(parent *state, output, signature string) *state {
		steps := protocol.Recipe{Steps: []protocol.Step{{Phase: protocol.PhaseConfigure}}}
		return new(loop).newState(parent, steps, Trial{Output: output, Failure: &protocol.Failure{Signature: signature}})
	}
	searched := configured(nil, "checking for cc... yes\n"+strings.Repeat("checking for a.h... no\n", 5), "no a")
	if !configured(searched, "checking for cc... yes\nchecking for a.h... yes\nchecking for b.h... no\n", "no b").advanced() {
		t.Error("a later check's error is not taken as progress")
	}
	if configured(searched, "checking for cc... no\n", "no compiler").advanced() {
		t.Error("an earlier check's error is taken as progress")
	}
}
