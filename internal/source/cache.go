package source

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/portyard/portyard/internal/base/diskfull"
	"github.com/portyard/portyard/internal/base/fileutil"
	"github.com/portyard/portyard/internal/base/trim"
	"github.com/portyard/portyard/protocol"
)

// The cache's folders. Each name carries the version of its format.
const (
	downloadsDir  = "downloads-v1"
	validatorsDir = "validators-v1"
	mirrorsDir    = "git-v1"
	indexesDir    = "debian-v1"
	scratchDir    = "tmp"
	locksDir      = "locks"
)

const unusedLifetime = 30 * 24 * time.Hour

// cache is the folder that every resolver and fetcher of a user shares, across processes.
type cache string

// path returns where an entry belongs, and makes its folder.
func (c cache) path(folder, name string) (string, error) {
	dir := filepath.Join(string(c), folder)
	return filepath.Join(dir, name), diskError(os.MkdirAll(dir, 0o700))
}

// scratch returns a new folder on the cache's file system, which the caller removes.
func (c cache) scratch() (string, error) {
	parent, err := c.path(scratchDir, "")
	if err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(parent, "")
	return dir, diskError(err)
}

func (c cache) lock(ctx context.Context, key string) (unlock func(), err error) {
	path, err := c.path(locksDir, keyOf(key))
	if err != nil {
		return nil, err
	}
	lock := flock.New(path)
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return nil, diskError(err)
	}
	touch(path)
	return func() { _ = lock.Unlock() }, nil
}

// load reports whether the entry could be read into value. A damaged entry is a missing one.
func (c cache) load(folder, key string, value any) bool {
	data, err := os.ReadFile(filepath.Join(string(c), folder, keyOf(key)))
	return err == nil && json.Unmarshal(data, value) == nil
}

func (c cache) store(folder, key string, value any) error {
	path, err := c.path(folder, keyOf(key))
	if err != nil {
		return err
	}
	return diskError(fileutil.ReplaceUnsynced(path, 0o600, func(w io.Writer) error { return json.NewEncoder(w).Encode(value) }))
}

// download returns the cached file with the given hash, after checking that it still has it.
func (c cache) download(sum string) (path string, ok bool) {
	path = filepath.Join(string(c), downloadsDir, sum)
	touch(path)
	actual, err := hashFile(path)
	return path, err == nil && actual == sum
}

// prune removes, at most once a day, what has not been used for a month.
func (c cache) prune() {
	stamp := filepath.Join(string(c), "pruned")
	if info, err := os.Stat(stamp); err == nil && time.Since(info.ModTime()) < 24*time.Hour {
		return
	}
	if os.WriteFile(stamp, []byte(time.Now().UTC().Format(time.RFC3339)), 0o600) != nil {
		return
	}
	for _, folder := range []string{downloadsDir, validatorsDir, mirrorsDir, indexesDir, scratchDir, locksDir} {
		trim.Unused(filepath.Join(string(c), folder), unusedLifetime)
	}
}

// TrimmableFolders returns the folders whose entries can be fetched again, each dated by its last use.
func (c Config) TrimmableFolders() []string {
	if c = c.withDefaults(); c.invalid != nil {
		return nil
	}
	return []string{filepath.Join(c.CacheDir, downloadsDir), filepath.Join(c.CacheDir, mirrorsDir)}
}

func touch(path string) { _ = os.Chtimes(path, time.Now(), time.Now()) }

func keyOf(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}

func hashFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return hex.EncodeToString(hash.Sum(nil)), err
}

// diskError blames the machine for a failure of its own files.
func diskError(err error) error { return withCause(protocol.CauseInternal, err) }

// withCause gives err a cause if it has none. A full disk overrides any other cause.
func withCause(cause protocol.Cause, err error) error {
	switch {
	case err == nil, errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return err
	case diskfull.Is(err):
		cause = protocol.CauseDiskFull
	case protocol.CauseOf(err, "") != "":
		return err
	case errors.Is(err, syscall.EIO), errors.Is(err, syscall.EROFS), errors.Is(err, syscall.EMFILE):
		cause = protocol.CauseInternal
	}
	return &protocol.Error{Cause: cause, Err: err}
}
