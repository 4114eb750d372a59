package report_test

import (
	"strings"
	"testing"

	"github.com/portyard/portyard/internal/report"
	"github.com/portyard/portyard/protocol"
)

func TestGuideAndReportSayWhatAModelWrote(t *testing.T) {
	port := newFixture(t).port()
	port.Result.Prose = &protocol.Prose{Summary: "It is fully ported."}
	port.Result.Repairs = []protocol.Repair{
		{Origin: protocol.OriginLLM, Summary: "Add bzip2 (learned from pigz)", Kept: true},
		{Origin: protocol.OriginLLM, Summary: "Undone"},
	}
	notice := []string{"A language model wrote these parts", "Read them before", "Patch 1: Guard the intrinsics", "Add bzip2", "pigz"}
	inOrder(t, string(report.Guide(port)), append(notice, "A language model wrote the summary", "It is fully ported.")...)
	inOrder(t, string(report.Report(port, nil)), notice...)

	port.Result.Prose, port.Result.Repairs, port.Result.Recipe.Patches[0].Origin = nil, nil, protocol.OriginRule
	if text := string(report.Guide(port)) + string(report.Report(port, nil)); strings.Contains(text, "language model") {
		t.Errorf("a rule's port is put down to a model:\n%s", text)
	}
}

func TestReportCutsAPatchOnlyBetweenLines(t *testing.T) {
	const line = "+\treturn __atomic_fetch_add(p, n, __ATOMIC_SEQ_CST);\n"
	for lines, ending := range map[int]string{25: line + "```", 1000: line + "(and "} {
		port := newFixture(t).port()
		port.Result.Recipe.Patches[0].Diff = strings.Repeat(line, lines)
		inOrder(t, string(report.Report(port, nil)), strings.Repeat(line, 24), ending)
	}
}
