package enrol

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/base/wait"
	"github.com/portyard/portyard/protocol"
)

const (
	nodeTimeout   = 5 * time.Minute
	healthTimeout = 30 * time.Minute
)

var errNodeSilent = errors.New("the node has not reached the coordinator")

// awaitNode waits until a node could take its health job.
func awaitNode(ctx context.Context, client *coordinator.Client, name string) error {
	for deadline := time.Now().Add(nodeTimeout); time.Now().Before(deadline); {
		nodes, err := client.Nodes(ctx)
		if err != nil {
			return err
		}
		for _, node := range nodes {
			if node.Name == name && node.Drained {
				return fmt.Errorf("%[1]s is drained, so it cannot run its health job: run `portyard node drain %[1]s --undo`, then this again", name)
			}
			if node.Name == name && node.State == protocol.NodeProbation {
				return nil
			}
		}
		if !wait.For(ctx, time.Second/2) {
			return ctx.Err()
		}
	}
	return errNodeSilent
}

// healthSource needs no download, and its build runs what it made.
var healthSource = map[string]string{
	"Makefile": "health: health.c\n\t$(CC) -O2 -o health health.c\n\t./health\n",
	"health.c": `int main(void) {
	volatile double sum = 0;
	for (int i = 1; i <= 1000; i++)
		sum += i;
	return sum != 500500;
}
`,
}

// runHealthJob ports a small program on one node. A pass ends the node's probation.
func runHealthJob(ctx context.Context, client *coordinator.Client, node string, platform protocol.Platform) (job protocol.JobRecord, err error) {
	dir, err := os.MkdirTemp("", "portyard-health-")
	if err != nil {
		return job, err
	}
	defer os.RemoveAll(dir)
	for name, text := range healthSource {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			return job, err
		}
	}
	run, err := client.Submit(ctx, protocol.Submission{
		RunSettings: protocol.RunSettings{
			Name: "health-" + node, Health: true, Deadline: time.Now().Add(healthTimeout),
			Platforms: []protocol.Platform{platform}, Targets: []protocol.Target{protocol.TargetNative},
			Options: protocol.Options{Node: node, Force: true, NoLLM: true, NoTests: true, NoRepair: true},
		},
		Packages: []protocol.Package{{Name: "board-health", URL: dir, Expect: []string{"health"}}},
	})
	if err != nil {
		return job, err
	}
	if _, err := client.Watch(ctx, run.ID, nil); err != nil {
		return job, err
	}
	if job, err = client.Job(ctx, protocol.JobID(run.ID, 0)); err == nil && job.Status != protocol.StatusPass {
		err = fmt.Errorf("its health job ended as %s (%s): %s. See `portyard logs %s %s`", job.Status, job.Cause, job.Message, run.ID, job.Name)
	}
	return job, err
}
