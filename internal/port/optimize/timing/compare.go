// Package timing decides whether one build is faster than another, from runs in randomized pairs.
package timing

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/portyard/portyard/protocol"
)

const (
	warmUps         = 3
	calibrationRuns = 10
	usualPairs      = 20
	mostPairs       = 120
	fewestPairs     = 5
	mostPadding     = 4096
)

// Side is one of the two builds.
type Side int

// The sides.
const (
	Baseline Side = iota
	Candidate
)

// Runner runs one side once, with padding bytes added to its environment.
type Runner func(ctx context.Context, side Side, padding int) (Sample, error)

// ErrBaselineFails means that no candidate can be timed against this baseline.
var ErrBaselineFails = errors.New("the workload failed twice on the baseline")

var errCandidateFails = errors.New("a timed run failed")

// trial is a comparison in progress.
type trial struct {
	run    Runner
	random *rand.Rand

	limit, spent     float64
	baselineFailures int
	calibration      []Sample
	pairs            [][2]Sample
}

// Compare times the candidate against the baseline, in about limit at most.
func Compare(ctx context.Context, run Runner, random *rand.Rand, limit time.Duration) (protocol.Measurement, error) {
	t := &trial{run: run, random: random, limit: limit.Seconds()}
	measurement, err := t.measure(ctx)
	if errors.Is(err, errCandidateFails) {
		return protocol.Measurement{Verdict: protocol.VerdictFailed, Reason: err.Error(), Pairs: len(t.pairs)}, nil
	}
	return measurement, err
}

func (t *trial) measure(ctx context.Context) (protocol.Measurement, error) {
	if err := t.calibrate(ctx); err != nil {
		return protocol.Measurement{}, err
	}
	step := usualPairs
	if _, noise := steadierClock(t.calibration); isNoisy(noise) {
		step *= 2
	}
	for wanted := step; ; wanted += step {
		for len(t.pairs) < wanted && t.spent < t.limit {
			pair, err := t.pair(ctx)
			if err != nil {
				return protocol.Measurement{}, err
			}
			t.pairs = append(t.pairs, pair)
		}
		measurement := t.judge()
		if !needsMorePairs(measurement) || wanted >= mostPairs || t.spent >= t.limit {
			return measurement, nil
		}
	}
}

// calibrate warms both sides up and learns the baseline's noise. It leaves most of the time to the pairs.
func (t *trial) calibrate(ctx context.Context) error {
	affordable := func() bool { return t.spent < t.limit/4 }
	for i := 0; i < warmUps && affordable(); i++ {
		if _, err := t.pair(ctx); err != nil {
			return err
		}
	}
	for len(t.calibration) < calibrationRuns && affordable() {
		sample, err := t.sample(ctx, Baseline)
		if err != nil {
			return err
		}
		t.calibration = append(t.calibration, sample)
	}
	if !affordable() {
		return nil
	}
	_, err := t.pair(ctx)
	return err
}

func (t *trial) pair(ctx context.Context) (pair [2]Sample, err error) {
	for _, side := range t.random.Perm(len(pair)) {
		if pair[side], err = t.sample(ctx, Side(side)); err != nil {
			break
		}
	}
	return pair, err
}

// sample runs one side. The baseline may fail once; any failure of the candidate is final.
func (t *trial) sample(ctx context.Context, side Side) (Sample, error) {
	for {
		sample, err := t.run(ctx, side, t.random.IntN(mostPadding+1))
		t.spent += sample.Wall
		if err != nil || sample.Status == 0 {
			return sample, err
		}
		if side == Candidate {
			return sample, fmt.Errorf("%w with status %d", errCandidateFails, sample.Status)
		}
		if t.baselineFailures++; t.baselineFailures >= 2 {
			return sample, ErrBaselineFails
		}
	}
}

// needsMorePairs holds when the median is well past the margin, and noise keeps that from being shown.
func needsMorePairs(m protocol.Measurement) bool {
	return m.Verdict == protocol.VerdictNoChange && math.Abs(m.Ratio-1) > 2*margin
}

// StopwatchSource is the C program that takes a Sample. It runs beside the workload, so that neither
// a container engine nor a network is part of any time.
//
//go:embed c/stopwatch.c
var StopwatchSource string

// StatusTimedOut is the Status of a run that the stopwatch ended.
const StatusTimedOut = -1

// The values of Run.CPU besides a number.
const (
	AnyCPU = "any"
	// LastCPU is the one that takes the fewest interrupts.
	LastCPU = "last"
)

// Run is one use of the stopwatch.
type Run struct {
	Command string
	CPU     string
	Limit   time.Duration
	Padding int
	// Folder receives the files stdout and stderr.
	Folder string
}

// Arguments returns the stopwatch's command line, without its name.
func (r Run) Arguments() []string {
	return []string{r.CPU, strconv.Itoa(max(1, int(r.Limit.Seconds()))), strconv.Itoa(r.Padding), r.Folder, r.Command}
}

// Sample is one run of a workload.
type Sample struct {
	Status int
	// Wall is the elapsed time, and CPU that of all its processes, in seconds.
	Wall, CPU float64
	// KHz and Celsius are read as the run ends, and are zero without a sensor.
	KHz, Celsius float64
}

// ParseSample reads the stopwatch's line, which may follow an emulator's notices.
func ParseSample(output string) (Sample, error) {
	var s Sample
	_, line, _ := strings.Cut("\n"+output, "\nstopwatch ")
	if _, err := fmt.Sscan(line, &s.Status, &s.Wall, &s.CPU, &s.KHz, &s.Celsius); err != nil {
		return s, fmt.Errorf("the stopwatch gave no time: %.300q", output)
	}
	return s, nil
}
