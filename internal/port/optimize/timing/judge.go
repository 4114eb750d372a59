package timing

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"golang.org/x/perf/benchmath"
	"gonum.org/v1/gonum/stat"

	"github.com/portyard/portyard/protocol"
)

const (
	// margin is the least difference that counts.
	margin     = 0.02
	alpha      = 0.05
	resamples  = 2000
	hotCelsius = 75
	mostDrift  = 0.03
)

type clock struct {
	name string
	read func(Sample) float64
}

var (
	wallClock = clock{"wall", func(s Sample) float64 { return s.Wall }}
	cpuClock  = clock{"cpu", func(s Sample) float64 { return s.CPU }}
)

func readAll(samples []Sample, read func(Sample) float64) []float64 {
	values := make([]float64, len(samples))
	for i, sample := range samples {
		values[i] = read(sample)
	}
	return values
}

func (t *trial) judge() protocol.Measurement {
	m := protocol.Measurement{Verdict: protocol.VerdictFailed, Pairs: len(t.pairs)}
	if m.Pairs < fewestPairs {
		m.Reason = fmt.Sprintf("only %d pairs fitted in the time, and %d are needed", m.Pairs, fewestPairs)
		return m
	}
	var baseline, candidate []Sample
	for _, pair := range t.pairs {
		baseline, candidate = append(baseline, pair[Baseline]), append(candidate, pair[Candidate])
	}
	// The baseline alone picks the clock, so that the choice cannot favour a result.
	clock, noise := steadierClock(slices.Concat(t.calibration, baseline))
	m.Clock, m.Noise = clock.name, noise
	m.BaselineSeconds, m.CandidateSeconds = readAll(baseline, clock.read), readAll(candidate, clock.read)
	ratios := make([]float64, m.Pairs)
	for i := range ratios {
		const tick = 1e-6
		ratios[i] = max(m.CandidateSeconds[i], tick) / max(m.BaselineSeconds[i], tick)
	}
	m.Ratio = median(ratios)
	m.Low, m.High = bootstrap(ratios, t.random)
	m.PValue = mannWhitney(m.BaselineSeconds, m.CandidateSeconds)

	switch m.Reason = instability(slices.Concat(baseline, candidate)); {
	case m.Reason != "":
		m.Verdict = protocol.VerdictUnstable
	case m.PValue < alpha && m.High < 1-margin:
		m.Verdict, m.Reason = protocol.VerdictFaster, fmt.Sprintf("%.1f%% less %s time", 100*(1-m.Ratio), m.Clock)
	case m.PValue < alpha && m.Low > 1+margin:
		m.Verdict, m.Reason = protocol.VerdictSlower, fmt.Sprintf("%.1f%% more %s time", 100*(m.Ratio-1), m.Clock)
	default:
		m.Verdict, m.Reason = protocol.VerdictNoChange, fmt.Sprintf("no difference of over %.0f%% was shown", 100*margin)
	}
	return m
}

// steadierClock prefers elapsed time. Other processes lengthen that, and hardly change CPU time.
func steadierClock(samples []Sample) (_ clock, noise float64) {
	wall, cpu := variation(readAll(samples, wallClock.read)), variation(readAll(samples, cpuClock.read))
	if isNoisy(wall) && cpu > 0 && cpu < 0.75*wall {
		return cpuClock, cpu
	}
	return wallClock, wall
}

func variation(values []float64) float64 {
	mean, deviation := stat.MeanStdDev(values, nil)
	if len(values) < 2 || mean <= 0 {
		return 0
	}
	return deviation / mean
}

// isNoisy reports whether the usual pairs would miss a difference of the margin over one time in five.
func isNoisy(variation float64) bool { return 2.8*variation*math.Sqrt(2.0/usualPairs) > margin }

func sampleOf(values []float64) *benchmath.Sample {
	return benchmath.NewSample(slices.Clone(values), &benchmath.DefaultThresholds)
}

func median(values []float64) float64 {
	return benchmath.AssumeNothing.Summary(sampleOf(values), 1-alpha).Center
}

func mannWhitney(a, b []float64) float64 {
	return benchmath.AssumeNothing.Compare(sampleOf(a), sampleOf(b)).P
}

// bootstrap returns the percentile interval of the median.
func bootstrap(values []float64, random *rand.Rand) (low, high float64) {
	medians, drawn := make([]float64, resamples), make([]float64, len(values))
	for i := range medians {
		for j := range drawn {
			drawn[j] = values[random.IntN(len(values))]
		}
		medians[i] = median(drawn)
	}
	slices.Sort(medians)
	return stat.Quantile(alpha/2, stat.Empirical, medians, nil), stat.Quantile(1-alpha/2, stat.Empirical, medians, nil)
}

// instability says why the samples cannot be trusted, or nothing.
func instability(samples []Sample) string {
	if hottest := slices.Max(readAll(samples, func(s Sample) float64 { return s.Celsius })); hottest >= hotCelsius {
		return fmt.Sprintf("the board reached %.0f °C", hottest)
	}
	frequencies := slices.DeleteFunc(readAll(samples, func(s Sample) float64 { return s.KHz }), func(kHz float64) bool { return kHz == 0 })
	if len(frequencies) == 0 {
		return ""
	}
	// A single outlying reading does not count as drift.
	slices.Sort(frequencies)
	low, high := stat.Quantile(0.1, stat.Empirical, frequencies, nil), stat.Quantile(0.9, stat.Empirical, frequencies, nil)
	if low < high*(1-mostDrift) {
		return fmt.Sprintf("the CPU's frequency moved between %.0f and %.0f MHz", low/1000, high/1000)
	}
	return ""
}
