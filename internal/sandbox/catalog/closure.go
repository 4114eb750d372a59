package catalog

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/portyard/portyard/internal/sandbox/engine"
	"github.com/portyard/portyard/internal/sandbox/platform"
)

// needsFile has a line for each package: its name, its installed bytes and what it depends on.
// It is made from the lists when first needed.
const needsFile = "needs-v1"

// Closure implements sandbox.Index.
func (x Index) Closure(ctx context.Context, names ...string) (map[string]int64, error) {
	list, err := x.catalogs.Lists(ctx, x.image, io.Discard)
	if err != nil {
		return nil, err
	}
	needs, err := list.loadNeeds(x.image.Profile)
	return closure(needs, names), engine.Classify(err)
}

func closure(needs map[string]string, names []string) map[string]int64 {
	sizes := map[string]int64{}
	for queue := slices.Clone(names); len(queue) > 0; queue = queue[1:] {
		fields := strings.Fields(needs[queue[0]])
		if _, seen := sizes[queue[0]]; !seen && len(fields) > 0 {
			sizes[queue[0]], _ = strconv.ParseInt(fields[0], 10, 64) // our own number
			queue = append(queue, fields[1:]...)
		}
	}
	return sizes
}

func (l *Lists) loadNeeds(profile *platform.Profile) (map[string]string, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.needs != nil {
		return l.needs, nil
	}
	lines, err := l.derived(needsFile, func(lists fs.FS) ([]byte, error) { return tabulateNeeds(profile, lists) })
	if err != nil {
		return nil, err
	}
	l.needs = map[string]string{}
	for line := range strings.Lines(string(lines)) {
		if name, rest, _ := strings.Cut(line, " "); l.needs[name] == "" {
			l.needs[name] = rest
		}
	}
	return l.needs, nil
}

// tabulateNeeds lists the virtual names last, each as an empty package that depends on a provider.
func tabulateNeeds(profile *platform.Profile, lists fs.FS) ([]byte, error) {
	files, err := fs.ReadDir(lists, ".")
	if err != nil {
		return nil, err
	}
	var packages, virtual []byte
	for _, file := range files {
		content, err := lists.Open(file.Name())
		if errors.Is(err, fs.ErrNotExist) {
			continue // another process's temporary file
		} else if err != nil {
			return nil, err
		}
		err = profile.ReadPackages(file.Name(), content, func(pkg platform.Package) {
			packages = fmt.Appendln(packages, pkg.Name, pkg.Size, strings.Join(pkg.Depends, " "))
			for _, name := range pkg.Provides {
				virtual = fmt.Appendln(virtual, name, 0, pkg.Name)
			}
		})
		if err = errors.Join(err, content.Close()); err != nil {
			return nil, err
		}
	}
	return append(packages, virtual...), nil
}
