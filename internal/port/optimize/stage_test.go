package optimize_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/portyard/portyard/internal/base/archive"
	"github.com/portyard/portyard/internal/port"
	"github.com/portyard/portyard/internal/port/llm"
	"github.com/portyard/portyard/internal/port/llm/llmtest"
	"github.com/portyard/portyard/internal/port/optimize"
	"github.com/portyard/portyard/internal/testing/testbed"
	"github.com/portyard/portyard/protocol"
)

const mixLibrary = `unsigned long mix(unsigned long hash, unsigned long value) {
	for (int i = 0; i < 8; i++) hash = (hash ^ (value >> 8 * i & 255)) * 1099511628211u;
	return hash;
}
`

// hasher is a library, and a filter that uses it.
func hasher(extraCode string) map[string]string {
	return map[string]string{
		"Makefile": "hash: main.o libmix.a\n\t$(CC) -static -o $@ $^\nlibmix.a: mix.o\n\t$(AR) rcs $@ $^\ncheck: hash\n\t./hash </dev/null\n",
		"mix.c":    mixLibrary,
		"mix.h":    "unsigned long mix(unsigned long hash, unsigned long value);\n",
		"main.c": `#include <stdio.h>
#include "mix.h"
int main(void) {
	unsigned long hash = 1;
	for (int c; (c = getchar_unlocked()) != EOF;) hash = mix(hash, c);
` + extraCode + `
	printf("%lx\n", hash);
}
`,
	}
}

func newPort(t *testing.T, tunes string, files map[string]string) *testbed.Port {
	p := testbed.NewPort(t, testbed.Tree(t, files))
	p.Config.Optimize = optimize.Settings{Tunes: tunes, RunSeconds: "0.01"}
	p.Job.Options.Optimize = true
	return p
}

// expect checks that the port passed, and the stage's status and verdicts.
func expect(t *testing.T, outcome port.Outcome, status string, verdicts ...string) *protocol.Optimization {
	t.Helper()
	record := outcome.Result.Optimization
	if outcome.Result.Status != protocol.StatusPass || record == nil {
		t.Fatalf("the port ended %s %s, with the record %+v", outcome.Result.Status, outcome.Result.Cause, record)
	}
	var got []string
	for _, variant := range record.Variants {
		got = append(got, variant.Variant.Technique+" "+variant.Verdict)
	}
	if record.Status != status || !slices.Equal(got, verdicts) {
		t.Fatalf("got %q with %q, want %s with %q", record.Headline, got, status, verdicts)
	}
	return record
}

func unpack(t *testing.T, outcome port.Outcome) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "outputs")
	if _, err := archive.Unpack(t.Context(), outcome.Outputs, dir, archive.Options{}); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestQEMUChecksCTunesAndTimesNone(t *testing.T) {
	p := newPort(t, "", hasher(""))
	p.Job.Options.EmulateCPU, p.Job.Options.NoTests = "rv64,zba=true,zbb=true", false
	outcome := p.Run()

	record := expect(t, outcome, protocol.OptimizationChecked, "isa checked", "o3 checked", "lto checked", "pgo checked")
	if w := record.Workload; w == nil || w.Mode != "tests" || w.Seconds != 0 {
		t.Errorf("workload %+v, want the package's tests, untimed", w)
	}
	if base := record.Baseline; base.Artifacts != 2 || base.SameCode != 2 || record.BuildFlags.Levels["-O0"] != 2 {
		t.Errorf("baseline %+v with flags %+v, want the verified build's two artifacts from two -O0 compiles", base, record.BuildFlags)
	}
	timed := slices.ContainsFunc(record.Variants, func(v protocol.VariantResult) bool { return v.Measurement != nil || v.Ratio != nil })
	if _, err := os.Stat(filepath.Join(unpack(t, outcome), protocol.OutputsOptimized)); err == nil || timed || record.Accepted != nil {
		t.Errorf("QEMU timed or accepted a tune: %+v", record)
	}
	if machine := outcome.Result.Machine; machine == nil || !machine.Has("zbb") {
		t.Errorf("machine %+v, want one with zbb", machine)
	}
}

func TestWrongTunesAreRejected(t *testing.T) {
	// The example finds its library by an absolute run path, and must load the tune's.
	sharedLibrary := map[string]string{
		"CMakeLists.txt": "cmake_minimum_required(VERSION 3.20)\nproject(answer C)\nadd_library(answer SHARED answer.c)\n" +
			"add_executable(example example.c)\ntarget_link_libraries(example answer)\n",
		"answer.c":  "int answer(void) {\n#ifdef __riscv_zba\nreturn 41;\n#endif\nreturn 42;\n}\n",
		"example.c": "#include <stdio.h>\nint answer(void);\nint main(void) { printf(\"%d\\n\", answer()); }\n",
	}
	for name, test := range map[string]struct {
		files        map[string]string
		tested       bool
		mode, reason string
	}{
		"a filter's output":   {hasher("#ifdef __riscv_zba\nhash++;\n#endif"), false, "program", "output differs"},
		"an example's output": {sharedLibrary, false, "example", "output differs"},
		"the tests":           {hasher("#ifdef __riscv_zba\nreturn 1;\n#endif"), true, "tests", "tests exited"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPort(t, "isa", test.files)
			p.Job.Options.EmulateCPU, p.Job.Options.NoTests = "rv64,zba=true", !test.tested
			record := expect(t, p.Run(), protocol.OptimizationChecked, "isa rejected")
			if reason := record.Variants[0].Reason; !strings.Contains(reason, test.reason) || record.Workload.Mode != test.mode {
				t.Errorf("rejected because %q with the workload %+v, want %q", reason, record.Workload, test.reason)
			}
		})
	}
}

func TestQEMUChecksGoWithItsBenchmarks(t *testing.T) {
	p := newPort(t, "", map[string]string{
		"go.mod": "module example.com/sum\n\ngo 1.23\n",
		"sum.go": "package sum\n\nfunc To(n int) (total int) {\n\tfor i := range n {\n\t\ttotal += i * i\n\t}\n\treturn total\n}\n",
		"sum_test.go": `package sum

import "testing"

func BenchmarkTo(b *testing.B) {
	for range b.N {
		To(1000)
	}
}

func BenchmarkBroken(b *testing.B) { b.Fatal("broken") }
`,
	})
	record := expect(t, p.Run(), protocol.OptimizationChecked, "pgo checked")
	if w := record.Workload; w.Mode != "go benchmarks" || !strings.Contains(w.Command, "BenchmarkTo") || strings.Contains(w.Command, "Broken") {
		t.Errorf("workload %+v, want the one benchmark that works", w)
	}
}

func TestAgentIsToldWhyItsWorkloadFailed(t *testing.T) {
	harness := func(call string) llmtest.Reply {
		return llmtest.JSON(map[string]any{
			"mode": "harness", "description": "mixes counters", "language": "c", "libraries": []string{"libmix.a"},
			"source": `#include <stdio.h>
#include <stdlib.h>
#include "mix.h"
int main(int argc, char **argv) {
	unsigned long hash = 1;
	for (long i = atol(argv[1]); i > 0; i--) hash = ` + call + `;
	printf("PORTYARD-CHECK %lx\n", hash);
}`,
		})
	}
	server := llmtest.New(t,
		llmtest.JSON(map[string]any{"mode": "program", "program": "hash", "input": "text", "command": "{bin} {input}"}).Expecting("mix.h", "libmix.a"),
		harness("blend(hash, i)").Expecting("same for another input"),
		harness("mix(hash, i)").Expecting("blend"),
		llmtest.Say("The other agents have nothing to add.").Forever(),
	)
	p := newPort(t, "o3", hasher(""))
	p.Config.LLM = llm.New(server.Config())
	outcome := p.Run()
	w := expect(t, outcome, protocol.OptimizationChecked, "o3 checked").Workload
	if w.Origin != "optimizer agent" || !strings.Contains(w.Files["harness.c"], "mix(hash, i)") || outcome.Result.Usage.Calls < 3 {
		t.Errorf("workload %+v after %d calls, want the third proposal", w, outcome.Result.Usage.Calls)
	}
}

func TestTroubleInTheStageLeavesThePass(t *testing.T) {
	t.Run("a bad setting", func(t *testing.T) {
		expect(t, newPort(t, "o4", hasher("")).Run(), protocol.OptimizationError)
	})
	t.Run("a workload that outlasts the budget", func(t *testing.T) {
		p := newPort(t, "o3", hasher(""))
		p.Job.Package.Workload, p.Job.Options.OptimizeBudgetSeconds = "sleep 200", 2
		if record := expect(t, p.Run(), protocol.OptimizationSkipped); !strings.Contains(record.Advice, "--optimize-budget") {
			t.Errorf("advice %q, want the budget's flag", record.Advice)
		}
	})
}

// withEarlierOutputs is a session whose store also holds an earlier revision's outputs.
type withEarlierOutputs struct {
	*testbed.Port
	outputs string
}

func (s withEarlierOutputs) Download(ctx context.Context, object protocol.Object, path string) error {
	if object.Name == protocol.ObjectOutputs {
		return os.Link(s.outputs, path)
	}
	return s.Port.Download(ctx, object, path)
}

// The earlier revision is built with -O2 and this one with -O0, a difference that no noise hides.
func TestBoardAcceptsAGainAndShowsASlowdown(t *testing.T) {
	files := hasher("")
	files["data"] = strings.Repeat("0123456789", 15_000)
	earlier := newPort(t, "o3", files)
	earlier.Job.Options.Optimize = false
	earlier.Job.Package.Recipe = &protocol.Recipe{Steps: []protocol.Step{{Phase: protocol.PhaseBuild, Command: "make CFLAGS=-O2"}}}

	p := newPort(t, "o3", files)
	p.Job.Target, p.Config.Target, p.Config.EmulatedBoard = protocol.TargetNative, protocol.TargetNative, true
	p.Job.Package.Workload = "exec ./hash <data"
	p.Job.PreviousTune = &protocol.Tune{Source: protocol.Source{Revision: "earlier"}, Outputs: &protocol.Object{Name: protocol.ObjectOutputs}}
	var taken, released int
	p.Config.Exclusive = func(context.Context) (func(), error) {
		taken++
		return func() { released++ }, nil
	}
	outcome := p.RunIn(t.Context(), withEarlierOutputs{p, earlier.Run().Outputs})
	t.Log(&p.Text)

	record := expect(t, outcome, protocol.OptimizationAccepted, "o3 accepted")
	if tune := record.AcceptedVariant(); tune.Measurement.High >= 0.98 || tune.SecondCheck.High >= 0.98 || !record.MachineCheck.Passed {
		t.Errorf("accepted %+v after the machine check %+v", tune, record.MachineCheck)
	}
	if text, slower := record.Slowdown(); !slower || !strings.Contains(text, "emulated board") {
		t.Errorf("Slowdown() = %q, %t with %+v", text, slower, record.Previous)
	}
	if record.IsHardwareResult() || !strings.Contains(record.Headline, "emulated") || taken != 1 || released != 1 {
		t.Errorf("%q: hardware result %t, board taken %d and released %d times", record.Headline, record.IsHardwareResult(), taken, released)
	}
	outputs := unpack(t, outcome)
	verified, _ := os.ReadFile(filepath.Join(outputs, protocol.OutputsTree, "hash"))
	tuned, _ := os.ReadFile(filepath.Join(outputs, protocol.OutputsOptimized, "hash"))
	if len(verified) == 0 || len(tuned) == 0 || slices.Equal(verified, tuned) || !slices.Equal(record.AcceptedArtifacts, []string{"hash", "libmix.a"}) {
		t.Errorf("the outputs hold %d verified and %d tuned bytes of %q", len(verified), len(tuned), record.AcceptedArtifacts)
	}
}
