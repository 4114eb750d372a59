package agentnode

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/portyard/portyard/internal/base/distro"
)

func TestBinfmt(t *testing.T) {
	const riscv64, arm64 = "magic 7f454c460201010000000000000000000200f300\n", "magic 7f454c460201010000000000000000000200b700\n"
	for name, test := range map[string]struct {
		entry, rule                      string
		wantError, wantRule, wantEnabled string
	}{
		"registered under any name": {entry: "enabled\nflags: POF\n" + riscv64},
		"disabled":                  {entry: "disabled\nflags: F\n" + riscv64, wantEnabled: "1"},
		"useless in containers":     {entry: "enabled\nflags: OC\n" + riscv64, wantError: "lacks the F flag"},
		"not registered":            {entry: "enabled\nflags: F\n" + arm64, rule: "# comment\n:q:M::\\xF3:\\xFF:/q:OP\n", wantRule: `:q:M::\xF3:\xFF:/q:OPF`},
		"not static":                {entry: "enabled\ninterpreter /bin/sh\nflags: F\n" + riscv64, wantError: "not static"},
		"not installed":             {wantError: "apt-get install qemu-user-binfmt"},
	} {
		t.Run(name, func(t *testing.T) {
			table := binfmt{dir: t.TempDir(), rules: []string{filepath.Join(t.TempDir(), "rule.conf")}}
			table.release = distro.Parse("ID=ubuntu\nID_LIKE=debian\nVERSION_ID=\"26.04\"")
			register, entry := filepath.Join(table.dir, "register"), filepath.Join(table.dir, "entry")
			for path, content := range map[string]string{register: "", entry: test.entry, table.rules[0]: test.rule} {
				if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			err := table.ensure(t.Context())
			if (err != nil) != (test.wantError != "") || err != nil && !strings.Contains(err.Error(), test.wantError) {
				t.Errorf("got the error %v, want %q", err, test.wantError)
			}
			if got, _ := os.ReadFile(register); string(got) != test.wantRule {
				t.Errorf("registered %q, want %q", got, test.wantRule)
			}
			if got, _ := os.ReadFile(entry); test.wantEnabled != "" && string(got) != test.wantEnabled {
				t.Errorf("the entry was not enabled: %q", got)
			}
		})
	}
}
