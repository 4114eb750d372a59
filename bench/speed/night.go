package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/portyard/portyard/internal/source"
	"github.com/portyard/portyard/protocol"
)

// The legs of a night. Both port the same revision: one after its predecessor, and one from nothing.
const (
	legChanged = "changed"
	legClean   = "clean"
)

// additions holds, by a source file's extension, a line that changes what the file compiles to.
var additions = map[string]string{
	".c":   "__attribute__((used)) static const int added_%d = 1;",
	".cpp": "__attribute__((used)) static const int added_%d = 1;",
	".go":  "var Added%d = 1",
	".rs":  "#[doc(hidden)] pub fn added_%d() {}",
}

// night times the port of a revision that differs from the last in one source file.
func (b *bench) night(ctx context.Context) error {
	err := b.each(ctx, subjects, func(s subject) error {
		return b.once(s.name, legChanged, func() (measurement, error) { return b.changeAndPort(ctx, s) })
	})
	b.reportNight(os.Stdout)
	return err
}

func fetch(ctx context.Context, pkg protocol.Package, dir string) error {
	sources := source.ConfigFromEnv()
	resolved, err := source.NewResolver(sources).Resolve(ctx, pkg)
	if err != nil {
		return err
	}
	if err := errors.Join(os.RemoveAll(dir), os.MkdirAll(filepath.Dir(dir), 0o755)); err != nil {
		return err
	}
	_, err = source.NewFetcher(sources).Fetch(ctx, resolved.Source, dir, func(ctx context.Context, _ protocol.Object, path string) error {
		file, err := os.Create(path)
		if err != nil {
			return err
		}
		return errors.Join(source.NewResolver(sources).Pack(ctx, resolved, file), file.Close())
	})
	return err
}

// changeAndPort returns the changed leg, and stores the clean one.
func (b *bench) changeAndPort(ctx context.Context, s subject) (measurement, error) {
	dir, home := filepath.Join(b.dir, "night", s.name), filepath.Join("homes", s.name+"-night")
	if err := fetch(ctx, protocol.Package{Name: s.name, URL: s.url}, dir); err != nil {
		return measurement{}, err
	}
	var recipe string
	port := func(home string, args ...string) (measurement, error) {
		m, results, err := b.port(ctx, home, args...)
		if err != nil {
			return m, err
		}
		if args[0] == "run" {
			recipe = results[0].Files.Recipe
		}
		m.Phases = results[0].Phases
		m.Outputs, err = compiledFiles(results[0])
		return m, err
	}
	last, err := port(home, "run", dir, "--force")
	if err != nil {
		return last, err
	}
	files, edits := sourcesByTypicalSize(dir), 0
	// A file that the build does not use changes no output, and then the next is tried.
	change := func() (measurement, error) {
		for ; len(files) > 0; files = files[1:] {
			edits++
			if err := appendLine(files[0], fmt.Sprintf(additions[filepath.Ext(files[0])], edits)); err != nil {
				return measurement{}, err
			}
			before := last.Outputs
			if last, err = port(home, "run", dir); err != nil || !maps.Equal(before, last.Outputs) {
				return last, err
			}
		}
		return measurement{}, errors.New("no source file changes an output")
	}
	changed, err := b.median(change)
	if err != nil {
		return changed, err
	}
	changed.Outputs = last.Outputs
	var replays []measurement
	replay := func() (measurement, error) {
		m, err := port(home+"-clean", "replay", recipe, dir)
		replays = append(replays, m)
		return m, err
	}
	clean, err := b.median(replay)
	if err == nil && len(replays) == 1 && !maps.Equal(clean.Outputs, changed.Outputs) {
		_, err = replay()
	}
	if err != nil {
		return changed, err
	}
	// Only what clean builds repeat is compared.
	clean.Outputs = maps.Clone(clean.Outputs)
	maps.DeleteFunc(clean.Outputs, func(path, sum string) bool {
		return slices.ContainsFunc(replays, func(m measurement) bool { return m.Outputs[path] != sum })
	})
	return changed, writeJSON(b.measurementPath(s.name, legClean), clean)
}

var sideFile = regexp.MustCompile(`(?i)test|example|fuzz|bench|vendor`)

// sourcesByTypicalSize lists a tree's main source files from the median size up, and then the smaller ones.
func sourcesByTypicalSize(dir string) []string {
	sizes := map[string]int64{}
	_ = filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error { // an unreadable file is not chosen
		if err == nil && info.Mode().IsRegular() && additions[filepath.Ext(path)] != "" && !sideFile.MatchString(strings.TrimPrefix(path, dir)) {
			sizes[path] = info.Size()
		}
		return nil
	})
	files := slices.SortedFunc(maps.Keys(sizes), func(a, b string) int { return cmp.Or(cmp.Compare(sizes[a], sizes[b]), cmp.Compare(a, b)) })
	return slices.Concat(files[len(files)/2:], files[:len(files)/2])
}

func appendLine(path, line string) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return writeFile(path, string(content)+"\n"+line+"\n")
}

func (b *bench) reportNight(w io.Writer) {
	var whole, building ratios
	var different []string
	fmt.Fprintln(w, "| Package | Kind | Clean | Changed | Identical outputs | Phases of the changed port |\n|---|---|---|---|---|---|")
	for _, s := range subjects {
		clean, hasClean := b.load(s.name, legClean)
		changed, found := b.load(s.name, legChanged)
		if !found || !hasClean {
			continue
		}
		whole.add(clean.Wall/changed.Wall, clean.CPU/changed.CPU)
		building.add(phaseSeconds(clean, protocol.PhaseBuild)/phaseSeconds(changed, protocol.PhaseBuild), 1)
		identical := 0
		for _, path := range slices.Sorted(maps.Keys(clean.Outputs)) {
			if changed.Outputs[path] == clean.Outputs[path] {
				identical++
			} else {
				different = append(different, s.name+": "+path)
			}
		}
		fmt.Fprintf(w, "| %s | %s | %.1f (%.1f) | %.1f (%.1f) | %d of %d reproducible, of %d | %s |\n", s.name, s.kind,
			clean.Wall, clean.CPU, changed.Wall, changed.CPU, identical, len(clean.Outputs), len(changed.Outputs), describePhases(changed))
	}
	fmt.Fprintln(w, "\n| Geometric mean | Wall | CPU | Packages | Target |\n|---|---|---|---|---|")
	fmt.Fprintf(w, "| Clean / changed, whole port | %s | at least 4 |\n", &whole)
	if len(building.wall) > 0 {
		fmt.Fprintf(w, "| The same, the build step alone | %.2f | | %d | |\n", stat.GeometricMean(building.wall, nil), len(building.wall))
	}
	for _, name := range different {
		fmt.Fprintln(w, "- differs:", name)
	}
}

func phaseSeconds(m measurement, phase protocol.Phase) float64 {
	for _, spent := range m.Phases {
		if spent.Name == string(phase) {
			return spent.Seconds
		}
	}
	return 0
}
