package optimize

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/portyard/portyard/internal/base/archive"
	"github.com/portyard/portyard/internal/port/optimize/timing"
	"github.com/portyard/portyard/protocol"
)

const previousName = "previous"

// fetchPrevious lays the earlier revision's verified tree in the workspace, or records why it cannot.
func (s *stage) fetchPrevious(ctx context.Context) {
	earlier := s.Job.PreviousTune
	if earlier == nil || !s.onBoard() {
		return
	}
	s.Record.Previous = &protocol.RevisionComparison{Job: earlier.Job, Revision: earlier.Source.Revision}
	if earlier.Outputs == nil {
		s.Record.Previous.Reason = "its outputs are no longer stored"
	} else if err := s.unpackPrevious(ctx, *earlier.Outputs); err != nil {
		s.Record.Previous.Reason = fmt.Sprintf("its outputs could not be fetched: %v", err)
	}
}

func (s *stage) unpackPrevious(ctx context.Context, outputs protocol.Object) error {
	packed, unpacked := filepath.Join(s.Dir, "previous.tar.zst"), filepath.Join(s.Dir, previousName)
	if err := s.Download(ctx, outputs, packed); err != nil {
		return err
	}
	if _, err := archive.Unpack(ctx, packed, unpacked, archive.Options{}); err != nil {
		return err
	}
	tree := filepath.Join(unpacked, protocol.OutputsTree)
	if info, err := os.Lstat(tree); err != nil || !info.IsDir() {
		return errors.New("they hold no tree")
	}
	return os.Rename(tree, s.parkedFolder(previousName).Local)
}

// comparePrevious times the baseline against the earlier revision's build. Times from different days
// or boards are never compared.
func (s *stage) comparePrevious(ctx context.Context) error {
	previous := s.Record.Previous
	if previous == nil {
		return nil
	}
	if previous.Reason == "" {
		measurement, err := s.timePrevious(ctx)
		if previous.Measurement = measurement; err == nil {
			return nil
		}
		if previous.Reason = err.Error(); !isRefusal(err) && !errors.Is(err, timing.ErrBaselineFails) {
			return err
		}
	}
	s.note("revision %.12s was not timed against this one: %s", previous.Revision, previous.Reason)
	return nil
}

func (s *stage) timePrevious(ctx context.Context) (*protocol.Measurement, error) {
	if s.workload.Mode == modeTests {
		return nil, rejected("the workload is the package's tests, which change with it")
	}
	earlier := &buildTree{name: previousName, variant: s.base.variant}
	if _, err := s.runOrStop(ctx, "set the earlier build up", s.writeSettings(earlier)); err != nil {
		return nil, err
	}
	if err := s.prepare(ctx, earlier, s.workload); err != nil {
		return nil, err
	}
	// With another output, the two builds may not be doing the same work.
	if err := s.checkOutput(ctx, earlier); err != nil {
		return nil, err
	}
	shares := len(s.tunes) + laterShares + 1
	measurement, err := s.compare(ctx, earlier, s.base, shares)
	if err == nil && measurement.Verdict == protocol.VerdictSlower {
		// Report a slowdown only if a second timing confirms it.
		return s.compare(ctx, earlier, s.base, shares)
	}
	return measurement, err
}
