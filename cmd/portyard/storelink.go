package main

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

	"github.com/gofrs/flock"

	"github.com/portyard/portyard/internal/wait"
	"github.com/portyard/portyard/jetstream"
)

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
func (s *coordinatorService) openLink(ctx context.Context, lost func(error)) (*storeLink, error) {
	link := &storeLink{lock: flock.New(filepath.Join(s.home.Root, "coordinator.lock"))}
	if locked, err := link.lock.TryLock(); err != nil || !locked {
		return nil, errors.Join(fmt.Errorf("another coordinator is using %s: stop it, or choose another --home", s.home.Root), err)
	}
	var err error
	if link.authority, err = jetstream.OpenAuthority(s.home.Credentials()); err == nil {
		if s.natsURL == "" {
			err = s.embed(ctx, link)
		} else {
			err = s.reachExternal(ctx, link, lost)
		}
	}
	if err != nil {
		link.close()
		return nil, err
	}
	return link, nil
}

func (s *coordinatorService) embed(ctx context.Context, link *storeLink) (err error) {
	host, port, err := net.SplitHostPort(s.listen)
	if err != nil {
		return usageError("--listen %q is not an address: write it as 0.0.0.0:%s", s.listen, jetstream.DefaultPort)
	}
	// A fleet that was restored from an external server still lists the key that had every right there.
	if _, err := link.authority.Revoke(string(jetstream.RoleCoordinator)); err != nil {
		return err
	}
	if !s.onlyInit {
		if link.server, err = s.startServer(ctx, link.authority); err != nil {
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
	if link.servers, err = serverURLs(s.advertise, net.JoinHostPort(host, port)); err != nil {
		return err
	}
	return s.publish(link, link.authority.OwnEndpoint(link.servers))
}

// startServer waits for a command that has the store open.
func (s *coordinatorService) startServer(ctx context.Context, authority *jetstream.Authority) (*jetstream.Server, error) {
	_, _ = s.disk().Balance() // A full disk gets its reserve back; a new store has no folder yet.
	config := jetstream.ServerConfig{Dir: s.home.Store(), Socket: s.home.Socket(), Logger: slog.Default()}
	for told := false; ; told = true {
		server, err := jetstream.StartSecureServer(ctx, config, authority, s.listen)
		if !errors.Is(err, jetstream.ErrBusy) || !wait.For(ctx, homePollInterval) {
			return server, err
		}
		if !told {
			slog.Warn("waiting for the portyard command that has the store open", "store", s.home.Store())
		}
	}
}

func (s *coordinatorService) reachExternal(ctx context.Context, link *storeLink, lost func(error)) (err error) {
	if link.servers, err = serverURLs(s.advertise, s.natsURL); err != nil {
		return err
	}
	endpoint := link.authority.OwnEndpoint(link.servers)
	switch {
	case !strings.Contains(s.natsURL, "tls://"):
		if err := jetstream.CheckLoopback(s.natsURL); err != nil {
			return usageError("--nats: %w: write it as tls://HOST:PORT", err)
		}
		slog.Warn("the external server is reached without TLS or keys, so every user of this host has all rights over the fleet")
		endpoint = jetstream.Endpoint{Servers: strings.Split(s.natsURL, ","), Plain: true}
	case s.natsCA != "":
		text, err := os.ReadFile(s.natsCA)
		if err != nil || !x509.NewCertPool().AppendCertsFromPEM(text) || strings.Contains(string(text), "PRIVATE KEY") {
			return usageError("--nats-ca: %s must be a readable PEM file of certificates alone", s.natsCA)
		}
		endpoint.CA, endpoint.ServerName = string(text), ""
	}
	if err := s.publish(link, endpoint); err != nil {
		return err
	}
	own, err := link.authority.Keep(jetstream.RoleCoordinator, filepath.Join(s.home.Credentials(), jetstream.CoordinatorFile))
	if err != nil || s.onlyInit {
		return err
	}
	config, err := own.DialConfig(s.natsURL)
	if err != nil {
		return err
	}
	config.Logger = slog.Default()
	if link.conn, err = jetstream.Await(ctx, config, lost); errors.Is(err, jetstream.ErrRefused) {
		return usageError("the NATS server and the coordinator do not accept each other: give the server the files in %s, or name its CA with --nats-ca (%w)",
			filepath.Dir(link.authority.ServerConfigFile()), err)
	}
	return err
}

func (s *coordinatorService) publish(link *storeLink, endpoint jetstream.Endpoint) error {
	if err := link.authority.Advertise(endpoint, s.natsURL != ""); err != nil {
		return err
	}
	_, err := link.authority.Keep(jetstream.RoleOperator, filepath.Join(s.home.Credentials(), jetstream.OperatorFile))
	if err == nil && s.enrollerFile != "" {
		_, err = link.authority.Keep(jetstream.RoleEnroller, s.enrollerFile)
	}
	return err
}

// serverURLs completes addresses, or else a comma-separated fallback, to tls://HOST:PORT.
func serverURLs(addresses []string, fallback string) ([]string, error) {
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
			return nil, usageError("a server's address must be HOST, HOST:PORT or tls://HOST:PORT, with no user or password")
		}
		if parsed.Port() == "" {
			parsed.Host = net.JoinHostPort(parsed.Hostname(), jetstream.DefaultPort)
		}
		urls = append(urls, parsed.Scheme+"://"+parsed.Host)
	}
	return urls, nil
}
