// Package contents records what a verified build would install, and what only its sandbox can tell of that.
package contents

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/portyard/portyard/internal/base/archive"
	"github.com/portyard/portyard/internal/base/tree"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/internal/ship"
	"github.com/portyard/portyard/protocol"
)

// Build is a build that has passed.
type Build struct {
	Package protocol.Package
	Result  protocol.Result
	// Roots are its outputs, and Pristine its source as it was fetched.
	Roots    []archive.Root
	Pristine string
	// InstallError is why its install step failed, if it did.
	InstallError string
	// Run runs a script in its sandbox, as a step of its recipe.
	Run       func(ctx context.Context, script string, output io.Writer) (sandbox.Exit, error)
	Sandboxes sandbox.Provider
	// Supplies are the packages of the entries that it depends on.
	Supplies []*ship.Package
}

// noInstallTarget is the error of a project that has no install step at all, so that none has failed half way.
var noInstallTarget = regexp.MustCompile(`^g?make: \*\*\* No rule to make target .install.\.|^ninja: error: unknown target 'install'`)

// survey is one call of Read.
type survey struct {
	Build
	contents  protocol.Contents
	inventory protocol.Inventory
	// needed holds the sonames that the files ask for.
	needed []string
}

// Record describes a build, and returns its roots with the inventory before them, which it writes in dir.
func Record(ctx context.Context, build Build, dir string) (protocol.Contents, []archive.Root, error) {
	found, inventory, err := Read(ctx, build)
	if err != nil {
		return found, nil, err
	}
	encoded, err := json.Marshal(inventory)
	if err != nil {
		return found, nil, err
	}
	file := filepath.Join(dir, protocol.OutputsInventory)
	if err := os.WriteFile(file, encoded, 0o644); err != nil {
		return found, nil, err
	}
	roots := append([]archive.Root{{Dir: file, Prefix: protocol.OutputsInventory}}, build.Roots...)
	return found, roots, archive.SetModTime(file, time.Unix(build.Result.SourceEpoch, 0))
}

// Read describes a build. What merely keeps it from being packaged is the Problem, and no error.
func Read(ctx context.Context, build Build) (protocol.Contents, protocol.Inventory, error) {
	s := &survey{Build: build}
	s.contents.Version, s.inventory.Version = protocol.Version, protocol.Version
	if build.InstallError != "" && !noInstallTarget.MatchString(build.InstallError) {
		s.refuse("its install step failed: %s", build.InstallError)
		return s.contents, s.inventory, nil
	}
	for _, step := range []func(context.Context) error{
		s.listStage, s.pickOutputs, s.findWheels, s.readFiles, s.listProvided, s.askSandbox, s.addCompiledInSupplies, s.checkDistribution,
	} {
		if err := step(ctx); err != nil {
			return s.contents, s.inventory, err
		}
	}
	s.contents.Files, s.contents.Wheels = len(s.inventory.Files), len(s.inventory.Wheels)
	s.contents.ProjectVersion, s.inventory.Notices = s.projectVersion(), s.projectNotices()
	return s.contents, s.inventory, nil
}

func (s *survey) refuse(format string, args ...any) {
	if s.contents.Problem == "" {
		s.contents.Problem = fmt.Sprintf(format, args...)
	}
}

// root returns a top folder of the outputs. Its Dir is empty if the build left none.
func (s *survey) root(name string) archive.Root {
	if at := slices.IndexFunc(s.Roots, func(root archive.Root) bool { return root.Prefix == name }); at >= 0 {
		return s.Roots[at]
	}
	return archive.Root{}
}

func (s *survey) tree() *tree.Tree { return tree.New(s.root(protocol.OutputsTree).Dir) }

// open opens a path of the outputs, without following a link out of its folder.
func (s *survey) open(from string) (*os.File, error) {
	folder, name, _ := strings.Cut(from, "/")
	return os.OpenInRoot(s.root(folder).Dir, name)
}

// findWheels lists the wheels that the build made, and none that came with the source or a tool.
func (s *survey) findWheels(ctx context.Context) error {
	source, seen := tree.New(s.Pristine), map[string]bool{}
	for _, root := range s.Roots {
		root.Skip = func(_ string, entry fs.DirEntry) bool {
			return strings.HasPrefix(entry.Name(), ".") || entry.Name() == "site-packages" ||
				!entry.IsDir() && path.Ext(entry.Name()) != ".whl"
		}
		err := root.Walk(ctx, func(name string, info fs.FileInfo) error {
			came := root.Prefix == protocol.OutputsTree && info.Mode().IsRegular() && source.IsFile(name)
			if info.Mode().IsRegular() && ship.WheelProject(info.Name()) != "" && !came && !seen[info.Name()] {
				seen[info.Name()] = true
				s.inventory.Wheels = append(s.inventory.Wheels, path.Join(root.Prefix, name))
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
