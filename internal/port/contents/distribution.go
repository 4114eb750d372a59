package contents

import (
	"context"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/ship/naming"
	"github.com/portyard/portyard/protocol"
)

var globCharacter = regexp.MustCompile(`[*?\[]`)

// checkDistribution looks for what the packages would replace: one of the distribution's, or its files.
func (s *survey) checkDistribution(ctx context.Context) error {
	if len(s.inventory.Files) == 0 {
		return nil
	}
	name := naming.Package(s.Package.Name)
	taken, err := s.Sandboxes.Packaged(ctx, s.Result.Platform, name, name+"-dev")
	// A name that cannot be checked counts as taken, which is always safe.
	s.contents.NameTaken = taken || err != nil
	if err := s.checkOwners(ctx); err != nil {
		s.refuse("its files outside /usr/local could not be checked against the distribution's: %v", err)
	}
	return ctx.Err()
}

// checkOwners searches the distribution's files only for those outside /usr/local and /opt, where it has none.
func (s *survey) checkOwners(ctx context.Context) error {
	paths := map[string]bool{}
	var patterns []string
	for _, file := range s.inventory.Files {
		if !strings.HasPrefix(file.Path, prefix+"/") && !strings.HasPrefix(file.Path, "opt/") {
			paths["/"+file.Path] = true
			patterns = append(patterns, globCharacter.ReplaceAllString(path.Base(file.Path), `\$0`))
		}
	}
	if len(paths) == 0 {
		return nil
	}
	index, err := s.Sandboxes.Index(ctx, s.Result.Platform)
	if err != nil {
		return err
	}
	// A search has a limit, which a few common names at once could reach.
	for some := range slices.Chunk(slices.Compact(slices.Sorted(slices.Values(patterns))), 16) {
		found, err := index.Search(ctx, some...)
		if err != nil {
			return err
		}
		for _, file := range found {
			if paths[file.Path] && !slices.ContainsFunc(s.contents.Overwrites, func(o protocol.Owned) bool { return o.Package == file.Package }) {
				s.contents.Overwrites = append(s.contents.Overwrites, protocol.Owned{Path: file.Path, Package: file.Package})
			}
		}
	}
	return nil
}
