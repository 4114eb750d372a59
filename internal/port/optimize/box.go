package optimize

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/internal/base/shellword"
	"github.com/portyard/portyard/internal/port/optimize/timing"
	"github.com/portyard/portyard/internal/port/recipe"
	"github.com/portyard/portyard/internal/port/verify"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/internal/sandbox/machine"
	"github.com/portyard/portyard/internal/sandbox/machine/boxprobe"
	"github.com/portyard/portyard/protocol"
)

// scratch holds tools, inputs and outputs. It is outside the workspace, which a board would copy back.
const scratch = "/tmp/portyard-optimize"

//go:embed c/input.c
var inputSource string

func (s *stage) workspace() string { return filepath.Join(s.Dir, "workspace") }

// parkedFolder is where the named tree lies while another is live.
func (s *stage) parkedFolder(name string) verify.Folder {
	relative := path.Join(recipe.SourceDir(s.Job.Package.Name)+".opt", name)
	return verify.Folder{Name: protocol.OutputsTree, Local: filepath.Join(s.workspace(), relative), InBox: path.Join(sandbox.Workspace, relative)}
}

func (s *stage) livePath() string {
	return path.Join(sandbox.Workspace, recipe.SourceDir(s.Job.Package.Name))
}

// open starts the stage's own box, so that nothing it does can reach the verified build.
func (s *stage) open(ctx context.Context) (err error) {
	defer s.pauseBudget()()
	source := s.parkedFolder("source")
	if err := errors.Join(os.MkdirAll(filepath.Dir(source.Local), 0o755), os.Mkdir(filepath.Join(s.workspace(), recipe.StageDir), 0o755)); err != nil {
		return err
	}
	if err := s.CopySource(ctx, source.Local); err != nil {
		return err
	}
	if s.shipped, err = verify.NewBaseline(ctx, source); err != nil {
		return err
	}
	s.fetchPrevious(ctx)

	toolchains := s.Recipe.Toolchains
	if s.Record.Language == languageC && !slices.Contains(toolchains, protocol.ToolchainClang) {
		if !s.uses(techniqueClang) {
			s.note("clang was not tried: name it in PORTYARD_OPTIMIZE_TUNES to try it")
		} else if s.box, err = s.Open(ctx, s.workspace(), append(slices.Clone(toolchains), protocol.ToolchainClang)); err != nil {
			s.box = nil
			s.warn("clang was not tried, as its image could not be prepared: %v", err)
		}
	}
	if s.box == nil {
		box, err := s.Open(ctx, s.workspace(), toolchains)
		if err != nil {
			return err
		}
		s.box = box
	}
	if len(s.Recipe.Packages) == 0 {
		return nil
	}
	var installing reply
	exit, err := s.box.Install(ctx, s.Recipe.Packages, &installing)
	if err == nil && exit.Code != 0 {
		err = fmt.Errorf("install the recipe's packages: %s", installing.summary())
	}
	return err
}

// probe profiles the machine, and builds the stage's tools for it.
func (s *stage) probe(ctx context.Context) error {
	profile, err := machine.Probe(ctx, boxprobe.Shell(s.box), machine.Options{Kind: s.Job.Target, EmulatedCPU: s.Job.Options.EmulateCPU, Host: s.Board})
	if err != nil {
		return err
	}
	profile.EmulatedBoard = profile.EmulatedBoard || s.EmulatedBoard
	s.Machine, s.Record.EmulatedBoard = &profile, profile.EmulatedBoard
	s.Record.MachineLabel, s.Record.Core = profile.Label, cmp.Or(profile.CoreName, profile.Label)
	if profile.EmulatedBoard {
		s.warn("the board is emulated, so its timings say nothing of hardware")
	}
	_, err = s.runOrStop(ctx, "build the stopwatch", "mkdir -p "+scratch+"/bin\ncd "+scratch+"\n"+
		writeFile("stopwatch.c", timing.StopwatchSource)+writeFile("input.c", inputSource)+
		"cc -O1 -static -o stopwatch stopwatch.c || cc -O1 -o stopwatch stopwatch.c\ncc -O2 -o input input.c\n"+s.installWrappers())
	return err
}

func writeFile(name, text string) string {
	return fmt.Sprintf("printf %%s %s >%s\n", shellword.Quote(text), shellword.Quote(name))
}

// reply is the end of a script's output, and its exit status.
type reply struct {
	text   []byte
	status int
}

func (r *reply) Write(more []byte) (int, error) {
	const kept = 64 << 10
	if r.text = append(r.text, more...); len(r.text) > 2*kept {
		r.text = append(r.text[:0], r.text[len(r.text)-kept:]...)
	}
	return len(more), nil
}

func (r *reply) String() string { return string(r.text) }

// tail returns the last lines, for the log and the optimizer agent.
func (r *reply) tail() string {
	const most = 2000
	return strings.TrimSpace(plain.Text(plain.TailBytes(r.String(), most)))
}

// summary returns the first line that reports an error, else the last.
func (r *reply) summary() string {
	lines := strings.Split(strings.TrimSpace(r.String()), "\n")
	at := slices.IndexFunc(lines, func(line string) bool {
		return strings.Contains(line, "error:") || strings.Contains(line, "undefined")
	})
	if at < 0 {
		at = len(lines) - 1
	}
	return fmt.Sprintf("%.300s", plain.Line(strings.ToValidUTF8(lines[at], "")))
}

// exec runs a command within the budget. Its output is not logged, as a full log would end the job.
func (s *stage) exec(ctx context.Context, command sandbox.Command) (*reply, error) {
	limited, cancel := context.WithDeadline(ctx, s.deadline)
	defer cancel()
	answer := &reply{}
	command.Output = answer
	exit, err := s.box.Exec(limited, command)
	if err != nil && ctx.Err() == nil && limited.Err() != nil {
		err = errBudget
	}
	if answer.status = exit.Code; exit.Limit != "" {
		answer.status = cmp.Or(exit.Code, 1)
	}
	return answer, err
}

// runOrStop runs a script of the stage's own, whose failure ends it.
func (s *stage) runOrStop(ctx context.Context, purpose, script string) (string, error) {
	answer, err := s.exec(ctx, sandbox.Command{Script: "set -e\n" + script})
	if err == nil && answer.status != 0 {
		err = fmt.Errorf("%s: %s", purpose, answer.summary())
	}
	return answer.String(), err
}

func stopwatch(run timing.Run) string {
	return scratch + "/stopwatch " + shellword.Join(run.Arguments()...)
}

// generate returns the path of a seeded input. The box keeps the latest two.
func (s *stage) generate(ctx context.Context, kind string, mebibytes, seed int) (string, error) {
	name := fmt.Sprintf("%s/input-%d-%d.%s", scratch, mebibytes, seed, kind)
	if slices.Contains(s.inputs, name) {
		return name, nil
	}
	script := fmt.Sprintf("%s/input %s %d %d >%s\n", scratch, kind, mebibytes, seed, name)
	if s.inputs = append(s.inputs, name); len(s.inputs) > 2 {
		script, s.inputs = "rm -f "+s.inputs[0]+"\n"+script, s.inputs[1:]
	}
	_, err := s.runOrStop(ctx, "generate an input", script)
	return name, err
}

// checkMachine has all CPUs compress and restore the same data at once. A board that is overclocked
// or short of power gets that wrong, and its gates and timings would mean nothing.
func (s *stage) checkMachine(ctx context.Context) error {
	const rounds, mebibytes = 10, 8
	if !s.onBoard() {
		return nil
	}
	input, err := s.generate(ctx, "binary", mebibytes, timedSeed)
	if err != nil {
		return err
	}
	roundTrips := strings.Repeat(fmt.Sprintf("gzip -1 <%s | gzip -d | cmp - %[1]s\n", input), rounds)
	script := ""
	for _, cpu := range s.Machine.AllowedCPUs {
		folder := fmt.Sprintf("%s/check-%d", scratch, cpu)
		run := timing.Run{Command: roundTrips, CPU: strconv.Itoa(cpu), Limit: s.left() + time.Minute, Folder: folder}
		script += fmt.Sprintf("mkdir -p %s\n%s &\n", folder, stopwatch(run))
	}
	output, err := s.runOrStop(ctx, "check the machine", script+"wait\n")
	if err != nil {
		return err
	}
	check := &protocol.MachineCheck{CPUs: len(s.Machine.AllowedCPUs), Rounds: rounds}
	if ran := strings.Count("\n"+output, "\nstopwatch "); ran != check.CPUs {
		return fmt.Errorf("check the machine: %d of %d CPUs answered: %.300q", ran, check.CPUs, output)
	}
	right := strings.Count("\n"+output, "\nstopwatch 0 ")
	check.Passed, check.Detail = right == check.CPUs, fmt.Sprintf("%d of %d CPUs restored what they had compressed", right, check.CPUs)
	if s.Record.MachineCheck = check; !check.Passed {
		return stageResult{protocol.OptimizationError, "the machine check failed: " + check.Detail,
			"check the board's power supply, cooling, memory and clock settings"}
	}
	return nil
}
