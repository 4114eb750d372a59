package port_test

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/portyard/portyard/internal/port/patch"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/internal/testing/testbed"
	"github.com/portyard/portyard/protocol"
)

func TestAPersonsPatchSurvivesEveryStart(t *testing.T) {
	t.Parallel()
	fix := protocol.Patch{Title: "fix", Origin: protocol.OriginPerson, Diff: patch.FileDiff("a.c", helloC, "/* fixed */\n"+helloC)}
	stale := protocol.Patch{Title: "fix", Diff: patch.FileDiff("a.c", "gone\n", "fixed\n")}
	for name, test := range map[string]struct {
		start func(*protocol.Job)
		cause protocol.Cause
	}{
		"the fallback to the default plan": {start: func(j *protocol.Job) { j.Known = makeRecipe("false", fix) }},
		"stale, in a supplied recipe":      {func(j *protocol.Job) { j.Package.Recipe = makeRecipe("make", stale) }, protocol.CausePatch},
		"stale, under --force": {func(j *protocol.Job) {
			j.Options.Force, j.HandFixes = true, makeRecipe("", stale)
		}, protocol.CausePatch},
		"stale, from another lane, beside a supplied recipe": {func(j *protocol.Job) {
			j.Package.Recipe, j.Known = makeRecipe("make"), makeRecipe("make", stale)
			j.Known.Platform = "alpine"
		}, protocol.CausePatch},
	} {
		t.Run(name, func(t *testing.T) {
			p := testbed.NewPort(t, testbed.Tree(t, files{"a.c": helloC, "Makefile": makefile("cc a.c -o a")}))
			test.start(&p.Job)
			result := p.Run().Result
			if result.Cause != test.cause || len(result.Recipe.Patches) != 1 || result.Recipe.Patches[0].Title != "fix" {
				t.Errorf("got %s %s with the patches %+v", result.Status, result.Cause, result.Recipe.Patches)
			}
		})
	}
}

func TestATreeTooDeepForLinuxIsThePackages(t *testing.T) {
	t.Parallel()
	deep := "for i in $$(seq 60); do mkdir " + strings.Repeat("a", 85) + "; cd -P aaaa*; done; echo x > f"
	p := testbed.NewPort(t, testbed.Tree(t, files{"a.c": helloC, "Makefile": makefile("cc a.c -o a", deep)}))
	if result := p.Run().Result; result.Cause.Blame() != protocol.BlamePackage {
		t.Errorf("got %s %s: %+v", result.Status, result.Cause, result.Failure)
	}
}

// panicking opens real boxes that panic at their first command.
type panicking struct {
	sandbox.Provider
	closed bool
}

type panickingBox struct {
	sandbox.Box
	closed *bool
}

func (p *panicking) Open(ctx context.Context, spec sandbox.Spec) (sandbox.Box, error) {
	box, err := p.Provider.Open(ctx, spec)
	return panickingBox{box, &p.closed}, err
}

func (panickingBox) Exec(context.Context, sandbox.Command) (sandbox.Exit, error) { panic("a bug") }

func (b panickingBox) Close() error {
	*b.closed = true
	return b.Box.Close()
}

func TestAPanicLeavesNoContainer(t *testing.T) {
	t.Parallel()
	p := testbed.NewPort(t, testbed.Tree(t, files{"a.c": helloC, "Makefile": makefile("cc a.c -o a")}))
	boxes := &panicking{Provider: p.Config.Sandboxes}
	p.Config.Sandboxes = boxes
	defer func() {
		if got := recover(); got != "a bug" || !boxes.closed {
			t.Errorf("recovered %v, and the box is closed: %t", got, boxes.closed)
		}
	}()
	p.Run()
}

// fullLog is a session whose log cannot be written.
type fullLog struct{ *testbed.Port }

func (l fullLog) Log() io.Writer          { return l }
func (fullLog) Write([]byte) (int, error) { return 0, errors.New("no room") }

func TestAnUnwritableLogIsReported(t *testing.T) {
	t.Parallel()
	p := testbed.NewPort(t, testbed.Tree(t, files{"README": "nothing to build\n"}))
	warnings := p.RunIn(t.Context(), fullLog{p}).Result.Warnings
	if !slices.ContainsFunc(warnings, func(text string) bool { return strings.Contains(text, "the log is incomplete") }) {
		t.Errorf("the warnings are %q", warnings)
	}
}

func TestAFailureToGatherOutputsIsNoPass(t *testing.T) {
	t.Parallel()
	p := testbed.NewPort(t, testbed.Tree(t, files{"a.c": helloC}))
	p.Job.Package.Recipe = makeRecipe(`cc a.c -o a; cp a /opt/a; mkdir /workspace/.system; touch /workspace/.system/opt`)
	if result := p.Run().Result; result.Failure == nil || !strings.Contains(result.Failure.Message, "cannot gather") {
		t.Errorf("got %s with %+v", result.Status, result.Failure)
	}
}
