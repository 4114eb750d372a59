package optimize

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/portyard/portyard/internal/port/optimize/timing"
	"github.com/portyard/portyard/protocol"
)

// compare times two trees, within the remaining time divided by shares.
func (s *stage) compare(ctx context.Context, baseline, candidate *buildTree, shares int) (*protocol.Measurement, error) {
	if !s.canBegin() {
		return nil, errBudget
	}
	trees := [...]*buildTree{timing.Baseline: baseline, timing.Candidate: candidate}
	measurement, err := timing.Compare(ctx, func(ctx context.Context, side timing.Side, padding int) (timing.Sample, error) {
		return s.sample(ctx, trees[side], s.workload, timedSeed, padding)
	}, s.random, s.left()/time.Duration(shares))
	if err != nil {
		return nil, err
	}
	s.logf("%s against %s: %s %s: %s, in %d pairs", candidate.name, baseline.name, measurement.Verdict,
		measurement.Interval(), measurement.Reason, measurement.Pairs)
	if measurement.Clock == "cpu" {
		s.note("other processes disturbed elapsed times, so some ratios are of CPU time")
	}
	return &measurement, nil
}

// laterShares keeps time for PGO, the second check and their builds.
const laterShares = 3

// timeTunes times those that have passed the gates and have no timing yet.
func (s *stage) timeTunes(ctx context.Context) (err error) {
	waiting := s.withVerdict(protocol.VerdictChecked)
	for i, t := range waiting {
		if t.Measurement, err = s.compare(ctx, s.base, t.tree, len(waiting)-i+laterShares); err != nil {
			return err
		}
		t.Verdict, t.Reason = t.Measurement.Verdict, t.Measurement.Reason
		if t.Measurement.Interval() != "" {
			t.Ratio = &t.Measurement.Ratio
		}
	}
	return nil
}

func (s *stage) withVerdict(verdicts ...string) []*tune {
	return slices.DeleteFunc(slices.Clone(s.tunes), func(t *tune) bool { return !slices.Contains(verdicts, t.Verdict) })
}

// confirm accepts the first of the faster tunes, best first, that is faster again with both sides laid
// out anew. That rules out a gain that came only from the functions' addresses.
func (s *stage) confirm(ctx context.Context) error {
	faster := s.withVerdict(protocol.VerdictFaster)
	slices.SortStableFunc(faster, func(a, b *tune) int { return cmp.Compare(*a.Ratio, *b.Ratio) })
	var baseline *buildTree
	for _, t := range faster {
		var err error
		if baseline == nil {
			if baseline, err = s.realign(ctx, s.base); err != nil {
				return err
			}
		}
		candidate, err := s.realign(ctx, t.tree)
		if err == nil {
			t.SecondCheck, err = s.compare(ctx, baseline, candidate, 2)
		}
		switch {
		case isRefusal(err):
			t.Verdict, t.Reason = protocol.VerdictNotConfirmed, "in the second check, "+err.Error()
		case err != nil:
			return err
		case t.SecondCheck.Verdict == protocol.VerdictFaster:
			return s.accept(ctx, t)
		default:
			t.Verdict, t.Reason = protocol.VerdictNotConfirmed, "in the second check, "+t.SecondCheck.Reason
		}
	}
	return nil
}

// realign returns a rebuild of the tree with aligned functions, or the tree itself if its compiler has none.
func (s *stage) realign(ctx context.Context, t *buildTree) (*buildTree, error) {
	variant, possible := aligned(t.variant, *s.Machine)
	if !possible {
		return t, nil
	}
	rebuilt := &buildTree{name: t.name + "-aligned", variant: variant}
	if err := s.buildForWorkload(ctx, rebuilt); err != nil {
		return nil, err
	}
	return rebuilt, s.checkOutput(ctx, rebuilt)
}

// accept copies the tune's artifacts, as they were timed, out of the box's reach.
func (s *stage) accept(ctx context.Context, t *tune) error {
	s.deadline = time.Now().Add(max(s.left(), time.Minute))
	if _, err := s.checkArtifacts(ctx, t.tree); err != nil {
		return err
	}
	workspace, err := os.OpenRoot(s.workspace())
	if err != nil {
		return err
	}
	defer workspace.Close()
	from, err := filepath.Rel(s.workspace(), s.parkedFolder(t.tree.name).Local)
	if err != nil {
		return err
	}
	accepted := filepath.Join(s.Dir, "accepted")
	for _, name := range s.artifacts {
		if err := copyOut(workspace, filepath.Join(from, name), filepath.Join(accepted, name)); err != nil {
			return err
		}
	}
	t.Verdict, t.Reason = protocol.VerdictAccepted, t.Measurement.Reason+", and "+t.SecondCheck.Reason+" in the second check"
	record := &s.Record
	record.Accepted, record.AcceptedLabel, record.AcceptedTitle, record.AcceptedRatio = &t.Variant.ID, t.Variant.Label, t.Variant.Title, *t.Ratio
	s.Accepted, record.AcceptedDir, record.AcceptedArtifacts = accepted, s.parkedFolder("accepted").InBox, s.artifacts
	return nil
}

func copyOut(root *os.Root, name, to string) error {
	from, err := root.Open(name)
	if err != nil {
		return err
	}
	defer from.Close()
	info, err := from.Stat()
	if err := errors.Join(err, os.MkdirAll(filepath.Dir(to), 0o755)); err != nil {
		return err
	}
	file, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm()|0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, from)
	return errors.Join(err, file.Close())
}
