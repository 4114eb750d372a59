// Package repository keeps a folder of static files from which apt, pip and people install what has passed.
//
// A publish adds files to the pool, replaces the catalog, renders the indexes from it, and only then
// removes what is no longer named. So a reader, or a kill, at any point meets a whole repository.
package repository

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/mail"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/portyard/portyard/internal/base/fileutil"
	"github.com/portyard/portyard/internal/base/usage"
	"github.com/portyard/portyard/internal/home"
	"github.com/portyard/portyard/protocol"
)

// DefaultKeep is how many older versions of a package stay, unless the publisher says.
const DefaultKeep = 2

// Store is where runs are read from.
type Store interface {
	Jobs(ctx context.Context, run string) ([]protocol.JobRecord, error)
	Manifest(ctx context.Context, run string) (protocol.Manifest, error)
	Result(ctx context.Context, job protocol.JobRecord) (protocol.Result, error)
	Open(ctx context.Context, object protocol.Object) (io.ReadCloser, error)
	// KeepPublished keeps a repository's objects from pruning, in place of those that it had before.
	KeepPublished(ctx context.Context, repository string, objects []protocol.Object) error
}

// Publisher adds runs to one repository.
type Publisher struct {
	protocol.Publishing
	Store Store
	// Home has the key that is made if none is given, and scratch space.
	Home home.Home
	// NewKey allows another key than the one that has signed the repository so far.
	NewKey bool
}

// Report is what a publish did.
type Report struct {
	Run string `json:"run"`
	Dir string `json:"dir"`
	// Fingerprint is the signing key's. MadeKey is its file, if it was made just now.
	Fingerprint string `json:"fingerprint"`
	MadeKey     string `json:"made_key,omitempty"`
	Packages    []Row  `json:"packages"`
}

// Outcome is what became of one entry.
type Outcome string

// The outcomes.
const (
	Published Outcome = "published"
	Unchanged Outcome = "unchanged"
	LeftOut   Outcome = "left-out"
)

// Row is one entry on one platform.
type Row struct {
	Name     string            `json:"name"`
	Platform protocol.Platform `json:"platform"`
	Outcome  Outcome           `json:"outcome"`
	Package  string            `json:"package,omitempty"`
	Version  string            `json:"version,omitempty"`
	Files    []string          `json:"files,omitempty"`
	Notes    []string          `json:"notes,omitempty"`
}

// Count returns how many rows have an outcome.
func (r Report) Count(outcome Outcome) (count int) {
	for _, row := range r.Packages {
		if row.Outcome == outcome {
			count++
		}
	}
	return count
}

// Check refuses settings that cannot work.
func Check(settings protocol.Publishing) error {
	if settings.Evidence != "" && settings.Evidence.Rank() == 0 {
		return usage.Errorf("--evidence is loads, runs or tests, not %q", settings.Evidence)
	}
	if settings.Keep < 0 {
		return usage.Errorf("--keep counts older versions: give 0 or more")
	}
	if address, err := mail.ParseAddress(settings.Maintainer); settings.Maintainer != "" && (err != nil || address.Name == "") {
		return usage.Errorf(`--maintainer needs a name and an address, as in "Example Boards <ports@example.com>"`)
	}
	return nil
}

// Publish adds a run's passes. It waits for any other publish to the same folder.
func (p Publisher) Publish(ctx context.Context, run string) (Report, error) {
	report := Report{Run: run, Dir: p.Dir}
	if err := cmp.Or(Check(p.Publishing), p.Home.Create()); err != nil {
		return report, err
	}
	if err := os.MkdirAll(p.Dir, 0o755); err != nil {
		return report, err
	}
	if _, err := readCatalog(p.Dir); err != nil {
		return report, err // before a lock file is left in a stranger's folder
	}
	lock := flock.New(filepath.Join(p.Dir, ".lock"))
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return report, err
	}
	defer func() { _ = lock.Unlock() }() // it ends with the process
	c, err := readCatalog(p.Dir)
	if err != nil {
		return report, err
	}
	key, err := p.key(c, &report)
	if err != nil {
		return report, err
	}
	if c.Key == "" {
		c.Key = key.fingerprint()
		if err := c.write(p.Dir); err != nil {
			return report, err
		}
	}
	c.Key, report.Fingerprint = key.fingerprint(), key.fingerprint()
	if report.Packages, err = p.addRun(ctx, c, run); err != nil {
		return report, err
	}
	c.trim(p.Keep)
	var objects []protocol.Object
	for _, r := range c.Releases {
		objects = append(objects, r.Objects...)
	}
	if err := p.Store.KeepPublished(ctx, p.name(), objects); err != nil {
		return report, err
	}
	if err := c.write(p.Dir); err != nil {
		return report, err
	}
	if err := writeIndexes(p.Dir, c, key); err != nil {
		return report, err
	}
	return report, c.sweep(p.Dir)
}

// Forget lets the store prune what the repository was made from. It changes no file.
func (p Publisher) Forget(ctx context.Context) error {
	return p.Store.KeepPublished(ctx, p.name(), nil)
}

// name tells the repository from others that one store feeds.
func (p Publisher) name() string { return p.Home.Root + "\n" + p.Dir }

func (p Publisher) key(c *catalog, report *Report) (signer, error) {
	file := cmp.Or(p.Key, filepath.Join(p.Home.Credentials(), OwnKeyFile))
	if strings.HasPrefix(resolved(file), resolved(p.Dir)+"/") {
		return signer{}, usage.Errorf("the private key %s would be served with the repository: keep it outside %s", file, p.Dir)
	}
	otherKey := fmt.Sprintf("the key %s signs %s: pass that with --key, or pass --new-key and have every customer fetch the new one", c.Key, p.Dir)
	if p.Key == "" && !fileutil.Exists(file) {
		if c.Key != "" && !p.NewKey {
			return signer{}, usage.Errorf("%s", otherKey)
		}
		if err := makeKey(file); err != nil {
			return signer{}, fmt.Errorf("make a signing key: %w", err)
		}
		report.MadeKey = file
	}
	key, err := readKey(file)
	if err == nil && c.Key != "" && c.Key != key.fingerprint() && !p.NewKey {
		err = usage.Errorf("%s", otherKey)
	}
	return key, err
}

// resolved follows the links of as much of a path as exists.
func resolved(name string) string {
	if real, err := filepath.EvalSymlinks(name); err == nil || name == filepath.Dir(name) {
		return real
	}
	return filepath.Join(resolved(filepath.Dir(name)), filepath.Base(name))
}
