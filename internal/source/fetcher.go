package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/portyard/portyard/internal/base/archive"
	"github.com/portyard/portyard/internal/base/fileutil"
	"github.com/portyard/portyard/protocol"
)

// Fetcher lays pinned sources out as trees. It is safe for concurrent use.
type Fetcher struct{ c *client }

// Fetched describes a tree that Fetch laid out.
type Fetched struct {
	// Epoch is the value for SOURCE_DATE_EPOCH: the commit's time, or else the newest file's.
	Epoch int64
}

// Download writes a stored object to path.
type Download = func(ctx context.Context, object protocol.Object, path string) error

// Zip, which builds use for jars and wheels, has no dates before 1980.
var earliestEpoch = time.Date(1980, time.January, 2, 0, 0, 0, 0, time.UTC).Unix()

// NewFetcher returns a Fetcher. It touches neither disk nor network.
func NewFetcher(cfg Config) *Fetcher { return &Fetcher{newClient(cfg)} }

// Fetch lays the pristine source in dir, which must be empty or absent. An archive's lone top
// folder is stripped. A local source comes only through download.
func (f *Fetcher) Fetch(ctx context.Context, src protocol.Source, dir string, download Download) (Fetched, error) {
	if err := f.c.cfg.invalid; err != nil {
		return Fetched{}, diskError(err)
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return Fetched{}, diskError(err)
	}
	f.c.cache.prune()
	newest, err := f.fetch(ctx, src, fileutil.Absolute(".", dir), download)
	if err != nil {
		return Fetched{}, withCause(protocol.CauseBadSource, err)
	}
	if now := time.Now(); newest.After(now) {
		if err := backdate(ctx, dir, now); err != nil {
			return Fetched{}, diskError(err)
		}
	}
	return Fetched{Epoch: max(newest.Unix(), earliestEpoch)}, nil
}

func (f *Fetcher) fetch(ctx context.Context, src protocol.Source, dir string, download Download) (time.Time, error) {
	if !sha256Pattern.MatchString(src.Revision) && (src.Kind != protocol.SourceGit || !commitPattern.MatchString(src.Revision)) {
		return time.Time{}, badSource("%q is not a revision of a %s source", src.Revision, src.Kind)
	}
	if src.Object != nil && download != nil {
		return f.fetchObject(ctx, src, dir, download)
	}
	l, err := parseLocation(src.URL)
	var path string
	switch {
	case err != nil:
	case l.local():
		err = badSource("%s is a path on the submitter's machine, and its content was not uploaded: submit it from there", src.URL)
	case src.Kind == protocol.SourceGit && l.scheme != "debian":
		return f.c.checkOut(ctx, l, src.Revision, src.Ref, dir)
	case src.Kind == protocol.SourceArchive && l.web():
		path, err = f.c.download(ctx, l.raw, src.Revision)
	case src.Kind == protocol.SourceDebian && l.scheme == "debian":
		path, err = f.c.downloadDebian(ctx, l.path, debianFile{Name: src.Filename, SHA256: src.Revision})
	default:
		err = badSource("%s is not a %s source", src.URL, src.Kind)
	}
	if err != nil {
		return time.Time{}, err
	}
	return f.unpack(ctx, src, path, dir)
}

func (f *Fetcher) fetchObject(ctx context.Context, src protocol.Source, dir string, download Download) (time.Time, error) {
	scratch, err := f.c.cache.scratch()
	if err != nil {
		return time.Time{}, err
	}
	defer os.RemoveAll(scratch)
	path := filepath.Join(scratch, "source")
	if err := download(ctx, *src.Object, path); err != nil {
		return time.Time{}, withCause(protocol.CauseNetwork, fmt.Errorf("get the uploaded source: %w", err))
	}
	want := src.Object.SHA256
	if src.Kind == protocol.SourceArchive {
		want = src.Revision
	}
	if got, err := hashFile(path); err != nil {
		return time.Time{}, diskError(err)
	} else if want != "" && got != want {
		return time.Time{}, checksumMismatch("the upload of "+src.URL, want, got)
	}
	// An uploaded checkout's .git is the submitter's work, so git must never run in it here.
	newest, err := f.unpack(ctx, src, path, dir)
	if err != nil || src.Kind != protocol.SourceFolder {
		return newest, err
	}
	revision, err := hashFolder(ctx, archive.Root{Dir: dir}, f.c.cfg.MaxBytes)
	return newest, cmp.Or(err, unchanged(src, revision))
}

func (f *Fetcher) unpack(ctx context.Context, src protocol.Source, path, dir string) (time.Time, error) {
	name := cmp.Or(src.Filename, src.URL)
	strip := src.Kind == protocol.SourceArchive || src.Kind == protocol.SourceDebian
	summary, err := archive.Unpack(ctx, path, dir, archive.Options{MaxBytes: f.c.cfg.MaxBytes, StripTop: strip})
	switch {
	case errors.Is(err, archive.ErrFormat):
		err = cmp.Or(checkFile(name, path), err)
	case errors.Is(err, archive.ErrTooLarge):
		err = fmt.Errorf("%s: %w (the size limit is PORTYARD_SOURCE_MAX_MB)", name, err)
	case err != nil:
		err = fmt.Errorf("%s: %w", name, err)
	case summary.Files == 0:
		err = badSource("%s holds no files", name)
	}
	return summary.Newest, err
}
