package optimize

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/portyard/portyard/internal/base/shellword"
	"github.com/portyard/portyard/internal/base/tree"
	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/internal/port/recipe"
	"github.com/portyard/portyard/protocol"
)

const (
	mostBenchmarks        = 6
	mostBenchmarkPackages = 3
	benchmarkProgram      = `"$SRC"/` + ownFolder + "/benchmarks"
	// benchmarkNames keeps what stays the same from one run of benchmarks to the next.
	benchmarkNames = `awk '/^Benchmark/ { print $1 }'`
	goProfile      = scratch + "/cpu.pprof"
)

var (
	benchmarkFunction = regexp.MustCompile(`(?m)^func (Benchmark(?:[A-Z0-9_]\w*)?)\(\w+ \*testing\.B\)`)
	benchmarkTime     = regexp.MustCompile(`\s([\d.]+) ns/op`)
)

// source is the patched source.
func (s *stage) source() *tree.Tree {
	return tree.Within(s.workspace(), recipe.SourceDir(s.Job.Package.Name)+".opt/source")
}

// findBenchmarks returns the names of the module's benchmarks, by folder.
func (s *stage) findBenchmarks() map[string][]string {
	found := map[string][]string{}
	buildsys.GoFiles(s.source(), path.Clean(s.Recipe.Dir), "_test.go", func(name, text string) {
		for _, match := range benchmarkFunction.FindAllStringSubmatch(text, -1) {
			found[path.Dir(name)] = append(found[path.Dir(name)], match[1])
		}
	})
	return found
}

// goBenchmarks runs benchmarks of the package that has the most, as one profile must cover them.
func (s *stage) goBenchmarks(ctx context.Context) (w *workload, err error) {
	if s.Record.Language != languageGo {
		return nil, nil
	}
	found := s.findBenchmarks()
	folders := slices.SortedFunc(maps.Keys(found), func(a, b string) int {
		return cmp.Or(cmp.Compare(len(found[b]), len(found[a])), cmp.Compare(a, b))
	})
	for _, folder := range folders[:min(len(folders), mostBenchmarkPackages)] {
		if w, err = s.benchmarksOf(ctx, folder, found[folder]); !isRefusal(err) {
			break
		}
	}
	return w, err
}

func (s *stage) benchmarksOf(ctx context.Context, folder string, names []string) (*workload, error) {
	enter := `cd "$SRC"/` + shellword.Quote(folder) + "\n"
	w := &workload{
		Workload:    protocol.Workload{Mode: modeBenchmarks, Origin: originPackage},
		preparation: enter + "go test -c -buildvcs=false -vet=off -o " + benchmarkProgram,
		filter:      benchmarkNames, limit: longestGuess,
	}
	if err := s.prepare(ctx, s.base, w); err != nil {
		return nil, err
	}
	names = pickEvenly(slices.Compact(slices.Sorted(slices.Values(names))), mostBenchmarks)
	share := s.runSeconds / float64(len(names))
	var usable, commands []string
	for _, name := range names {
		w.Command = enter + runBenchmarks(name, "20ms")
		seen, err := s.observe(ctx, s.base, w, timedSeed)
		if err != nil && !isRefusal(err) {
			return nil, err
		}
		once := secondsPerIteration(seen.stdout)
		if err != nil || once == 0 {
			continue
		}
		// A fixed count makes each build do the same work.
		iterations := 1
		if s.onBoard() {
			iterations = int(min(max(share/once, 1), mostIterations))
		}
		usable, commands = append(usable, name), append(commands, runBenchmarks(name, strconv.Itoa(iterations)+"x"))
	}
	if len(usable) == 0 {
		return nil, rejected("none of those tried in %s gives a result within %s", folder, longestGuess)
	}
	w.Command, w.limit = enter+strings.Join(commands, "\n"), longestRun
	w.Description = fmt.Sprintf("%s, in %s", strings.Join(usable, ", "), path.Join(s.Job.Package.Name, folder))
	w.profiling = enter + runBenchmarks(strings.Join(usable, "|"), fmt.Sprintf("%dms", 1000/len(usable))) + " -test.cpuprofile=" + goProfile
	if _, err := s.vet(ctx, w); err != nil {
		return nil, err
	}
	return w, s.size(ctx, w)
}

func runBenchmarks(pattern, length string) string {
	return fmt.Sprintf("%s -test.run='^$' -test.bench='^(%s)$' -test.benchtime=%s", benchmarkProgram, pattern, length)
}

// secondsPerIteration adds up a benchmark's sub-benchmarks.
func secondsPerIteration(output string) (seconds float64) {
	for _, match := range benchmarkTime.FindAllStringSubmatch(output, -1) {
		nanoseconds, _ := strconv.ParseFloat(match[1], 64) // what is no number adds nothing
		seconds += nanoseconds / 1e9
	}
	return seconds
}

// pickEvenly samples from a sorted list, where neighbours are often one benchmark at several sizes.
func pickEvenly(names []string, most int) []string {
	picked := make([]string, min(len(names), most))
	for i := range picked {
		picked[i] = names[i*len(names)/len(picked)]
	}
	return picked
}
