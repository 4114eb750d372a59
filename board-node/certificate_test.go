package boardnode

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/portyard/portyard/internal/testing/testbed/sshd"
)

func TestABoardThatTrustsOnlyCertificates(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("KEYS", dir)
	authority, key := filepath.Join(dir, "authority"), filepath.Join(dir, fmt.Sprint("key", os.Getuid()))
	for _, file := range []string{authority, key} {
		check(t, exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", file).Run())
	}
	server := sshd.Start(t, "TrustedUserCAKeys "+authority+".pub")
	check(t, os.Remove(server.Identity))
	check(t, exec.Command("ssh-keygen", "-q", "-s", authority, "-I", "test", "-n", server.User, key+".pub").Run())
	private, err := ssh.ParseRawPrivateKey([]byte(read(t, key)))
	check(t, err)
	keyring := agent.NewKeyring()
	check(t, keyring.Add(agent.AddedKey{PrivateKey: private}))
	listener, err := net.Listen("unix", filepath.Join(dir, "agent"))
	check(t, err)
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() { _ = agent.ServeAgent(keyring, conn) }()
		}
	}()
	try := func(name, want string, settings ...string) {
		t.Run(name, func(t *testing.T) {
			settings = append(settings, "IdentityAgent "+listener.Addr().String(), "IdentitiesOnly yes", "IdentityFile ${KEYS}/key%i")
			write(t, server.ConfigFile, server.Entry(server.Alias, settings...))
			wantError(t, logIn(t, remoteOf(server)), want)
		})
	}
	try("beside a key that the agent holds", "")
	moved := filepath.Join(dir, "elsewhere")
	check(t, os.Rename(key+"-cert.pub", moved))
	try("nowhere", "accepted no key")
	try("in CertificateFile", "", "CertificateFile "+moved)
	check(t, keyring.Add(agent.AddedKey{PrivateKey: private, Certificate: readPublicKey(moved).(*ssh.Certificate)}))
	try("in the agent", "")
}
