package agents

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/port/patch"
	"github.com/portyard/portyard/internal/port/recipe"
	"github.com/portyard/portyard/internal/port/repair/guard"
	"github.com/portyard/portyard/protocol"
)

const maxEditedFiles = 20

// edit is a model's proposed change to a recipe.
type edit struct {
	Summary        string                 `json:"summary"`
	Reason         string                 `json:"reason"`
	Packages       []string               `json:"packages"`
	RemovePackages []string               `json:"remove_packages"`
	Toolchains     []protocol.Toolchain   `json:"toolchains"`
	Env            map[string]*string     `json:"env"`
	Compiler       protocol.CompilerFlags `json:"compiler"`
	Files          []fileEdit             `json:"files"`
	Steps          []protocol.Step        `json:"steps"`
	Dir            *string                `json:"dir"`
	Concessions    []string               `json:"concessions"`
}

// fileEdit replaces one passage or a whole file. Models write these more reliably than diffs.
type fileEdit struct {
	Path    string  `json:"path"`
	Search  string  `json:"search"`
	Replace *string `json:"replace"`
	Content *string `json:"content"`
}

// apply returns the edited recipe, or what the model should be told.
func (e edit) apply(ctx context.Context, d desk, before protocol.Recipe, failure protocol.Failure) (protocol.Recipe, error) {
	if strings.TrimSpace(e.Summary) == "" {
		return before, errors.New(`the edit has no "summary"`)
	}
	after := e.settings(before.Clone())
	if len(e.Files) > 0 {
		diff, err := d.diff(e.Files)
		if err != nil {
			return before, err
		}
		after.Patches = append(after.Patches, protocol.Patch{
			Title: e.title(), Diff: diff, Error: failure.Message, Reason: oneLine(e.Reason, 1000), Origin: protocol.OriginLLM,
		})
	}
	if reflect.DeepEqual(before.Clone(), after) {
		return before, errors.New("the edit changes nothing")
	}
	for _, concession := range e.Concessions {
		if concession = oneLine(concession, 200); concession != "" {
			after.Concessions = addNew(after.Concessions, concession)
		}
	}
	after.Concessions = append(after.Concessions, guard.Concessions(before, after)...)
	policy := guard.Policy{Model: true, Retarget: failure.Cause == protocol.CauseNoOutput || failure.Cause == protocol.CauseMissingExpected}
	if err := cmp.Or(recipe.Check(after), checkOrder(e.Steps), policy.Check(before, after)); err != nil {
		return before, err
	}
	return after, d.checkPackages(ctx, e.Packages)
}

func (e edit) title() string { return oneLine(e.Summary, 120) }

// settings applies all but the files.
func (e edit) settings(recipe protocol.Recipe) protocol.Recipe {
	recipe.Packages = slices.DeleteFunc(addNew(recipe.Packages, e.Packages...), func(name string) bool { return slices.Contains(e.RemovePackages, name) })
	recipe.Toolchains = addNew(recipe.Toolchains, e.Toolchains...)
	recipe.Compiler.Drop = addNew(recipe.Compiler.Drop, e.Compiler.Drop...)
	recipe.Compiler.C = addFlags(recipe.Compiler.C, e.Compiler.C)
	recipe.Compiler.CXX = addFlags(recipe.Compiler.CXX, e.Compiler.CXX)
	recipe.Compiler.Link = addFlags(recipe.Compiler.Link, e.Compiler.Link)
	for name, value := range e.Env {
		switch {
		case value == nil:
			delete(recipe.Env, name)
		case recipe.Env == nil:
			recipe.Env = map[string]string{name: *value}
		default:
			recipe.Env[name] = *value
		}
	}
	if len(e.Steps) > 0 {
		recipe.Steps = e.Steps
	}
	if e.Dir != nil {
		if recipe.Dir = path.Clean(*e.Dir); recipe.Dir == "." {
			recipe.Dir = ""
		}
	}
	return recipe
}

func addNew[T comparable](list []T, items ...T) []T {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

// addFlags adds all or none, as a flag such as -include belongs to the word after it.
func addFlags(flags, more []string) []string {
	if len(addNew(slices.Clone(flags), more...)) == len(flags) {
		return flags
	}
	return append(flags, more...)
}

func checkOrder(steps []protocol.Step) error {
	order := []protocol.Phase{protocol.PhasePrepare, protocol.PhaseConfigure, protocol.PhaseBuild, protocol.PhaseInstall}
	if !slices.IsSortedFunc(steps, func(a, b protocol.Step) int { return slices.Index(order, a.Phase) - slices.Index(order, b.Phase) }) {
		return fmt.Errorf("the steps' phases must be in the order %v", order)
	}
	return nil
}

// diff turns file edits into one git diff. Later edits of a file see the earlier ones.
func (t tree) diff(edits []fileEdit) (string, error) {
	var names []string
	before, after := map[string]*patch.File{}, map[string]*patch.File{}
	for _, change := range edits {
		name, err := t.local(change.Path)
		if err != nil {
			return "", err
		}
		if !slices.Contains(names, name) {
			if names = append(names, name); len(names) > maxEditedFiles {
				return "", fmt.Errorf("an edit may change at most %d files", maxEditedFiles)
			}
			if before[name], err = t.editable(name); err != nil {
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
func (t tree) editable(name string) (*patch.File, error) {
	for part := name; part != "."; part = path.Dir(part) {
		if info, err := t.root.Lstat(part); err == nil && info.Mode()&fs.ModeSymlink != 0 {
			return nil, fmt.Errorf("%s is a symbolic link: edit real files inside the source tree", part)
		}
	}
	info, err := t.root.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, explain(name, err)
	}
	text, err := t.text(name)
	return &patch.File{Text: text, Executable: info.Mode()&0o100 != 0}, err
}

func (e fileEdit) apply(file *patch.File) (*patch.File, error) {
	whole := e.Content != nil && e.Search == "" && e.Replace == nil
	switch {
	case !whole && (e.Content != nil || e.Search == "" || e.Replace == nil):
		return nil, errors.New(`give either "search" and "replace", or "content"`)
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
