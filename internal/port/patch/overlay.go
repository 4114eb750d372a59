package patch

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"github.com/portyard/portyard/protocol"
)

// Overlay is a tree with patches applied in memory. The tree on disk is only read.
type Overlay struct {
	root    *os.Root
	changed changes
}

// changes holds files by name. A nil file has been deleted.
type changes map[string]*File

// textPatcher applies a file's hunks.
type textPatcher func(name, text string, hunks []*gitdiff.TextFragment) (string, []protocol.Fit, error)

// NewOverlay opens the tree in dir. The caller closes the overlay.
func NewOverlay(dir string) (*Overlay, error) {
	root, err := os.OpenRoot(dir)
	return &Overlay{root: root, changed: changes{}}, err
}

// Close releases the tree.
func (o *Overlay) Close() error { return o.root.Close() }

// Apply adds a patch whose lines match, wholly or not at all.
func (o *Overlay) Apply(patch protocol.Patch) error {
	pending, _, err := o.try(patch.Diff, func(_, text string, hunks []*gitdiff.TextFragment) (string, []protocol.Fit, error) {
		patched, err := patchText(text, hunks)
		return patched, nil, err
	})
	if err != nil {
		return doesNotApply(patch, err)
	}
	maps.Copy(o.changed, pending)
	return nil
}

// Fit adds a person's patch, as far as upstream has not merged it, if each hunk has one safe place.
// The patch that it returns says what that took, and its diff matches this tree exactly.
func (o *Overlay) Fit(patch protocol.Patch) (protocol.Patch, error) {
	patch = patch.AsGiven()
	pending, fits, err := o.try(patch.Diff, fitText)
	var exact string
	if err == nil {
		exact, err = o.diffTo(pending)
	}
	if patch.Fit = loosest(fits); err == nil && patch.Fit != "" && !utf8.ValidString(exact) {
		err = errors.New("it needs fitting to lines that are not UTF-8")
	}
	if err != nil {
		patch.Fit = protocol.FitFailed
		return patch, doesNotApply(patch, err)
	}
	// Without index lines, git cannot merge an exported patch.
	lacksIndex := !strings.Contains(patch.Diff, "\nindex ") && utf8.ValidString(exact)
	if exact == "" {
		patch.Fit = protocol.FitMerged
	} else if patch.Fit != "" || lacksIndex && exact != patch.Diff {
		patch.Given, patch.Diff = patch.Diff, exact
	}
	maps.Copy(o.changed, pending)
	return patch, nil
}

func doesNotApply(patch protocol.Patch, err error) error {
	return protocol.Errorf(protocol.CausePatch, "patch %q does not apply: %w", patch.Title, err)
}

func (o *Overlay) read(name string, pending changes) (*File, error) {
	for _, layer := range []changes{pending, o.changed} {
		if file, ok := layer[name]; ok {
			return file, nil
		}
	}
	return readFile(o.root, name)
}

// try returns what a diff would change, and how its parts fitted.
func (o *Overlay) try(diff string, patcher textPatcher) (changes, []protocol.Fit, error) {
	files, err := parseDiff(diff)
	if err != nil {
		return nil, nil, err
	}
	pending := changes{}
	var all []protocol.Fit
	for _, file := range files {
		name := file.OldName
		if file.IsNew {
			name = file.NewName
		}
		before, err := o.read(name, pending)
		if err != nil {
			return nil, nil, err
		}
		after, fits, err := patchFile(name, file, before, patcher)
		if err != nil {
			return nil, nil, err
		}
		all = append(all, fits...)
		if file.IsDelete || file.IsRename {
			pending[file.OldName] = nil
		}
		if !file.IsDelete {
			pending[file.NewName] = after
		}
	}
	return pending, all, nil
}

func patchFile(name string, file *gitdiff.File, before *File, patcher textPatcher) (*File, []protocol.Fit, error) {
	exists := before != nil
	if !exists && !file.IsNew {
		return nil, nil, fmt.Errorf("%s does not exist", name)
	} else if !exists {
		before = &File{}
	}
	after := File{Executable: before.Executable}
	if file.NewMode != 0 {
		after.Executable = file.NewMode&0o100 != 0
	}
	text, fits, err := patcher(name, before.Text, file.TextFragments)
	if file.IsNew && before.Text != "" && loosest(fits) != protocol.FitMerged {
		return nil, nil, fmt.Errorf("%s exists already", name)
	} else if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", name, err)
	}
	after.Text = text
	return &after, fits, nil
}

func (o *Overlay) diffTo(pending changes) (string, error) {
	var diff strings.Builder
	for _, name := range slices.Sorted(maps.Keys(pending)) {
		before, err := o.read(name, nil)
		if err != nil {
			return "", err
		}
		diff.WriteString(ChangeDiff(name, before, pending[name]))
	}
	return diff.String(), nil
}
