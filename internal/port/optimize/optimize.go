// Package optimize is performance mode: it rebuilds a verified port with tunes, checks each one, and on
// a board times them against the untuned build.
package optimize

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/internal/port/llm"
	"github.com/portyard/portyard/internal/port/verify"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/protocol"
)

const defaultBudget = time.Hour

// Config is a verified port, and what the stage needs of its node.
type Config struct {
	Job    protocol.Job
	Recipe protocol.Recipe
	Epoch  int64
	// Verified is the code of the verified build's outputs, by their paths in the tree.
	Verified map[string]verify.Code
	Tests    *protocol.Tests
	// Dir is an empty folder that the caller removes.
	Dir string
	// CopySource lays the patched source in a new folder.
	CopySource func(ctx context.Context, dir string) error
	// Open starts a box like the verified build's, on another workspace.
	Open func(ctx context.Context, workspace string, toolchains []protocol.Toolchain) (sandbox.Box, error)
	// Board is the node's machine, and nil on QEMU.
	Board         *protocol.Machine
	EmulatedBoard bool
	// Exclusive waits until the job has the machine to itself. It may be nil.
	Exclusive func(ctx context.Context) (release func(), err error)
	Download  func(ctx context.Context, object protocol.Object, path string) error
	LLM       *llm.Job
	Settings  Settings
	// Log takes one entry for the port's log.
	Log func(text string)
}

// Outcome is what the stage found.
type Outcome struct {
	Record protocol.Optimization
	// Machine is nil if the stage ended before its probe.
	Machine *protocol.Machine
	// Accepted is the folder of the accepted tune's artifacts; empty without one.
	Accepted string
}

// stage is one run of performance mode.
type stage struct {
	Config
	Outcome
	settings
	budget   time.Duration
	deadline time.Time
	random   *rand.Rand

	box     sandbox.Box
	shipped *verify.Baseline
	// live is the tree that stands where the verified build stood.
	live, base *buildTree
	baseCode   map[string]verify.Code
	// artifacts are the paths of the verified outputs that the baseline has too.
	artifacts []string
	// examples are those of them that are test or example programs.
	examples []string
	// suite is the package's tests, if they passed.
	suite    string
	workload *workload
	tunes    []*tune
	// inputs are the generated files that the box holds.
	inputs []string
}

// stageResult is the stage's status with its reason. Returned as an error, it ends the stage.
type stageResult struct{ status, reason, advice string }

func (e stageResult) Error() string { return e.reason }

var errBudget = errors.New("the time budget ran out")

const moreBudget = "raise --optimize-budget"

// Run does all of performance mode. Failures are reported in the record.
func Run(ctx context.Context, cfg Config) Outcome {
	started := time.Now()
	s := &stage{
		Config: cfg, budget: cmp.Or(time.Duration(cfg.Job.Options.OptimizeBudgetSeconds)*time.Second, defaultBudget),
		random: rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())),
	}
	s.deadline = started.Add(s.budget)
	s.Record = protocol.Optimization{
		Version: protocol.Version, Kind: cfg.Job.Target, EmulatedBoard: cfg.EmulatedBoard, BudgetSeconds: s.budget.Seconds(),
		Language: languageOf(cfg.Recipe),
	}
	s.conclude(s.run(ctx))
	if s.box != nil {
		_ = s.box.Close() // the node's sweep removes what is left
	}
	s.Record.DurationSeconds = time.Since(started).Seconds()
	s.logf("%s", s.Record.Headline)
	return s.Outcome
}

func (s *stage) run(ctx context.Context) (err error) {
	if s.settings, err = s.Settings.parse(s.onBoard() && !s.EmulatedBoard); err != nil {
		return err
	}
	if len(s.Verified) == 0 {
		return stageResult{protocol.OptimizationSkipped, "the build leaves no output in its source tree",
			"give the list entry a recipe that builds in the tree"}
	}
	for _, step := range []func(context.Context) error{s.open, s.probe, s.checkMachine, s.buildBaseline, s.chooseWorkload, s.buildTunes} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	if !s.onBoard() {
		return s.addPGO(ctx)
	}
	// Reserve the board once for all steps: each wait for it can last as long as another job's build.
	if s.Exclusive != nil {
		s.logf("waiting to have the board alone")
		resume := s.pauseBudget()
		release, err := s.Exclusive(ctx)
		resume()
		if err != nil {
			return err
		}
		defer release()
	}
	for _, step := range []func(context.Context) error{s.comparePrevious, s.timeTunes, s.addPGO, s.timeTunes, s.confirm} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func languageOf(recipe protocol.Recipe) string {
	switch language := buildsys.Of(recipe).Language; {
	case language != "":
		return language
	case slices.Contains(recipe.Toolchains, protocol.ToolchainGo):
		return languageGo
	case slices.Contains(recipe.Toolchains, protocol.ToolchainRust):
		return languageRust
	default:
		return languageC
	}
}

func (s *stage) onBoard() bool { return s.Job.Target == protocol.TargetNative }

func (s *stage) left() time.Duration { return time.Until(s.deadline) }

// canBegin keeps the last twelfth of the budget, at most five minutes, from new builds and timings.
func (s *stage) canBegin() bool { return s.left() >= min(5*time.Minute, s.budget/12) }

// pauseBudget stops the budget's clock until the returned function is called.
func (s *stage) pauseBudget() (resume func()) {
	left := s.left()
	return func() { s.deadline = time.Now().Add(left) }
}

func (s *stage) logf(format string, args ...any) { s.Log(fmt.Sprintf(format, args...)) }

func (s *stage) note(format string, args ...any) { s.remark(&s.Record.Notes, format, args...) }

func (s *stage) warn(format string, args ...any) { s.remark(&s.Record.Warnings, format, args...) }

func (s *stage) remark(list *[]string, format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(*list, text) {
		*list = append(*list, text)
		s.Log(text)
	}
}
