package coordinator_test

import (
	"testing"

	"github.com/portyard/portyard/internal/testing/fleettest"
	"github.com/portyard/portyard/protocol"
)

func TestBadOptionsAreRefusedWhereverTheyAreSubmitted(t *testing.T) {
	f := startFleet(t)
	f.Node(nodeInfo{}, fleettest.Fail(protocol.CauseCompile))
	packages := f.Packages("a")
	f.Port(settings{}, packages...)
	for want, options := range map[string]protocol.Options{
		"--isa":         {ISA: "rva21u64"},
		"--emulate-cpu": {EmulateCPU: "rv64 v"},
		"--image":       {Image: "two words"},
		"--compare":     {Compare: "sometimes"},
		"time limit":    {TestTimeoutSeconds: -1},
		"contradict":    {NoTests: true, RequireTests: true},
	} {
		submission := protocol.Submission{ID: "typo", RunSettings: settings{Options: options}, Packages: packages}
		_, err := f.Client.Submit(f.Ctx, submission)
		same(t, "the cause", protocol.CauseOf(err, ""), protocol.CauseBadRequest)
		contains(t, "a client that checks nothing", f.Dial("").Call(f.Ctx, "submit", submission, nil), want)
		_, _, err = f.Client.Retry(f.Ctx, protocol.Retry{Options: options})
		contains(t, "a retry", err, want)
		schedule := protocol.Schedule{Name: "n", Cron: "@daily", TimeZone: "UTC", List: "smoke", Settings: submission.RunSettings}
		_, err = f.Client.AddSchedule(f.Ctx, schedule, false)
		contains(t, "a schedule", err, want)
	}
}

func TestAMistypedToolchainIsABadRequest(t *testing.T) {
	f := startFleet(t)
	f.Node(nodeInfo{}, fleettest.Pass)
	packages := f.Packages("typo", "plain")
	packages[0].Recipe = &protocol.Recipe{Toolchains: []protocol.Toolchain{"rsut"}}
	jobs := f.Port(settings{}, packages...)
	same(t, "verdicts", verdicts(jobs), "typo FAIL bad-request, plain PASS")
	contains(t, "the message", jobs[0].Message, `unknown toolchain "rsut"`)
}

func TestAnImageThatNoNodeCanGetIsABadRequest(t *testing.T) {
	f := startFleet(t)
	f.Node(nodeInfo{}, fleettest.Fail(protocol.CauseImage))
	jobs := f.Port(settings{Options: protocol.Options{Image: "mistyped"}}, f.Packages("a")...)
	same(t, "the verdict", verdicts(jobs), "a FAIL bad-request")
	wantNoFaults(t, f)
}
