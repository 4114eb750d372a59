package systemtest

import (
	"strings"
	"testing"

	"github.com/portyard/portyard/protocol"
)

func TestABareCommandPassesOverAShellsRun(t *testing.T) {
	t.Parallel()
	f := newFarm(t)
	f.start(t)
	ports := f.addScriptedPorts(t)
	u, commit := newUpstream(t)
	ports.do(func() { ports.failures[commit] = protocol.CauseCompile })
	var night, latest runDocument
	f.cliJSON(t, 1, &night, "run", string(u))
	shell, err := f.client.Submit(t.Context(), protocol.Submission{
		RunSettings: protocol.RunSettings{Kind: protocol.KindShell},
		Packages:    []protocol.Package{{Name: "tool", URL: string(u), Skip: "parked"}},
	})
	check(t, err)
	for command, code := range map[string]int{"status": 0, "diff": 0, "retry": 1} {
		stdout, stderr := cli(t, f.env, code, command, "--json")
		if !strings.Contains(stdout, `"run": "`+night.Run) || !strings.Contains(stderr, "Taking run "+night.Run) {
			t.Errorf("%s did not take and name run %s:\n%s%s", command, night.Run, stderr, stdout)
		}
	}
	if f.cliJSON(t, 0, &latest, "status", "latest"); latest.Run != shell.ID {
		t.Errorf("latest is %s, want the shell's %s", latest.Run, shell.ID)
	}
}
