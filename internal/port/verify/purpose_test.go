package verify

import (
	"archive/zip"
	"cmp"
	"debug/elf"
	"io"
	"strings"
	"testing"

	"github.com/portyard/portyard/protocol"
)

func wheelOf(t *testing.T, module string) string {
	t.Helper()
	var text strings.Builder
	wheel := zip.NewWriter(&text)
	member, err := wheel.Create("a/_a.so")
	if err == nil {
		_, err = io.WriteString(member, module)
	}
	if err = cmp.Or(err, wheel.Close()); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func TestOutputsMustBeWhatTheProjectIs(t *testing.T) {
	const rv = elf.EM_RISCV
	shared, declares := image(rv, elf.ET_DYN, "s", ""), files{"Makefile.am": "bin_PROGRAMS = tool\n"}
	tests := []struct {
		name, project, system string
		source, built, staged files
		want                  protocol.Cause
		// says is a part of the reason or of a warning.
		says string
	}{
		{name: "a program and its test", built: files{"tool": program(rv, "a"), "tests/t": program(rv, "t")}},
		{name: "tests alone", built: files{"tests/tool": program(rv, "t"), "tool_example": program(rv, "e")}, want: protocol.CauseNoOutput, says: "only tests"},
		{name: "a benchmark by name", project: "disk-bench", built: files{"disk-bench": program(rv, "a")}},
		{name: "its tests alone", project: "disk-bench", built: files{"tests/disk-bench": program(rv, "a")}, want: protocol.CauseNoOutput},
		{name: "a Go library", system: "go", built: files{"_build/pkg/example.org/a.a": archive("go object linux riscv64 go1.25\n")}},
		{name: "headers and their tests", built: files{"tests/t": program(rv, "t")}, staged: files{"usr/include/a.h": "", "usr/share/a": ""}},
		{name: "a helper archive for the program", source: declares, built: files{"gl/libgnu.a": archive(object(rv, "g"))}, want: protocol.CauseMissingExpected},
		{name: "a library without its tool", source: declares, built: files{"libtool.so": shared}, says: "declare the program tool"},
		{name: "scripts", source: files{"tool.py": ""}, want: protocol.CauseNoOutput, says: "no native code, only Python"},
		{name: "a wheel", system: "python", built: files{"a-1-cp313-cp313-linux_riscv64.whl": wheelOf(t, shared)}},
		{name: "a pure wheel", system: "python", built: files{"a-1-py3-none-any.whl": wheelOf(t, "text")}, want: protocol.CauseNoOutput},
		{name: "a wheel for any machine", system: "python", built: files{"a-1-py3-none-any.whl": wheelOf(t, shared)}, want: protocol.CauseNoOutput, says: "its tag"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			tree, stage, pristine := Folder{Name: protocol.OutputsTree, Local: t.TempDir()}, t.TempDir(), t.TempDir()
			write(t, pristine, test.source)
			write(t, tree.Local, test.built)
			write(t, stage, test.staged)
			outputs, err := Inspect(t.Context(), &Baseline{}, nil, tree)
			if err != nil {
				t.Fatal(err)
			}
			recipe := protocol.Recipe{BuildSystem: cmp.Or(test.system, "autotools")}
			outputs.CheckPurpose(Project{Name: cmp.Or(test.project, "tool"), Recipe: recipe, Pristine: pristine, Stage: stage})
			if said := outputs.Verification.Reason + strings.Join(outputs.Warnings, "\n"); outputs.Cause != test.want || !strings.Contains(said, test.says) {
				t.Errorf("got %q (%s), want %q (%s)", outputs.Cause, said, test.want, test.says)
			}
		})
	}
}
