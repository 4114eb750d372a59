// Command peer is a process of the system tests: a stock NATS server, or a node whose builds are
// scripted, so that a fault that has nothing to do with containers needs none.
//
//	peer nats CONFIG
//	peer node JOIN-FILE SERVERS DIR
package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"math/rand/v2"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/portyard/portyard/internal/port"
	"github.com/portyard/portyard/internal/sandbox/platform"
	"github.com/portyard/portyard/internal/testing/faultpoint"
	"github.com/portyard/portyard/internal/worker"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

// outputBytes takes several chunks, so that an upload has a middle.
const outputBytes = 2*jetstream.ChunkBytes + 1000

func main() {
	err := errors.New("usage: peer nats CONFIG | peer node JOIN-FILE SERVERS DIR")
	switch args := os.Args[1:]; {
	case len(args) == 2 && args[0] == "nats":
		err = serveNATS(args[1])
	case len(args) == 4 && args[0] == "node":
		err = work(args[1], args[2], args[3])
	}
	if err != nil {
		log.Fatal(err)
	}
}

func serveNATS(config string) error {
	options, err := server.ProcessConfigFile(config)
	if err != nil {
		return err
	}
	s, err := server.NewServer(options)
	if err != nil {
		return err
	}
	s.ConfigureLogger()
	s.Start()
	s.WaitForShutdown()
	return nil
}

func work(joinFile, servers, dir string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	file, err := jetstream.ReadJoinFile(joinFile)
	if err != nil {
		return err
	}
	config, err := file.DialConfig(servers)
	if err != nil {
		return err
	}
	config.Logger = slog.Default()
	conn, err := jetstream.Await(ctx, config, func(err error) { log.Fatal(err) })
	if err != nil {
		return err
	}
	defer conn.Close()
	return worker.Run(ctx, worker.Config{
		Conn: conn, Dir: dir, Runner: scripted{},
		Info: protocol.NodeInfo{Target: protocol.TargetQEMU, Platforms: []protocol.Platform{platform.Default}, Slots: 1},
		Environment: func(context.Context, protocol.EnvironmentQuery) (protocol.Environment, error) {
			return protocol.Environment{}, nil
		},
	})
}

// scripted fails packages named broken-*, and gives the others outputs that follow from their source and supplies.
type scripted struct{}

func (scripted) Port(ctx context.Context, job protocol.Job, session port.Session) port.Outcome {
	failed := func(cause protocol.Cause, err error) port.Outcome {
		return port.Outcome{Result: protocol.Result{Status: protocol.StatusFail, Cause: cause, Failure: &protocol.Failure{Cause: cause, Message: err.Error()}}}
	}
	path := filepath.Join(session.Dir(), "work")
	if err := session.Download(ctx, *job.Source.Object, path); err != nil {
		return failed(protocol.CauseNetwork, err)
	}
	source, err := os.ReadFile(path)
	if err != nil {
		return failed(protocol.CauseInternal, err)
	}
	for _, supply := range job.Supplies {
		if err := session.Download(ctx, supply.Outputs, path); err != nil {
			return failed(protocol.CauseNetwork, err)
		}
		source = append(source, supply.Digest...)
	}
	_, _ = fmt.Fprintln(session.Log(), "building", job.Package.Name) // A log that cannot be written shows in its upload.
	faultpoint.Reach("build")
	if strings.HasPrefix(job.Package.Name, "broken-") {
		return failed(protocol.CauseCompile, errors.New("main.c:1: error: expected ';'"))
	}
	outputs := make([]byte, outputBytes)
	_, _ = rand.NewChaCha8(sha256.Sum256(source)).Read(outputs) // It never fails.
	if err := os.WriteFile(path, outputs, 0o600); err != nil {
		return failed(protocol.CauseDiskFull, err)
	}
	return port.Outcome{Outputs: path, Result: protocol.Result{
		Status:       protocol.StatusPass,
		Recipe:       &protocol.Recipe{Version: protocol.Version, Steps: []protocol.Step{{Phase: protocol.PhaseBuild, Command: "make"}}},
		Verification: &protocol.Verification{Status: protocol.Verified},
		Contents:     &protocol.Contents{Files: 1, Digest: fmt.Sprintf("%x", sha256.Sum256(outputs))},
	}}
}
