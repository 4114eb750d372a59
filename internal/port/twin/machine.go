package twin

import (
	"context"
	"errors"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/portyard/portyard/protocol"
)

// Machine is one build of the source, on which programs and tests can be run.
type Machine interface {
	// Start runs each start for at most limit, and returns the endings by command line. It leaves
	// out those whose program this build lacks.
	Start(ctx context.Context, starts []Start, limit time.Duration) (map[string]protocol.Ending, error)
	// Test runs the package's tests. It returns nil if this build has none.
	Test(ctx context.Context) (*protocol.Tests, error)
}

// Sides are the machines of one comparison.
type Sides struct {
	Port, Twin Machine
	// Emulated is the twin under qemu-x86_64. It is nil on a board, where no emulator can be at fault.
	Emulated Machine
}

// Observe returns what a board needs of the twin's endings and tests, which may be nil.
func Observe(starts []Start, endings map[string][]protocol.Ending, tests *protocol.Tests) *protocol.Observations {
	const mostBytes, mostCases = 4 << 10, 20_000
	observed := &protocol.Observations{Version: protocol.Version, Starts: map[string][]protocol.Ending{}}
	for _, start := range starts {
		command := start.String()
		for _, e := range endings[command] {
			if !start.comparesOutput() || len(e.Stdout) > mostBytes || !utf8.ValidString(e.Stdout) {
				e.Stdout, e.Cut = "", true
			}
			if e.Stderr = ""; !slices.Contains(observed.Starts[command], e) {
				observed.Starts[command] = append(observed.Starts[command], e)
			}
		}
	}
	if tests != nil && len(tests.Cases()) <= mostCases {
		observed.Tests = &protocol.Tests{Status: tests.Status, DurationSeconds: tests.DurationSeconds}
		for _, c := range tests.Cases() {
			observed.Tests.AddCase(protocol.TestCase{Name: c.Name, Status: c.Status})
		}
	}
	return observed
}

// Stored is a twin that an earlier job observed.
type Stored struct {
	Observed protocol.Observations
	turn     int
}

// Start implements Machine. Each call gives the next of the endings that were seen.
func (s *Stored) Start(_ context.Context, starts []Start, _ time.Duration) (map[string]protocol.Ending, error) {
	endings := map[string]protocol.Ending{}
	for _, start := range starts {
		if seen := s.Observed.Starts[start.String()]; len(seen) > 0 {
			endings[start.String()] = seen[s.turn%len(seen)]
		}
	}
	s.turn++
	return endings, nil
}

// Test implements Machine.
func (s *Stored) Test(context.Context) (*protocol.Tests, error) { return s.Observed.Tests, nil }

var errGone = errors.New("the program is gone")

func startOnce(ctx context.Context, m Machine, start Start, limit time.Duration) (protocol.Ending, error) {
	endings, err := m.Start(ctx, []Start{start}, limit)
	ending, found := endings[start.String()]
	if err == nil && !found {
		err = errGone
	}
	return ending, err
}
