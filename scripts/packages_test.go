package scripts_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// apt's answers are model-written after the releases' package lists.
func TestInstallPackagesTakesTheEmulatorThatTheReleaseHas(t *testing.T) {
	for name, test := range map[string]struct{ user, installed, candidate, want, unwanted string }{
		"Debian 12":          {"0", "", "1:7.2+dfsg-7", " qemu-user-static", "qemu-user-binfmt"},
		"Ubuntu 26.04":       {"0", "", "(none)", " qemu-user-binfmt", "qemu-user-static"},
		"under another name": {"0", "installed qemu-user-binfmt, qemu-user-static", "(none)", " podman", "qemu"},
		"with sudo":          {"1000", "", "1:7.2+dfsg-7", " slirp4netns", "qemu-user-binfmt"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			for program, script := range map[string]string{
				"id":         "echo " + test.user,
				"sudo":       `exec "$@"`,
				"dpkg-query": "echo " + test.installed,
				"apt-cache":  "echo '  Candidate: " + test.candidate + "'",
				"apt-get":    `echo "$*" >"${0%/*}/asked"`,
			} {
				if err := os.WriteFile(filepath.Join(dir, program), []byte("#!/bin/sh\n"+script+"\n"), 0o755); err != nil {
					t.Fatal(err)
				}
			}
			t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
			output, err := exec.Command("./install-packages", "run").CombinedOutput()
			asked, _ := os.ReadFile(filepath.Join(dir, "asked"))
			if err != nil || !strings.Contains(string(asked), test.want) || strings.Contains(string(asked), test.unwanted) {
				t.Errorf("apt-get got %q (%v)\n%s", asked, err, output)
			}
		})
	}
}
