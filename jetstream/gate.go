package jetstream

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"sync"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"
)

// StartSecureServer is StartServer with a TLS listener that lets in the authority's members only.
// Port 0 picks a free port. Connections in process and through the socket need no key.
func StartSecureServer(ctx context.Context, config ServerConfig, authority *Authority, listen string) (*Server, error) {
	host, portText, err := net.SplitHostPort(listen)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	if err != nil || portErr != nil {
		return nil, fmt.Errorf("%q is not an address to listen on: write it as 0.0.0.0:4222", listen)
	}
	text, err := newServerCertificate(&authority.ca)
	if err != nil {
		return nil, err
	}
	certificate, err := tls.X509KeyPair(text, text)
	if err != nil {
		return nil, err
	}
	g := &gate{authority: authority, ready: make(chan struct{}), accounts: map[string]*server.Account{}}
	defer close(g.ready)
	config.Configure = func(options *server.Options) {
		options.DontListen, options.Host, options.Port = false, host, int(port)
		if port == 0 {
			options.Port = server.RANDOM_PORT
		}
		options.TLS = true
		options.TLSConfig = &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS13}
		options.AlwaysEnableNonce = true
		options.CustomClientAuthentication = g
	}
	s, err := StartServer(ctx, config)
	if err != nil {
		return nil, err
	}
	// A command that had the store open until now may have added or removed members.
	if _, err := authority.readRoster(); err != nil {
		s.Close()
		return nil, err
	}
	if err := g.guard(s.nats); err != nil {
		s.Close()
		return nil, fmt.Errorf("export the nodes' subjects: %w", err)
	}
	return s, nil
}

// gate authenticates against the authority's current members, so that a change needs no reload.
type gate struct {
	authority *Authority
	// ready holds early connections back, since a client that is refused twice gives up.
	ready  chan struct{}
	server *server.Server

	// mu makes a revocation wait for a connection that is being let in.
	mu       sync.Mutex
	accounts map[string]*server.Account
}

func (g *gate) guard(s *server.Server) error {
	fleet := s.GlobalAccount()
	err := fleet.AddStreamExport(noticeSubjects, nil)
	for _, service := range exportedServices {
		err = errors.Join(err,
			fleet.AddServiceExportWithResponse(service.subject, service.response, nil),
			fleet.SetServiceExportResponseThreshold(service.subject, service.patience))
	}
	if err != nil {
		return err
	}
	g.server = s
	g.authority.mu.Lock()
	defer g.authority.mu.Unlock()
	g.authority.onRevoke = g.expel
	return nil
}

// Check implements server.Authentication.
func (g *gate) Check(client server.ClientAuthentication) bool {
	// The server's own pipes carry in-process connections, and those of the private socket.
	if address := client.RemoteAddress(); address != nil && address.Network() == "pipe" {
		return true
	}
	<-g.ready
	if g.server == nil || !signedNonce(client) {
		return false
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	members := g.authority.Members()
	at := slices.IndexFunc(members, func(m Member) bool { return m.Key == client.GetOpts().Nkey })
	if at < 0 {
		return false
	}
	if members[at].Role == RoleCoordinator {
		return true
	}
	rights := members[at].rights()
	user := &server.User{Permissions: &server.Permissions{
		Publish:   &server.SubjectPermission{Allow: rights.publish},
		Subscribe: &server.SubjectPermission{Allow: rights.subscribe},
	}}
	if rights.confined {
		var err error
		if user.Account, err = g.account(members[at].account(), rights); err != nil {
			g.server.Errorf("Cannot make the account of %s: %v", members[at].Name, err)
			return false
		}
	}
	client.RegisterUser(user)
	return true
}

func signedNonce(client server.ClientAuthentication) bool {
	key, keyErr := nkeys.FromPublicKey(client.GetOpts().Nkey)
	signature, err := base64.RawURLEncoding.DecodeString(client.GetOpts().Sig)
	nonce := client.GetNonce()
	return keyErr == nil && err == nil && len(nonce) > 0 && key.Verify(nonce, signature) == nil
}

func (g *gate) account(name string, rights rights) (*server.Account, error) {
	if account := g.accounts[name]; account != nil {
		return account, nil
	}
	account, _ := g.server.LookupOrRegisterAccount(name)
	fleet := g.server.GlobalAccount()
	for _, subject := range rights.publish {
		if err := account.AddServiceImport(fleet, subject, subject); err != nil {
			return nil, err
		}
	}
	if rights.notices != "" {
		if err := account.AddStreamImport(fleet, rights.notices, ""); err != nil {
			return nil, err
		}
	}
	g.accounts[name] = account
	return account, nil
}

func (g *gate) expel(member Member) {
	g.mu.Lock()
	defer g.mu.Unlock()
	connections, err := g.server.Connz(&server.ConnzOptions{User: member.Key, Limit: server.DEFAULT_MAX_CONNECTIONS})
	if err != nil {
		g.server.Errorf("Cannot list the connections of %s: %v", member.Name, err)
		return
	}
	for _, connection := range connections.Conns {
		_ = g.server.DisconnectClientByID(connection.Cid) // It fails for one that has gone already.
	}
}
