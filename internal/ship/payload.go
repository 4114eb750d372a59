package ship

import (
	"archive/tar"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/portyard/portyard/internal/base/archive"
	"github.com/portyard/portyard/internal/base/fileutil"
	"github.com/portyard/portyard/protocol"
)

const maxInventoryBytes = 128 << 20

// Payload is the shipped part of a build's outputs, copied to a scratch folder.
type Payload struct {
	protocol.Inventory
	dir string
	// local maps a path in the outputs to its copy. Copies are numbered, so that no stored name becomes a path.
	local    map[string]string
	licences map[string]string
}

// Extract reads protocol.ObjectOutputs, and copies what its inventory names into the empty folder dir.
func Extract(ctx context.Context, outputs io.Reader, dir string) (*Payload, error) {
	entries, err := archive.NewReader(fileutil.Cancellable(ctx, outputs))
	if err != nil {
		return nil, err
	}
	p := &Payload{dir: dir, local: map[string]string{}, licences: map[string]string{}}
	if err := errors.Join(p.read(entries), entries.Close()); err != nil {
		return nil, err
	}
	// The store checks an object's hash when its last byte is read.
	_, err = io.Copy(io.Discard, outputs)
	return p, err
}

func (p *Payload) read(entries *archive.Reader) error {
	if header, err := entries.Next(); err != nil {
		return err
	} else if header.Name != protocol.OutputsInventory {
		return errors.New("the outputs have no inventory")
	}
	if err := json.NewDecoder(io.LimitReader(entries, maxInventoryBytes)).Decode(&p.Inventory); err != nil {
		return fmt.Errorf("read the inventory: %w", err)
	}
	if err := protocol.CheckVersion("the inventory", p.Version); err != nil {
		return err
	}
	wanted := map[string]bool{}
	for _, name := range p.Wheels {
		wanted[name] = true
	}
	for _, file := range p.Files {
		if !IsShippable(file.Path) {
			return fmt.Errorf("the inventory has the path %.200q, which no package can hold", file.Path)
		}
		if file.Link == "" {
			wanted[file.From] = true
		}
	}
	for left := int64(archive.DefaultMaxBytes); len(wanted) > 0; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return fmt.Errorf("the outputs lack %d files of their inventory", len(wanted))
		} else if err != nil {
			return err
		}
		if header.Typeflag != tar.TypeReg || !wanted[header.Name] {
			continue
		}
		if left -= header.Size; left < 0 {
			return fmt.Errorf("it installs more than %d GiB", archive.DefaultMaxBytes>>30)
		}
		delete(wanted, header.Name)
		if p.local[header.Name], err = p.add(entries); err != nil {
			return err
		}
	}
	return nil
}

// IsShippable reports whether a path below the root can stand in every format's lists.
func IsShippable(name string) bool {
	return fs.ValidPath(name) && name != "." && name == strings.TrimSpace(name) &&
		!strings.ContainsFunc(name, func(r rune) bool { return unicode.IsControl(r) || r == '\\' })
}

func (p *Payload) add(content io.Reader) (string, error) {
	name := filepath.Join(p.dir, strconv.Itoa(len(p.local)))
	return name, fileutil.ReplaceUnsynced(name, 0o600, func(w io.Writer) error {
		_, err := io.Copy(w, content)
		return err
	})
}

// withDocuments returns files with generated ones, by path, in place of any of the same paths.
func (p *Payload) withDocuments(files []protocol.ShippedFile, documents map[string]string) ([]protocol.ShippedFile, error) {
	files = slices.DeleteFunc(slices.Clone(files), func(file protocol.ShippedFile) bool { return documents[file.Path] != "" })
	for name, text := range documents {
		from := "generated/" + strconv.Itoa(len(p.local))
		copied, err := p.add(strings.NewReader(text))
		if err != nil {
			return nil, err
		}
		p.local[from], files = copied, append(files, protocol.ShippedFile{Path: name, From: from})
	}
	slices.SortFunc(files, func(a, b protocol.ShippedFile) int { return strings.Compare(a.Path, b.Path) })
	return files, nil
}

func (p *Payload) copyTo(w io.Writer, from string) error {
	file, err := os.Open(p.local[from])
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(w, file)
	return err
}

func modeOf(file protocol.ShippedFile) fs.FileMode {
	if file.Executable {
		return 0o755
	}
	return 0o644
}
