package agents

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/port/patch"
)

const maxEditedFiles = 20

// fileEdit replaces one passage or a whole file, or deletes one. Models write these more reliably than diffs.
type fileEdit struct {
	Path    string  `json:"path"`
	Search  string  `json:"search"`
	Replace *string `json:"replace"`
	Content *string `json:"content"`
	Delete  bool    `json:"delete"`
}

// diff turns file edits into one git diff. Later edits of a file see the earlier ones.
func (d *desk) diff(edits []fileEdit) (string, error) {
	var names []string
	before, after := map[string]*patch.File{}, map[string]*patch.File{}
	for _, change := range edits {
		name, err := d.source.local(change.Path)
		if err != nil {
			return "", err
		}
		if !slices.Contains(names, name) {
			if names = append(names, name); len(names) > maxEditedFiles {
				return "", fmt.Errorf("an edit may change at most %d files", maxEditedFiles)
			}
			if before[name], err = d.editable(name); err != nil {
				return "", err
			}
			after[name] = before[name]
		}
		if after[name], err = change.apply(after[name]); err != nil {
			return "", fmt.Errorf("%s: %w", name, err)
		}
	}
	var diff strings.Builder
	for _, name := range names {
		diff.WriteString(patch.ChangeDiff(name, before[name], after[name]))
	}
	if diff.Len() == 0 {
		return "", errors.New("the file edits change nothing")
	}
	return diff.String(), nil
}

// editable returns nil for a new file. It refuses links: git applies no patch through one, and a
// link could disguise a test as another file.
func (d *desk) editable(name string) (*patch.File, error) {
	for part := name; part != "."; part = path.Dir(part) {
		if info, err := os.Lstat(filepath.Join(d.dir, part)); err == nil && info.Mode()&fs.ModeSymlink != 0 {
			return nil, fmt.Errorf("%s is a symbolic link: edit real files inside the source tree", part)
		}
	}
	info := d.source.Stat(name)
	if info == nil {
		return nil, nil
	}
	text, err := d.source.text(name)
	return &patch.File{Text: text, Executable: info.Mode()&0o100 != 0}, err
}

func (e fileEdit) apply(file *patch.File) (*patch.File, error) {
	whole := e.Content != nil && e.Search == "" && e.Replace == nil
	switch {
	case e.Delete && (file == nil || e != fileEdit{Path: e.Path, Delete: true}):
		return nil, errors.New(`"delete" takes a file of the source, and nothing else`)
	case e.Delete:
		return nil, nil
	case !whole && (e.Content != nil || e.Search == "" || e.Replace == nil):
		return nil, errors.New(`give either "search" and "replace", or "content", or "delete"`)
	case strings.Contains(*cmp.Or(e.Content, e.Replace), "\x00"):
		return nil, errors.New("the new text holds a NUL byte")
	case whole && strings.TrimSpace(*e.Content) == "":
		return nil, errors.New("a file may not be emptied")
	case whole && file == nil:
		return &patch.File{Text: endLine(*e.Content), Executable: strings.HasPrefix(*e.Content, "#!")}, nil
	case file == nil:
		return nil, errors.New(`it does not exist in the source, and a generated file cannot be patched; "content" creates a file`)
	case whole:
		return &patch.File{Text: lineEndsOf(file.Text, endLine(*e.Content)), Executable: file.Executable}, nil
	}
	search := lineEndsOf(file.Text, e.Search)
	switch count := strings.Count(file.Text, search); {
	case count == 0:
		return nil, errors.New("the search text does not occur: copy it exactly, with its white space and without line numbers")
	case count > 1:
		return nil, fmt.Errorf("the search text occurs %d times: add lines around it until it is unique", count)
	}
	return &patch.File{Text: strings.Replace(file.Text, search, lineEndsOf(file.Text, *e.Replace), 1), Executable: file.Executable}, nil
}

func endLine(text string) string { return strings.TrimSuffix(text, "\n") + "\n" }

// lineEndsOf gives text the line ends of a CRLF file, which the model was shown without them.
func lineEndsOf(file, text string) string {
	if 2*strings.Count(file, "\r\n") <= strings.Count(file, "\n") {
		return text
	}
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\n", "\r\n")
}
