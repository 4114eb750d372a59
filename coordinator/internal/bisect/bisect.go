// Package bisect finds the commit that made a job fail.
//
// It searches the first-parent history from the package's last good revision to the failed one (search.go), and
// then the merged branch if it ends on a merge. Each build is a probe: a run of one job, with today's recipe and
// rules and no model (probe.go). A probe is bad only if it shows the same symptom as the job (symptom.go).
package bisect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/portyard/portyard/coordinator/internal/compare"
	"github.com/portyard/portyard/coordinator/internal/kv"
	"github.com/portyard/portyard/internal/evidence"
	"github.com/portyard/portyard/internal/source"
	"github.com/portyard/portyard/protocol"
)

// Limits that keep a Bisection small, since a run's record holds it.
const (
	maxCandidates = 10
	maxChanges    = 10
	maxLine       = 200
)

// Fleet is the part of a coordinator's client that a bisection uses.
type Fleet interface {
	Run(ctx context.Context, run string) (protocol.Run, error)
	Runs(ctx context.Context) ([]protocol.Run, error)
	Jobs(ctx context.Context, run string) ([]protocol.JobRecord, error)
	History(ctx context.Context, name string) ([]protocol.JobRecord, error)
	Manifest(ctx context.Context, run string) (protocol.Manifest, error)
	Result(ctx context.Context, job protocol.JobRecord) (protocol.Result, error)
	Submit(ctx context.Context, submission protocol.Submission) (protocol.Run, error)
	Retry(ctx context.Context, retry protocol.Retry) (protocol.Run, []protocol.JobRecord, error)
	Resume(ctx context.Context, run string) (protocol.Run, error)
	Cancel(ctx context.Context, run string) (protocol.Run, error)
	Watch(ctx context.Context, run string, changed func(protocol.Run, []protocol.JobRecord)) (protocol.Run, error)
}

// Request asks about one job that has failed.
type Request struct {
	Job protocol.JobRecord
	// Good is a commit, branch or tag to search from, in place of the revision that last passed.
	Good     string
	Priority protocol.Priority
	// Work, if set, starts nodes for a probe, which is then an attached run. The context that it returns ends
	// if they fail, and its function stops them.
	Work func(context.Context, protocol.Run) (context.Context, func(), error)
	// Say, if set, is told of each step.
	Say func(format string, args ...any)
}

// ErrNothingToBisect marks a job that has not failed, or never passed.
var ErrNothingToBisect = errors.New("there is nothing to bisect")

// bisection is one search in progress.
type bisection struct {
	*prober
	resolver *source.Resolver
	symptom  symptom
	marks    map[string]mark
	found    protocol.Bisection
}

// Run searches for the commit. After an error, what it returns is inconclusive, and says why.
func Run(ctx context.Context, fleet Fleet, resolver *source.Resolver, request Request) (protocol.Bisection, error) {
	job := request.Job
	b := &bisection{resolver: resolver, marks: map[string]mark{}, found: protocol.Bisection{
		Version: protocol.Version, Job: job.ID, Name: job.Name, Bad: job.Source.CommitOrRevision(),
	}}
	err := b.run(ctx, fleet, request)
	if err != nil {
		b.conclude(protocol.BisectInconclusive, "%v", err)
	}
	return b.found, err
}

func (b *bisection) run(ctx context.Context, fleet Fleet, request Request) (err error) {
	job := request.Job
	switch blame := job.Cause.Blame(); {
	case job.State != protocol.JobDone || job.Status == protocol.StatusSkipped:
		return fmt.Errorf("%w: %s has no verdict", ErrNothingToBisect, job.Name)
	case job.Status == protocol.StatusPass && !evidence.TestsFail(job.Tests):
		return fmt.Errorf("%w: %s passed", ErrNothingToBisect, job.Name)
	case blame == protocol.BlameInfrastructure || blame == protocol.BlameRequest || job.Source.Revision == "":
		return fmt.Errorf("%w: %s was not built (%s), so retry it first", ErrNothingToBisect, job.Name, job.Cause)
	}
	if b.prober, err = newProber(ctx, fleet, request); err != nil {
		return err
	}
	lastGood, err := b.lastGood(ctx)
	if err != nil {
		return err
	}
	b.symptom, b.found.Good = symptomOf(b.failed, lastGood), lastGood.Source.CommitOrRevision()
	for _, change := range compare.BuildChanges(lastGood, b.failed) {
		b.noteChange(fmt.Sprintf("%s %s: %.40s -> %.40s", change.Kind, change.Name, change.Before, change.After))
	}
	switch {
	case lastGood.Source.Revision == job.Source.Revision:
		b.blameSurroundings(lastGood, "this very revision passed before")
	case lastGood.Source.GitCommit() == "" || job.Source.GitCommit() == "":
		b.conclude(protocol.BisectInconclusive, "its source has changed, and is no commit of a git repository")
	case b.found.Good == b.found.Bad:
		b.blameSurroundings(lastGood, "this very commit passed before")
	default:
		return b.searchHistory(ctx, lastGood)
	}
	return nil
}

// lastGood returns the result of the package's last pass before the job's run, preferably in the same series.
func (b *bisection) lastGood(ctx context.Context) (protocol.Result, error) {
	job := b.Job
	if b.Good != "" {
		resolved, err := b.resolver.Resolve(ctx, protocol.Package{Name: job.Name, URL: job.Source.URL, Ref: b.Good})
		return protocol.Result{Source: resolved.Source}, err
	}
	runs, runsErr := b.fleet.Runs(ctx)
	passes, err := b.fleet.History(ctx, job.Name)
	if err := errors.Join(runsErr, err); err != nil {
		return protocol.Result{}, err
	}
	series := map[string]string{}
	for _, run := range runs {
		if run.CreatedAt.Before(b.failedRun.CreatedAt) && run.Kind != protocol.KindShell {
			series[run.ID] = run.Series()
		}
	}
	inTests := job.Status == protocol.StatusPass || job.Cause == protocol.CauseTestsFailed
	passes = slices.DeleteFunc(passes, func(other protocol.JobRecord) bool {
		fewerFailed := other.Tests == protocol.TestsFailed && other.TestCounts.Failed < job.TestCounts.Failed
		return series[other.Run] == "" || other.Status != protocol.StatusPass || kv.IdentityOf(other) != kv.IdentityOf(job) ||
			other.Source.Project != job.Source.Project || inTests && other.Tests != protocol.TestsPassed && !fewerFailed
	})
	if len(passes) == 0 {
		return protocol.Result{}, fmt.Errorf("%w: no earlier run has a pass of %s, so name a revision with --good", ErrNothingToBisect, job.Name)
	}
	inSeries := slices.IndexFunc(passes, func(other protocol.JobRecord) bool { return series[other.Run] == b.failedRun.Series() })
	return b.fleet.Result(ctx, passes[max(inSeries, 0)])
}

func (b *bisection) searchHistory(ctx context.Context, lastGood protocol.Result) error {
	commits, err := b.resolver.Commits(ctx, b.Job.Source.URL, b.found.Good, b.found.Bad)
	if err != nil {
		return err
	}
	b.say("%d commits lie between %.12s and %.12s.", len(commits), b.found.Good, b.found.Bad)
	// Good is not where the commits start if its branch was rewritten, or merged into this one.
	line := withBase(commits)
	forked := line[0].ID != b.found.Good
	if forked {
		line = slices.Insert(line, 0, source.Commit{ID: b.found.Good})
	}
	// When more than the source has changed, one build may settle it.
	if len(b.found.Changes) > 0 {
		if err := b.try(ctx, line[0]); err != nil {
			return err
		}
	}
	low, high, err := b.search(ctx, line)
	switch {
	case err != nil:
		return err
	case high == 0:
		b.blameSurroundings(lastGood, "the last good revision fails in the same way today")
	case b.marks[line[high].ID] != bad:
		b.conclude(protocol.BisectInconclusive, "the failure did not repeat at %.12s: it may be flaky, or have been mended", b.found.Bad)
	case b.marks[line[low].ID] != good:
		b.conclude(protocol.BisectInconclusive, "no revision passes today, and the last good one fails in another way")
	case forked && low == 0:
		b.conclude(protocol.BisectInconclusive, "the last good revision is on another line of history, "+
			"and nothing passes from %.12s on, where they part", line[1].ID)
	default:
		return b.blame(ctx, line[low+1:high+1])
	}
	return nil
}

// withBase puts the revision that commits start from before them.
func withBase(commits []source.Commit) []source.Commit {
	return append([]source.Commit{{ID: commits[0].Parents[0]}}, commits...)
}

// blame names the one suspect, or the commit of its branch if it is a merge. Of several, all but the last were skipped.
func (b *bisection) blame(ctx context.Context, suspects []source.Commit) error {
	if len(suspects) > 1 {
		for _, commit := range suspects[:min(len(suspects), maxCandidates)] {
			b.found.Candidates = append(b.found.Candidates, commit.ID)
		}
		b.conclude(protocol.BisectAmbiguous, "it is one of the %d from %.12s to %.12s, of which all but the last fail in another way",
			len(suspects), suspects[0].ID, suspects[len(suspects)-1].ID)
		return nil
	}
	commit := suspects[0]
	if len(commit.Parents) > 1 {
		b.say("%.12s is a merge, so its branch is next.", commit.ID)
		branch, err := b.resolver.Commits(ctx, b.Job.Source.URL, commit.Parents[0], commit.Parents[1])
		if err != nil && !errors.Is(err, source.ErrNoHistory) {
			return err
		} else if err == nil {
			line := withBase(branch)
			low, high, err := b.search(ctx, line)
			if err != nil {
				return err
			}
			if high == low+1 && b.marks[line[low].ID] == good && b.marks[line[high].ID] == bad {
				return b.blame(ctx, line[high:high+1])
			}
		}
	}
	b.found.Outcome, b.found.FirstBad = protocol.BisectFound, commit.ID
	b.found.Author, b.found.Subject = kv.Shorten(commit.Author, maxLine), kv.Shorten(commit.Subject, maxLine)
	return nil
}

// search builds revisions of a line of history until no build could tell more, and returns its bounds.
func (b *bisection) search(ctx context.Context, line []source.Commit) (low, high int, err error) {
	for marks := make([]mark, len(line)); err == nil; {
		for i, commit := range line {
			marks[i] = b.marks[commit.ID]
		}
		at, more := next(marks)
		if !more {
			low, high = bounds(marks)
			break
		}
		err = b.try(ctx, line[at])
	}
	return low, high, err
}

func (b *bisection) try(ctx context.Context, commit source.Commit) error {
	options := b.spec.Options
	if b.symptom.inBuild() {
		options.NoTests, options.RequireTests = true, false
	} else if len(b.symptom.differences) > 0 {
		options.Compare = protocol.CompareAlways
	}
	b.say("Building %.12s %s", commit.ID, commit.Subject)
	result, err := b.build(ctx, commit.ID, options)
	if err != nil {
		return err
	}
	b.found.Builds++
	b.marks[commit.ID] = b.symptom.markOf(result)
	switch b.marks[commit.ID] {
	case good:
		b.say("  good")
	case bad:
		b.say("  bad")
	default:
		b.found.Skipped++
		b.say("  skipped, as it fails in another way: %s", cmp.Or(result.Failure, &protocol.Failure{Message: "no verdict"}).Message)
	}
	return nil
}

func (b *bisection) blameSurroundings(lastGood protocol.Result, reason string) {
	if lastGood.Recipe != nil && b.failed.Recipe != nil {
		for _, part := range recipeChanges(*lastGood.Recipe, *b.failed.Recipe) {
			b.noteChange("recipe: its " + part)
		}
	}
	if len(b.found.Changes) == 0 {
		b.conclude(protocol.BisectNotSource, "%s, and nothing on record has changed", reason)
		return
	}
	b.conclude(protocol.BisectNotSource, "%s; changed: %s", reason, strings.Join(b.found.Changes, ", "))
}

// recipeChanges names the parts in which two recipes differ.
func recipeChanges(before, after protocol.Recipe) (parts []string) {
	for _, part := range []struct {
		name          string
		before, after any
	}{
		{"steps", before.Steps, after.Steps}, {"patches", before.Patches, after.Patches},
		{"packages", before.Packages, after.Packages}, {"toolchains", before.Toolchains, after.Toolchains},
		{"environment", before.Env, after.Env}, {"compiler flags", before.Compiler, after.Compiler},
	} {
		if fmt.Sprint(part.before) != fmt.Sprint(part.after) {
			parts = append(parts, part.name)
		}
	}
	return parts
}

func (b *bisection) noteChange(text string) {
	if len(b.found.Changes) < maxChanges {
		b.found.Changes = append(b.found.Changes, kv.Shorten(text, maxLine))
	}
}

func (b *bisection) conclude(outcome, format string, args ...any) {
	b.found.Outcome, b.found.Note = outcome, kv.Shorten(fmt.Sprintf(format, args...), 2*maxLine)
}
