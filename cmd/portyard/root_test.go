package main

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/portyard/portyard/internal/report"
	"github.com/portyard/portyard/protocol"
)

func TestFlagsThenVariablesThenAtesors(t *testing.T) {
	for name, value := range map[string]string{
		"PORTYARD_MAX_ATTEMPTS": "9", "PORTYARD_PLATFORM": "Ubuntu, alpine,debian", "ATESOR_PLATFORM": "alpine", "ATESOR_TARGET": "native",
		"PORTYARD_NO_LLM": "yes", "PORTYARD_TIMEOUT": "90m", "ATESOR_PACKAGE_TEST_TIMEOUT": "45", "ATESOR_RUN_DEADLINE": "1900000000.5", "PORTYARD_FORCE": "1",
	} {
		t.Setenv(name, value)
	}
	cmd := &cobra.Command{}
	flags := addRunFlags(cmd)
	if err := errors.Join(cmd.ParseFlags([]string{"-m", "2"}), setFlagsFromEnvironment(cmd.Flags())); err != nil {
		t.Fatal(err)
	}
	got, err := flags.settings()
	want := protocol.Options{MaxAttempts: 2, NoLLM: true, TimeoutSeconds: 5400, TestTimeoutSeconds: 45}
	if err != nil || got.Options != want || got.Deadline.Unix() != 1900000000 ||
		!slices.Equal(got.Platforms, []protocol.Platform{"debian", "alpine"}) || !slices.Equal(got.Targets, []protocol.Target{"native"}) {
		t.Errorf("got %+v, %v", got, err)
	}

	t.Setenv("PORTYARD_RUN_BUDGET", "plenty")
	if err := setFlagsFromEnvironment(cmd.Flags()); err == nil || !strings.Contains(err.Error(), "PORTYARD_RUN_BUDGET") {
		t.Errorf("a bad variable gives %v", err)
	}
}

func TestVerdictCode(t *testing.T) {
	pass, unverified := report.Row{Status: protocol.StatusPass}, report.Row{Status: protocol.StatusUnverified}
	parked := report.Row{Status: protocol.StatusSkipped, Cause: protocol.CauseParked}
	cancelled := report.Row{Status: protocol.StatusSkipped, Cause: protocol.CauseCancelled}
	for want, runs := range map[int][][]report.Row{
		exitOK:         {{pass}, {pass, parked}, {parked}},
		exitUnverified: {{unverified}, {parked, unverified}},
		exitFailed:     {{{Status: protocol.StatusTimeout}}, {pass, unverified}, {unverified, unverified}, {pass, cancelled}},
	} {
		for _, rows := range runs {
			if got := verdictCode(rows); got != want {
				t.Errorf("%v exits %d, want %d", rows, got, want)
			}
		}
	}
}

func TestEveryCommandIsDocumented(t *testing.T) {
	reference := commandReference(newRootCommand())
	for _, cmd := range documentedCommands(newRootCommand()) {
		if cmd.Short == "" || cmd.Example == "" || !strings.Contains(reference, "\n## "+cmd.CommandPath()+"\n") {
			t.Errorf("%s lacks a Short, an Example or its place in the reference", cmd.CommandPath())
		}
	}
}
