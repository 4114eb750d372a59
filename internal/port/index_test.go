package port

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/portyard/portyard/internal/port/journal"
	"github.com/portyard/portyard/internal/sandbox"
)

// slowIndex downloads for an hour at each lookup.
type slowIndex struct{ sandbox.Index }

func (slowIndex) Search(context.Context, ...string) ([]sandbox.PackagedFile, error) {
	time.Sleep(time.Hour)
	return nil, nil
}

func (slowIndex) Has(context.Context, string) (bool, error) {
	time.Sleep(time.Hour)
	return true, nil
}

func TestTheIndexDownloadIsNotThePackagesTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		clock := journal.New(nil, time.Minute, func(err error) { t.Error(err) }).Clock
		defer func() { _ = clock.Pause() }()
		index := untimedIndex{slowIndex{}, clock}
		_, _ = index.Search(t.Context(), "zlib.h")
		_, _ = index.Has(t.Context(), "zlib1g-dev")
		if left := clock.Left(); left != time.Minute {
			t.Errorf("%s of the minute are left", left)
		}
	})
}
