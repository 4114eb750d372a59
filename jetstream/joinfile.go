package jetstream

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/portyard/portyard/internal/base/fileutil"
	"github.com/portyard/portyard/internal/base/loopback"
	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/protocol"
)

const maxJoinFileBytes = 1 << 20

// Endpoint says where a fleet's servers are and how to recognise them.
type Endpoint struct {
	Servers []string `json:"servers"`
	// CA is PEM. ServerName, when set, is checked in place of the server's host name.
	CA         string `json:"ca,omitempty"`
	ServerName string `json:"server_name,omitempty"`
	// Plain marks an external server without TLS or keys, which may only be on loopback.
	Plain bool `json:"plain,omitempty"`
}

// JoinFile is all that a node or a client needs to reach a fleet. Its Seed is a secret.
type JoinFile struct {
	Version int    `json:"version"`
	Name    string `json:"name"`
	Role    Role   `json:"role"`
	Endpoint
	Seed string `json:"seed"`
}

// NewIdentity makes a key. The file lacks its Endpoint until an Authority has admitted the member.
func NewIdentity(role Role, name string) (JoinFile, Member, error) {
	pair, err := nkeys.CreateUser()
	if err != nil {
		return JoinFile{}, Member{}, fmt.Errorf("generate a key: %w", err)
	}
	seed, err := pair.Seed()
	if err != nil {
		return JoinFile{}, Member{}, fmt.Errorf("generate a key: %w", err)
	}
	file := JoinFile{Version: protocol.Version, Name: name, Role: role, Seed: string(seed)}
	member, err := file.Member()
	return file, member, err
}

// Member returns the public half of the file.
func (f JoinFile) Member() (Member, error) {
	pair, err := nkeys.FromSeed([]byte(f.Seed))
	if err != nil {
		return Member{}, fmt.Errorf("its key is damaged: %w", err)
	}
	key, err := pair.PublicKey()
	return Member{Name: f.Name, Role: f.Role, Key: key}, err
}

// ReadJoinFile reads and checks a join file.
func ReadJoinFile(path string) (JoinFile, error) {
	source, err := os.Open(path)
	if err != nil {
		return JoinFile{}, fmt.Errorf("read the join file: %w", err)
	}
	defer func() { _ = source.Close() }()
	text, err := io.ReadAll(io.LimitReader(source, maxJoinFileBytes))
	if err != nil {
		return JoinFile{}, fmt.Errorf("read the join file: %w", err)
	}
	var file JoinFile
	// The decoder's error is left out, as it can quote the secret.
	if json.Unmarshal(plain.DecodeBOM(text), &file) != nil || file.Seed == "" {
		return JoinFile{}, fmt.Errorf("%s is not a join file: make one with `portyard node add NAME`", path)
	}
	if err := protocol.CheckVersion(path, file.Version); err != nil {
		return JoinFile{}, err
	}
	member, err := file.Member()
	if err == nil {
		err = member.check()
	}
	if err != nil {
		return JoinFile{}, fmt.Errorf("join file %s: %w", path, err)
	}
	return file, nil
}

// Write saves the file so that only its owner can read it.
func (f JoinFile) Write(path string) error { return writePrivateJSON(path, f) }

// DialConfig says how to connect as the file's owner. Servers, if not empty, is a comma-separated
// list that replaces the file's.
func (f JoinFile) DialConfig(servers string) (DialConfig, error) {
	servers = cmp.Or(servers, strings.Join(f.Servers, ","))
	if servers == "" {
		return DialConfig{}, errors.New("the join file names no server: pass --server")
	}
	config := DialConfig{URL: servers}
	switch f.Role {
	case RoleNode:
		config.Node = f.Name
	case RoleSubmitter:
		config.Submitter = f.Name
	}
	if f.Plain {
		return config, CheckLoopback(servers)
	}
	pair, err := nkeys.FromSeed([]byte(f.Seed))
	if err != nil {
		return DialConfig{}, fmt.Errorf("the join file's key is damaged: %w", err)
	}
	key, err := pair.PublicKey()
	if err != nil {
		return DialConfig{}, fmt.Errorf("the join file's key is damaged: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM([]byte(f.CA)) {
		return DialConfig{}, errors.New("the join file's CA certificate is damaged: issue a new file with `portyard node add`")
	}
	config.Options = []nats.Option{
		nats.Secure(&tls.Config{RootCAs: roots, ServerName: f.ServerName, MinVersion: tls.VersionTLS12}),
		nats.Nkey(key, pair.Sign),
	}
	return config, nil
}

// CheckLoopback refuses a comma-separated list of servers unless all are on this machine.
func CheckLoopback(servers string) error {
	for address := range strings.SplitSeq(servers, ",") {
		address = strings.TrimSpace(address)
		if !strings.Contains(address, "://") {
			address = "nats://" + address
		}
		parsed, err := url.Parse(address)
		if err != nil {
			return errors.New("a server's address is malformed: write it as tls://HOST:PORT")
		}
		if !loopback.Is(parsed.Hostname()) {
			return fmt.Errorf("%s is not on loopback, so it needs TLS and a key", parsed.Host)
		}
	}
	return nil
}

func writePrivateJSON(path string, value any) error {
	text, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return writePrivate(path, append(text, '\n'))
}

// writePrivate replaces a file whole or not at all.
func writePrivate(path string, content []byte) error {
	// An unchanged file is left alone, so that a coordinator starts on a full disk.
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, content) {
		return nil
	}
	if err := fileutil.Replace(path, 0o600, fileutil.Bytes(content)); err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	return nil
}
