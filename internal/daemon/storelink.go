package daemon

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/portyard/portyard/internal/base/fileutil"
	"github.com/portyard/portyard/internal/base/usage"
	"github.com/portyard/portyard/internal/base/wait"
	"github.com/portyard/portyard/internal/home"
	"github.com/portyard/portyard/jetstream"
)

const busyStorePollInterval = 100 * time.Millisecond

// storeLink is a coordinator's connection to its NATS server, embedded or not.
type storeLink struct {
	authority *jetstream.Authority
	conn      *jetstream.Conn
	// server is nil when it is external.
	server  *jetstream.Server
	servers []string
	lock    *flock.Flock
}

func (l *storeLink) close() {
	if l.conn != nil {
		l.conn.Close()
	}
	if l.server != nil {
		l.server.Close()
	}
	_ = l.lock.Close() // The kernel drops the lock with the process anyway.
}

// openLink connects, and brings the join files that the coordinator keeps up to date.
func (c *Coordinator) openLink(ctx context.Context, lost func(error)) (*storeLink, error) {
	link := &storeLink{lock: flock.New(filepath.Join(c.Home.Root, "coordinator.lock"))}
	if locked, err := link.lock.TryLock(); err != nil || !locked {
		return nil, errors.Join(fmt.Errorf("another coordinator is using %s: stop it, or choose another --home", c.Home.Root), err)
	}
	var err error
	if link.authority, err = jetstream.OpenAuthority(c.Home.Credentials()); err == nil {
		if c.NATS.URL == "" {
			err = c.embed(ctx, link)
		} else {
			err = c.reachExternal(ctx, link, lost)
		}
	}
	if err != nil {
		link.close()
		return nil, err
	}
	return link, nil
}

func (c *Coordinator) embed(ctx context.Context, link *storeLink) (err error) {
	host, port, err := net.SplitHostPort(c.Listen)
	if err != nil {
		return usage.Errorf("--listen %q is not an address: write it as 0.0.0.0:%s", c.Listen, jetstream.DefaultPort)
	}
	// A fleet that was restored from an external server still lists the key that had every right there.
	if _, err := link.authority.Revoke(string(jetstream.RoleCoordinator)); err != nil {
		return err
	}
	if !c.OnlyInit {
		if link.server, err = c.startServer(ctx, link.authority); err != nil {
			return err
		}
		if link.conn, err = link.server.Connect(ctx, ""); err != nil {
			return err
		}
		port = link.server.URL()[strings.LastIndex(link.server.URL(), ":")+1:]
	}
	if host == "" || net.ParseIP(host).IsUnspecified() {
		if host, err = os.Hostname(); err != nil {
			return fmt.Errorf("find this host's name (set --advertise): %w", err)
		}
	}
	if link.servers, err = serverURLs(c.Advertise, net.JoinHostPort(host, port), port); err != nil {
		return err
	}
	return c.writeJoinFiles(link, link.authority.OwnEndpoint(link.servers))
}

// startServer waits for a command that has the store open.
func (c *Coordinator) startServer(ctx context.Context, authority *jetstream.Authority) (*jetstream.Server, error) {
	_, _ = c.disk().Balance() // A full disk gets its reserve back; a new store has no folder yet.
	config := jetstream.ServerConfig{Dir: c.Home.Store(), Socket: c.Home.Socket(), Logger: slog.Default()}
	for told := false; ; told = true {
		server, err := jetstream.StartSecureServer(ctx, config, authority, c.Listen)
		if !errors.Is(err, jetstream.ErrBusy) || !wait.For(ctx, busyStorePollInterval) {
			return server, err
		}
		if !told {
			slog.Warn("waiting for the portyard command that has the store open", "store", c.Home.Store())
		}
	}
}

func (c *Coordinator) reachExternal(ctx context.Context, link *storeLink, lost func(error)) (err error) {
	if link.servers, err = ServerURLs(c.Advertise, c.NATS.URL); err != nil {
		return err
	}
	endpoint := link.authority.OwnEndpoint(link.servers)
	switch {
	case !strings.Contains(c.NATS.URL, "tls://"):
		if err := jetstream.CheckLoopback(c.NATS.URL); err != nil {
			return usage.Errorf("--nats: %w: write it as tls://HOST:PORT", err)
		}
		slog.Warn("the external server is reached without TLS or keys, so every user of this host has all rights over the fleet")
		endpoint = jetstream.Endpoint{Servers: strings.Split(c.NATS.URL, ","), Plain: true}
	case c.NATS.CAFile != "":
		text, err := os.ReadFile(c.NATS.CAFile)
		if err != nil || !x509.NewCertPool().AppendCertsFromPEM(text) || strings.Contains(string(text), "PRIVATE KEY") {
			return usage.Errorf("--nats-ca: %s must be a readable PEM file of certificates alone", c.NATS.CAFile)
		}
		endpoint.CA, endpoint.ServerName = string(text), ""
	}
	if err := c.writeJoinFiles(link, endpoint); err != nil {
		return err
	}
	own, err := link.authority.Keep(jetstream.RoleCoordinator, filepath.Join(c.Home.Credentials(), jetstream.CoordinatorFile))
	if err != nil || c.OnlyInit {
		return err
	}
	config, err := own.DialConfig(c.NATS.URL)
	if err != nil {
		return err
	}
	config.Logger = slog.Default()
	if link.conn, err = jetstream.Await(ctx, config, lost); errors.Is(err, jetstream.ErrRefused) {
		return usage.Errorf("the NATS server and the coordinator do not accept each other: give the server the files in %s, or name its CA with --nats-ca (%w)",
			filepath.Dir(link.authority.ServerConfigFile()), err)
	}
	return err
}

func (c *Coordinator) writeJoinFiles(link *storeLink, endpoint jetstream.Endpoint) error {
	if err := link.authority.Advertise(endpoint, c.NATS.URL != ""); err != nil {
		return err
	}
	_, err := link.authority.Keep(jetstream.RoleOperator, filepath.Join(c.Home.Credentials(), jetstream.OperatorFile))
	if err == nil && c.EnrollerFile != "" {
		_, err = link.authority.Keep(jetstream.RoleEnroller, c.EnrollerFile)
	}
	return err
}

// ServerURLs completes addresses, or else a comma-separated fallback, to tls://HOST:PORT.
func ServerURLs(addresses []string, fallback string) ([]string, error) {
	return serverURLs(addresses, fallback, jetstream.DefaultPort)
}

// serverURLs gives port to the addresses that have none.
func serverURLs(addresses []string, fallback, port string) ([]string, error) {
	if len(addresses) == 0 {
		addresses = strings.Split(fallback, ",")
	}
	var urls []string
	for _, address := range addresses {
		if address = strings.TrimSpace(address); !strings.Contains(address, "://") {
			address = "tls://" + address
		}
		parsed, err := url.Parse(address)
		if err != nil || parsed.Hostname() == "" || parsed.User != nil {
			return nil, usage.Errorf("a server's address must be HOST, HOST:PORT or tls://HOST:PORT, with no user or password")
		}
		if parsed.Port() == "" {
			parsed.Host = net.JoinHostPort(parsed.Hostname(), port)
		}
		urls = append(urls, parsed.Scheme+"://"+parsed.Host)
	}
	return urls, nil
}

// StoreIsExternal reports whether the home's coordinator keeps its store on external NATS servers.
func StoreIsExternal(state home.Home) bool {
	return fileutil.Exists(filepath.Join(state.Credentials(), jetstream.CoordinatorFile))
}

// DialConfig says how to reach a join file's fleet: at server, or if that is empty at the file's own addresses.
func DialConfig(file jetstream.JoinFile, server string) (jetstream.DialConfig, error) {
	config, err := file.DialConfig(server)
	config.Logger = slog.Default()
	return config, usage.Mark(err)
}
