//go:build packages

package optimize_test

import (
	"archive/zip"
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/portyard/portyard/internal/port/llm"
	"github.com/portyard/portyard/internal/port/llm/llmtest"
	"github.com/portyard/portyard/internal/testing/testbed"
	"github.com/portyard/portyard/internal/testing/testbed/sshd"
	"github.com/portyard/portyard/protocol"
)

const realPackages = `{"$schema_version": 1, "packages": [
	{"name": "ncompress", "url": "debian:trixie/ncompress", "workload": "./compress -c <\"$INPUT\""},
	{"name": "go-glob", "url": "debian:trixie/golang-github-ryanuber-go-glob"}
]}`

// TestRealPackages runs the program that $PORTYARD names.
func TestRealPackages(t *testing.T) {
	for _, name := range []string{"ncompress", "go-glob"} {
		t.Run(name+" on QEMU", func(t *testing.T) {
			record := optimizeReal(t, name, nil, "--emulate-cpu", "rv64,zba=true,zbb=true,zbs=true")
			if record.Status != protocol.OptimizationChecked || record.Accepted != nil {
				t.Errorf("got %q", record.Headline)
			}
			for _, tune := range record.Variants {
				if tune.Verdict != protocol.VerdictChecked && tune.Verdict != protocol.VerdictNoEffect || tune.Measurement != nil {
					t.Errorf("%s is %s: %s", tune.Variant.Label, tune.Verdict, tune.Reason)
				}
			}
		})
		t.Run(name+" on a board", func(t *testing.T) {
			record := optimizeReal(t, name, sshd.Start(t).Env(), "--target", "native", "--allow-emulated")
			measured := []string{protocol.OptimizationAccepted, protocol.OptimizationNoGain, protocol.OptimizationNotConfirmed}
			if !slices.Contains(measured, record.Status) || !record.EmulatedBoard || record.IsHardwareResult() || !record.MachineCheck.Passed {
				t.Errorf("got %q", record.Headline)
			}
			for _, tune := range record.Variants {
				if tune.Ratio == nil && tune.Verdict != protocol.VerdictNoEffect {
					t.Errorf("%s was not timed: %s", tune.Variant.Label, tune.Reason)
				}
			}
		})
	}
}

// optimizeReal ports one package in a new home, and returns the record in its state file.
func optimizeReal(t *testing.T, name string, env []string, flags ...string) protocol.Optimization {
	home, list := t.TempDir(), filepath.Join(testbed.Tree(t, map[string]string{"list.json": realPackages}), "list.json")
	cmd := exec.CommandContext(t.Context(), os.Getenv("PORTYARD"),
		append([]string{"run", list, "--only", name, "--optimize", "--package", "--no-llm", "--json"}, flags...)...)
	cmd.Env = slices.Concat(os.Environ(), env, []string{"PORTYARD_HOME=" + home, "PORTYARD_OPTIMIZE_RUN_SECONDS=0.05"})
	cmd.Stderr = t.Output()
	output, err := cmd.Output()
	var run struct{ Results []struct{ Zip string } }
	if err != nil || json.Unmarshal(output, &run) != nil || len(run.Results) != 1 {
		t.Fatalf("%v: %s", err, output)
	}
	_, section, _ := strings.Cut(string(readOutput(t, home, name+"_report_*.md")), "## Performance Mode")
	section, _, _ = strings.Cut(section, "\n## ")
	t.Log(section)

	var state struct{ Optimization protocol.Optimization }
	if err := json.Unmarshal(readOutput(t, home, name+"_state_*.json"), &state); err != nil {
		t.Fatal(err)
	}
	record := state.Optimization
	if record.Workload == nil || len(record.Variants) < 2 || !record.Variants[len(record.Variants)-1].Variant.PGO {
		t.Fatalf("%q: want a workload, and tunes up to PGO", record.Headline)
	}
	packed, err := zip.OpenReader(run.Results[0].Zip)
	if err != nil {
		t.Fatal(err)
	}
	defer packed.Close()
	for _, artifact := range record.AcceptedArtifacts {
		if _, err := fs.Stat(packed, protocol.OutputsOptimized+"/"+artifact); err != nil {
			t.Error(err)
		}
	}
	return record
}

func readOutput(t *testing.T, home, pattern string) []byte {
	paths, _ := filepath.Glob(filepath.Join(home, "workspace*", "output", pattern))
	if len(paths) != 1 {
		t.Fatalf("%d files match %s", len(paths), pattern)
	}
	content, err := os.ReadFile(paths[0])
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func TestClangTuneAndProfile(t *testing.T) {
	record := newPort(t, "o3,clang,pgo", hasher("")).Run().Result.Optimization
	if len(record.Variants) != 3 || record.Variants[2].Variant.Compiler != "clang" {
		t.Fatalf("got %+v", record)
	}
	for _, tune := range record.Variants {
		if t.Log(tune.Variant); tune.Verdict != protocol.VerdictChecked {
			t.Errorf("%s is %s: %s", tune.Variant.Label, tune.Verdict, tune.Reason)
		}
	}
}

func TestRustTunesWithAHarness(t *testing.T) {
	p := newPort(t, "", map[string]string{
		"Cargo.toml":  "[package]\nname = \"ones\"\nversion = \"0.1.0\"\nedition = \"2021\"\n",
		"src/lib.rs":  "pub fn below(n: u64) -> u32 { (0..n).map(u64::count_ones).sum() }\n",
		"src/main.rs": "fn main() { println!(\"{}\", ones::below(std::env::args().count() as u64)); }\n",
	})
	server := llmtest.New(t, llmtest.JSON(map[string]any{
		"mode": "harness", "language": "rust",
		"source": `fn main() { println!("PORTYARD-CHECK {}", ones::below(std::env::args().nth(1).unwrap().parse().unwrap())); }`,
	}), llmtest.Say("The other agents have nothing to add.").Forever())
	p.Config.LLM, p.Job.Options.EmulateCPU = llm.New(server.Config()), "rv64,zba=true,zbb=true"
	if record := expect(t, p.Run(), protocol.OptimizationChecked, "isa checked", "lto checked"); record.Workload == nil {
		t.Errorf("no workload: %q", record.Notes)
	}
}
