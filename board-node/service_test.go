package boardnode

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/portyard/portyard/internal/sandbox/machine"
)

func TestSupervisorKeepsOneNodeRunning(t *testing.T) {
	t.Parallel()
	place := installation{filepath.Join(t.TempDir(), "it's a folder")}
	events := filepath.Join(place.dir, "events")
	write(t, events, "")
	write(t, place.launcher(), place.launcherScript([]string{
		"sh", "-c", `trap 'echo stop >>"$0"; exit' TERM; echo started; echo start >>"$0"; while :; do sleep 0.1; done`, events,
	}))
	run := func(script, want string) {
		t.Helper()
		_, err := machine.LocalShell(t.Context(), script)
		check(t, err)
		eventually(t, "the events are "+want, func() bool { return strings.Join(strings.Fields(read(t, events)), " ") == want })
	}
	run(place.supervisorScript(false), "start")
	run(place.supervisorScript(false), "start stop start")
	if log, err := machine.LocalShell(t.Context(), place.logScript(false)); log != "started\n" {
		t.Errorf("the log is %q, %v", log, err)
	}
	run(place.stopSupervisorScript(), "start stop start stop")
}

func TestOnlyARISCVPortyardIsAccepted(t *testing.T) {
	t.Parallel()
	text := filepath.Join(t.TempDir(), "text")
	write(t, text, "#!/bin/sh\n")
	shell, err := exec.LookPath("sh")
	check(t, err)
	for _, file := range []string{text, shell, text + ".missing"} {
		_, err := FindBinary(t.Context(), file, t.TempDir(), "")
		wantError(t, err, file+" is ")
	}
	here, err := os.Getwd()
	check(t, err)
	if findCheckout(".") != filepath.Dir(here) || findCheckout(t.TempDir()) != "" {
		t.Error("the checkout must be found from within it, and only from there")
	}
}
