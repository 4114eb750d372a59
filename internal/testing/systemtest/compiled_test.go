package systemtest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/testing/testbed"
	"github.com/portyard/portyard/jetstream"
)

func TestASubmitterHasNoCompileCache(t *testing.T) {
	testbed.NeedContainers(t)
	t.Parallel()
	f := newFarm(t)
	f.start(t)
	f.addNodes(t, 1, false)
	conn, joinFile := f.dialAs(t, jetstream.RoleSubmitter, "ci")
	u, _ := newUpstream(t)
	check(t, os.WriteFile(filepath.Join(string(u), "Makefile"), []byte("tool: tool.o\n"), 0o644))
	port := func(env []string, client *coordinator.Client, flags ...string) string {
		cli(t, env, 0, append([]string{"run", "file://" + string(u), "--no-tests"}, flags...)...)
		jobs, err := client.Jobs(t.Context(), "")
		check(t, err)
		var log strings.Builder
		check(t, client.FollowLog(t.Context(), jobs[0].ID, &log))
		return log.String()
	}
	first := u.commit(t, "0")
	port(f.env, f.client)

	u.commit(t, "0 * 1")
	submitter := []string{"PORTYARD_HOME=" + t.TempDir(), "PORTYARD_CREDENTIALS=" + joinFile}
	// --force would drop the project's cache.
	if log := port(submitter, coordinator.Connect(conn), "--force"); strings.Contains(log, "compile cache") {
		t.Errorf("a submitter's build had a cache:\n%s", log)
	}
	if log := port(f.env, f.client); !strings.Contains(log, "0 reused, 1 compiled") {
		t.Errorf("an operator's build of the same commit reused the submitter's:\n%s", log)
	}
	u.git(t, "revert", "--no-edit", first+"..HEAD")
	if log := port(f.env, f.client); !strings.Contains(log, "1 reused, 0 compiled") {
		t.Errorf("the project has lost its cache:\n%s", log)
	}
}
