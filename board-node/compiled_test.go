package boardnode

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/testing/fleettest"
	"github.com/portyard/portyard/internal/testing/testbed"
	"github.com/portyard/portyard/protocol"
)

func TestABoardKeepsItsCompileCache(t *testing.T) {
	t.Parallel()
	server, cfg := drivenBoard(t)
	fleet := fleettest.Start(t, coordinator.Config{Lease: time.Minute})
	startNode(t, fleet, cfg)
	pkg := protocol.Package{Name: "hello", URL: testbed.Tree(t, map[string]string{
		"Makefile": "hello: hello.o other.o\n", "hello.c": "int main(void) { return 0; }\n", "other.c": "int other;\n",
	})}
	fleet.Port(onBoard, pkg)
	write(t, filepath.Join(pkg.URL, "other.c"), "int another;\n")
	var log strings.Builder
	check(t, fleet.Client.FollowLog(fleet.Ctx, fleet.Port(onBoard, pkg)[0].ID, &log))
	if kept, err := os.ReadDir(filepath.Join(server.WorkDir, "compiled-v1")); err != nil || len(kept) != 1 || !strings.Contains(log.String(), "1 reused, 1 compiled") {
		t.Errorf("the board has %v (%v), and the log is\n%s", kept, err, &log)
	}
}
