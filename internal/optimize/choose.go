package optimize

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/internal/port/recipe"
	"github.com/portyard/portyard/internal/shellword"
	"github.com/portyard/portyard/internal/tree"
	"github.com/portyard/portyard/protocol"
)

const (
	mostGuesses = 8
	// longestGuess bounds a program that is run without knowing what it does.
	longestGuess = 20 * time.Second
)

// chooseWorkload takes the first that is usable. Each source returns nil if it has none to offer.
func (s *stage) chooseWorkload(ctx context.Context) error {
	for _, source := range []struct {
		name string
		find func(context.Context) (*workload, error)
	}{
		{"the list entry's workload", s.listedWorkload},
		{"the Go benchmarks", s.goBenchmarks},
		{"the optimizer agent's workload", s.proposedWorkload},
		{"the example programs", s.exampleWorkload},
		{"the package's tests", s.testsWorkload},
		{"a program as a filter", s.filterWorkload},
	} {
		found, err := source.find(ctx)
		switch {
		case isRefusal(err) && found != nil && found.Origin == originList:
			s.warn("%s could not be used: %v", source.name, err)
		case isRefusal(err):
			s.note("%s could not be used: %v", source.name, err)
		case err != nil:
			return err
		case found != nil:
			s.workload, s.Record.Workload = found, &found.Workload
			s.logf("workload: %s\n%s", found.Description, found.Command)
			if !found.comparesOutput() && s.suite == "" {
				s.warn("the workload has no output to compare and no tests have passed, so only a crash would expose a wrong tune")
			}
			return nil
		}
	}
	if s.onBoard() {
		return stageResult{protocol.OptimizationNotMeasured, "no workload was found", `give the list entry a "workload" command`}
	}
	s.warn(`no workload was found, so no tune's output was compared: give the list entry a "workload" command`)
	return nil
}

func isRefusal(err error) bool {
	_, is := errors.AsType[refusal](err)
	return is
}

func (s *stage) listedWorkload(ctx context.Context) (*workload, error) {
	command := strings.TrimSpace(s.Job.Package.Workload)
	if command == "" {
		return nil, nil
	}
	w := &workload{Workload: protocol.Workload{Mode: modeProgram, Origin: originList, Command: command, Description: "the list entry's command"}}
	if usesInput.MatchString(command) {
		w.Input = "text"
	}
	return w, s.prepareWorkload(ctx, w)
}

// runnable returns the shell word for a built program. Libtool's finds its libraries only through
// the script in the folder above.
func runnable(program string) string {
	if folder, name := path.Split(program); path.Base(folder) == ".libs" {
		program = path.Join(folder, "..", strings.TrimPrefix(name, "lt-"))
	}
	return `"$SRC"/` + shellword.Quote(program)
}

// exampleWorkload repeats the test or example program that runs longest.
func (s *stage) exampleWorkload(ctx context.Context) (longest *workload, err error) {
	for _, program := range s.examples[:min(len(s.examples), mostGuesses)] {
		w := &workload{limit: longestGuess + 4*time.Duration(s.runSeconds*float64(time.Second)), Workload: protocol.Workload{
			Mode: modeExample, Origin: originPackage, Description: "the package's own program " + program,
			Command: "program=" + runnable(program) + "\n" + `cd "${program%/*}"; n=0
while [ $((n += 1)) -le "$ITERATIONS" ]; do "$program"; done`,
		}}
		if _, err = s.vet(ctx, w); err != nil && !isRefusal(err) {
			return nil, err
		}
		if err == nil && (longest == nil || w.Seconds > longest.Seconds) {
			longest = w
		}
		if longest != nil && !s.onBoard() {
			break
		}
	}
	if longest == nil {
		return nil, err
	}
	longest.limit = longestRun
	return longest, s.size(ctx, longest)
}

// testsWorkload is not for Go, whose test command compiles as it goes and caches its results.
func (s *stage) testsWorkload(ctx context.Context) (*workload, error) {
	if s.suite == "" || s.Record.Language == languageGo {
		return nil, nil
	}
	w := &workload{filter: "true", Workload: protocol.Workload{
		Mode: modeTests, Origin: originPackage, Command: s.suite, Description: "the package's tests",
	}}
	return w, s.prepareWorkload(ctx, w)
}

// filterWorkload finds a program whose output follows from its standard input.
func (s *stage) filterWorkload(ctx context.Context) (*workload, error) {
	programs := s.Record.Package.Programs
	for _, program := range programs[:min(len(programs), mostGuesses)] {
		for _, kind := range []string{"text", "json"} {
			w := &workload{limit: longestGuess, Workload: protocol.Workload{
				Mode: modeProgram, Origin: originPackage, Input: kind, Command: runnable(program) + ` <"$INPUT"`,
				Description: program + " reading generated " + kind,
			}}
			seen, err := s.vetProgram(ctx, w)
			if err == nil {
				w.limit = longestRun
				return w, s.size(ctx, w)
			}
			if !isRefusal(err) {
				return nil, err
			}
			if seen.Status < 0 {
				break
			}
		}
	}
	return nil, nil
}

// vetProgram also refuses a run whose output does not depend on its input, such as a usage message.
func (s *stage) vetProgram(ctx context.Context, w *workload) (observation, error) {
	seen, err := s.vet(ctx, w)
	if err != nil {
		return seen, err
	}
	other, err := s.observe(ctx, s.base, w, trainingSeed)
	if err == nil && other.digest == seen.digest {
		err = rejected("the workload's output is the same for another input")
	}
	return seen, err
}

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
