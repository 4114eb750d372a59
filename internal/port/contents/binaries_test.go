package contents

import (
	"strings"
	"testing"

	"github.com/portyard/portyard/protocol"
)

func TestACompiledModuleNeedsItsInterpreter(t *testing.T) {
	for name, want := range map[string]string{
		"usr/lib/python3/dist-packages/a/_b.cpython-313-riscv64-linux-gnu.so": "python3",
		"usr/lib/python3/dist-packages/a.abi3.so":                             "python3",
		"usr/lib/nodejs/a/build/Release/a.node":                               "nodejs",
		"usr/share/meshes/a.node":                                             "",
		"usr/lib/liba.so":                                                     "",
	} {
		if got := strings.Join(interpretersOf([]protocol.ShippedFile{{Path: name}}), " "); got != want {
			t.Errorf("%s needs %q, want %q", name, got, want)
		}
	}
}
