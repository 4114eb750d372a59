package report_test

import (
	"encoding/xml"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/portyard/portyard/internal/report"
	"github.com/portyard/portyard/protocol"
)

func (f *fixture) failTests(kinds ...string) {
	tests := f.result.Tests
	tests.Status, tests.CaseList = protocol.TestsFailed, &[]protocol.TestCase{{Name: "good", Status: protocol.TestsPassed}}
	for _, kind := range kinds {
		tests.AddCase(protocol.TestCase{Name: "t-" + kind, Status: protocol.TestsFailed, Fails: kind, Output: "<\x00>"})
	}
	tests.Counts = protocol.CountTests(tests.Cases())
	f.job.Tests, f.job.TestCounts = tests.Status, tests.Counts
}

func TestAReportLeadsWithTheVerdict(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*fixture)
		want   string
	}{
		"an older node's pass": {func(*fixture) {}, "**PASS**, tests passed. Evidence: **none**"},
		"failing tests": {
			func(f *fixture) { f.result.Evidence = protocol.EvidenceTests; f.failTests(protocol.FailsEverywhere) },
			"**PASS**, 1 of 2 tests failed. Evidence: **tests**",
		},
		"a failure": {(*fixture).fail, "**FAIL (link-error)**.\n\n```text\nundefined reference"},
	} {
		f := newFixture(t)
		test.change(f)
		got := string(report.Report(f.port(), nil))
		if !strings.HasPrefix(got, "# RISC-V Porting Report: zlib\n\n"+test.want) {
			t.Errorf("%s: want %q at the start of:\n%.400s", name, test.want, got)
		}
		if top, _, _ := strings.Cut(got, "## Metrics"); strings.Contains(top, "SUCCESS") && name != "an older node's pass" {
			t.Errorf("%s: it says SUCCESS:\n%.600s", name, got)
		}
	}
}

func TestADifferenceIsShownWithBothSides(t *testing.T) {
	f := newFixture(t)
	f.job.Status, f.job.Cause = protocol.StatusUnverified, protocol.CauseBehavesDifferently
	f.failTests(protocol.FailsEverywhere, protocol.FailsOnRISCV, protocol.FailsKnown, protocol.FailsEmulated)
	f.result.Twin = &protocol.Twin{
		Status: protocol.TwinDifferent, Observed: &protocol.Observations{Starts: map[string][]protocol.Ending{"for-boards": nil}},
		Differences: []protocol.Difference{{
			Kind: protocol.DifferenceOutput, Subject: "./minizip",
			RISCV64: protocol.Behaviour{Outcome: "exit 0", Output: "255"}, AMD64: protocol.Behaviour{Outcome: "exit 0", Output: "-1"},
		}},
	}
	row := f.write()
	must(t, f.writer.Finish(protocol.Run{ID: runID}, []protocol.JobRecord{f.job}, []report.Row{row}))
	files := f.files("runs/" + runID)
	inOrder(t, files["outputs/zlib@debian/report.md"], "UNVERIFIED (behaves-differently)", "4 of 5 tests failed (1 only on RISC-V)",
		"`./minizip`", "**riscv64**", "255", "**amd64**", "-1", "`t-only-riscv` fails only on RISC-V", "Do not ship it yet")
	inOrder(t, files["summary.json"], `"only_riscv": 1`, `"output": "255"`, `"output": "-1"`)
	for name, content := range files {
		if strings.Contains(content, "for-boards") {
			t.Errorf("%s holds the twin's observations", name)
		}
	}

	var junit struct {
		Cases []struct {
			Name    string `xml:"name,attr"`
			Class   string `xml:"classname,attr"`
			Outcome []struct {
				XMLName xml.Name
				Type    string `xml:"type,attr"`
			} `xml:",any"`
		} `xml:"testsuite>testcase"`
	}
	must(t, xml.Unmarshal([]byte(files["junit.xml"]), &junit))
	var got []string
	for _, test := range junit.Cases {
		line := test.Class + " " + test.Name
		for _, outcome := range test.Outcome[:min(len(test.Outcome), 1)] {
			line += fmt.Sprintf(" %s %s", outcome.XMLName.Local, outcome.Type)
		}
		got = append(got, line)
	}
	if diff := cmp.Diff([]string{
		"debian zlib failure behaves-differently", "debian.zlib good", "debian.zlib t-everywhere failure everywhere",
		"debian.zlib t-only-riscv failure only-riscv", "debian.zlib t-known skipped known", "debian.zlib t-emulator error emulator",
	}, got); diff != "" {
		t.Error(diff)
	}
}
