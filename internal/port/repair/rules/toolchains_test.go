package rules_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/portyard/portyard/internal/port/diagnose"
	"github.com/portyard/portyard/internal/port/repair/guard"
	"github.com/portyard/portyard/internal/port/repair/rules"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/internal/testing/testbed"
	"github.com/portyard/portyard/protocol"
)

// runHere runs a script on the host, which alone can reach a loopback server.
func runHere(ctx context.Context, _ protocol.Recipe, script string) (rules.Scratch, error) {
	output, err := exec.CommandContext(ctx, "sh", "-ec", script).CombinedOutput()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return rules.Scratch{Code: exit.ExitCode(), Output: string(output)}, nil
	}
	return rules.Scratch{Output: string(output)}, err
}

func TestNewerToolchainIsFetchedByItsChecksum(t *testing.T) {
	tests := []struct {
		rule, setting, output, file, program string
		release, source                      map[string]string
	}{
		{
			rule: "go-toolchain", setting: "PORTYARD_GO_RELEASES", program: "go1.99.0/bin/go", file: "/go1.99.0.linux-riscv64.tar.gz",
			output:  "go: go.mod requires go >= 1.99 (running go 1.24.4; GOTOOLCHAIN=local)",
			release: map[string]string{"go/bin/go": "#!/bin/sh\n"},
		},
		{
			rule: "rust-toolchain", setting: "PORTYARD_RUST_RELEASES", program: "rust1.99.2/bin/cargo", file: "/rust-1.99.2-riscv64gc-unknown-linux-gnu.tar.gz",
			output:  "error: rustc 1.85.0 is not supported by the following package:\n  prog@0.1.0 requires rustc 1.98",
			source:  map[string]string{"rust-toolchain.toml": "[toolchain]\nchannel = \"1.99.2\"\n"},
			release: map[string]string{"rust-1.99.2/install.sh": `mkdir -p "${1#--prefix=}/bin" && touch "${1#--prefix=}/bin/cargo"`},
		},
	}
	for _, test := range tests {
		t.Run(test.rule, func(t *testing.T) {
			release, err := exec.CommandContext(t.Context(), "tar", "-czf", "-", "-C", testbed.Tree(t, test.release), ".").Output()
			if err != nil {
				t.Fatal(err)
			}
			var tampered atomic.Bool
			site := http.NewServeMux()
			site.HandleFunc(test.file+".sha256", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintf(w, "%x", sha256.Sum256(release)) })
			site.HandleFunc(test.file, func(w http.ResponseWriter, _ *http.Request) {
				_, _ = w.Write(release)
				if tampered.Load() {
					_, _ = w.Write([]byte{0})
				}
			})
			server := httptest.NewServer(site)
			defer server.Close()
			t.Setenv(test.setting, server.URL)
			t.Setenv("TMPDIR", t.TempDir())

			var proposal rules.Proposal
			for proposal, err = range rules.Proposals(t.Context(), rules.Case{
				Source: testbed.Tree(t, test.source), Output: test.output, Failure: diagnose.Step(test.output, sandbox.Exit{Code: 1}), Try: runHere,
			}) {
				break
			}
			if err != nil || proposal.Rule != test.rule {
				t.Fatalf("got %+v, %v", proposal, err)
			}
			if path := proposal.Recipe.Env["PATH"]; !strings.Contains(path, filepath.Dir(test.program)+":") {
				t.Errorf("PATH is %s", path)
			}
			proposal.Recipe.Steps = append(proposal.Recipe.Steps, protocol.Step{Phase: protocol.PhaseBuild, Command: "make"})
			if err := guard.Check(protocol.Recipe{}, proposal.Recipe); err != nil {
				t.Error(err)
			}
			root := t.TempDir()
			step := strings.ReplaceAll(proposal.Recipe.Steps[0].Command, "/tmp/portyard-toolchains", root)
			for _, bad := range []bool{true, false} {
				tampered.Store(bad)
				done, err := runHere(t.Context(), proposal.Recipe, step)
				_, absent := os.Stat(filepath.Join(root, test.program))
				if err != nil || (done.Code != 0) != bad || (absent != nil) != bad {
					t.Errorf("with a tampered release %t: %+v, %v, %v", bad, done, err, absent)
				}
			}
		})
	}
}
