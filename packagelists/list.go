// Package packagelists reads package lists: Atesor's JSON, plain text, CSV and TSV, and the
// lists that are bundled with Portyard.
package packagelists

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/archive"
	"github.com/portyard/portyard/internal/base/fileutil"
	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/internal/source"
	"github.com/portyard/portyard/protocol"
)

const (
	maxListBytes = 32 << 20
	maxPackages  = 100_000
)

//go:embed lists/*.json
var bundled embed.FS

// List is the packages that some arguments name, with defaults applied and local paths absolute.
type List struct {
	Name string
	// Path is the list's file. It is empty for a bundled list, a source or several arguments.
	Path        string
	Description string
	Packages    []protocol.Package
	// Positions says where each package was written.
	Positions []Position
	// Problems are those that leave the list usable.
	Problems []Problem
}

// Load reads each argument as a bundled list's name, a list file or a source, and joins them.
// If a list is unreadable, the error is an *Error with every problem.
func Load(args ...string) (*List, error) {
	if len(args) == 0 {
		return nil, errors.New("name a list or a source, such as the bundled list smoke")
	}
	var b builder
	for _, arg := range args {
		if err := b.addArgument(strings.TrimSpace(arg)); err != nil {
			return nil, err
		}
	}
	list, err := b.finish()
	if err != nil {
		return nil, err
	}
	if len(args) > 1 {
		list.Name, list.Path, list.Description = "packages", "", ""
	}
	list.Name = cmp.Or(list.Name, list.Packages[0].Name)
	return list, nil
}

// FromSource returns the package for one source. A path is relative to the current folder.
func FromSource(url string) (protocol.Package, error) {
	var b builder
	b.addSource(url)
	list, err := b.finish()
	if err != nil {
		return protocol.Package{}, err
	}
	return list.Packages[0], source.Validate(list.Packages[0])
}

func (b *builder) addArgument(arg string) error {
	path := source.LocalPath(arg)
	if path == "" {
		b.addSource(arg)
		return nil
	}
	path = fileutil.Absolute(".", path)
	info, err := os.Stat(path)
	if data, bundledErr := bundled.ReadFile("lists/" + arg + ".json"); bundledErr == nil && (err != nil || info.IsDir()) {
		b.list.Name = arg
		b.addList(arg, ".", data)
		return nil
	}
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%q is not a file, a folder, a URL or a bundled list (corpus, smoke)%s", arg, schemeHint(arg))
	} else if err != nil {
		return err
	}
	if info.IsDir() {
		b.addSource(arg)
		return nil
	}
	data, err := readHead(path, maxListBytes+1)
	switch extension := strings.ToLower(filepath.Ext(path)); {
	case err != nil:
		return err
	case slices.Contains([]string{".xlsx", ".xls", ".ods", ".numbers"}, extension):
		return fmt.Errorf("%s is a spreadsheet: save it as CSV", arg)
	case source.IsArchiveName(path) || archive.Detect(data[:min(len(data), archive.HeadSize)]) != archive.Unknown:
		b.addSource(arg)
	case len(data) > maxListBytes:
		return fmt.Errorf("%s is larger than %d MiB: split the list", arg, maxListBytes>>20)
	default:
		b.list.Name, b.list.Path = safeName(strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))), path
		dir := filepath.Dir(path)
		if dir == "/dev" || dir == "/dev/fd" {
			dir = "."
		}
		b.addList(arg, dir, data)
	}
	return nil
}

func (b *builder) addSource(url string) {
	b.file, b.dir = "", "."
	b.addEntry(protocol.Package{}, 0, []field{{name: "url", value: textValue(url)}})
}

// addList reads one list, whose format shows in its content.
func (b *builder) addList(file, dir string, data []byte) {
	b.file, b.dir = file, dir
	before := len(b.list.Packages)
	text := decode(data)
	switch extension, start := strings.ToLower(filepath.Ext(file)), strings.TrimSpace(text); {
	case strings.Contains(text, "\x00"):
		head, _, _ := strings.Cut(text, "\x00")
		b.fail(1+strings.Count(head, "\n"), "a NUL byte shows that this is not UTF-8 text: save the list as UTF-8")
	case start != "" && (extension == ".json" || start[0] == '{' || start[0] == '['):
		b.readJSON(text)
	case b.readTable(text):
	case start != "" && (extension == ".csv" || extension == ".tsv"):
		b.fail(1, "no header row has a url column: start the table with name,url")
	default:
		b.readText(text)
	}
	if len(b.list.Packages) == before && !b.failed {
		b.fail(1, "the list names no packages")
	}
}

// decode also drops the end mark of a DOS file, and makes each invalid byte U+FFFD.
func decode(data []byte) string {
	return string([]rune(strings.TrimSuffix(plain.DecodeText(data), "\x1a")))
}

func readHead(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, limit))
}

// schemeHint helps with a missing path that looks like host/owner/name.
func schemeHint(path string) string {
	if host, _, ok := strings.Cut(path, "/"); ok && strings.Contains(strings.Trim(host, "."), ".") {
		return "; a URL needs its scheme, as in https://" + path
	}
	return ""
}
