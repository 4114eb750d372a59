package main

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/cobra"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/internal/source"
	"github.com/portyard/portyard/internal/trim"
	"github.com/portyard/portyard/internal/wait"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

const (
	defaultCacheSize = 20 << 30
	trimInterval     = 15 * time.Minute
)

// addNodeServiceFlags adds the flags that runNodeService reads.
func addNodeServiceFlags(cmd *cobra.Command) {
	addServiceFlags(cmd, "off")
	cmd.Flags().String("name", "", "the node's `name` (default: the join file's, else the host's)")
	cacheSize := byteSize(defaultCacheSize)
	cmd.Flags().Var(&cacheSize, "cache-size", "most that downloaded sources, modules and packages may take; 0 for no limit")
}

// runNodeService joins the fleet as a node, and calls work with a context that ends at a signal, or
// when the node's key is revoked.
func runNodeService(cmd *cobra.Command, work func(ctx context.Context, conn *jetstream.Conn, name string) error) error {
	if err := setUpServiceLog(cmd); err != nil {
		return err
	}
	listener, err := listenHTTP(cmd)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(cmd.Context())
	defer cancel(nil)
	var conn *jetstream.Conn
	config, err := nodeDialConfig(cmd)
	if err == nil {
		conn, err = jetstream.Await(ctx, config, cancel)
	}
	if err == nil {
		defer conn.Close()
		defer serveHTTP(listener, nodeMux(conn))()
		slog.Info("joined the fleet", "node", config.Node)
		go trimCaches(ctx, int64(*cmd.Flag("cache-size").Value.(*byteSize)))
		err = work(ctx, conn, config.Node)
	}
	switch {
	case cmd.Context().Err() != nil && (err == nil || errors.Is(err, context.Canceled)):
		slog.Info("stopped")
		return nil
	case ctx.Err() != nil && cmd.Context().Err() == nil:
		err = context.Cause(ctx)
	}
	if errors.Is(err, jetstream.ErrRefused) {
		return usageError("%w", err)
	}
	return err
}

func trimCaches(ctx context.Context, limit int64) {
	sandboxes, _ := sandbox.ConfigFromEnv() // The node itself reports a bad setting.
	for limit > 0 && wait.For(ctx, trimInterval) {
		freed, err := trim.Folders(append(sandboxes.TrimmableFolders(), source.ConfigFromEnv().TrimmableFolders()...), limit)
		if err != nil {
			slog.Warn("cannot trim the download caches", "error", err)
		} else if freed > 0 {
			slog.Info("download caches trimmed", "bytes", freed)
		}
	}
}

func nodeMux(conn *jetstream.Conn) http.Handler {
	connected := prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "portyard_node_connected", Help: "1 while the fleet's server is in reach."}, func() float64 {
		if conn.Connected() {
			return 1
		}
		return 0
	})
	return serviceMux(func(*http.Request) error {
		if !conn.Connected() {
			return errors.New("the fleet's server is out of reach")
		}
		return nil
	}, connected)
}

// nodeDialConfig uses a node's join file, trades any other for one, and without a file joins the
// coordinator of the same home.
func nodeDialConfig(cmd *cobra.Command) (jetstream.DialConfig, error) {
	file, found, err := chosenJoinFile(cmd)
	if err != nil {
		return jetstream.DialConfig{}, err
	}
	name := flagText(cmd, "name")
	if file.Role == jetstream.RoleNode {
		if name != "" && name != file.Name {
			return jetstream.DialConfig{}, usageError("the join file is for node %s, not %s: drop --name", file.Name, name)
		}
		return dialConfigOf(cmd, file)
	}
	host, _ := os.Hostname() // An empty name is refused below.
	host, _, _ = strings.Cut(host, ".")
	name = cmp.Or(name, host)
	if err := protocol.CheckName("node", name); err != nil {
		return jetstream.DialConfig{}, usageError("%w (set --name)", err)
	}
	state, err := stateHome(cmd)
	if err != nil {
		return jetstream.DialConfig{}, err
	}
	if !found {
		slog.Info("no --credentials, so joining the coordinator of this home", "home", state.Root)
		return jetstream.DialConfig{Socket: state.Socket(), Node: name, Logger: slog.Default()}, nil
	}
	if file, err = enrolSelf(cmd, file, name, filepath.Join(state.Credentials(), "nodes", name+".json")); err != nil {
		return jetstream.DialConfig{}, err
	}
	return dialConfigOf(cmd, file)
}

// enrolSelf returns the node's own join file, kept at path. It enrols once only, so that a node
// that was removed stays out.
func enrolSelf(cmd *cobra.Command, sponsor jetstream.JoinFile, name, path string) (jetstream.JoinFile, error) {
	own, err := jetstream.ReadJoinFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		// The key is saved first, so that an interrupted enrolment does not use up the name.
		if own, _, err = jetstream.NewIdentity(jetstream.RoleNode, name); err == nil {
			err = errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), own.Write(path))
		}
	}
	if err != nil || len(own.Servers) > 0 {
		return own, err
	}
	config, err := dialConfigOf(cmd, sponsor)
	if err != nil {
		return own, err
	}
	conn, err := jetstream.Await(cmd.Context(), config, func(error) {})
	if err != nil {
		return own, err
	}
	defer conn.Close()
	if err := coordinator.NewClient(conn, source.Config{}).Join(cmd.Context(), own); err != nil {
		return own, err
	}
	own.Endpoint = sponsor.Endpoint
	return own, own.Write(path)
}
