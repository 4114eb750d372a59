package twin_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/portyard/portyard/internal/port/testlog"
	"github.com/portyard/portyard/internal/port/twin"
	"github.com/portyard/portyard/protocol"
)

// scripted is a machine that ends each start, and each run of its tests, in the next of the given ways.
type scripted struct {
	endings []protocol.Ending
	runs    []*protocol.Tests
}

func next[T any](queue *[]T) T {
	first := (*queue)[0]
	if len(*queue) > 1 {
		*queue = (*queue)[1:]
	}
	return first
}

func (s *scripted) Start(_ context.Context, starts []twin.Start, _ time.Duration) (map[string]protocol.Ending, error) {
	return map[string]protocol.Ending{starts[0].String(): next(&s.endings)}, nil
}

func (s *scripted) Test(context.Context) (*protocol.Tests, error) { return next(&s.runs), nil }

func TestWhichStartsDiffer(t *testing.T) {
	type ends = []protocol.Ending
	var (
		good, other, third = protocol.Ending{Stdout: "5\n"}, protocol.Ending{Stdout: "6\n"}, protocol.Ending{Stdout: "7\n"}
		usage, running     = protocol.Ending{Code: 2}, protocol.Ending{Code: 137, Running: true}
		segv, bus          = protocol.Ending{Code: 139}, protocol.Ending{Code: 135}
		panicked           = protocol.Ending{Code: 2, Panicked: true}
	)
	for name, test := range map[string]struct {
		argument             string
		port, twin, emulated ends
		want                 string
	}{
		"the same":                     {port: ends{good}, twin: ends{good}, want: "alike"},
		"other text":                   {port: ends{other}, twin: ends{good}, want: protocol.DifferenceOutput},
		"other help":                   {argument: "--help", port: ends{other}, twin: ends{good}, want: "alike"},
		"another status for --help":    {argument: "--help", port: ends{usage}, twin: ends{good}, want: protocol.DifferenceExit},
		"a signal":                     {port: ends{segv}, twin: ends{good}, want: protocol.DifferenceExit},
		"a signal now and then":        {port: ends{segv, good}, twin: ends{good}, want: protocol.DifferenceExit},
		"a panic for a usage error":    {port: ends{panicked}, twin: ends{usage}, want: protocol.DifferenceExit},
		"a hang":                       {port: ends{running}, twin: ends{good}, want: protocol.DifferenceExit},
		"a slow start":                 {port: ends{running, good}, twin: ends{good}, want: "alike"},
		"a slow twin":                  {port: ends{good}, twin: ends{running, good}, want: "alike"},
		"a daemon":                     {port: ends{running}, twin: ends{running}, want: "unknown"},
		"a daemon that refuses":        {port: ends{usage}, twin: ends{running}, want: protocol.DifferenceExit},
		"a crash on both":              {port: ends{segv}, twin: ends{bus}, want: "unknown"},
		"a counter":                    {port: ends{third}, twin: ends{good, other}, want: "alike"},
		"a fault of the emulator":      {port: ends{usage}, twin: ends{good}, emulated: ends{usage}, want: "emulator"},
		"another fault under emulator": {port: ends{segv}, twin: ends{good}, emulated: ends{usage}, want: protocol.DifferenceExit},
	} {
		t.Run(name, func(t *testing.T) {
			if test.emulated == nil {
				test.emulated = test.twin
			}
			sides := twin.Sides{Port: &scripted{endings: test.port}, Twin: &scripted{endings: test.twin}, Emulated: &scripted{endings: test.emulated}}
			starts := []twin.Start{{Program: "tree/tool", Argument: test.argument}}
			ported, _ := twin.StartAll(t.Context(), sides.Port, starts)
			result, err := twin.ComparePrograms(t.Context(), sides, starts, ported)
			got := "unknown"
			switch {
			case len(result.Differences) > 0:
				got = result.Differences[0].Kind
			case len(result.Emulated) > 0:
				got = "emulator"
			case result.Compared > 0:
				got = "alike"
			}
			if err != nil || got != test.want {
				t.Errorf("got %s (%+v, %v), want %s", got, result, err, test.want)
			}
		})
	}
}

// servers is a machine on which only the winner of the starts that run together gets the port.
type servers struct {
	winner string
	// alone are the endings of starts without company.
	alone []protocol.Ending
}

func (s *servers) Start(_ context.Context, starts []twin.Start, _ time.Duration) (map[string]protocol.Ending, error) {
	if len(starts) == 1 {
		return map[string]protocol.Ending{starts[0].String(): next(&s.alone)}, nil
	}
	endings := map[string]protocol.Ending{}
	for _, start := range starts {
		if endings[start.String()] = (protocol.Ending{}); s.winner != "" && start.Argument != s.winner {
			endings[start.String()] = protocol.Ending{Code: 139}
		}
	}
	return endings, nil
}

func (s *servers) Test(context.Context) (*protocol.Tests, error) { return &protocol.Tests{}, nil }

func TestACrashAmongRivalsIsExcusedOnlyByTheTwin(t *testing.T) {
	type ends = []protocol.Ending
	good, segv := protocol.Ending{}, protocol.Ending{Code: 139}
	for name, test := range map[string]struct {
		port, twin servers
		differs    bool
	}{
		"another winner":                      {servers{"--help", ends{good}}, servers{"--version", ends{good}}, false},
		"a twin without rivals":               {servers{"--help", ends{good}}, servers{"", ends{good}}, true},
		"a crash alone":                       {servers{"--help", ends{segv}}, servers{"--version", ends{good}}, true},
		"a crash alone, in the loser on both": {servers{"--help", ends{segv}}, servers{"--help", ends{good}}, true},
		"the same loser":                      {servers{"--help", ends{good}}, servers{"--help", ends{good}}, false},
		"a crash alone now and then":          {servers{"--help", ends{good, good, segv, good}}, servers{"--version", ends{good}}, true},
	} {
		t.Run(name, func(t *testing.T) {
			sides, starts := twin.Sides{Port: &test.port, Twin: &test.twin}, twin.StartsOf("", []string{"a"}, nil)[1:]
			ported, _ := twin.StartAll(t.Context(), sides.Port, starts)
			if result, err := twin.ComparePrograms(t.Context(), sides, starts, ported); err != nil || len(result.Differences) > 0 != test.differs {
				t.Errorf("got %+v, %v", result, err)
			}
		})
	}
}

// run makes a suite's record from names, of which those that start with ! failed.
func run(names ...string) *protocol.Tests {
	tests := &protocol.Tests{Status: protocol.TestsPassed}
	for _, name := range names {
		c := protocol.TestCase{Name: strings.TrimPrefix(name, "!"), Status: protocol.TestsPassed}
		if c.Name != name {
			c.Status, tests.Status = protocol.TestsFailed, protocol.TestsFailed
		}
		tests.AddCase(c)
	}
	return tests
}

func TestFailedCasesAreSorted(t *testing.T) {
	stopped := func(after time.Duration) *protocol.Tests {
		return &protocol.Tests{Status: protocol.TestsTimeout, DurationSeconds: after.Seconds()}
	}
	slow := run("a")
	slow.DurationSeconds = 60
	for name, test := range map[string]struct {
		port, again, twin, emulated *protocol.Tests
		want                        string
	}{
		"only on RISC-V":            {run("!a"), run("!a"), run("a"), run("a"), protocol.FailsOnRISCV},
		"beside one that all fail":  {run("!a", "!b"), run("!a", "!b"), run("a", "!b"), run("a", "!b"), protocol.FailsOnRISCV},
		"named after what it saw":   {run("!got 255"), run("!got 255"), run("got -1"), run("got -1"), protocol.FailsOnRISCV},
		"a suite that cannot start": {run("!" + testlog.WholeSuite), run("!" + testlog.WholeSuite), run("a", "!b"), run("a", "!b"), protocol.FailsOnRISCV},
		"a suite that hangs":        {stopped(10 * time.Minute), stopped(time.Minute), run("a"), run("a"), protocol.FailsOnRISCV},
		"a suite that is slow":      {stopped(10 * time.Minute), nil, slow, nil, ""},
		"everywhere":                {run("!a"), nil, run("!a"), nil, protocol.FailsEverywhere},
		"flaky":                     {run("!a"), run("a"), run("a"), nil, protocol.FailsSometimes},
		"under any emulator":        {run("!a"), run("!a"), run("a"), run("!a"), protocol.FailsEmulated},
		"not reached on the twin":   {run("!a"), nil, run("!b"), nil, ""},
	} {
		t.Run(name, func(t *testing.T) {
			machine := func(tests *protocol.Tests) twin.Machine { return &scripted{runs: []*protocol.Tests{tests}} }
			sides := twin.Sides{Port: machine(test.again), Twin: machine(test.twin), Emulated: machine(test.emulated)}
			differences, err := twin.CompareTests(t.Context(), sides, test.port)
			got := ""
			if len(test.port.Cases()) > 0 {
				got = test.port.Cases()[0].Fails
			}
			if err != nil || got != test.want || len(differences) > 0 != (got == protocol.FailsOnRISCV) {
				t.Errorf("the first case fails as %q, with the differences %+v and the error %v; want %q", got, differences, err, test.want)
			}
		})
	}
}
