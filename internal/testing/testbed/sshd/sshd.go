// Package sshd gives tests a real OpenSSH server on loopback, which logs in the test's own user.
// With this machine's emulator behind it, it stands for an emulated board.
package sshd

import (
	"crypto/ed25519"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"golang.org/x/crypto/ssh"
)

const program = "/usr/sbin/sshd"

// Server starts sshd once for each connection, as inetd would, so no port has to be guessed.
type Server struct {
	// Alias names the server in ConfigFile, which is an ssh client's configuration.
	Alias, ConfigFile string
	// KnownHosts holds the server's first key.
	KnownHosts string
	// Identity is the private key that the server accepts.
	Identity string
	User     string
	Port     int
	// WorkDir is a folder for builds.
	WorkDir string

	t   testing.TB
	dir string

	mu    sync.Mutex
	links []*relay
	down  bool
}

// Start serves until the test ends. Each setting is a line of sshd_config.
func Start(t testing.TB, settings ...string) *Server {
	t.Helper()
	if testing.Short() {
		t.Skip("needs OpenSSH's server")
	}
	account, err := user.Current()
	must(t, err)
	_, err = os.Stat(program)
	must(t, err)
	if os.Getuid() == 0 {
		must(t, os.MkdirAll("/run/sshd", 0o755))
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	dir := t.TempDir()
	s := &Server{
		Alias: "testboard", ConfigFile: filepath.Join(dir, "ssh_config"), KnownHosts: filepath.Join(dir, "known_hosts"),
		Identity: filepath.Join(dir, "identity"), User: account.Username, Port: listener.Addr().(*net.TCPAddr).Port,
		WorkDir: filepath.Join(dir, "work"), t: t, dir: dir,
	}
	s.write("authorized_keys", string(ssh.MarshalAuthorizedKey(s.newKey("identity"))))
	s.write("known_hosts", fmt.Sprintf("[127.0.0.1]:%d %s", s.Port, ssh.MarshalAuthorizedKey(s.ChangeHostKey())))
	s.write("ssh_config", s.Entry(s.Alias))
	s.write("sshd_config", strings.Join(append(settings,
		"HostKey "+filepath.Join(dir, "host_key"), "AuthorizedKeysFile "+filepath.Join(dir, "authorized_keys"),
		"AuthenticationMethods publickey", "StrictModes no", "UsePAM no", "Subsystem sftp internal-sftp", ""), "\n"))
	var serving sync.WaitGroup
	serving.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			serving.Go(func() { s.serve(conn) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		s.SetDown(true)
		serving.Wait()
	})
	return s
}

// Entry returns a Host block that reaches the server, with extra settings taking precedence.
func (s *Server) Entry(alias string, extra ...string) string {
	return strings.Join(append(append([]string{"Host " + alias}, extra...),
		"HostName 127.0.0.1", fmt.Sprint("Port ", s.Port), "User "+s.User, "IdentityFile "+s.Identity,
		"UserKnownHostsFile "+s.KnownHosts, "GlobalKnownHostsFile none", "IdentityAgent none", ""), "\n")
}

// Env returns the settings with which portyard uses the server as its board.
func (s *Server) Env() []string {
	return []string{
		"PORTYARD_SSH_HOST=" + s.Alias, "PORTYARD_SSH_CONFIG=" + s.ConfigFile,
		"PORTYARD_REMOTE_WORKDIR=" + s.WorkDir, "PORTYARD_ALLOW_EMULATED=1",
	}
}

// ChangeHostKey gives the server a new key for the connections that follow.
func (s *Server) ChangeHostKey() ssh.PublicKey { return s.newKey("host_key") }

// Cut closes every connection.
func (s *Server) Cut() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, link := range s.links {
		link.close()
	}
	s.links = nil
}

// Silence drops all that the open connections carry from now on, and tells neither end.
func (s *Server) Silence() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, link := range s.links {
		link.silent.Store(true)
	}
}

// SetDown cuts the connections and refuses new ones, or accepts them again.
func (s *Server) SetDown(down bool) {
	s.mu.Lock()
	s.down = down
	s.mu.Unlock()
	if down {
		s.Cut()
	}
}

func (s *Server) serve(client net.Conn) {
	link, theirs, err := newRelay(client)
	if err != nil {
		s.t.Error(err)
		return
	}
	s.mu.Lock()
	s.links = append(s.links, link)
	if s.down {
		link.close()
	}
	s.mu.Unlock()
	cmd := exec.Command(program, "-i", "-f", filepath.Join(s.dir, "sshd_config"), "-E", filepath.Join(s.dir, "log"))
	cmd.Stdin, cmd.Stdout = theirs, theirs
	err = cmd.Start()
	_ = theirs.Close()
	if err != nil {
		s.t.Error(err)
		return
	}
	_ = cmd.Wait() // A connection that was cut is no fault of the server's.
}

func (s *Server) newKey(name string) ssh.PublicKey {
	public, private, err := ed25519.GenerateKey(nil)
	must(s.t, err)
	block, err := ssh.MarshalPrivateKey(private, "")
	must(s.t, err)
	s.write(name, string(pem.EncodeToMemory(block)))
	key, err := ssh.NewPublicKey(public)
	must(s.t, err)
	return key
}

func (s *Server) write(name, text string) {
	must(s.t, os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o600))
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("OpenSSH's server (Debian's openssh-server): %v", err)
	}
}
