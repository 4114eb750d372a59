package sandbox_test

import (
	"slices"
	"strings"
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

// The expectations follow the host's QEMU: only releases before 8.2 lack Zicond.
func TestExtensionsThatQEMUNeverHad(t *testing.T) {
	pool := testbed.Sandboxes(t)
	// This is what `probe` prints for a board.
	box := open(t, pool, sandbox.Spec{CPU: "rv64,v=false,zba=true,zbb=true,zbs=false,zfa=false,zfhmin=false,zicond=false"})
	run(t, box, `echo 'int main(void) { __asm__ volatile(".word 0x0e005033"); return 0; }' | cc -xc - -o czero`)
	newest := bare(t, box, "rva23u64")
	_, exit := try(t, newest, sandbox.Command{Script: "./czero"})
	lacking := slices.Contains(sandbox.Unemulated(newest), "zicond")
	if lacking != (exit.Code != 0) {
		t.Errorf("czero.eqz ends with %d, and QEMU is said to lack %v", exit.Code, sandbox.Unemulated(newest))
	}
	if lacking {
		_, err := pool.Open(t.Context(), sandbox.Spec{Dir: t.TempDir(), CPU: "rv64,zicond=true"})
		if protocol.CauseOf(err, "") != protocol.CauseBadRequest || !strings.Contains(err.Error(), "too old for zicond") {
			t.Errorf("asked for Zicond: %v", err)
		}
	}
}
