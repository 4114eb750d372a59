package web

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/port"
	"github.com/portyard/portyard/internal/port/patch"
	"github.com/portyard/portyard/internal/testing/browser"
	"github.com/portyard/portyard/internal/testing/fleettest"
	"github.com/portyard/portyard/protocol"
)

// views are checked at each width. A path's last element may be a package, which stands for its job on QEMU.
var views = []struct {
	name, path string
	// shows maps a selector to words that its first element must show.
	shows map[string]string
}{
	{"front", "/", map[string]string{
		"#newly-failing": "behaves-differently", "#newly-failing .warn": "UNVERIFIED", "#newly-failing code": "prints",
		"#newly-fixed": "evidence: runs", "#disagreements": "illegal-instruction",
	}},
	{"bisect", "/", map[string]string{"#newly-failing .bisection": "first bad commit 2775335c0ffe by Ada: Sum the bytes as char"}},
	{"runs", "/runs", map[string]string{"tbody .wide": "passed"}},
	{"run", "/runs/latest", map[string]string{"#traits": "1 with failing tests", "#grid": "1 compiler flag", "#blockers": "checksum blocks 1 package"}},
	{"filtered", "/runs/latest?trait=patched", map[string]string{"#grid tbody tr": "1 patch", "#grid [role=status]": "1 to 1 of 1"}},
	{"twin", "/jobs/checksum", map[string]string{
		".sides .removed": "sum 65408", ".sides .added": "sum -128", "#tests": "signed_bytes", "#tests .bad": "fails only on RISC-V",
	}},
	{"llm", "/jobs/lanes", map[string]string{"#timeline": "fixer asked small-model", "#summary": "by a model", ".diff .added": "LANES"}},
	{"flags", "/jobs/vectors", map[string]string{"#compiler": "-msse*", "#evidence": "behaved like"}},
	{"tunes", "/jobs/steady", map[string]string{".tunes": "-O3", "#tunes ~ h3": "sifive-u74", "#evidence": "tests ran"}},
	{"blockers", "/runs/latest", map[string]string{"#blockers": "checksum blocks 1 package"}},
	{"dependency", "/jobs/viewer", map[string]string{"#summary .notice": "it depends on checksum", "#blocked-by": "checksum"}},
	{"boards", "/fleet", map[string]string{"#nodes": "61 °C"}},
	{"sign-in", "/login", map[string]string{"form": "Token"}},
}

// showcase makes a result of each kind that a view shows, by package.
var showcase = map[string]func(*protocol.Result, protocol.Job, port.Session){
	"steady": func(result *protocol.Result, job protocol.Job, _ port.Session) {
		withTests(result, 212)
		if job.Target == protocol.TargetNative {
			result.Optimization = &protocol.Optimization{
				Status: protocol.OptimizationAccepted, Core: "sifive-u74", Headline: "-O3 takes 8% less time",
				Variants: []protocol.VariantResult{{
					Variant: protocol.Variant{Label: "-O3"}, Verdict: protocol.VerdictAccepted,
					Measurement: &protocol.Measurement{Ratio: 0.92, Low: 0.9, High: 0.94},
				}},
			}
		}
	},
	"viewer": func(*protocol.Result, protocol.Job, port.Session) {},
	"resolver": func(result *protocol.Result, _ protocol.Job, _ port.Session) {
		withTests(result, 31, protocol.TestCase{Name: "looks_up_a_host", Fails: protocol.FailsEverywhere})
	},
	"vectors": func(result *protocol.Result, job protocol.Job, _ port.Session) {
		result.Recipe.Compiler.Drop = []string{"-msse*"}
		if job.Target == protocol.TargetNative {
			*result = fleettest.Failure(protocol.CauseIllegalInstr).Result
			result.Failure.Message = "bin/vectors stops at vsetvli, which this core lacks"
		}
	},
	"lanes": func(result *protocol.Result, _ protocol.Job, session port.Session) {
		result.Usage = protocol.Usage{Calls: 1, TokensIn: 1200, TokensOut: 80, CostUSD: 0.0125}
		for _, event := range []protocol.Event{
			{Kind: protocol.EventCommand, Name: "build", Text: "make -j$JOBS", ExitCode: 2},
			{Kind: protocol.EventLLM, LLM: &protocol.LLMCall{Role: "fixer", Model: "small-model", Response: "{}", Usage: result.Usage}},
			{Kind: protocol.EventRepair, Name: "small-model", Text: "Use one lane"},
		} {
			event.Time = time.Now()
			session.Event(event)
		}
		result.Repairs = []protocol.Repair{{Origin: protocol.OriginLLM, Summary: "Use one lane", Kept: true}}
		result.Recipe.Patches = []protocol.Patch{{
			Title: "Use one lane", Origin: protocol.OriginLLM, Diff: patch.FileDiff("a.c", "int n;\n", "enum { LANES = 1 };\nint n;\n"),
		}}
	},
	"checksum": func(result *protocol.Result, _ protocol.Job, _ port.Session) {
		withTests(result, 13, protocol.TestCase{Name: "signed_bytes", Fails: protocol.FailsOnRISCV, Output: "want -128"})
		result.Status, result.Cause = protocol.StatusUnverified, protocol.CauseBehavesDifferently
		result.Failure = &protocol.Failure{Cause: result.Cause, Message: `./checksum prints "sum 65408" on riscv64, but "sum -128" on amd64`}
		result.Twin = &protocol.Twin{
			Status: protocol.TwinDifferent, Reason: "the tests did not all pass", Compared: 3,
			Observed: &protocol.Observations{Starts: map[string][]protocol.Ending{"for-boards": nil}},
			Differences: []protocol.Difference{{
				Kind: protocol.DifferenceOutput, Subject: "./checksum",
				RISCV64: protocol.Behaviour{Outcome: "exit 0", Output: "read 256 bytes\nsum 65408\n"},
				AMD64:   protocol.Behaviour{Outcome: "exit 0", Output: "read 256 bytes\nsum -128\n"},
			}},
		}
	},
}

func withTests(result *protocol.Result, passed int, failed ...protocol.TestCase) {
	tests := &protocol.Tests{Status: protocol.TestsPassed, Command: "ctest"}
	for i := range passed {
		tests.AddCase(protocol.TestCase{Name: fmt.Sprint("t", i), Status: protocol.TestsPassed})
	}
	for _, test := range failed {
		test.Status, tests.Status = protocol.TestsFailed, protocol.TestsFailed
		tests.AddCase(test)
	}
	tests.Counts = protocol.CountTests(tests.Cases())
	result.Tests, result.Evidence = tests, protocol.EvidenceTests
}

// startShowcase runs two nights on an emulator and a board.
func startShowcase(t *testing.T) *dashboard {
	d := &dashboard{Fleet: fleettest.Start(t, coordinator.Config{}), Jobs: map[string]protocol.JobRecord{}}
	script := func(ctx context.Context, job protocol.Job, session port.Session) port.Outcome {
		outcome := fleettest.Pass(ctx, job, session)
		outcome.Result.Evidence, outcome.Result.DurationSeconds = protocol.EvidenceRuns, 42
		switch name, firstNight := job.Package.Name, !job.Options.Force; {
		case firstNight && name == "lanes":
			return fleettest.Failure(protocol.CauseCompile)
		case firstNight && name == "checksum":
			return outcome
		}
		showcase[job.Package.Name](&outcome.Result, job, session)
		return outcome
	}
	d.Node(protocol.NodeInfo{Name: "builder"}, script)
	d.Vitals = func(context.Context) protocol.Vitals { return protocol.Vitals{Load: 0.4, TemperatureC: 61} }
	d.Node(protocol.NodeInfo{Name: "board-1", Target: protocol.TargetNative, Core: "sifive-u74", ISA: "rv64imafdc_zicsr_zifencei_zba_zbb"}, script)
	packages := d.Packages(slices.Sorted(maps.Keys(showcase))...)
	for i, pkg := range packages {
		if pkg.Name == "viewer" {
			packages[i].Depends = []string{"checksum"}
		}
		if pkg.Name == "steady" || pkg.Name == "vectors" {
			packages[i].Targets = []protocol.Target{protocol.TargetQEMU, protocol.TargetNative}
		}
	}
	settings := nightly
	d.Port(settings, packages...)
	d.Edit("checksum", "a new revision")
	settings.Options.Force = true
	for _, job := range d.Port(settings, packages...) {
		if job.Target == protocol.TargetQEMU {
			d.Jobs[job.Name] = job
		}
	}
	broken := d.Jobs["checksum"]
	d.Must(d.Dial("").Call(d.Ctx, "put-bisection", protocol.Bisection{
		Job: broken.ID, Bad: broken.Source.Revision, Outcome: protocol.BisectFound,
		FirstBad: "2775335c0ffee", Author: "Ada", Subject: "Sum the bytes as char",
	}, nil))
	d.serve(t, Config{})
	return d
}

// overflowing lists the elements that stick out of the window, or out of a box that would have to be scrolled.
const overflowing = `[...document.querySelectorAll("main *:not(pre *, svg *, .hidden)")]
	.filter(e => e.getBoundingClientRect().right > document.documentElement.clientWidth + 1)
	.map(e => e.tagName + " " + e.textContent.slice(0, 40)).join("\n")`

func TestEachViewAtEachWidth(t *testing.T) {
	b := browser.Start(t)
	d := startShowcase(t)
	for _, view := range views {
		t.Run(view.name, func(t *testing.T) {
			b, path := b.In(t), view.path
			if name, found := strings.CutPrefix(path, "/jobs/"); found {
				path = "/jobs/" + d.Jobs[name].ID
			}
			b.Open(d.URL + path)
			for screen, width := range map[string]int64{"desktop": 1100, "phone": 390} {
				b.Resize(width, 700)
				b.Screenshot(view.name + "-" + screen)
				for selector, want := range view.shows {
					got := b.Evaluate(fmt.Sprintf(`(e => e?.checkVisibility() ? e.innerText : "")(document.querySelector(%q))`, selector))
					if !strings.Contains(got, want) {
						t.Errorf("on a %s, %s shows %q, want %q", screen, selector, got, want)
					}
				}
				if wide := b.Evaluate(overflowing); wide != "" {
					t.Errorf("on a %s, these are out of view:\n%s", screen, wide)
				}
			}
		})
	}
	t.Run("an export filters by a count", func(t *testing.T) {
		b, site := b.In(t), t.TempDir()
		d.Must(Export(d.Ctx, d.Client, site, 1))
		b.Open("file://" + site + "/index.html")
		b.Press(".figures a")
		b.Press("#traits a[href$=patched]")
		b.Await(`all("#grid tbody tr:not([hidden]) th").map(name => name.textContent).join() === "lanes"`)
	})
	if _, body := d.request("GET", apiRoot+"/jobs/"+d.Jobs["checksum"].ID); strings.Contains(body, "for-boards") {
		t.Error("the API gives the twin's observations")
	}
}
