package timing

import (
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/portyard/portyard/protocol"
)

// model is a seeded machine on which the baseline takes a second.
type model struct {
	ratio, noise float64
	// intruder is the mean of the time that other processes add to a run.
	intruder float64
	// edit changes a sample, given the count of runs before it.
	edit func(sample *Sample, side Side, before int)
}

func (m model) compare(t *testing.T, seed uint64, limit time.Duration) (protocol.Measurement, error) {
	random, runs := rand.New(rand.NewPCG(seed, 1)), 0
	return Compare(t.Context(), func(_ context.Context, side Side, _ int) (Sample, error) {
		seconds := 1 + m.noise*random.NormFloat64()
		if side == Candidate {
			seconds *= m.ratio
		}
		sample := Sample{Wall: seconds + m.intruder*random.ExpFloat64(), CPU: seconds}
		if m.edit != nil {
			m.edit(&sample, side, runs)
		}
		runs++
		return sample, nil
	}, rand.New(rand.NewPCG(seed, 2)), limit)
}

func TestVerdictsOverTwentySeeds(t *testing.T) {
	warming := func(sample *Sample, _ Side, before int) {
		sample.Wall *= 1 - 0.001*float64(before)
		sample.CPU = sample.Wall
	}
	for name, test := range map[string]struct {
		model
		verdict, clock string
	}{
		"a 10% gain":                           {model{ratio: 0.9, noise: 0.01}, protocol.VerdictFaster, "wall"},
		"a 10% gain in 5% noise":               {model{ratio: 0.9, noise: 0.05}, protocol.VerdictFaster, "wall"},
		"a 10% gain on a busy machine":         {model{ratio: 0.9, noise: 0.02, intruder: 2}, protocol.VerdictFaster, "cpu"},
		"a 10% loss":                           {model{ratio: 1.1, noise: 0.03}, protocol.VerdictSlower, "wall"},
		"a 1% gain":                            {model{ratio: 0.99, noise: 0.001}, protocol.VerdictNoChange, "wall"},
		"identical programs":                   {model{ratio: 1, noise: 0.05}, protocol.VerdictNoChange, "wall"},
		"identical programs on a busy machine": {model{ratio: 1, noise: 0.02, intruder: 2}, protocol.VerdictNoChange, "cpu"},
		"identical programs that speed up":     {model{ratio: 1, noise: 0.01, edit: warming}, protocol.VerdictNoChange, "wall"},
	} {
		t.Run(name, func(t *testing.T) {
			var right, covered int
			for seed := range uint64(20) {
				m, err := test.compare(t, seed, time.Hour)
				if err != nil {
					t.Fatal(err)
				}
				if m.Verdict == test.verdict && m.Clock == test.clock {
					right++
				}
				if m.Low <= test.ratio && test.ratio <= m.High {
					covered++
				}
			}
			if right < 19 || covered < 17 {
				t.Errorf("of 20 trials, %d were %q by the %s clock, and %d intervals held the true ratio", right, test.verdict, test.clock, covered)
			}
		})
	}
}

func TestNoiseDoublesThePairs(t *testing.T) {
	for noise, pairs := range map[float64]int{0.002: 20, 0.06: 40} {
		if m, _ := (model{ratio: 0.5, noise: noise}).compare(t, 1, time.Hour); m.Pairs != pairs || len(m.CandidateSeconds) != pairs {
			t.Errorf("%d pairs at a noise of %g, want %d", m.Pairs, noise, pairs)
		}
	}
}

func TestAGainIsNotTrustedWhen(t *testing.T) {
	for name, test := range map[string]struct {
		edit            func(*Sample, Side, int)
		limit           time.Duration
		verdict, reason string
	}{
		"the board is hot": {func(s *Sample, _ Side, before int) { s.Celsius = 40 + float64(before) }, time.Hour, protocol.VerdictUnstable, "°C"},
		"the frequency drifts": {
			func(s *Sample, _ Side, before int) { s.KHz = 1.6e6 - 4e5*float64(before/40) }, time.Hour, protocol.VerdictUnstable, "1200 and 1600 MHz",
		},
		"the candidate crashes once": {
			func(s *Sample, side Side, before int) { s.Status = 139 * int(side) * (before / 50) }, time.Hour, protocol.VerdictFailed, "139",
		},
		"too few pairs fit": {nil, 8 * time.Second, protocol.VerdictFailed, "pairs"},
	} {
		t.Run(name, func(t *testing.T) {
			m, err := model{ratio: 0.8, noise: 0.005, edit: test.edit}.compare(t, 1, test.limit)
			if err != nil || m.Verdict != test.verdict || !strings.Contains(m.Reason, test.reason) {
				t.Errorf("got %q (%s), %v; want %q with %q", m.Verdict, m.Reason, err, test.verdict, test.reason)
			}
		})
	}
}

func TestOneStrayReadingOrBaselineFailureIsForgiven(t *testing.T) {
	for allowed, want := range map[int]error{1: nil, 2: ErrBaselineFails} {
		failures := 0
		m, err := model{ratio: 0.8, noise: 0.005, edit: func(s *Sample, side Side, before int) {
			if s.KHz = 1.6e6; before == 25 {
				s.KHz = 6e5
			}
			if side == Baseline && before > 30 && failures < allowed {
				s.Status, failures = 1, failures+1
			}
		}}.compare(t, 1, time.Hour)
		if !errors.Is(err, want) || err == nil && m.Verdict != protocol.VerdictFaster {
			t.Errorf("after %d failures: %q, %v", allowed, m.Verdict, err)
		}
	}
}

func TestParseSample(t *testing.T) {
	got, err := ParseSample("vector version is not specified\nstopwatch -1 2.5 2.25 1600000 48.5\n")
	if want := (Sample{StatusTimedOut, 2.5, 2.25, 1600000, 48.5}); err != nil || got != want {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := ParseSample("fork: Cannot allocate memory\n"); err == nil || !strings.Contains(err.Error(), "allocate") {
		t.Errorf("got %v, want an error with the output", err)
	}
}
