package agents

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const (
	maxFileBytes   = 8 << 20
	maxReadLines   = 200
	maxEntries     = 200
	maxMatches     = 40
	maxSearchBytes = 512 << 20
)

// tree reads a source tree for a model. The root keeps links from leading out of it.
type tree struct {
	root *os.Root
	// boxPath is where the build sees the tree, and so how errors name its files.
	boxPath string
}

// local returns a path from the tree's root.
func (t tree) local(name string) (string, error) {
	for _, prefix := range []string{t.boxPath, "$SRC"} {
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

func (t tree) text(name string) (string, error) {
	info, err := t.root.Stat(name)
	if err != nil {
		return "", explain(name, err)
	}
	if !info.Mode().IsRegular() || info.Size() > maxFileBytes {
		return "", fmt.Errorf("%s is not a regular file of at most %d MiB", name, maxFileBytes>>20)
	}
	data, err := t.root.ReadFile(name)
	if err != nil {
		return "", explain(name, err)
	}
	if bytes.IndexByte(data, 0) >= 0 {
		return "", fmt.Errorf("%s is not text", name)
	}
	return string(data), nil
}

// explain words an error without the node's own paths.
func explain(name string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s: %w", name, fs.ErrNotExist)
	}
	return fmt.Errorf("%s cannot be read, or leads outside the source tree", name)
}

// read returns a folder's entries, or count numbered lines of a file.
func (t tree) read(name string, from, count int) (string, error) {
	name, err := t.local(name)
	if err != nil {
		return "", err
	}
	if info, err := t.root.Stat(name); err == nil && info.IsDir() {
		return t.list(name)
	}
	text, err := t.text(name)
	if err != nil {
		return "", err
	}
	lines := slices.Collect(strings.Lines(text))
	if from = max(from, 1); from > len(lines) {
		return "", fmt.Errorf("%s has %d lines", name, len(lines))
	}
	var shown strings.Builder
	next := from
	for ; next <= len(lines) && next < from+count && shown.Len() < maxSectionBytes-600; next++ {
		fmt.Fprintf(&shown, "%d|%s\n", next, clip(strings.TrimRight(lines[next-1], "\r\n"), 500))
	}
	if next <= len(lines) {
		fmt.Fprintf(&shown, "(goes on at line %d of %d)", next, len(lines))
	}
	return shown.String(), nil
}

func (t tree) list(dir string) (string, error) {
	entries, err := fs.ReadDir(t.root.FS(), dir)
	if err != nil {
		return "", explain(dir, err)
	}
	var names []string
	for _, entry := range entries[:min(len(entries), maxEntries)] {
		if !entry.IsDir() {
			names = append(names, entry.Name())
		} else if entry.Name() != ".git" {
			names = append(names, entry.Name()+"/")
		}
	}
	if len(entries) > maxEntries {
		names = append(names, fmt.Sprintf("(and %d more)", len(entries)-maxEntries))
	}
	return strings.Join(names, "\n"), nil
}

func (t tree) search(ctx context.Context, expression, dir string) (string, error) {
	pattern, err := regexp.Compile("(?m)" + expression)
	if err != nil {
		// Models often mean code such as "foo(" literally.
		if pattern, err = regexp.Compile(regexp.QuoteMeta(expression)); err != nil {
			return "", err
		}
	}
	if dir, err = t.local(dir); err != nil {
		return "", err
	}
	if _, err := t.root.Stat(dir); err != nil {
		return "", explain(dir, err)
	}
	var matches []string
	searched := 0
	err = fs.WalkDir(t.root.FS(), dir, func(name string, entry fs.DirEntry, walkErr error) error {
		switch {
		case len(matches) >= maxMatches || searched > maxSearchBytes:
			matches = append(matches, "(stopped early: narrow the search)")
			return fs.SkipAll
		case walkErr == nil && entry.IsDir() && entry.Name() == ".git":
			return fs.SkipDir
		case walkErr == nil && entry.Type().IsRegular():
			if text, err := t.text(name); err == nil {
				searched += len(text)
				matches = append(matches, matchingLines(pattern, name, text, maxMatches-len(matches))...)
			}
		}
		return ctx.Err()
	})
	return strings.Join(matches, "\n"), err
}

func matchingLines(pattern *regexp.Regexp, name, text string, limit int) []string {
	var matches []string
	for _, at := range pattern.FindAllStringIndex(text, limit) {
		line, _, _ := strings.Cut(text[strings.LastIndexByte(text[:at[0]], '\n')+1:], "\n")
		matches = append(matches, fmt.Sprintf("%s:%d: %s", name, 1+strings.Count(text[:at[0]], "\n"), oneLine(line, 160)))
	}
	return slices.Compact(matches)
}
