package catalog

import (
	"archive/tar"
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/portyard/portyard/internal/sandbox/engine"
	"github.com/portyard/portyard/internal/sandbox/images"
	"github.com/portyard/portyard/internal/sandbox/platform"
	"github.com/portyard/portyard/protocol"
)

// The file index is lines of a base name, a folder and a package, in shards chosen by the start of the
// base name. Most searches read one shard.
const (
	indexShards = 256
	shardPrefix = 3
	indexAge    = 7 * 24 * time.Hour
	// mostMatches bounds the answer to a pattern such as "*".
	mostMatches = 20000
)

// PackagedFile is an absolute path and the package that ships it.
type PackagedFile struct {
	Path    string
	Package string
}

// Index looks up a distribution's packages. The lists are fetched when first needed.
type Index struct {
	catalogs *Catalogs
	// image names the catalog; it need not exist.
	image images.Image
}

// Index returns the index of a platform.
func (c *Catalogs) Index(name protocol.Platform) (Index, error) {
	img, err := c.Images.Plan(images.Request{Platform: name})
	return Index{catalogs: c, image: img}, err
}

// Has implements sandbox.Index.
func (x Index) Has(ctx context.Context, name string) (bool, error) {
	list, err := x.catalogs.Lists(ctx, x.image, io.Discard)
	if err != nil {
		return false, err
	}
	return list.Version(name) != "", nil
}

// Search implements sandbox.Index.
func (x Index) Search(ctx context.Context, patterns ...string) ([]PackagedFile, error) {
	dir, err := x.catalogs.generation(ctx, x.image, "files", indexAge, io.Discard, func(dir string, base images.Image, name string) error {
		return writeShards(dir, func(add func(path, pkg []byte)) error {
			return x.catalogs.download(ctx, base, base.Profile.Scripts.Contents, name, func(header *tar.Header, content io.Reader) error {
				return base.Profile.ReadFiles(header.Name, content, add)
			})
		})
	})
	if err != nil {
		return nil, err
	}
	found, err := searchShards(ctx, dir, patterns)
	if err != nil || len(found) > 0 || x.image.Profile.BorrowsFiles == "" {
		return found, err
	}
	return x.borrow(ctx, patterns)
}

// borrow searches another platform's index, and keeps the packages that have a counterpart here.
func (x Index) borrow(ctx context.Context, patterns []string) ([]PackagedFile, error) {
	other, err := x.catalogs.Index(x.image.Profile.BorrowsFiles)
	if err != nil {
		return nil, err
	}
	list, err := x.catalogs.Lists(ctx, x.image, io.Discard)
	if err != nil {
		return nil, err
	}
	// A node that cannot get the other platform's lists just finds less.
	files, _ := other.Search(ctx, patterns...)
	return counterparts(x.image.Profile, list, files), ctx.Err()
}

func counterparts(profile *platform.Profile, list *Lists, files []PackagedFile) []PackagedFile {
	var found []PackagedFile
	names := map[string]string{}
	for _, file := range files {
		name, seen := names[file.Package]
		if !seen {
			for _, candidate := range profile.Guesses(file.Package) {
				if list.Version(candidate) != "" {
					name = candidate
					break
				}
			}
			names[file.Package] = name
		}
		if name != "" {
			found = append(found, PackagedFile{Path: file.Path, Package: name})
		}
	}
	return found
}

func shardOf(base []byte) int {
	return int(crc32.ChecksumIEEE(base[:min(len(base), shardPrefix)]) % indexShards)
}

func shardPath(dir string, shard int) string { return filepath.Join(dir, fmt.Sprintf("%02x", shard)) }

func writeShards(dir string, read func(add func(path, pkg []byte)) error) error {
	var shards [indexShards]*bufio.Writer
	for i := range shards {
		file, err := os.Create(shardPath(dir, i))
		if err != nil {
			return err
		}
		defer file.Close()
		shards[i] = bufio.NewWriterSize(file, 32<<10)
	}
	var line []byte
	err := read(func(path, pkg []byte) {
		split := bytes.LastIndexByte(path, '/') + 1
		line = append(append(line[:0], path[split:]...), '\t')
		line = append(append(line, path[:split]...), '\t')
		line = append(append(line, pkg...), '\n')
		_, _ = shards[shardOf(path[split:])].Write(line) // Flush reports
	})
	for _, shard := range shards {
		err = errors.Join(err, shard.Flush())
	}
	return err
}

func searchShards(ctx context.Context, dir string, patterns []string) ([]PackagedFile, error) {
	var wanted [indexShards][]string
	for _, pattern := range patterns {
		if _, err := path.Match(pattern, ""); err != nil {
			return nil, fmt.Errorf("search for %q: %w", pattern, err)
		}
		if wild := strings.IndexAny(pattern, `*?[\`); wild < 0 || wild >= shardPrefix {
			shard := shardOf([]byte(pattern))
			wanted[shard] = append(wanted[shard], pattern)
			continue
		}
		for shard := range wanted {
			wanted[shard] = append(wanted[shard], pattern)
		}
	}
	var found []PackagedFile
	for shard, patterns := range wanted {
		if len(patterns) == 0 {
			continue
		}
		lines, err := os.ReadFile(shardPath(dir, shard))
		if err := errors.Join(ctx.Err(), err); err != nil {
			return nil, engine.Classify(err)
		}
		for _, pattern := range patterns {
			found = appendMatches(found, lines, pattern)
		}
	}
	slices.SortFunc(found, func(a, b PackagedFile) int {
		return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Package, b.Package))
	})
	return slices.Compact(found), nil
}

// appendMatches tries the pattern only on lines that hold its longest plain part.
func appendMatches(found []PackagedFile, lines []byte, pattern string) []PackagedFile {
	plain := []byte(slices.MaxFunc(special.Split(pattern+"*", -1), func(a, b string) int { return len(a) - len(b) }))
	for len(lines) > 0 && len(found) < mostMatches {
		at := bytes.Index(lines, plain)
		if at < 0 {
			break
		}
		var line []byte
		line, lines, _ = bytes.Cut(lines[bytes.LastIndexByte(lines[:at], '\n')+1:], []byte("\n"))
		base, rest, _ := bytes.Cut(line, []byte("\t"))
		if matches, _ := path.Match(pattern, string(base)); matches {
			folder, pkg, _ := bytes.Cut(rest, []byte("\t"))
			found = append(found, PackagedFile{Path: string(folder) + string(base), Package: string(pkg)})
		}
	}
	return found
}

// special matches the parts of a pattern that are not plain text: an escape, a class or a wildcard.
var special = regexp.MustCompile(`(?s)\\.|\[(\\.|[^\\\]])*\]|[*?]`)
