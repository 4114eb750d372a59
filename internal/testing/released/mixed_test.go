//go:build mixed

package released

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/portyard/portyard/protocol"
)

var release = flag.String("release", "", "the first release's `binary`")

func TestMixedReleases(t *testing.T) {
	f := newFleet(t)
	check(t, os.Mkdir(filepath.Join(f.dir, "hello"), 0o755))
	f.write("hello/Makefile", []byte("hello: hello.c\n"))
	f.write("hello/hello.c", []byte("int main(void) { return 0; }\n"))
	f.write("later.json", []byte(`{"$schema_version": 1, "packages": [{"name": "later", "url": "./hello", "test": "./hello"}]}`))
	f.start()
	remote := " --json --server tls://" + f.server + " --credentials home/credentials/operator.json --home client"
	f.run(t, *release, "node add old"+remote)
	f.serve(*release, "agent-node --credentials old.json --slots 1 --home node", "level=INFO")

	wantPass := func(t *testing.T, program, line string) (cached bool) {
		var summary struct {
			Results []struct {
				Status, Node string
				Cached       bool
			}
		}
		output := f.run(t, program, line+remote)
		check(t, json.Unmarshal(output, &summary))
		if got := summary.Results; len(got) != 1 || got[0].Status != "PASS" || got[0].Node != "old" {
			t.Fatalf("want a PASS from node old, got %s", output)
		}
		return summary.Results[0].Cached
	}
	t.Run("the release's client has the release's node port a package", func(t *testing.T) {
		wantPass(t, *release, "run ./hello --package")
	})
	t.Run("the pass is reused only under the same verifier", func(t *testing.T) {
		if cached, want := wantPass(t, binary, "run ./hello"), protocol.VerifierVersion == 1; cached != want {
			t.Errorf("cached is %t, want %t", cached, want)
		}
	})
	t.Run("a job that the node cannot do waits, and says why", func(t *testing.T) {
		var run struct{ Run string }
		check(t, json.Unmarshal(f.run(t, binary, "run later.json --detach"+remote), &run))
		// The later job is ahead in the queue, so the node has passed it over once this one is built.
		var reply struct{ Jobs []protocol.JobRecord }
		for len(reply.Jobs) == 0 || reply.Jobs[0].State == protocol.JobPending {
			time.Sleep(50 * time.Millisecond)
			check(t, json.Unmarshal(f.ask(t, "GET /runs/"+run.Run+"/jobs"), &reply))
		}
		wantPass(t, binary, "run ./hello --force")
		status := f.run(t, *release, "status "+run.Run+strings.Replace(remote, " --json", "", 1))
		t.Logf("the release's client prints:\n%s", status)
		if want := "a release that has test-command"; !strings.Contains(string(status), want) {
			t.Errorf("the status lacks %q", want)
		}
		f.run(t, *release, "cancel "+run.Run+remote)
	})
	t.Run("the release's client reads today's replies", func(t *testing.T) {
		for _, line := range []string{
			"runs", "nodes", "nodes --members", "history hello", "cache list", "schedule list", "fetch latest",
			"logs latest hello", "diff", "retry", "node drain old", "prune",
		} {
			parse(t, f.run(t, *release, line+remote))
		}
	})
}
