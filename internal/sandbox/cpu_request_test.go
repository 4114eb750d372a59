package sandbox_test

import (
	"testing"

	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/internal/testing/testbed"
	"github.com/portyard/portyard/protocol"
)

func TestAMistypedCPUIsABadRequest(t *testing.T) {
	_, err := testbed.Sandboxes(t).Open(t.Context(), sandbox.Spec{Platform: "debian", Dir: t.TempDir(), CPU: "rv64,zbq=true"})
	if cause := protocol.CauseOf(err, ""); cause != protocol.CauseBadRequest {
		t.Errorf("got the cause %q: %v", cause, err)
	}
}
