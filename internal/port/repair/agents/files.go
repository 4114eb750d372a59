package agents

import (
	"context"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/tree"
)

const (
	maxFileBytes   = 8 << 20
	maxReadLines   = 200
	maxLogLines    = 40
	maxEntries     = 200
	maxMatches     = 40
	maxSearchBytes = 512 << 20
)

// files shows a tree to a model. Whatever it leaves out, it says so.
type files struct {
	*tree.Tree
	// boxPath is where the build sees the tree, and so how errors name its files.
	boxPath string
}

// local returns a path from the tree's root.
func (f files) local(name string) (string, error) {
	for _, prefix := range []string{f.boxPath, "$SRC"} {
		if name == prefix || strings.HasPrefix(name, prefix+"/") {
			name = "." + name[len(prefix):]
		}
	}
	clean := path.Clean(name)
	if !filepath.IsLocal(clean) || slices.Contains(strings.Split(clean, "/"), ".git") {
		return "", fmt.Errorf("%s is outside the source tree", name)
	}
	return clean, nil
}

func (f files) text(name string) (string, error) {
	text, whole := f.Head(name, maxFileBytes)
	switch {
	case !whole && !f.Has(name):
		return "", fmt.Errorf("%s: %w", name, fs.ErrNotExist)
	case !whole:
		return "", fmt.Errorf("%s is not a regular file of at most %d MiB", name, maxFileBytes>>20)
	case strings.Contains(text, "\x00"):
		return "", fmt.Errorf("%s is not text", name)
	}
	return text, nil
}

// read returns a folder's entries, or count numbered lines of a file. Without a line, a log opens at its failure.
func (f files) read(name string, from, count int) (string, error) {
	name, err := f.local(name)
	if err != nil {
		return "", err
	}
	if info := f.Stat(name); info != nil && info.IsDir() {
		return f.list(name), nil
	}
	text, err := f.text(name)
	if err != nil {
		return "", err
	}
	lines := slices.Collect(strings.Lines(text))
	if from == 0 && logName.MatchString(name) {
		return lastFailure(lines), nil
	}
	if from = max(from, 1); from > len(lines) {
		return "", fmt.Errorf("%s has %d lines", name, len(lines))
	}
	if len(lines)-(from+count) < 5 {
		count += 5 // rather than announce a rest that is shorter than asking for it
	}
	var shown strings.Builder
	next := from
	for ; next <= len(lines) && next < from+count && shown.Len() < maxSectionBytes-600; next++ {
		shown.WriteString(numbered(next, lines[next-1]))
	}
	if next <= len(lines) {
		fmt.Fprintf(&shown, "(goes on at line %d of %d)", next, len(lines))
	}
	return shown.String(), nil
}

func numbered(number int, line string) string {
	return fmt.Sprintf("%d|%s\n", number, clip(strings.TrimRight(line, "\r\n"), 500))
}

var (
	logName     = regexp.MustCompile(`(?i)[.-]log(\.txt)?$|ConfigureLog\.yaml$`)
	failureLine = regexp.MustCompile(`(?i)\berror\b ?:|^(FAIL|not ok)\b|undefined reference|cannot find`)
)

// lastFailure shows what leads up to a log's last error. Autoconf's listings of test programs are left out.
func lastFailure(lines []string) string {
	end := len(lines)
	for i, line := range slices.Backward(lines) {
		if failureLine.MatchString(line) && !strings.HasPrefix(line, "| ") {
			end = min(i+4, len(lines))
			break
		}
	}
	var shown []string
	for i, size := end, 0; i > 0 && len(shown) < maxLogLines && size < maxSectionBytes/2; i-- {
		if line := lines[i-1]; !strings.HasPrefix(line, "| ") && strings.TrimSpace(line) != "" {
			shown = append(shown, numbered(i, line))
			size += len(shown[len(shown)-1])
		}
	}
	slices.Reverse(shown)
	return fmt.Sprintf("%s(the last failure in %d lines; give a \"line\" to read elsewhere)", strings.Join(shown, ""), len(lines))
}

func (f files) list(dir string) string {
	var names []string
	for _, entry := range f.Entries(dir) {
		if !entry.IsDir() {
			names = append(names, entry.Name())
		} else if entry.Name() != ".git" {
			names = append(names, entry.Name()+"/")
		}
	}
	return firstOf(names, maxEntries)
}

// firstOf joins at most limit lines, and counts the rest.
func firstOf(lines []string, limit int) string {
	if len(lines) > limit {
		lines = append(lines[:limit:limit], fmt.Sprintf("(and %d more)", len(lines)-limit))
	}
	return strings.Join(lines, "\n")
}

const stoppedEarly = "(stopped early: narrow the search)"

func searchPattern(expression string) (*regexp.Regexp, error) {
	if pattern, err := regexp.Compile("(?m)" + expression); err == nil {
		return pattern, nil
	}
	// Models often mean code such as "foo(" literally.
	return regexp.Compile(regexp.QuoteMeta(expression))
}

// search returns the lines that match in the files under dir, but for those that skip names.
func (f files) search(ctx context.Context, pattern *regexp.Regexp, dir string, skip func(name string) bool) []string {
	var matches []string
	searched := 0
	f.Walk(dir, func(name string, entry fs.DirEntry) error {
		if entry.IsDir() && entry.Name() == ".git" {
			return fs.SkipDir
		}
		if entry.Type().IsRegular() && (skip == nil || !skip(name)) {
			text, _ := f.text(name) // what is not text has no matches
			searched += len(text)
			matches = append(matches, matchingLines(pattern, name, text)...)
		}
		if len(matches) > maxMatches || searched > maxSearchBytes {
			matches = append(matches[:min(len(matches), maxMatches)], stoppedEarly)
			return fs.SkipAll
		}
		return ctx.Err()
	})
	return matches
}

// matchingLines stops one past the limit, which tells the caller that there are more.
func matchingLines(pattern *regexp.Regexp, name, text string) []string {
	var matches []string
	for offset, number := 0, 1; offset < len(text) && len(matches) <= maxMatches; number++ {
		at := pattern.FindStringIndex(text[offset:])
		if at == nil {
			break
		}
		skipped := text[offset : offset+at[0]]
		number += strings.Count(skipped, "\n")
		offset += strings.LastIndexByte(skipped, '\n') + 1
		line, _, _ := strings.Cut(text[offset:], "\n")
		matches = append(matches, fmt.Sprintf("%s:%d: %s", name, number, oneLine(line, 160)))
		offset += len(line) + 1
	}
	return matches
}
