package systemtest

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/portyard/portyard/internal/testing/testbed"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

// gatedMakefile stops a real build half way, until the test puts a file named go beside it.
const gatedMakefile = "hello: hello.c\n\t$(CC) -c hello.c\n\ttouch waiting; while [ ! -e go ]; do sleep 0.1; done\n\t$(CC) -o hello hello.o\n"

// course is a list that a farm ports again and again, each time under another fault.
type course struct {
	*farm
	real     bool
	packages []protocol.Package
	// undisturbed is each job's result without a fault.
	undisturbed []string
	// ended holds every run's jobs as they were when it ended.
	ended map[string][]protocol.JobRecord
}

func newCourse(t *testing.T, f *farm, real bool) *course {
	t.Helper()
	c := &course{farm: f, real: real, ended: map[string][]protocol.JobRecord{}}
	names := []string{"alpha", "beta", "broken-gamma", "delta"}
	if real {
		names = names[:1]
	}
	for _, name := range names {
		c.packages = append(c.packages, protocol.Package{Name: name, URL: testbed.Tree(t, map[string]string{
			"Makefile": gatedMakefile, "hello.c": fmt.Sprintf("int puts(const char *);\nint main(void) { return puts(%q) < 0; }\n", name),
		})})
	}
	c.undisturbed = c.try(t, nil, func(*trial) {})
	for i, result := range c.undisturbed {
		if passed := strings.HasPrefix(result, "PASS"); passed == strings.HasPrefix(names[i], "broken-") {
			t.Fatalf("without a fault, %s ends as %s", names[i], result)
		}
	}
	return c
}

// trial is one run of a course.
type trial struct {
	*testing.T
	*course
	random    *rand.Rand
	run       string
	submitted chan error
	// holding keeps real builds at their gates.
	holding bool
}

// try runs the list, lets strike disturb it, and returns the results once all is checked.
func (c *course) try(t *testing.T, random *rand.Rand, strike func(*trial)) []string {
	t.Helper()
	tr := &trial{T: t, course: c, random: random, run: protocol.NewRunID(time.Now(), fmt.Sprint("trial", len(c.ended)))}
	strike(tr)
	tr.submit()
	tr.holding = false
	check(t, <-tr.submitted)
	tr.awaitEnd()
	jobs, err := c.client.Jobs(t.Context(), tr.run)
	check(t, err)
	c.ended[tr.run] = jobs
	var results []string
	for _, job := range jobs {
		results = append(results, tr.resultOf(job))
	}
	if diff := cmp.Diff(c.undisturbed, results); diff != "" && c.undisturbed != nil {
		t.Errorf("the results differ from those without a fault:\n%s", diff)
	}
	tr.checkCache(jobs)
	c.awaitIdleNodes(t)
	if c.real {
		tr.await("every container to go", func() bool { return tr.containers() == 0 })
	}
	return results
}

// submit starts the run, unless it has been, and does not wait for the answer.
func (tr *trial) submit() {
	if tr.submitted != nil {
		return
	}
	tr.submitted = make(chan error, 1)
	go func() {
		_, err := tr.client.Submit(context.Background(), protocol.Submission{
			ID: tr.run, Packages: tr.packages,
			RunSettings: protocol.RunSettings{Name: "trial", Options: protocol.Options{Force: true, NoLLM: true, NoTests: true}},
		})
		tr.submitted <- err
	}()
}

// await waits, and meanwhile opens the gates of real builds that are not being held.
func (tr *trial) await(what string, happened func() bool) {
	tr.Helper()
	eventually(tr, what, func() bool {
		for _, n := range tr.nodes {
			if gate := gateOf(n); gate != "" && !tr.holding {
				_ = os.WriteFile(filepath.Join(gate, "go"), nil, 0o644) // The build may just have been removed.
			}
		}
		return happened()
	})
}

// gateOf returns the folder in which a real build of the node waits, if one does.
func gateOf(n *node) (gate string) {
	_ = filepath.WalkDir(n.home(), func(path string, entry os.DirEntry, err error) error {
		if err == nil && entry.Name() == "waiting" {
			if _, err := os.Stat(filepath.Join(filepath.Dir(path), "go")); err != nil {
				gate = filepath.Dir(path)
			}
		}
		return nil
	})
	return gate
}

// holdNode starts the run, and returns a node that is stuck at a point, with its job.
func (tr *trial) holdNode(point string) (*node, protocol.JobRecord) {
	tr.Helper()
	stuck := func(n *node) bool { return n.reached(point) }
	if tr.holding = tr.real && point == "build"; tr.holding {
		stuck = func(n *node) bool { return gateOf(n) != "" }
	}
	for _, n := range tr.nodes {
		n.arm(tr, point)
	}
	tr.submit()
	var victim *node
	tr.await("a node to reach its "+point, func() bool {
		for _, at := range tr.random.Perm(len(tr.nodes)) {
			if stuck(tr.nodes[at]) {
				victim = tr.nodes[at]
			}
		}
		return victim != nil
	})
	for _, n := range tr.nodes {
		if n != victim {
			n.release(point)
		}
	}
	var held protocol.JobRecord
	tr.await("the coordinator to know of the "+point, func() bool {
		jobs, _ := tr.client.Jobs(tr.Context(), tr.run)
		jobs = slices.DeleteFunc(jobs, func(job protocol.JobRecord) bool { return job.State == protocol.JobDone })
		// A node goes on to other jobs while one uploads, and only their end shows which is stuck.
		if point == "upload" && len(jobs) > 1 {
			return false
		}
		for _, job := range jobs {
			if job.State == protocol.JobRunning && job.Node == victim.name && (point != "upload" || job.Phase == point) {
				held = job
			}
		}
		return held.ID != ""
	})
	if tr.holding && tr.containers() == 0 {
		tr.Fatal("the build that is held has no container")
	}
	return victim, held
}

// awaitLoss waits until the coordinator has taken a job from its node.
func (tr *trial) awaitLoss(held protocol.JobRecord) {
	tr.Helper()
	tr.await("the lease of "+held.Node+" to end", func() bool {
		job, err := tr.client.Job(tr.Context(), held.ID)
		return err == nil && slices.ContainsFunc(job.Earlier, func(try protocol.Attempt) bool {
			return try.Node == held.Node && try.Cause == protocol.CauseNodeLost && try.StartedAt.Equal(held.StartedAt)
		})
	})
}

// resultOf reads all of a job's objects, which checks their hashes, and sums its result up.
func (tr *trial) resultOf(job protocol.JobRecord) string {
	for _, try := range job.Earlier {
		if try.Round == job.Round && (try.Status == protocol.StatusPass || try.Cause.Blame() == protocol.BlamePackage) {
			tr.Errorf("%s has a second result: %s %s from %s", job.Name, try.Status, try.Cause, try.Node)
		}
	}
	for kind, object := range job.Objects {
		content, err := tr.client.Open(tr.Context(), object)
		if err == nil {
			_, err = io.Copy(io.Discard, content)
		}
		if err != nil {
			tr.Errorf("the %s of %s: %v", kind, job.Name, err)
		}
	}
	result, err := tr.client.Result(tr.Context(), job)
	check(tr, err)
	outputs := job.Objects[protocol.ObjectOutputs].SHA256
	if tr.real && result.Verification != nil {
		// A real archive also holds the times of its files.
		outputs = fmt.Sprint(result.Verification.RISCV64)
	}
	return fmt.Sprint(job.Status, " ", job.Cause, " ", job.Message, " ", job.Name, " ", outputs)
}

func (tr *trial) checkCache(jobs []protocol.JobRecord) {
	entries, err := tr.client.CacheEntries(tr.Context())
	check(tr, err)
	for _, job := range jobs {
		learnt := slices.ContainsFunc(entries, func(entry protocol.CacheEntry) bool { return entry.Proofs[0].Job == job.ID })
		if learnt != (job.Status == protocol.StatusPass) {
			tr.Errorf("%s ended as %s, and the cache has it: %t", job.Name, job.Status, learnt)
		}
	}
}

// countContainers counts those of the farm's nodes, running or not.
func (f *farm) countContainers(t testing.TB) (count int) {
	t.Helper()
	engine := os.Getenv("PORTYARD_ENGINE")
	if _, err := exec.LookPath("podman"); engine == "" && err == nil {
		engine = "podman"
	} else if engine == "" {
		engine = "docker"
	}
	for _, n := range f.nodes {
		ids, err := exec.Command(engine, "ps", "--all", "--quiet", "--filter", "label=portyard.home="+n.home()).Output()
		check(t, err)
		count += len(strings.Fields(string(ids)))
	}
	return count
}

func (tr *trial) containers() int { return tr.countContainers(tr) }

// audit checks that no late word changed a run that had ended, and hashes every stored object.
func (c *course) audit(t *testing.T) {
	t.Helper()
	runs, err := c.client.Runs(t.Context())
	if check(t, err); len(runs) != len(c.ended) {
		t.Errorf("%d runs were submitted, and there are %d", len(c.ended), len(runs))
	}
	for run, then := range c.ended {
		now, err := c.client.Jobs(t.Context(), run)
		check(t, err)
		if diff := cmp.Diff(then, now); diff != "" {
			t.Errorf("run %s changed after it had ended:\n%s", run, diff)
		}
	}
	path := filepath.Join(t.TempDir(), "backup")
	cli(t, c.coordinator.env, 0, "backup", path)
	backup, err := os.Open(path)
	check(t, err)
	defer func() { _ = backup.Close() }()
	if summary, err := jetstream.CheckBackup(backup); err != nil || summary.Objects == 0 || summary.LeftOut > 0 {
		t.Errorf("the backup holds %+v: %v", summary, err)
	}
	cli(t, c.env, 0, "fsck")
}
