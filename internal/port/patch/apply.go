// Package patch makes and applies unified diffs of a source tree.
package patch

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"github.com/portyard/portyard/protocol"
)

// Apply patches the tree in dir, wholly or not at all. A hunk may have moved, but its lines must
// match. Nothing outside dir is read or written.
func Apply(dir string, patch protocol.Patch) error {
	overlay, err := NewOverlay(dir)
	if err != nil {
		return err
	}
	defer overlay.Close()
	if err := overlay.Apply(patch); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(overlay.changed)) {
		if err := writeFile(overlay.root, name, overlay.changed[name]); err != nil {
			return doesNotApply(patch, err)
		}
	}
	return nil
}

// Touched returns the paths that a diff creates, changes or deletes.
func Touched(diff string) ([]string, error) {
	files, err := parseDiff(diff)
	var names []string
	for _, file := range files {
		for _, name := range []string{file.OldName, file.NewName} {
			if name != "" && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names, err
}

func parseDiff(diff string) ([]*gitdiff.File, error) {
	files, _, err := gitdiff.Parse(strings.NewReader(diff))
	if err != nil {
		return nil, err
	}
	if len(files) == 0 {
		return nil, errors.New("it holds no unified diff")
	}
	// The parser strips a/ and b/ from git's headers only.
	traditional := !strings.HasPrefix(diff, "diff --git ") && !strings.Contains(diff, "\ndiff --git ")
	for _, file := range files {
		for _, name := range []*string{&file.OldName, &file.NewName} {
			if *name == "" {
				continue
			}
			if _, rest, ok := strings.Cut(*name, "/"); traditional && ok && !path.IsAbs(*name) {
				*name = rest
			}
			if !filepath.IsLocal(*name) || slices.Contains(strings.Split(*name, "/"), ".git") {
				return nil, fmt.Errorf("%s is outside the source tree", *name)
			}
		}
		if file.IsBinary || file.NewMode&0o170000 > 0o100000 {
			return nil, fmt.Errorf("%s: a patch may change text files only", file.NewName)
		}
	}
	return files, nil
}

func patchText(text string, hunks []*gitdiff.TextFragment) (string, error) {
	lines := slices.Collect(strings.Lines(text))
	var patched []string
	done, drift := 0, 0
	for _, hunk := range hunks {
		var before, after []string
		for _, line := range hunk.Lines {
			if line.Old() {
				before = append(before, line.Line)
			}
			if line.New() {
				after = append(after, line.Line)
			}
		}
		stated := statedLine(hunk)
		at := nearestMatch(lines, before, done, stated+drift)
		if at < 0 {
			return "", fmt.Errorf("the lines of the hunk at line %d have changed", hunk.OldPosition)
		}
		patched = append(append(patched, lines[done:at]...), after...)
		done, drift = at+len(before), at-stated
	}
	return strings.Join(append(patched, lines[done:]...), ""), nil
}

// statedLine returns the index of the line at which a hunk says that it starts.
func statedLine(hunk *gitdiff.TextFragment) int {
	if hunk.OldLines > 0 {
		return int(hunk.OldPosition) - 1
	}
	return int(hunk.OldPosition)
}

// nearestMatch finds want in lines, no earlier than from and as near to expected as can be.
func nearestMatch(lines, want []string, from, expected int) int {
	expected = min(max(expected, 0), len(lines))
	for distance := 0; distance <= len(lines); distance++ {
		for _, at := range []int{expected - distance, expected + distance} {
			if at >= from && at+len(want) <= len(lines) && slices.Equal(lines[at:at+len(want)], want) {
				return at
			}
		}
	}
	return -1
}

// writeFile replaces the file rather than writing into it, as it may be read-only. Nil deletes it.
func writeFile(root *os.Root, name string, file *File) error {
	if err := root.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if file == nil {
		return nil
	}
	if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	mode := fs.FileMode(0o644)
	if file.Executable {
		mode = 0o755
	}
	return root.WriteFile(name, []byte(file.Text), mode)
}
