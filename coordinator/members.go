package coordinator

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/portyard/portyard/jetstream"
)

// Roster is who may connect to a fleet.
type Roster struct {
	Members []jetstream.Member `json:"members"`
	// ServerConfig is the file on the coordinator's host that external servers must load again
	// before a change of members takes effect.
	ServerConfig string `json:"server_config,omitempty"`
}

// openAuthority is called once, and late, since a coordinator without a listener seldom needs it.
func (c *Coordinator) openAuthority() (*jetstream.Authority, error) {
	switch {
	case c.config.Authority != nil:
		return c.config.Authority, nil
	case c.config.Credentials == "":
		return nil, errors.New("this coordinator keeps no credentials: start 'portyard coordinator' first")
	}
	return jetstream.OpenAuthority(c.config.Credentials)
}

func (c *Coordinator) admit(_ context.Context, member jetstream.Member) (jetstream.Endpoint, error) {
	// The coordinator keeps a file of each of these names for itself, and would replace another's.
	switch jetstream.Role(member.Name) {
	case jetstream.RoleOperator, jetstream.RoleEnroller, jetstream.RoleCoordinator:
		return jetstream.Endpoint{}, fmt.Errorf("the name %s is the coordinator's own: choose another", member.Name)
	}
	if member.Role == jetstream.RoleCoordinator {
		return jetstream.Endpoint{}, errors.New("only the coordinator has that role: use node, operator, submitter or enroller")
	}
	authority, err := c.authority()
	if err != nil {
		return jetstream.Endpoint{}, err
	}
	endpoint, err := authority.Admit(member)
	if err != nil {
		return endpoint, err
	}
	c.log.Info("member admitted", "name", member.Name, "role", member.Role)
	if len(endpoint.Servers) == 0 {
		host, err := os.Hostname()
		endpoint.Servers = []string{"tls://" + host + ":" + jetstream.DefaultPort}
		return endpoint, err
	}
	return endpoint, nil
}

func (c *Coordinator) join(ctx context.Context, member jetstream.Member) error {
	if member.Role != jetstream.RoleNode {
		return errors.New("only nodes can enrol themselves")
	}
	if withLock(c, func() bool { return c.onlineLocked(c.nodes[member.Name]) }) {
		return fmt.Errorf("a node named %s is at work: choose another name", member.Name)
	}
	_, err := c.admit(ctx, member)
	return err
}

func (c *Coordinator) revoke(ctx context.Context, name string) error {
	authority, err := c.authority()
	if err != nil {
		return err
	}
	if name == string(jetstream.RoleCoordinator) {
		return errors.New("the coordinator cannot shut itself out")
	}
	revoked, err := authority.Revoke(name)
	if err != nil {
		return err
	}
	if !revoked && withLock(c, func() bool { return c.nodes[name] == nil }) {
		return jetstream.Errorf(ErrNotFound, "there is no node or member %q: 'portyard nodes --members' lists them", name)
	}
	c.log.Info("member removed", "name", name)
	return c.removeNode(ctx, name)
}

func (c *Coordinator) roster(context.Context) (Roster, error) {
	authority, err := c.authority()
	if err != nil {
		return Roster{}, err
	}
	return Roster{append([]jetstream.Member{}, authority.Members()...), authority.ServerConfigFile()}, nil
}
