package systemtest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/port"
	"github.com/portyard/portyard/internal/testing/fleettest"
	"github.com/portyard/portyard/internal/testing/testbed"
	"github.com/portyard/portyard/internal/worker"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

func newUpstream(t *testing.T) (upstream, string) {
	t.Helper()
	u := upstream(testbed.Tree(t, map[string]string{"Makefile": "tool: tool.c\n\t$(CC) $(CFLAGS) tool.c -o tool\n"}))
	u.git(t, "init", "--initial-branch=main")
	return u, u.commit(t, "0")
}

// scriptedPorts is a node whose verdict on a commit is looked up. It fails all when its libz is broken.
type scriptedPorts struct {
	mu       sync.Mutex
	failures map[string]protocol.Cause
	libz     string
	jobs     []protocol.Job
	// holdProbes makes a probe last until it is cancelled.
	holdProbes bool
}

func (s *scriptedPorts) do(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func (s *scriptedPorts) builds() (count int) {
	s.do(func() { count = len(s.jobs) })
	return count
}

func (s *scriptedPorts) environment(context.Context, protocol.EnvironmentQuery) (now protocol.Environment, _ error) {
	s.do(func() { now.Packages = map[string]string{"libz-dev": s.libz} })
	return now, nil
}

func (s *scriptedPorts) Port(ctx context.Context, job protocol.Job, session port.Session) port.Outcome {
	outcome := fleettest.Pass(ctx, job, session)
	outcome.Outputs = ""
	hold := false
	s.do(func() {
		hold = s.holdProbes && strings.HasPrefix(job.Run, "probe-")
		s.jobs = append(s.jobs, job)
		if cause := s.failures[job.Source.GitCommit()]; cause != "" {
			outcome = fleettest.Failure(cause)
		} else if s.libz == "broken" {
			outcome = fleettest.Failure(protocol.CauseLink)
		}
	})
	if hold {
		return fleettest.Hang(ctx, job, session)
	}
	outcome.Result.Environment, _ = s.environment(ctx, protocol.EnvironmentQuery{})
	return outcome
}

func (f *farm) dialAs(t *testing.T, role jetstream.Role, name string) (*jetstream.Conn, string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "join.json")
	cli(t, f.env, 0, "node", "add", name, "--role", string(role), "--output", path)
	file, err := jetstream.ReadJoinFile(path)
	check(t, err)
	config, err := file.DialConfig("")
	check(t, err)
	conn, err := jetstream.Dial(t.Context(), config)
	check(t, err)
	t.Cleanup(conn.Close)
	return conn, path
}

func (f *farm) addScriptedPorts(t *testing.T) *scriptedPorts {
	t.Helper()
	ports := &scriptedPorts{failures: map[string]protocol.Cause{}, libz: "1.3"}
	conn, _ := f.dialAs(t, jetstream.RoleNode, "scripted")
	config := worker.Config{
		Conn: conn, Runner: ports, Environment: ports.environment, Slots: worker.NewSlots(1), Dir: t.TempDir(),
		Info:   protocol.NodeInfo{Target: protocol.TargetQEMU, Platforms: []protocol.Platform{"debian"}},
		Logger: slog.New(slog.DiscardHandler),
	}
	var running sync.WaitGroup
	running.Go(func() { _ = worker.Run(t.Context(), config) })
	t.Cleanup(running.Wait)
	return ports
}

// grow adds commits, which fail from the number firstBad on. Those numbered in unbuildable fail in another way.
func (s *scriptedPorts) grow(t *testing.T, u upstream, commits, firstBad int, unbuildable ...int) (culprit string) {
	t.Helper()
	for number := 1; number <= commits; number++ {
		u.git(t, "commit", "--allow-empty", "-m", fmt.Sprint("Change ", number))
		commit := u.git(t, "rev-parse", "HEAD")
		s.do(func() {
			if slices.Contains(unbuildable, number) {
				s.failures[commit] = protocol.CauseConfigure
			} else if number >= firstBad {
				s.failures[commit] = protocol.CauseIntrinsics
			}
		})
		if number == firstBad {
			culprit = commit
		}
	}
	return culprit
}

// summaryOf waits for the webhook's message about a run.
func summaryOf(t *testing.T, texts chan string, run string) (text string) {
	t.Helper()
	eventually(t, "the summary of "+run, func() bool {
		if len(texts) > 0 {
			text = <-texts
		}
		if strings.Contains(text, "probe") {
			t.Fatalf("a probe was posted: %s", text)
		}
		return strings.Contains(text, run)
	})
	return text
}

// receiveWebhook gives a farm that has not started a webhook, and returns the texts that it posts.
func (f *farm) receiveWebhook(t *testing.T) chan string {
	texts := make(chan string, 100)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var body struct{ Text string }
		_ = json.NewDecoder(r.Body).Decode(&body)
		texts <- body.Text
	}))
	t.Cleanup(receiver.Close)
	f.coordinator.env = append(f.coordinator.env, "PORTYARD_WEBHOOK_URL="+receiver.URL)
	return texts
}

func TestBisect(t *testing.T) {
	t.Parallel()
	f := newFarm(t)
	texts := f.receiveWebhook(t)
	f.start(t)
	ports := f.addScriptedPorts(t)
	// bisect ports a new project before and after breakIt, and bisects that within a number of builds.
	bisect := func(t *testing.T, code, maxBuilds int, breakIt func(upstream)) (found protocol.Bisection) {
		u, _ := newUpstream(t)
		var broken runDocument
		cli(t, f.env, 0, "run", "file://"+string(u))
		breakIt(u)
		f.cliJSON(t, 1, &broken, "run", "file://"+string(u))
		entries, err := f.client.CacheEntries(t.Context())
		check(t, err)
		before := ports.builds()
		f.cliJSON(t, code, &found, "bisect", "latest", broken.Results[0].Name)
		if builds := ports.builds() - before; builds > maxBuilds || builds != found.Builds {
			t.Errorf("it took %d builds and counted %d, want at most %d", builds, found.Builds, maxBuilds)
		}
		t.Logf("%d builds: %s", found.Builds, found.Headline())
		latest, latestErr := f.client.Run(t.Context(), "")
		history, historyErr := f.client.History(t.Context(), found.Name)
		after, err := f.client.CacheEntries(t.Context())
		check(t, errors.Join(latestErr, historyErr, err))
		history = slices.DeleteFunc(history, func(job protocol.JobRecord) bool { return job.URL != "file://"+string(u) })
		if latest.ID != broken.Run || len(history) != 2 || !reflect.DeepEqual(entries, after) {
			t.Errorf("probes are on the record: the latest run is %s, history has %d jobs, or the cache changed", latest.ID, len(history))
		}
		return found
	}
	for name, c := range map[string]struct {
		firstBad, maxBuilds int
		unbuildable         []int
	}{
		"when all build":      {23, 7, nil},
		"at the first commit": {1, 7, nil},
		"when some do not":    {19, 9, []int{7, 14, 15, 16, 22}},
	} {
		t.Run("it names the commit "+name, func(t *testing.T) {
			var culprit string
			found := bisect(t, 0, c.maxBuilds, func(u upstream) { culprit = ports.grow(t, u, 30, c.firstBad, c.unbuildable...) })
			if found.FirstBad != culprit || found.Author != "Test" || found.Subject != fmt.Sprint("Change ", c.firstBad) {
				t.Errorf("got %+v, want %s", found, culprit)
			}
			if diff, _ := cli(t, f.env, 0, "diff"); !strings.Contains(diff, found.Headline()) {
				t.Errorf("the diff lacks the commit:\n%s", diff)
			}
		})
	}
	t.Run("it follows a merge into its branch", func(t *testing.T) {
		var culprit string
		found := bisect(t, 0, 7, func(u upstream) {
			u.git(t, "checkout", "-b", "feature")
			culprit = ports.grow(t, u, 4, 2)
			u.git(t, "checkout", "main")
			u.commit(t, "1")
			u.git(t, "merge", "feature", "-m", "Merge the feature")
			ports.do(func() { ports.failures[u.git(t, "rev-parse", "HEAD")] = protocol.CauseIntrinsics })
		})
		if found.FirstBad != culprit {
			t.Errorf("got %+v, want %s", found, culprit)
		}
	})
	t.Run("it does not guess behind commits that do not build", func(t *testing.T) {
		found := bisect(t, 1, 6, func(u upstream) { ports.grow(t, u, 6, 4, 3) })
		if found.FirstBad != "" || found.Outcome != protocol.BisectAmbiguous || len(found.Candidates) != 2 {
			t.Errorf("got %+v", found)
		}
	})
	t.Run("a changed distribution package is not pinned on a commit", func(t *testing.T) {
		defer ports.do(func() { ports.libz = "1.3" })
		found := bisect(t, 0, 1, func(u upstream) {
			ports.grow(t, u, 30, 31)
			ports.do(func() { ports.libz = "broken" })
		})
		if found.FirstBad != "" || found.Outcome != protocol.BisectNotSource || !strings.Contains(found.Note, "libz-dev: 1.3 -> broken") {
			t.Errorf("got %+v", found)
		}
	})
	t.Run("a nightly bisects unasked, and its webhook has the commit", func(t *testing.T) {
		u, _ := newUpstream(t)
		list := filepath.Join(t.TempDir(), "list.txt")
		check(t, os.WriteFile(list, []byte(string(u)+"\n"), 0o644))
		cli(t, f.env, 0, "schedule", "add", "nightly", "--cron", "0 0 29 2 *", "--list", list)
		cli(t, f.env, 0, "schedule", "run", "nightly")
		u.commit(t, "2")
		culprit := ports.grow(t, u, 29, 11, 14, 15)
		var broken runDocument
		f.cliJSON(t, 1, &broken, "schedule", "run", "nightly")
		text := summaryOf(t, texts, broken.Run)
		if want := "first bad commit " + culprit[:12] + " by Test: Change 11"; !strings.Contains(text, want) {
			t.Errorf("the summary lacks %q:\n%s", want, text)
		}
		var diff coordinator.Comparison
		f.cliJSON(t, 0, &diff, "diff")
		if found := diff.NewlyFailing[0].Bisection; found == nil || found.FirstBad != culprit || found.Builds > 9 {
			t.Errorf("the diff has %+v", found)
		}
	})
	t.Run("a night whose budget runs out is posted all the same", func(t *testing.T) {
		u, _ := newUpstream(t)
		cli(t, f.env, 0, "schedule", "add", "brief", "--cron", "0 0 29 2 *", "--list", "file://"+string(u), "--bisect-budget", "3s")
		cli(t, f.env, 0, "schedule", "run", "brief")
		ports.grow(t, u, 3, 2)
		ports.do(func() { ports.holdProbes = true })
		var broken runDocument
		f.cliJSON(t, 1, &broken, "schedule", "run", "brief")
		if text := summaryOf(t, texts, broken.Run); strings.Contains(text, "first bad commit") {
			t.Errorf("the summary names a commit: %s", text)
		}
		eventually(t, "the probe to be cancelled", func() bool {
			nodes, err := f.client.Nodes(t.Context())
			return err == nil && len(nodes[0].Jobs) == 0
		})
	})
}

func TestBisectAndReportWithRealBuilds(t *testing.T) {
	testbed.NeedContainers(t)
	t.Parallel()
	env := []string{"PORTYARD_HOME=" + t.TempDir(), "PORTYARD_NO_LLM=true"}
	u, _ := newUpstream(t)
	name := filepath.Base(string(u))
	cli(t, env, 0, "run", string(u), "--no-tests")
	var culprit string
	for number := 1; number <= 30; number++ {
		returns := fmt.Sprint(number, " * 0")
		if number >= 20 {
			returns += " * __SIZEOF_FLOAT80__"
		} else if number == 15 {
			returns += " * "
		}
		if commit := u.commit(t, returns); number == 20 {
			culprit = commit
		}
	}
	cli(t, env, 1, "run", string(u), "--no-tests")
	var found protocol.Bisection
	stdout, _ := cli(t, env, 0, "bisect", "latest", name, "--json")
	check(t, json.Unmarshal([]byte(stdout), &found))
	if found.FirstBad != culprit || found.Builds > 9 || found.Skipped != 1 {
		t.Fatalf("got %+v, want %s", found, culprit)
	}
	report, _ := cli(t, env, 0, "report", "latest", name)
	t.Logf("%d builds, and the report:\n%s", found.Builds, report)
	for _, want := range []string{"first bad commit is " + culprit, "__SIZEOF_FLOAT80__", "the same source is fine", "build.sh"} {
		if !strings.Contains(report, want) {
			t.Errorf("the report lacks %q", want)
		}
	}
}
