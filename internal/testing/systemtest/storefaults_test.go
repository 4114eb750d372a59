package systemtest

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

// streamFiles returns the files of a home's streams that match a pattern and are not empty.
func streamFiles(t testing.TB, home, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(home, "store/jetstream/$G/streams", pattern))
	check(t, err)
	return slices.DeleteFunc(paths, func(path string) bool {
		info, err := os.Stat(path)
		return err != nil || info.Size() == 0
	})
}

func editFile(t testing.TB, path string, edit func([]byte) []byte) {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	check(t, os.WriteFile(path, edit(data), 0o600))
}

func (tr *trial) awaitEnd() {
	tr.Helper()
	tr.submit()
	tr.await("the run to end", func() bool {
		run, err := tr.client.Run(tr.Context(), tr.run)
		return err == nil && run.Ended()
	})
}

// damageFileAfter ends the coordinator with a signal, and flips a bit in one of its files.
func damageFileAfter(signal syscall.Signal) func(*trial) {
	return func(tr *trial) {
		kinds := []string{
			"KV_portyard-jobs/msgs/*.blk", "KV_*/msgs/*.blk", "OBJ_*/msgs/*.blk", "PORTYARD_STAGING/msgs/*.blk",
			"[KO]*/msgs/index.db", "*/meta.inf", "*/meta.sum", "PORTYARD_QUEUE/obs/*/*",
		}
		kind := kinds[tr.random.IntN(len(kinds))]
		// Damaged outputs come back only with a build, so they are struck before the run.
		var victim *node
		if !strings.HasPrefix(kind, "OBJ_") {
			victim, _ = tr.holdNode("upload")
		}
		tr.coordinator.signal(signal)
		tr.coordinator.exitCode(tr)
		paths := streamFiles(tr, tr.coordinator.home(), kind)
		if len(paths) == 0 { // A young store that was killed has no index.
			paths = streamFiles(tr, tr.coordinator.home(), kinds[0])
		}
		path := paths[tr.random.IntN(len(paths))]
		editFile(tr, path, func(data []byte) []byte {
			data[tr.random.IntN(len(data))] ^= 1 << tr.random.IntN(8)
			return data
		})
		_, name, _ := strings.Cut(path, "/streams/")
		tr.Log("damaged", name)
		tr.coordinator.start(tr)
		if victim != nil {
			victim.release("upload")
		}
		tr.awaitEnd()
		// The consumers' state is made anew at each start, and a bad checksum file is named with its settings.
		if status, _ := cli(tr, tr.env, 0, "status"); !strings.Contains(name, "/obs/") &&
			!strings.Contains(status, strings.Replace(name, "meta.sum", "meta.inf", 1)) {
			tr.Errorf("status does not name the damage:\n%s", status)
		}
		cli(tr, tr.env, 0, "fsck", "--repair")
		cli(tr, tr.env, 0, "fsck")
	}
}

// cancelRetry retries a job that failed and one that passed, and cancels that while a node builds.
func cancelRetry(tr *trial) {
	tr.awaitEnd()
	for _, n := range tr.nodes {
		n.arm(tr, "build")
	}
	names := []string{"broken-gamma", "alpha", "beta"}[:1+tr.random.IntN(3)]
	_, jobs, err := tr.client.Retry(tr.Context(), protocol.Retry{Run: tr.run, Names: names, Options: protocol.Options{Force: true}})
	if check(tr, err); len(jobs) != len(names) {
		tr.Fatalf("%d of %d jobs were retried", len(jobs), len(names))
	}
	tr.await("a node to build", func() bool { return slices.ContainsFunc(tr.nodes, func(n *node) bool { return n.reached("build") }) })
	_, err = tr.client.Cancel(tr.Context(), tr.run)
	check(tr, err)
	for _, n := range tr.nodes {
		n.release("build")
	}
	tr.awaitEnd()
	// With two nodes held, the third job cannot have started.
	if jobs := tr.storedJobs(); len(names) == 3 && !slices.ContainsFunc(jobs, func(job protocol.JobRecord) bool { return job.Restored }) {
		tr.Errorf("no job has its earlier verdict back: %+v", jobs)
	}
}

// backUpInRun takes a backup while an upload is half way, after disturb has had its turn.
func backUpInRun(disturb func(*trial) (undo func())) func(*trial) {
	return func(tr *trial) {
		victim, _ := tr.holdNode("upload")
		path := filepath.Join(tr.TempDir(), "backup")
		undo := disturb(tr)
		if tr.random.IntN(2) == 0 {
			victim.release("upload")
		}
		cli(tr, tr.coordinator.env, 0, "backup", path)
		victim.release("upload")
		tr.awaitEnd()
		undo()
		tr.checkRestored(path)
	}
}

func undisturbed(*trial) func() { return func() {} }

func duringAnElection(tr *trial) func() {
	streams := []string{"KV_portyard-jobs", "KV_portyard-runs", "KV_portyard-setbacks", "OBJ_portyard-objects"}
	leader := tr.leaderOf(tr, streams[tr.random.IntN(len(streams))])
	leader.kill()
	return func() {
		leader.start(tr)
		tr.awaitCluster(tr)
	}
}

// checkRestored requires a backup to give a sound store with every run and job.
func (tr *trial) checkRestored(path string) {
	env := []string{"PORTYARD_HOME=" + tr.TempDir()}
	stdout, _ := cli(tr, env, 0, "restore", path, "--json")
	var summary jetstream.BackupSummary
	if check(tr, json.Unmarshal([]byte(stdout), &summary)); summary.LeftOut > 0 {
		tr.Errorf("the backup left out %d", summary.LeftOut)
	}
	cli(tr, env, 0, "fsck")
	runs, _ := cli(tr, env, 0, "runs", "--json")
	for id := range tr.ended {
		if !strings.Contains(runs, id) {
			tr.Errorf("the backup lacks run %s", id)
		}
	}
	// All jobs but the one that was held had ended.
	var status struct{ Tally protocol.Tally }
	stdout, _ = cli(tr, env, 0, "status", tr.run, "--json")
	if check(tr, json.Unmarshal([]byte(stdout), &status)); status.Tally.Passed+status.Tally.Failed < len(tr.packages)-1 {
		tr.Errorf("the backup has the run as %+v", status.Tally)
	}
}

// addStandby prepares a second coordinator, with a copy of the first one's credentials.
func (f *farm) addStandby(t *testing.T) {
	t.Helper()
	f.standbyHTTP = freeAddress(t)
	f.standby = newProcess(t, "standby", "portyard", append(slices.Clone(f.coordinator.args), "--http", f.standbyHTTP)...)
	check(t, os.CopyFS(filepath.Join(f.standby.home(), "credentials"), os.DirFS(f.credentials(""))))
}

// pauseCoordinator stops the coordinator on the brink of a write, and wakes it once a second has done that work.
func pauseCoordinator(tr *trial) {
	point := []string{"planned", "commit"}[tr.random.IntN(2)]
	paused := tr.coordinator
	paused.arm(tr, point)
	tr.submit()
	tr.await("the coordinator to reach "+point, func() bool { return paused.reached(point) })
	paused.signal(syscall.SIGSTOP)
	paused.release(point)
	tr.coordinator, tr.standby, tr.http, tr.standbyHTTP = tr.standby, paused, tr.standbyHTTP, tr.http
	tr.coordinator.start(tr)
	tr.await("the second coordinator to serve", tr.healthy)
	var before []protocol.JobRecord
	if tr.random.IntN(2) == 0 {
		tr.awaitEnd()
		before = tr.storedJobs()
	}
	told := strings.Count(paused.log(), "taken over")
	paused.signal(syscall.SIGCONT)
	if code := paused.exitCode(tr); code != 1 || strings.Count(paused.log(), "taken over") == told {
		tr.Errorf("the deposed coordinator exited with %d", code)
	}
	if diff := cmp.Diff(before, tr.storedJobs()); before != nil && diff != "" {
		tr.Errorf("the deposed coordinator changed the store:\n%s", diff)
	}
}

// storedJobs asks for the run's jobs one by one, which reads those of an ended run from the store.
func (tr *trial) storedJobs() (jobs []protocol.JobRecord) {
	for index := range tr.packages {
		job, err := tr.client.Job(tr.Context(), protocol.JobID(tr.run, index))
		check(tr, err)
		jobs = append(jobs, job)
	}
	return jobs
}
