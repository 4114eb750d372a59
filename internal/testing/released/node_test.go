package released

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

var environment = protocol.Environment{
	Layers: map[string]string{"base": "1", "go": "2"}, Packages: map[string]string{"zlib1g-dev": "1.3"},
}

// startNode speaks for a node of the release, which states no features or versions. It builds nothing: the package
// named broken fails, the others pass, and every field of a result is filled.
func (f *fleet) startNode() (stop func()) {
	f.t.Helper()
	conn := f.dial(f.t, "builder.json")
	results := map[bool]protocol.Result{false: fullResult(f.t), true: fullResult(f.t)}
	failed := results[true]
	failed.Status, failed.Cause, failed.Failure.Cause = protocol.StatusFail, protocol.CauseCompile, protocol.CauseCompile
	results[true] = failed
	objects := map[string][]byte{
		protocol.ObjectLog:     []byte("the log\n"),
		protocol.ObjectTrace:   marshal(f.t, fullRecord[protocol.Event](f.t, "Event")),
		protocol.ObjectOutputs: packedOutputs(f.t),
	}
	ctx, cancel := context.WithCancel(f.ctx)
	var working sync.WaitGroup
	working.Go(func() {
		for boot := rand.Text(); ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
			if err := workOnce(ctx, conn, boot, results, objects); err != nil && ctx.Err() == nil {
				f.t.Errorf("the release's node: %v", err)
				return
			}
		}
	})
	stop = sync.OnceFunc(func() {
		cancel()
		working.Wait()
		conn.Close()
	})
	f.t.Cleanup(stop)
	return stop
}

var nodeInfo = protocol.NodeInfo{
	Name: "builder", Target: protocol.TargetQEMU, Platforms: []protocol.Platform{"debian"}, Slots: 1, MemoryMB: 4096,
	Release: "0.1.0",
}

func workOnce(
	ctx context.Context, conn *jetstream.Conn, boot string, results map[bool]protocol.Result, objects map[string][]byte,
) error {
	var orders protocol.Orders
	if err := conn.Call(ctx, protocol.OpHeartbeat, protocol.Heartbeat{Boot: boot, Info: nodeInfo}, &orders); err != nil {
		return err
	}
	for _, question := range orders.Questions {
		answer := protocol.Answer{ID: question.ID, Environment: environment}
		if err := conn.Call(ctx, protocol.OpAnswer, answer, nil); err != nil {
			return err
		}
	}
	var grant protocol.Grant
	claim := protocol.Claim{ID: rand.Text(), Boot: boot, Lane: protocol.Lane{Platform: "debian", Target: nodeInfo.Target}}
	if err := conn.Call(ctx, protocol.OpClaim, claim, &grant); err != nil || grant.Job == nil {
		return err
	}
	commit := protocol.Commit{
		Lease:  protocol.Lease{Job: grant.Job.ID, Fence: grant.Fence},
		Result: results[grant.Job.Package.Name == "broken"], Objects: map[string]protocol.Staged{},
	}
	for kind, content := range objects {
		staged, err := conn.Stage(ctx, jetstream.Upload(claim.ID, kind), bytes.NewReader(content), patience)
		if err != nil {
			return err
		}
		commit.Objects[kind] = staged
	}
	return conn.Call(ctx, protocol.OpCommit, commit, nil)
}

func fullRecord[T any](t *testing.T, name string) T {
	t.Helper()
	data, err := os.ReadFile("testdata/records/" + name + ".json")
	check(t, err)
	var forms struct{ Full T }
	check(t, json.Unmarshal(data, &forms))
	return forms.Full
}

// fullResult is a PASS, with real values in the fields that Portyard acts on.
func fullResult(t *testing.T) protocol.Result {
	result := fullRecord[protocol.Result](t, "Result")
	result.Status, result.EmulatedBoard, result.Environment = protocol.StatusPass, false, environment
	result.Verification.Status, result.Verification.RISCV64[0].Path = protocol.Verified, "tree/hello"
	result.Tests.Status, result.Optimization.Status = protocol.TestsPassed, protocol.OptimizationChecked
	result.Learned[0].Role, result.Learned[0].Imported = "fixer", nil
	result.Recipe.BuildSystem, result.Recipe.Platform = "make", "debian"
	result.Recipe.Toolchains, result.Recipe.Steps[0].Phase = []protocol.Toolchain{protocol.ToolchainGo}, protocol.PhaseBuild
	result.Recipe.Patches[0].Diff = "--- a/f\n+++ b/f\n@@ -1 +1 @@\n-old\n+new\n"
	return result
}

func packedOutputs(t *testing.T) []byte {
	var packed bytes.Buffer
	compressor, err := zstd.NewWriter(&packed)
	check(t, err)
	archive := tar.NewWriter(compressor)
	check(t, archive.WriteHeader(&tar.Header{Name: "tree/hello", Mode: 0o755}))
	check(t, archive.Close())
	check(t, compressor.Close())
	return packed.Bytes()
}
