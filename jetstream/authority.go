package jetstream

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/gofrs/flock"
	"github.com/nats-io/nkeys"

	"github.com/portyard/portyard/protocol"
)

// The join files in an Authority's folder.
const (
	// OperatorFile is that of the fleet's first operator.
	OperatorFile = "operator.json"
	// CoordinatorFile exists while the store is on an external server.
	CoordinatorFile = "coordinator.json"
)

// DefaultPort is where a coordinator listens for nodes and clients.
const DefaultPort = "4222"

const (
	caFile     = "ca.pem"
	rosterFile = "members.json"
	maxMembers = 20_000
)

// Member is a holder of a join file, as the fleet knows it.
type Member struct {
	Name string `json:"name"`
	Role Role   `json:"role"`
	Key  string `json:"key"`
}

func (m Member) check() error {
	if !slices.Contains(roles, m.Role) {
		return fmt.Errorf("%q is not a role: use node, operator, submitter or enroller", m.Role)
	}
	if !nkeys.IsValidPublicUserKey(m.Key) {
		return errors.New("the key is not a public NATS user key")
	}
	return protocol.CheckName(string(m.Role), m.Name)
}

type roster struct {
	Version  int      `json:"version"`
	Endpoint Endpoint `json:"endpoint"`
	// External keeps a configuration for servers that Portyard does not run.
	External bool     `json:"external,omitempty"`
	Members  []Member `json:"members"`
}

// Authority is a fleet's CA and its list of members. One process at a time may change a folder.
type Authority struct {
	dir string
	ca  tls.Certificate

	mu       sync.Mutex
	roster   roster
	onRevoke func(Member)
}

// OpenAuthority opens a credentials folder, and creates its CA on first use.
func OpenAuthority(dir string) (*Authority, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("create the credentials folder: %w", err)
	}
	// Two commands that start together must not make a CA each.
	lock := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	if err := lock.Lock(); err != nil {
		return nil, fmt.Errorf("lock the credentials folder: %w", err)
	}
	defer lock.Close()
	a := &Authority{dir: dir, roster: roster{Version: protocol.Version}}
	fresh, err := a.readRoster()
	if err != nil {
		return nil, err
	}
	// A new CA beside old members would lock every one of them out.
	if a.ca, err = loadPair(filepath.Join(dir, caFile), fresh, newCA); err != nil {
		return nil, err
	}
	if fresh {
		a.roster.Endpoint = a.OwnEndpoint(nil)
	}
	return a, nil
}

// readRoster takes the members from the folder, unless it has no list of them yet.
func (a *Authority) readRoster() (fresh bool, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	path := filepath.Join(a.dir, rosterFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return true, nil
	}
	stored := roster{Version: protocol.Version}
	if err == nil {
		err = json.Unmarshal(text, &stored)
	}
	if err != nil {
		return false, fmt.Errorf("read %s (restore it from a backup): %w", path, err)
	}
	a.roster = stored
	return false, protocol.CheckVersion(rosterFile, stored.Version)
}

// HasAuthority reports whether a credentials folder has a fleet's members.
func HasAuthority(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, rosterFile))
	return err == nil
}

func loadPair(path string, mayCreate bool, create func() ([]byte, error)) (tls.Certificate, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) && mayCreate {
		if text, err = create(); err == nil {
			err = writePrivate(path, text)
		}
	}
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("load the fleet's certificate (restore it from a backup if it is lost): %w", err)
	}
	pair, err := tls.X509KeyPair(text, text)
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("%s is damaged (restore it from a backup): %w", path, err)
	}
	return pair, nil
}

// OwnEndpoint describes servers whose certificate is this authority's.
func (a *Authority) OwnEndpoint(servers []string) Endpoint {
	return Endpoint{Servers: servers, CA: string(certificatePEM(a.ca.Certificate[0])), ServerName: serverName}
}

// Advertise sets the endpoint that new join files get. For external servers, their configuration
// is from then on kept in the authority's folder.
func (a *Authority) Advertise(endpoint Endpoint, external bool) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	next := a.roster
	next.Endpoint, next.External = endpoint, external
	return a.save(next)
}

// Admit lets a member in. Admitting the same member again changes nothing.
func (a *Authority) Admit(member Member) (Endpoint, error) {
	if err := member.check(); err != nil {
		return Endpoint{}, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, known := range a.roster.Members {
		switch {
		case known == member:
			return a.roster.Endpoint, nil
		case known.Name == member.Name:
			return Endpoint{}, fmt.Errorf("%s already has a join file: revoke it first with `portyard node remove %[1]s`", member.Name)
		case known.Key == member.Key:
			return Endpoint{}, errors.New("another member has that key")
		}
	}
	if len(a.roster.Members) >= maxMembers {
		return Endpoint{}, fmt.Errorf("the fleet has its limit of %d members: remove some", maxMembers)
	}
	next := a.roster
	next.Members = append(slices.Clone(next.Members), member)
	return next.Endpoint, a.save(next)
}

// Issue admits a new member and returns its join file.
func (a *Authority) Issue(role Role, name string) (JoinFile, error) {
	file, member, err := NewIdentity(role, name)
	if err != nil {
		return JoinFile{}, err
	}
	file.Endpoint, err = a.Admit(member)
	return file, err
}

// Keep maintains a join file at path for a member named after its role. The key stays while it is
// valid, and is replaced once it is revoked or lost.
func (a *Authority) Keep(role Role, path string) (JoinFile, error) {
	if file, err := ReadJoinFile(path); err == nil {
		if member, err := file.Member(); err == nil && member.Role == role && slices.Contains(a.Members(), member) {
			if file.Endpoint, err = a.Admit(member); err != nil {
				return JoinFile{}, err
			}
			return file, file.Write(path)
		}
	}
	if _, err := a.Revoke(string(role)); err != nil {
		return JoinFile{}, err
	}
	file, err := a.Issue(role, string(role))
	if err != nil {
		return JoinFile{}, err
	}
	return file, file.Write(path)
}

// Revoke shuts a member out, and reports whether there was one. The embedded server drops its
// connections at once.
func (a *Authority) Revoke(name string) (bool, error) {
	a.mu.Lock()
	at := slices.IndexFunc(a.roster.Members, func(m Member) bool { return m.Name == name })
	if at < 0 {
		a.mu.Unlock()
		return false, nil
	}
	member, next, notify := a.roster.Members[at], a.roster, a.onRevoke
	next.Members = slices.Delete(slices.Clone(next.Members), at, at+1)
	err := a.save(next)
	a.mu.Unlock()
	if err == nil && notify != nil {
		notify(member)
	}
	return true, err
}

// Members returns everyone who may connect. The caller must not change the slice.
func (a *Authority) Members() []Member {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.roster.Members
}

// ServerConfigFile returns the file that external servers must load again after a change of
// members, or "" if there is none.
func (a *Authority) ServerConfigFile() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.roster.External || a.roster.Endpoint.Plain {
		return ""
	}
	return filepath.Join(a.dir, externalDir, accountsFile)
}

func (a *Authority) save(next roster) error {
	if next.External && !next.Endpoint.Plain {
		if err := a.writeServerConfig(next.Members); err != nil {
			return err
		}
	}
	if err := writePrivateJSON(filepath.Join(a.dir, rosterFile), next); err != nil {
		return err
	}
	a.roster = next
	return nil
}
