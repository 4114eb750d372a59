package optimize

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"regexp"
	"strings"
	"time"

	"github.com/portyard/portyard/internal/port/optimize/timing"
	"github.com/portyard/portyard/protocol"
)

// The values of protocol.Workload's Mode and Origin.
const (
	modeBenchmarks = "go benchmarks"
	modeProgram    = "program"
	modeHarness    = "harness"
	modeExample    = "example"
	modeTests      = "tests"

	originList    = "list"
	originPackage = "package"
	originAgent   = "optimizer agent"
)

const (
	// Profiles are trained on other input than is timed.
	timedSeed, trainingSeed = 1, 2

	longestRun     = 5 * time.Minute
	mostMebibytes  = 512
	mostIterations = 1_000_000_000
)

// workload is a shell command for any tree. It may use $OUTPUT, and $INPUT or $ITERATIONS, which are sized.
type workload struct {
	protocol.Workload
	// preparation builds what the command needs, in each tree.
	preparation string
	// filter picks what is compared from an output that differs from run to run.
	filter string
	// profiling is the command that writes a Go profile.
	profiling string
	limit     time.Duration
	// digest is that of the baseline's output.
	digest string
}

var (
	usesInput      = regexp.MustCompile(`\$\{?INPUT\b`)
	usesIterations = regexp.MustCompile(`\$\{?ITERATIONS\b`)
)

func (w *workload) comparesOutput() bool { return w.filter == "" }

// largest returns the limit of Size, or zero for a workload of fixed size.
func (w *workload) largest() int {
	switch {
	case usesIterations.MatchString(w.Command):
		return mostIterations
	case w.Input != "":
		return mostMebibytes
	default:
		return 0
	}
}

func (s *stage) prepare(ctx context.Context, t *buildTree, w *workload) error {
	if w.preparation == "" {
		return nil
	}
	return s.step(ctx, t, "building the workload", w.preparation)
}

// runTimed runs a command under the stopwatch, after a prelude that is not timed.
func (s *stage) runTimed(ctx context.Context, t *buildTree, prelude string, run timing.Run) (timing.Sample, error) {
	run.Folder = scratch
	answer, err := s.inTree(ctx, t, prelude+stopwatch(run))
	if err != nil {
		return timing.Sample{}, err
	}
	if answer.status != 0 {
		// The sandbox stopped it, or the tree has no folder to start in.
		return timing.Sample{Status: answer.status}, nil
	}
	return timing.ParseSample(answer.String())
}

// sample runs the workload once.
func (s *stage) sample(ctx context.Context, t *buildTree, w *workload, seed, padding int) (timing.Sample, error) {
	prelude := fmt.Sprintf("export OUTPUT=%s/output ITERATIONS=%d\nrm -rf \"$OUTPUT\"\n", scratch, w.Size)
	if w.Input != "" {
		mebibytes := 1
		if w.largest() == mostMebibytes {
			mebibytes = w.Size
		}
		input, err := s.generate(ctx, w.Input, mebibytes, seed)
		if err != nil {
			return timing.Sample{}, err
		}
		prelude += "export INPUT=" + input + "\n"
	}
	run := timing.Run{Command: w.Command, CPU: timing.AnyCPU, Limit: cmp.Or(w.limit, longestRun), Padding: padding}
	if s.onBoard() {
		run.CPU = timing.LastCPU
	}
	return s.runTimed(ctx, t, prelude, run)
}

// observation is a run that succeeded, with what it wrote.
type observation struct {
	timing.Sample
	digest string
	// stdout is the end of that stream, and stderr its start.
	stdout, stderr string
}

const (
	separator = "--portyard--"
	// QEMU 7 prints a notice whenever a program starts on a CPU with V.
	readOutput = `cd ` + scratch + `
{ %s <stdout; [ ! -f output ] || cat output; } | sha256sum
echo ` + separator + `; grep -av '^vector version is not specified' stderr | head -c 1000
echo ` + separator + `; tail -c 30000 stdout`
)

// observe runs the workload once, and refuses a run that fails.
func (s *stage) observe(ctx context.Context, t *buildTree, w *workload, seed int) (seen observation, err error) {
	if seen.Sample, err = s.sample(ctx, t, w, seed, 0); err != nil {
		return seen, err
	}
	output, err := s.runOrStop(ctx, "read the workload's output", fmt.Sprintf(readOutput, cmp.Or(w.filter, "cat")))
	if err != nil {
		return seen, err
	}
	seen.digest, output, _ = strings.Cut(output, separator+"\n")
	seen.stderr, seen.stdout, _ = strings.Cut(output, separator+"\n")
	if seen.Status != 0 {
		return seen, seen.refuse("the workload " + howItEnded(seen.Sample))
	}
	return seen, nil
}

func (o observation) refuse(reason string) refusal {
	errors := reply{text: []byte(o.stderr)}
	if summary := errors.summary(); summary != "" {
		reason += ": " + summary
	}
	return refusal{protocol.VerdictRejected, reason, errors.tail()}
}

func howItEnded(sample timing.Sample) string {
	const statusSIGILL = 128 + 4
	switch sample.Status {
	case timing.StatusTimedOut:
		return fmt.Sprintf("did not end within %.0f s", sample.Wall)
	case statusSIGILL:
		return "met an illegal instruction"
	default:
		return fmt.Sprintf("exited with status %d", sample.Status)
	}
}

// vet refuses a workload that fails on the baseline, or does not repeat its output.
func (s *stage) vet(ctx context.Context, w *workload) (observation, error) {
	if w.largest() > 0 {
		w.Size = max(w.Size, 1)
	}
	first, err := s.observe(ctx, s.base, w, timedSeed)
	if err != nil {
		return first, err
	}
	// Skip the check for a usage message when the list entry gave the command.
	if first.stderr != "" && w.Origin != originList && w.comparesOutput() {
		return first, first.refuse("the workload wrote to stderr")
	}
	second, err := s.observe(ctx, s.base, w, timedSeed)
	if err == nil && second.digest != first.digest {
		err = rejected("the workload's output differs from one run to the next")
	}
	w.digest, w.Seconds = second.digest, second.Wall
	return second, err
}

// size grows a vetted workload until a run takes about the set time.
func (s *stage) size(ctx context.Context, w *workload) error {
	const mostGrowth = 50
	if !s.onBoard() {
		w.Seconds = 0
		return nil
	}
	vetted := w.Size
	for w.Size < w.largest() && w.Seconds < 0.6*s.runSeconds {
		growth := min(s.runSeconds/max(w.Seconds, 1e-6), mostGrowth)
		w.Size = min(int(math.Ceil(float64(w.Size)*growth)), w.largest())
		seen, err := s.observe(ctx, s.base, w, timedSeed)
		if err != nil {
			return err
		}
		w.Seconds = seen.Wall
	}
	if w.Size != vetted {
		if _, err := s.vet(ctx, w); err != nil {
			return err
		}
	}
	if w.Mode == modeHarness && w.Seconds < s.runSeconds/4 {
		return rejected("the harness takes no longer with more iterations")
	}
	return nil
}

// prepareWorkload builds, vets and sizes a workload.
func (s *stage) prepareWorkload(ctx context.Context, w *workload) error {
	if err := s.prepare(ctx, s.base, w); err != nil {
		return err
	}
	if _, err := s.vet(ctx, w); err != nil {
		return err
	}
	return s.size(ctx, w)
}
