package daemon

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

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/base/trim"
	"github.com/portyard/portyard/internal/base/usage"
	"github.com/portyard/portyard/internal/base/wait"
	"github.com/portyard/portyard/internal/home"
	"github.com/portyard/portyard/internal/source"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

const trimInterval = 15 * time.Minute

// Node describes what agent and board nodes share as services.
type Node struct {
	Home home.Home
	// JoinFile is a node's own, or one with which it enrols itself. Nil joins the coordinator of Home.
	JoinFile *jetstream.JoinFile
	// Server replaces the join file's addresses.
	Server string
	// Name defaults to the join file's, and else to the host's.
	Name string
	// HTTP is the address of /healthz and /metrics.
	HTTP string
	// CacheFolders are trimmed to CacheSize bytes, unless that is zero.
	CacheFolders []string
	CacheSize    int64
}

// Run joins the fleet, and calls work with a context that ends with service, or when the node's key is revoked.
func (n Node) Run(service context.Context, work func(context.Context, *jetstream.Conn) error) error {
	listener, err := listenHTTP(n.HTTP)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(service)
	defer cancel(nil)
	var conn *jetstream.Conn
	config, err := n.dialConfig(service)
	if err == nil {
		conn, err = jetstream.Await(ctx, config, cancel)
	}
	if err == nil {
		defer conn.Close()
		defer ServeHTTP(listener, nodeMux(conn))()
		slog.Info("joined the fleet", "node", config.Node)
		go n.trimCaches(ctx)
		err = work(ctx, conn)
	}
	switch {
	case service.Err() != nil && (err == nil || errors.Is(err, context.Canceled)):
		slog.Info("stopped")
		return nil
	case ctx.Err() != nil && service.Err() == nil:
		err = context.Cause(ctx)
	}
	if errors.Is(err, jetstream.ErrRefused) {
		return usage.Mark(err)
	}
	return err
}

func (n Node) trimCaches(ctx context.Context) {
	for n.CacheSize > 0 && wait.For(ctx, trimInterval) {
		freed, err := trim.Folders(n.CacheFolders, n.CacheSize)
		if err != nil {
			slog.Warn("cannot trim the download caches", "error", err)
		} else if freed > 0 {
			slog.Info("download caches trimmed", "bytes", freed)
		}
	}
}

func nodeMux(conn *jetstream.Conn) http.Handler {
	options := prometheus.GaugeOpts{Name: "portyard_node_connected", Help: "1 while the fleet's server is in reach."}
	connected := prometheus.NewGaugeFunc(options, func() float64 {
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

// dialConfig uses a node's join file, trades any other for one, and without a file joins the
// coordinator of the same home.
func (n Node) dialConfig(ctx context.Context) (jetstream.DialConfig, error) {
	if file := n.JoinFile; file != nil && file.Role == jetstream.RoleNode {
		if n.Name != "" && n.Name != file.Name {
			return jetstream.DialConfig{}, usage.Errorf("the join file is for node %s, not %s: drop --name", file.Name, n.Name)
		}
		return DialConfig(*file, n.Server)
	}
	host, _ := os.Hostname() // An empty name is refused below.
	host, _, _ = strings.Cut(host, ".")
	name := cmp.Or(n.Name, host)
	if err := protocol.CheckName("node", name); err != nil {
		return jetstream.DialConfig{}, usage.Errorf("%w (set --name)", err)
	}
	if n.JoinFile == nil {
		slog.Info("no --credentials, so joining the coordinator of this home", "home", n.Home.Root)
		return jetstream.DialConfig{Socket: n.Home.Socket(), Node: name, Logger: slog.Default()}, nil
	}
	own, err := n.enrolSelf(ctx, name)
	if err != nil {
		return jetstream.DialConfig{}, err
	}
	return DialConfig(own, n.Server)
}

// enrolSelf returns the node's own join file, kept in its home. It enrols once only, so that a node
// that was removed stays out.
func (n Node) enrolSelf(ctx context.Context, name string) (jetstream.JoinFile, error) {
	path := filepath.Join(n.Home.Credentials(), "nodes", name+".json")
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
	config, err := DialConfig(*n.JoinFile, n.Server)
	if err != nil {
		return own, err
	}
	conn, err := jetstream.Await(ctx, config, func(error) {})
	if err != nil {
		return own, err
	}
	defer conn.Close()
	if err := coordinator.NewClient(conn, source.Config{}).Join(ctx, own); err != nil {
		return own, err
	}
	own.Endpoint = n.JoinFile.Endpoint
	return own, own.Write(path)
}
