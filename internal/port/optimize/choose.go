package optimize

import (
	"context"
	"errors"
	"path"
	"strings"
	"time"

	"github.com/portyard/portyard/internal/base/shellword"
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
