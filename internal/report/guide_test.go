package report_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/portyard/portyard/internal/port/patch"
	"github.com/portyard/portyard/internal/report"
	"github.com/portyard/portyard/protocol"
)

func TestGuideCanBePastedIntoAShell(t *testing.T) {
	f, dir := newFixture(t), t.TempDir()
	must(t, os.Mkdir(filepath.Join(dir, "sub"), 0o755))
	must(t, os.WriteFile(filepath.Join(dir, "sub/unix"), []byte("old\n"), 0o644))
	must(t, os.WriteFile(filepath.Join(dir, "sub/dos"), []byte("old\r\n"), 0o644))
	f.result.Recipe = &protocol.Recipe{
		Dir: "sub", Env: map[string]string{"WORD": "it's"},
		Patches: []protocol.Patch{{Diff: patch.FileDiff("sub/unix", "old\n", "$new\n")}, {Diff: patch.FileDiff("sub/dos", "old\r\n", "new\r\n")}},
		Steps: []protocol.Step{{Phase: protocol.PhaseConfigure, Command: "mkdir out && cd out"},
			{Phase: protocol.PhaseBuild, Command: `echo "$WORD" | cat unix dos - > out/all`}},
	}
	var script strings.Builder
	for _, block := range regexp.MustCompile("(?s)```bash\n(.*?)```").FindAllStringSubmatch(string(report.Guide(f.port())), -1) {
		script.WriteString(block[1])
	}
	shell := exec.Command("sh", "-ec", script.String())
	shell.Dir = dir
	output, err := shell.CombinedOutput()
	if got, _ := os.ReadFile(filepath.Join(dir, "sub/out/all")); err != nil || string(got) != "$new\nnew\r\nit's\n" {
		t.Errorf("got %q, %v\n%s\n%s", got, err, output, &script)
	}
}
