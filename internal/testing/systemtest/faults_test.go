package systemtest

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/portyard/portyard/internal/testing/testbed"
	"github.com/portyard/portyard/protocol"
)

var (
	seed   = flag.Uint64("seed", 1, "seed of the faults' order, victims and variants")
	rounds = flag.Int("rounds", 1, "how often each fault strikes")
)

type fault struct {
	name   string
	strike func(*trial)
}

// suffer lets each fault strike, in a seeded order, on a farm that carries all the earlier scars.
func (c *course) suffer(t *testing.T, faults ...fault) {
	random := rand.New(rand.NewPCG(*seed, uint64(len(faults))))
	for round := range *rounds {
		for _, at := range random.Perm(len(faults)) {
			if !t.Run(fmt.Sprintf("%d-%s", round, faults[at].name), func(t *testing.T) { c.try(t, random, faults[at].strike) }) {
				t.Fatalf("repeat it with -seed %d -rounds %d", *seed, round+1)
			}
		}
	}
	c.audit(t)
}

func TestFaultsOfProcessesAndLinks(t *testing.T) {
	t.Parallel()
	f := newFarm(t)
	f.start(t)
	f.addNodes(t, 2, true)
	newCourse(t, f, false).suffer(t,
		fault{"kill-node-in-upload", killNodeIn("upload")},
		fault{"kill-coordinator-in-submit", killCoordinatorIn("submit")},
		fault{"kill-coordinator-in-planning", killCoordinatorIn("planned")},
		fault{"kill-coordinator-before-commit", killCoordinatorIn("commit")},
		fault{"kill-coordinator-after-commit", killCoordinatorIn("committed")},
		fault{"pause-node-in-upload", pauseNodeIn("upload")},
		fault{"partition", partition},
		fault{"damage-file-after-kill", damageFileAfter(syscall.SIGKILL)},
		fault{"damage-file-after-stop", damageFileAfter(syscall.SIGTERM)},
		fault{"cancel-retry", cancelRetry},
		fault{"backup-in-run", backUpInRun(undisturbed)})
}

func TestFaultsOfRealBuilds(t *testing.T) {
	testbed.NeedContainers(t)
	t.Parallel()
	f := newFarm(t)
	f.start(t)
	f.addNodes(t, 2, false)
	newCourse(t, f, true).suffer(t,
		fault{"kill-node-in-build", killNodeIn("build")},
		fault{"pause-node-in-build", pauseNodeIn("build")})
}

func TestFaultsOfACluster(t *testing.T) {
	t.Parallel()
	f := newFarm(t)
	f.startCluster(t)
	f.start(t)
	f.addNodes(t, 2, true)
	f.addStandby(t)
	newCourse(t, f, false).suffer(t,
		fault{"lose-a-server", loseServer},
		fault{"pause-coordinator", pauseCoordinator},
		fault{"backup-in-election", backUpInRun(duringAnElection)})
}

func TestFaultsOfTheDisk(t *testing.T) {
	t.Parallel()
	f := newFarm(t)
	if !f.mountSmallDisk(t) {
		t.Skip("needs the right to mount a tmpfs")
	}
	f.start(t)
	f.addNodes(t, 2, true)
	newCourse(t, f, false).suffer(t, fault{"fill-disk", fillDisk}, fault{"fill-disk-and-reserve", fillDiskAndReserve})
}

func killNodeIn(point string) func(*trial) {
	return func(tr *trial) {
		victim, held := tr.holdNode(point)
		victim.kill()
		victim.release(point)
		tr.holding = false
		// Either the lease runs out, or the node's next process shows that it has died.
		if tr.random.IntN(2) == 0 {
			tr.awaitLoss(held)
		}
		victim.start(tr)
		tr.awaitLoss(held)
	}
}

func killCoordinatorIn(point string) func(*trial) {
	return func(tr *trial) {
		tr.coordinator.arm(tr, point)
		tr.submit()
		tr.await("the coordinator to reach "+point, func() bool { return tr.coordinator.reached(point) })
		if point == "submit" && len(tr.submitted) > 0 {
			tr.Fatal("the submission was answered before the fault")
		}
		var committing []protocol.JobRecord
		if point == "commit" {
			// The others end, and leave the job whose objects are stored but not its result.
			tr.await("all other jobs to end", func() bool {
				jobs, _ := tr.client.Jobs(tr.Context(), tr.run)
				committing = slices.DeleteFunc(jobs, func(job protocol.JobRecord) bool { return job.State == protocol.JobDone })
				return len(committing) == 1
			})
		}
		tr.coordinator.kill()
		tr.coordinator.release(point)
		tr.coordinator.start(tr)
		for _, held := range committing {
			var job protocol.JobRecord
			tr.await("the interrupted commit", func() bool {
				job, _ = tr.client.Job(tr.Context(), held.ID)
				return job.State == protocol.JobDone
			})
			if held.State != protocol.JobRunning || job.Fence != held.Fence {
				tr.Errorf("the job was %s with fence %d, and ended with fence %d: its build should have counted", held.State, held.Fence, job.Fence)
			}
		}
	}
}

func pauseNodeIn(point string) func(*trial) {
	return func(tr *trial) {
		victim, held := tr.holdNode(point)
		victim.signal(syscall.SIGSTOP)
		victim.release(point)
		tr.holding = false
		tr.outlive(victim, held, func() { victim.signal(syscall.SIGCONT) })
	}
}

func partition(tr *trial) {
	victim, held := tr.holdNode("build")
	victim.link.sever()
	victim.release("build")
	tr.await("the cut to hold traffic back", victim.link.holdsTraffic)
	tr.outlive(victim, held, func() { victim.link.mend(tr.random.IntN(2) == 0) })
}

// outlive brings a node back after its lease, before or after another has done its job.
func (tr *trial) outlive(victim *node, held protocol.JobRecord, revive func()) {
	tr.awaitLoss(held)
	if tr.random.IntN(2) == 0 {
		tr.await("another node to do the job", func() bool {
			job, _ := tr.client.Job(tr.Context(), held.ID)
			return job.State == protocol.JobDone
		})
	}
	revive()
	tr.await(victim.name+" to give up its stale result", func() bool {
		return slices.ContainsFunc(strings.Split(victim.log(), "\n"), func(line string) bool {
			return strings.Contains(line, "job given up") && strings.Contains(line, held.ID)
		})
	})
}

func loseServer(tr *trial) {
	streams := []string{"KV_portyard-jobs", "PORTYARD_STAGING", "PORTYARD_QUEUE", "OBJ_portyard-objects"}
	leader := tr.leaderOf(tr, streams[tr.random.IntN(len(streams))])
	victim, _ := tr.holdNode("upload")
	leader.kill()
	victim.release("upload")
	tr.awaitEnd()
	leader.start(tr)
	tr.awaitCluster(tr)
}

func (tr *trial) ballast() bool {
	_, err := os.Stat(filepath.Join(tr.coordinator.home(), "store", "reserve"))
	return err == nil
}

func fillDisk(tr *trial) {
	tr.await("the reserve to be laid in", tr.ballast)
	victim, held := tr.holdNode("upload")
	free := stuff(tr, tr.coordinator.home())
	tr.await("work to pause", func() bool {
		code, body := get(tr.http, "/healthz")
		return code == http.StatusServiceUnavailable && strings.Contains(body, "the store is full")
	})
	victim.release("upload")
	tr.await("status to say why", func() bool {
		stats, _ := tr.client.Stats(tr.Context())
		return strings.Contains(stats.Paused, "free some space")
	})
	if job, err := tr.client.Job(tr.Context(), held.ID); err != nil || job.State == protocol.JobDone {
		tr.Errorf("on a full disk, the job is %s: %v", job.State, err)
	}
	free()
}

// fillDiskAndReserve takes even the space that the coordinator gives up, so that a write does fail.
func fillDiskAndReserve(tr *trial) {
	tr.await("the reserve to be laid in", tr.ballast)
	failures := func() int { return strings.Count(tr.coordinator.log(), "no space left") }
	before := failures()
	victim, _ := tr.holdNode("upload")
	// Stopped, the coordinator cannot turn uploads away in time.
	tr.coordinator.signal(syscall.SIGSTOP)
	check(tr, os.Remove(filepath.Join(tr.coordinator.home(), "store", "reserve")))
	free := stuff(tr, tr.coordinator.home())
	victim.release("upload")
	tr.coordinator.signal(syscall.SIGCONT)
	tr.await("a write to fail", func() bool {
		stuff(tr, tr.coordinator.home())
		return failures() > before
	})
	free()
}
