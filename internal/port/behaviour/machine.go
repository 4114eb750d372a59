package behaviour

import (
	"context"
	"errors"
	"path"
	"slices"
	"time"

	"github.com/portyard/portyard/internal/port/twin"
	"github.com/portyard/portyard/internal/port/verify"
	"github.com/portyard/portyard/internal/port/workbench"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/protocol"
)

// machine runs the programs and tests of one build.
type machine struct {
	checker *Checker
	build   *workbench.Build
	// bare is where programs start: a box with no network and no host-speed tools.
	bare sandbox.Box
}

// emulated is a twin under qemu-x86_64. It observes nothing on a host that lacks that emulator.
type emulated struct{ *machine }

// Start implements twin.Machine.
func (e emulated) Start(ctx context.Context, starts []twin.Start, limit time.Duration) (map[string]protocol.Ending, error) {
	endings, err := e.start(ctx, starts, limit, true)
	if errors.Is(err, sandbox.ErrNoTwin) {
		return nil, nil
	}
	return endings, err
}

// Test implements twin.Machine.
func (e emulated) Test(ctx context.Context) (*protocol.Tests, error) {
	tests, err := e.test(ctx, true)
	if errors.Is(err, sandbox.ErrNoTwin) {
		return nil, nil
	}
	return tests, err
}

// Start implements twin.Machine.
func (m *machine) Start(ctx context.Context, starts []twin.Start, limit time.Duration) (map[string]protocol.Ending, error) {
	return m.start(ctx, starts, limit, false)
}

// Test implements twin.Machine.
func (m *machine) Test(ctx context.Context) (*protocol.Tests, error) { return m.test(ctx, false) }

func (m *machine) close() {
	if m != nil && m.bare != nil {
		_ = m.bare.Close() // it goes with its parent in any case
	}
}

// startAll starts everything once. A crash in the load check stands, even if it does not recur.
func (m *machine) startAll(ctx context.Context, starts []twin.Start) (map[string]protocol.Ending, error) {
	defer m.build.Journal.Clock.Pause()()
	defer m.build.Journal.Within("compare")()
	endings, err := twin.StartAll(ctx, m, starts)
	if err != nil {
		return nil, err
	}
	for _, crash := range m.build.Outputs.Crashes {
		if command := (twin.Start{Program: crash.Path, Argument: crash.Argument}).String(); !twin.Crashed(endings[command]) {
			endings[command] = crash.Ending
		}
	}
	return endings, nil
}

// counterpart finds the program that another machine's build has at a path, though a folder or the
// file may be named after the machine.
func counterpart(programs []verify.Program, wanted string) (verify.Program, bool) {
	same := func(name string) string { return name }
	base := func(name string) string { return twin.WithoutMachine(path.Base(name)) }
	for _, key := range []func(string) string{same, twin.WithoutMachine, base} {
		if at := slices.IndexFunc(programs, func(p verify.Program) bool { return key(p.Path) == key(wanted) }); at >= 0 {
			return programs[at], true
		}
	}
	return verify.Program{}, false
}
