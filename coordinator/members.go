package coordinator

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/portyard/portyard/jetstream"
)

const (
	opAdmit   = "admit"
	opRevoke  = "revoke"
	opMembers = "members"
)

// Roster is who may connect to a fleet.
type Roster struct {
	Members []jetstream.Member `json:"members"`
	// ServerConfig is the file on the coordinator's host that external servers must load again
	// before a change of members takes effect.
	ServerConfig string `json:"server_config,omitempty"`
}

// Admit returns a join file for a new node, operator or enroller. The key is made here, and only
// its public half travels.
func (client *Client) Admit(ctx context.Context, role jetstream.Role, name string) (jetstream.JoinFile, error) {
	file, member, err := jetstream.NewIdentity(role, name)
	if err == nil {
		file.Endpoint, err = call[jetstream.Endpoint](ctx, client, opAdmit, member)
	}
	return file, err
}

// Join has the key of a node's file admitted. It is all that an enroller may ask.
func (client *Client) Join(ctx context.Context, file jetstream.JoinFile) error {
	member, err := file.Member()
	if err != nil {
		return err
	}
	return client.do(ctx, jetstream.OpJoin, member)
}

// Revoke shuts out the holder of a join file, forgets the node of that name and requeues its jobs.
func (client *Client) Revoke(ctx context.Context, name string) error {
	return client.do(ctx, opRevoke, name)
}

// Roster returns who may connect.
func (client *Client) Roster(ctx context.Context) (Roster, error) {
	return call[Roster](ctx, client, opMembers, nothing{})
}

// membership answers for the fleet's authority, which a coordinator without a listener opens late.
type membership struct {
	c    *Coordinator
	open func() (*jetstream.Authority, error)
}

func newMembership(c *Coordinator) *membership {
	return &membership{c, sync.OnceValues(func() (*jetstream.Authority, error) {
		switch {
		case c.config.Authority != nil:
			return c.config.Authority, nil
		case c.config.Credentials == "":
			return nil, errors.New("this coordinator keeps no credentials: start 'portyard coordinator' first")
		}
		return jetstream.OpenAuthority(c.config.Credentials)
	})}
}

func (m *membership) admit(_ context.Context, member jetstream.Member) (jetstream.Endpoint, error) {
	// The coordinator keeps a file of each of these names for itself, and would replace another's.
	if slices.Contains([]jetstream.Role{jetstream.RoleOperator, jetstream.RoleEnroller, jetstream.RoleCoordinator}, jetstream.Role(member.Name)) {
		return jetstream.Endpoint{}, fmt.Errorf("the name %s is the coordinator's own: choose another", member.Name)
	}
	if member.Role == jetstream.RoleCoordinator {
		return jetstream.Endpoint{}, errors.New("only the coordinator has that role: use node, operator or enroller")
	}
	authority, err := m.open()
	if err != nil {
		return jetstream.Endpoint{}, err
	}
	endpoint, err := authority.Admit(member)
	if err != nil {
		return endpoint, err
	}
	m.c.log.Info("member admitted", "name", member.Name, "role", member.Role)
	if len(endpoint.Servers) == 0 {
		host, err := os.Hostname()
		endpoint.Servers = []string{"tls://" + host + ":" + jetstream.DefaultPort}
		return endpoint, err
	}
	return endpoint, nil
}

func (m *membership) join(ctx context.Context, member jetstream.Member) (nothing, error) {
	if member.Role != jetstream.RoleNode {
		return nothing{}, errors.New("only nodes can enrol themselves")
	}
	var taken bool
	m.c.locked(func() { taken = m.c.onlineLocked(m.c.nodes[member.Name]) })
	if taken {
		return nothing{}, fmt.Errorf("a node named %s is at work: choose another name", member.Name)
	}
	_, err := m.admit(ctx, member)
	return nothing{}, err
}

func (m *membership) revoke(ctx context.Context, name string) (nothing, error) {
	authority, err := m.open()
	if err != nil {
		return nothing{}, err
	}
	if name == string(jetstream.RoleCoordinator) {
		return nothing{}, errors.New("the coordinator cannot shut itself out")
	}
	revoked, err := authority.Revoke(name)
	if err != nil {
		return nothing{}, err
	}
	var known bool
	m.c.locked(func() { known = m.c.nodes[name] != nil })
	if !revoked && !known {
		return nothing{}, jetstream.Errorf(ErrNotFound, "there is no node or member %q: 'portyard nodes --members' lists them", name)
	}
	m.c.log.Info("member removed", "name", name)
	return m.c.removeNode(ctx, name)
}

func (m *membership) roster(context.Context, nothing) (Roster, error) {
	authority, err := m.open()
	if err != nil {
		return Roster{}, err
	}
	return Roster{append([]jetstream.Member{}, authority.Members()...), authority.ServerConfigFile()}, nil
}
