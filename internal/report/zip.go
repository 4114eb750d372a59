package report

import (
	"archive/tar"
	"archive/zip"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/klauspost/compress/flate"

	"github.com/portyard/portyard/internal/base/archive"
	"github.com/portyard/portyard/internal/base/fileutil"
	"github.com/portyard/portyard/internal/port/recipe"
	"github.com/portyard/portyard/protocol"
)

// The fixed names at the top of a zip.
const (
	zipGuide    = "build_recipe.md"
	zipManifest = "manifest.json"
	zipSums     = "SHA256SUMS"
	recipeName  = "recipe.json"
	scriptName  = "build.sh"
)

var errNoOutputs = errors.New("its outputs are not in the store: port it again with --package")

// packer streams a port's outputs into a zip.
type packer struct {
	port   Port
	writer *zip.Writer
	buffer []byte
	// sums holds the SHA-256 of each file so far. links holds each link's target, kept or not.
	sums  map[string]string
	links map[string]string
}

// Zip writes the package of a port whose build succeeded. It holds only one file's buffer in memory.
func Zip(ctx context.Context, w io.Writer, store Store, port Port) error {
	outputs, ok := port.object(protocol.ObjectOutputs)
	if !ok {
		return errNoOutputs
	}
	p := &packer{port: port, writer: zip.NewWriter(w), buffer: make([]byte, 256<<10), sums: map[string]string{}, links: map[string]string{}}
	compressor, err := flate.NewWriter(nil, 3)
	if err != nil {
		return err
	}
	p.writer.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) {
		compressor.Reset(w)
		return compressor, nil
	})
	if err := p.addOutputs(ctx, store, outputs); err != nil {
		return fmt.Errorf("read its outputs: %w", err)
	}
	if err := p.addDocuments(ctx, store); err != nil {
		return err
	}
	return errors.Join(p.writer.SetComment(zipComment(port)), p.writer.Close())
}

// zipRoot is the source tree's folder: the package's name, unless the zip needs that name.
func (p Port) zipRoot() string {
	taken := []string{protocol.OutputsStage, protocol.OutputsSystem, protocol.OutputsOptimized, zipGuide, zipManifest, zipSums, recipeName, scriptName}
	if slices.Contains(taken, p.name()) {
		return p.name() + "-source"
	}
	return p.name()
}

// zipPath turns a path in the outputs into one in the zip, or "" for what the zip leaves out.
func (p Port) zipPath(stored string) string {
	stored = path.Clean(stored)
	parts := strings.Split(stored, "/")
	if !filepath.IsLocal(stored) || slices.Contains(parts, ".git") || slices.Contains(strings.Split(stored, `\`), "..") {
		return ""
	}
	switch parts[0] {
	case protocol.OutputsTree:
		return path.Join(p.zipRoot(), path.Join(parts[1:]...))
	case protocol.OutputsStage, protocol.OutputsSystem, protocol.OutputsOptimized:
		return stored
	default:
		return ""
	}
}

func (p *packer) addOutputs(ctx context.Context, store Store, outputs protocol.Object) error {
	content, err := store.Open(ctx, outputs)
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }()
	entries, err := archive.NewReader(content)
	if err != nil {
		return err
	}
	if err := errors.Join(p.addEntries(ctx, entries), entries.Close()); err != nil {
		return err
	}
	// The store checks an object's hash when its last byte is read.
	_, err = io.Copy(io.Discard, content)
	return err
}

func (p *packer) addEntries(ctx context.Context, entries *archive.Reader) error {
	for ctx.Err() == nil {
		entry, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := p.addEntry(entry, entries); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (p *packer) addEntry(entry *tar.Header, content io.Reader) error {
	name, mode := p.port.zipPath(entry.Name), fs.FileMode(entry.Mode).Perm()
	if name == "" || p.crossesLink(name) {
		return nil
	}
	switch entry.Typeflag {
	case tar.TypeDir:
		_, err := p.create(name+"/", fs.ModeDir|mode, entry.ModTime)
		return err
	case tar.TypeSymlink:
		p.links[name] = entry.Linkname
		target, kept := stagedLink(name, entry.Linkname)
		if !kept {
			return nil
		}
		w, err := p.create(name, fs.ModeSymlink|0o777, entry.ModTime)
		if err == nil {
			_, err = io.WriteString(w, target)
		}
		return err
	case tar.TypeReg:
		return p.addFile(name, mode, entry.ModTime, func(w io.Writer) error {
			_, err := io.CopyBuffer(w, content, p.buffer)
			return err
		})
	default:
		return nil
	}
}

// sumOf returns the SHA-256 of an artifact's file in the zip. A result is JSON, where each byte of a path
// that is not UTF-8 has become U+FFFD, so such a file is found by its content too.
func (p *packer) sumOf(name string, artifact protocol.Artifact) (string, bool) {
	if strings.ContainsRune(name, utf8.RuneError) {
		for stored, sum := range p.sums {
			if sum == artifact.SHA256 && string([]rune(stored)) == name {
				return sum, true
			}
		}
	}
	sum, found := p.sums[name]
	return sum, found
}

// crossesLink reports whether unpacking name would write through a link.
func (p *packer) crossesLink(name string) bool {
	for ; name != "."; name = path.Dir(name) {
		if _, isLink := p.links[name]; isLink {
			return true
		}
	}
	return false
}

// stagedLink keeps the links that an install needs, such as libz.so, if they stay inside it. As in
// Atesor's zips, the source tree has none.
func stagedLink(name, target string) (string, bool) {
	const stage = protocol.OutputsStage + "/"
	resolved := path.Join(path.Dir(name), target)
	if path.IsAbs(target) {
		resolved = path.Join(stage, strings.TrimPrefix(target, "/workspace/"+stage))
	}
	relative, err := filepath.Rel(path.Dir(name), resolved)
	return relative, err == nil && strings.HasPrefix(name, stage) && strings.HasPrefix(resolved, stage)
}

func (p *packer) create(name string, mode fs.FileMode, modified time.Time) (io.Writer, error) {
	earliest := time.Date(1980, 1, 2, 0, 0, 0, 0, time.UTC) // A zip cannot say anything earlier.
	if modified.Before(earliest) {
		modified = earliest
	}
	header := &zip.FileHeader{Name: name, Modified: modified.UTC()}
	header.SetMode(mode)
	if mode.IsRegular() {
		header.Method = zip.Deflate
	}
	return p.writer.CreateHeader(header)
}

func (p *packer) addFile(name string, mode fs.FileMode, modified time.Time, write func(io.Writer) error) error {
	w, err := p.create(name, mode, modified)
	if err != nil {
		return err
	}
	sum := sha256.New()
	if err := write(io.MultiWriter(w, sum)); err != nil {
		return err
	}
	p.sums[name] = hex.EncodeToString(sum.Sum(nil))
	return nil
}

func (p *packer) addDocument(document document) error {
	return p.addFile(document.name, cmp.Or(document.mode, 0o644), p.port.ended(), fileutil.Bytes(document.content))
}

func (p *packer) addDocuments(ctx context.Context, store Store) error {
	port := p.port
	trace, err := readTrace(ctx, store, port)
	if err != nil {
		return fmt.Errorf("read its trace: %w", err)
	}
	logs := []string{port.name() + ".log", "agent_" + port.name() + ".log"}
	if err := p.addFile(logs[0], 0o644, port.ended(), func(w io.Writer) error { return copyBatchLog(ctx, w, store, port) }); err != nil {
		return fmt.Errorf("read its log: %w", err)
	}
	recipeJSON, err := Indented(RecipeFile(port))
	if err != nil {
		return err
	}
	manifest, err := p.manifest(logs)
	if err != nil {
		return err
	}
	for _, document := range []document{
		{name: logs[1], content: agentLog(port, trace)},
		{name: zipGuide, content: Guide(port)},
		{name: recipeName, content: recipeJSON},
		{name: scriptName, content: []byte(recipe.Standalone(port.Result)), mode: 0o755},
		{name: zipManifest, content: manifest},
	} {
		if err := p.addDocument(document); err != nil {
			return err
		}
	}
	return p.addDocument(document{name: zipSums, content: p.sumsFile()})
}

// sumsFile lists every other file, for `sha256sum -c`.
func (p *packer) sumsFile() []byte {
	var file []byte
	escape := strings.NewReplacer(`\`, `\\`, "\n", `\n`, "\r", `\r`)
	for _, name := range slices.Sorted(maps.Keys(p.sums)) {
		escaped := escape.Replace(name)
		if escaped != name {
			file = append(file, '\\')
		}
		file = fmt.Appendf(file, "%s  %s\n", p.sums[name], escaped)
	}
	return file
}
