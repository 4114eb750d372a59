// Package supply installs the packages of the entries that a job depends on in each of its sandboxes.
// They are rendered as `publish` renders them, so what is built against is what is shipped.
package supply

import (
	"context"
	"encoding/json"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/portyard/portyard/internal/base/diskfull"
	"github.com/portyard/portyard/internal/port/journal"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/internal/ship"
	"github.com/portyard/portyard/internal/source"
	"github.com/portyard/portyard/protocol"
)

// Config describes a job's supplies, and the node that installs them.
type Config struct {
	Supplies  []protocol.Supply
	Sandboxes sandbox.Provider
	Sources   *source.Fetcher
	Download  func(ctx context.Context, object protocol.Object, path string) error
	// Dir is a scratch folder that lasts as long as the job.
	Dir     string
	Journal *journal.Journal
}

// Set is a sandbox.Provider whose boxes have the supplies installed.
type Set struct {
	sandbox.Provider
	cfg Config
	// Packages are the supplies, each after its own dependencies.
	Packages []*ship.Package
	ported   *bundle
	// files holds the lookupName of all that they install.
	files map[string]bool

	buildTwins sync.Once
	twins      *bundle
	twinErr    error
}

// Load downloads the supplies.
func Load(ctx context.Context, cfg Config) (*Set, error) {
	s := &Set{Provider: cfg.Sandboxes, cfg: cfg, files: map[string]bool{}}
	for _, supply := range cfg.Supplies {
		pkg, err := s.download(ctx, supply)
		if err != nil {
			return nil, blame(err, supply.Name)
		}
		cfg.Journal.Printf("==> depends on %s, as %s %s", supply.Name, pkg.Name, pkg.Version)
		s.Packages = append(s.Packages, pkg)
		for _, file := range pkg.Payload.Files {
			s.files[lookupName(file.Path)] = true
		}
	}
	var err error
	s.ported, err = s.bundle(s.Packages)
	return s, err
}

// blame keeps a fault of the node or the network, and lays any other on the dependency.
func blame(err error, name string) error {
	if protocol.CauseOf(err, "").Blame() == protocol.BlameInfrastructure || diskfull.Is(err) {
		return err
	}
	return protocol.Errorf(protocol.CauseDependencyFailed, "it depends on %s, which cannot be installed: %v", name, err)
}

func (s *Set) download(ctx context.Context, supply protocol.Supply) (*ship.Package, error) {
	dir, err := os.MkdirTemp(s.cfg.Dir, "supply-")
	if err != nil {
		return nil, err
	}
	stored := filepath.Join(dir, "stored")
	defer os.Remove(stored)
	if err := s.cfg.Download(ctx, supply.Result, stored); err != nil {
		return nil, err
	}
	var result protocol.Result
	if encoded, err := os.ReadFile(stored); err != nil {
		return nil, err
	} else if err := json.Unmarshal(encoded, &result); err != nil {
		return nil, err
	}
	if err := ship.Check(supply.Shipping, result); err != nil {
		return nil, err
	}
	if err := s.cfg.Download(ctx, supply.Outputs, stored); err != nil {
		return nil, err
	}
	return describe(ctx, supply, result, stored, s.Packages)
}

// describe unpacks a supply's outputs beside them. Earlier holds the packages that it depends on.
func describe(ctx context.Context, supply protocol.Supply, result protocol.Result, outputs string, earlier []*ship.Package) (*ship.Package, error) {
	file, err := os.Open(outputs)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	payload, err := ship.Extract(ctx, file, filepath.Dir(outputs))
	if err != nil {
		return nil, err
	}
	pkg := ship.New(supply.Shipping, result, payload)
	for _, other := range earlier {
		pkg.Use(other.Identity, slices.Contains(supply.Depends, other.Entry))
	}
	// Another node's clock dates the files, and one that seems newer than the build would count as its output.
	if past := time.Now().Add(-24 * time.Hour); pkg.Result.StartedAt.After(past) {
		pkg.Result.StartedAt = past
	}
	return pkg, nil
}

// Open implements sandbox.Provider. The first twin builds the supplies' own twins.
func (s *Set) Open(ctx context.Context, spec sandbox.Spec) (sandbox.Box, error) {
	if spec.Arch == "" {
		return s.ported.Open(ctx, spec)
	}
	s.buildTwins.Do(func() { s.twins, s.twinErr = s.twinBundle(ctx, spec) })
	if s.twinErr != nil {
		return nil, s.twinErr
	}
	box, err := s.twins.Open(ctx, spec)
	if protocol.CauseOf(err, "") == protocol.CauseDependencyFailed {
		err = noTwin{err}
	}
	return box, err
}

// Index implements sandbox.Provider. It hides the distribution's copies of the supplies' files, so that no rule installs one.
func (s *Set) Index(ctx context.Context, platform protocol.Platform) (sandbox.Index, error) {
	index, err := s.Provider.Index(ctx, platform)
	if err != nil {
		return nil, err
	}
	return withoutFiles{index, s.files}, nil
}

type withoutFiles struct {
	sandbox.Index
	names map[string]bool
}

func (x withoutFiles) Search(ctx context.Context, patterns ...string) ([]sandbox.PackagedFile, error) {
	files, err := x.Index.Search(ctx, patterns...)
	return slices.DeleteFunc(files, func(file sandbox.PackagedFile) bool { return x.names[lookupName(file.Path)] }), err
}

// lookupName is how a build asks for a file.
func lookupName(file string) string {
	if _, header, found := strings.Cut(file, "/include/"); found {
		return header
	}
	return path.Base(file)
}
