package systemtest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/testing/testbed"
	"github.com/portyard/portyard/protocol"
)

// upstream is a git repository of a one-file program.
type upstream string

func (u upstream) git(t *testing.T, args ...string) string {
	t.Helper()
	output, err := exec.Command("git", append([]string{"-C", string(u), "-c", "user.name=Test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"}, args...)...).CombinedOutput()
	if err != nil {
		t.Fatalf("git %v: %v: %s", args, err, output)
	}
	return strings.TrimSpace(string(output))
}

func (u upstream) commit(t *testing.T, returns string) (revision string) {
	t.Helper()
	check(t, os.WriteFile(filepath.Join(string(u), "tool.c"), fmt.Appendf(nil, "int main(void) { return %s; }\n", returns), 0o644))
	u.git(t, "add", ".")
	u.git(t, "commit", "-m", "Return "+returns)
	return u.git(t, "rev-parse", "HEAD")
}

type runDocument struct {
	Run     string
	Results []struct {
		Name, Status, Cause string
		Cached              bool
	}
}

func (d runDocument) expect(t *testing.T, when string, want ...string) {
	t.Helper()
	var got []string
	for _, row := range d.Results {
		line := strings.TrimSpace(row.Name + " " + row.Status + " " + row.Cause)
		if row.Cached {
			line += " cached"
		}
		got = append(got, line)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s:\n%s", when, diff)
	}
}

func TestThreeNights(t *testing.T) {
	testbed.NeedContainers(t)
	t.Parallel()
	summaries := make(chan string, 10)
	chat := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var summary struct{ Text string }
		_ = json.NewDecoder(r.Body).Decode(&summary)
		summaries <- summary.Text
	}))
	t.Cleanup(chat.Close)
	expectSummary := func(part string) {
		t.Helper()
		eventually(t, "a summary", func() bool { return len(summaries) > 0 })
		if text := <-summaries; !strings.Contains(text, part) {
			t.Errorf("the webhook got %q, without %q", text, part)
		}
	}
	f := newFarm(t, "--lease", "1m")
	f.coordinator.env = append(f.coordinator.env, "PORTYARD_WEBHOOK_URL="+chat.URL)
	f.start(t)
	f.addNodes(t, 1, false)
	builds := func() int { return strings.Count(f.nodes[0].log(), "job started") }

	newUpstream := func() upstream {
		u := upstream(testbed.Tree(t, map[string]string{"Makefile": "tool: tool.c\n\t$(CC) -o tool tool.c\n"}))
		u.git(t, "init")
		return u
	}
	steady, fragile := newUpstream(), newUpstream()
	steady.commit(t, "0")
	good := fragile.commit(t, "1 - 1")
	list := filepath.Join(t.TempDir(), "nightly.json")
	check(t, os.WriteFile(list, fmt.Appendf(nil, `{"$schema_version": 1, "packages": [{"name": "fragile", "url": "file://%s"}, {"name": "steady", "url": "file://%s"}]}`, fragile, steady), 0o644))
	// Its own time is 29 February, so the test chooses the nights.
	cli(t, f.env, 0, "schedule", "add", "nightly", "--cron", "0 2 29 2 *", "--list", list, "--no-llm", "--deadline", "6h")

	var first, second, third, retried runDocument
	f.cliJSON(t, 0, &first, "schedule", "run", "nightly")
	first.expect(t, "the first night", "fragile PASS", "steady PASS")
	expectSummary("2 of 2 passed")

	bad := fragile.commit(t, "no_such_thing")
	f.cliJSON(t, 1, &second, "schedule", "run", "nightly")
	second.expect(t, "the second night", "fragile FAIL compile-error", "steady PASS cached")
	expectSummary("first bad commit " + bad[:12])
	report, _ := cli(t, f.env, 1, "diff", "--exit-code")
	t.Log(report)
	for _, part := range []string{first.Run, "Newly failing (1)\n  fragile", "no_such_thing", "source " + good[:12] + " -> " + bad[:12], "1 still passing"} {
		if !strings.Contains(report, part) {
			t.Errorf("diff does not say %q", part)
		}
	}

	before := builds()
	f.cliJSON(t, 1, &third, "schedule", "run", "nightly")
	expectSummary("1 still failing")
	if builds() != before {
		t.Error("a failure was built again although nothing had changed")
	}

	mended := fragile.commit(t, "2 - 2")
	f.cliJSON(t, 0, &retried, "retry")
	retried.expect(t, "the retry", "fragile PASS", "steady PASS cached")
	expectSummary("1 newly fixed")
	jobs, err := f.client.Jobs(t.Context(), third.Run)
	check(t, err)
	if job := jobs[0]; builds() != before+1 || job.Source.Revision != mended || len(job.Earlier) != 1 || job.Earlier[0].Status != protocol.StatusFail {
		t.Errorf("the retry made %d builds, and left %+v", builds()-before, job)
	}
	if log, _ := cli(t, f.env, 0, "history", "fragile", "--log", "2"); !strings.Contains(log, "no_such_thing") {
		t.Errorf("the log of the try before the retry is lost:\n%s", log)
	}
	var comparison coordinator.Comparison
	if f.cliJSON(t, 0, &comparison, "diff", "--schedule", "nightly"); len(comparison.NewlyFixed) != 1 || comparison.Previous != second.Run {
		t.Errorf("after the retry: %s", comparison.Headline())
	}

	f.nodes[0].signal(syscall.SIGTERM)
	if code := f.nodes[0].exitCode(t); code != 0 || f.countContainers(t) != 0 {
		t.Errorf("the node exited with %d, and left %d containers", code, f.countContainers(t))
	}
}
