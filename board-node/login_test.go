package boardnode

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/portyard/portyard/internal/testing/testbed/sshd"
)

func remoteOf(server *sshd.Server) Remote {
	return Remote{Host: server.Alias, ConfigFile: server.ConfigFile, WorkDir: server.WorkDir}
}

// logIn returns what the preflight makes of a login.
func logIn(t *testing.T, remote Remote) error {
	found := &inspection{}
	found.logIn(t.Context(), remote)
	found.close()
	return found.checks.Err()
}

func write(t testing.TB, file, text string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(file), 0o755))
	check(t, os.WriteFile(file, []byte(text), 0o600))
}

func read(t testing.TB, file string) string {
	t.Helper()
	content, err := os.ReadFile(file)
	check(t, err)
	return string(content)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestNewHostKeyNeedsConfirming(t *testing.T) {
	t.Parallel()
	server := sshd.Start(t)
	fingerprint := ssh.FingerprintSHA256(server.ChangeHostKey())
	write(t, server.KnownHosts, "a line that is no key")
	write(t, server.ConfigFile, server.Entry(server.Alias, "HashKnownHosts yes"))
	remote := remoteOf(server)
	wantError(t, logIn(t, remote), "PORTYARD_HOST_KEY="+fingerprint)

	remote.Confirm = func(string, string) bool { return false }
	wantError(t, logIn(t, remote), "is not known")
	remote.Confirm = func(_, shown string) bool { return shown == fingerprint }
	wantError(t, logIn(t, remote), "")

	wantError(t, logIn(t, remoteOf(server)), "")
	if output, err := exec.Command("ssh", "-F", server.ConfigFile, "-oBatchMode=yes", server.Alias, "true").CombinedOutput(); err != nil {
		t.Errorf("ssh does not accept the recorded key: %s", output)
	}
}

func TestChangedHostKeyIsRefused(t *testing.T) {
	t.Parallel()
	server := sshd.Start(t)
	known := read(t, server.KnownHosts)
	server.ChangeHostKey()
	write(t, server.ConfigFile, server.Entry(server.Alias, "StrictHostKeyChecking no"))
	remote := remoteOf(server)
	remote.Confirm = func(string, string) bool { return true }
	wantError(t, logIn(t, remote), "has changed")
	if read(t, server.KnownHosts) != known {
		t.Error("known_hosts was altered")
	}
}

func TestKnownKeyIsPreferredToTheServersOthers(t *testing.T) {
	t.Parallel()
	key := filepath.Join(t.TempDir(), "ecdsa")
	server := sshd.Start(t, "HostKey "+key)
	check(t, exec.Command("ssh-keygen", "-q", "-t", "ecdsa", "-N", "", "-f", key).Run())
	wantError(t, logIn(t, remoteOf(server)), "")
	write(t, server.KnownHosts, fmt.Sprintf("[127.0.0.1]:%d %s", server.Port, read(t, key+".pub")))
	wantError(t, logIn(t, remoteOf(server)), "")
}

func TestJumpHosts(t *testing.T) {
	t.Parallel()
	first, second, board := sshd.Start(t), sshd.Start(t), sshd.Start(t)
	jumps := first.Entry("first") + second.Entry("second")
	for _, way := range []string{"ProxyJump first,second", "ProxyCommand ssh -F " + board.ConfigFile + " -oBatchMode=yes -W %h:%p second"} {
		write(t, board.ConfigFile, jumps+board.Entry(board.Alias, way))
		second.SetDown(false)
		wantError(t, logIn(t, remoteOf(board)), "")
		second.SetDown(true)
		wantError(t, logIn(t, remoteOf(board)), "log in to")
	}
	write(t, board.ConfigFile, jumps+board.Entry(board.Alias, "ProxyJump first"))
	first.ChangeHostKey()
	wantError(t, logIn(t, remoteOf(board)), fmt.Sprintf("[127.0.0.1]:%d has changed", first.Port))
}

func TestKeysThatCannotBeUsed(t *testing.T) {
	t.Parallel()
	server := sshd.Start(t)
	private, err := ssh.ParseRawPrivateKey([]byte(read(t, server.Identity)))
	check(t, err)

	stranger := remoteOf(server)
	stranger.IdentityFile = sshd.Start(t).Identity
	wantError(t, logIn(t, stranger), "accepted no key")
	stranger.IdentityFile += ".missing"
	wantError(t, logIn(t, stranger), "no such file")

	check(t, os.Chmod(server.Identity, 0o644))
	wantError(t, logIn(t, remoteOf(server)), "chmod 600")
	check(t, os.Chmod(server.Identity, 0o600))
	check(t, exec.Command("ssh-keygen", "-q", "-p", "-a", "1", "-N", "a passphrase", "-f", server.Identity).Run())
	wantError(t, logIn(t, remoteOf(server)), "ssh-add")

	keyring := agent.NewKeyring()
	check(t, keyring.Add(agent.AddedKey{PrivateKey: private}))
	listener, err := net.Listen("unix", filepath.Join(t.TempDir(), "agent"))
	check(t, err)
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() { _ = agent.ServeAgent(keyring, conn) }()
		}
	}()
	write(t, server.ConfigFile, server.Entry(server.Alias, "IdentityAgent "+listener.Addr().String(), "IdentitiesOnly yes"))
	wantError(t, logIn(t, remoteOf(server)), "")
}

func TestTalkativeShellIsFoundOut(t *testing.T) {
	t.Parallel()
	server := sshd.Start(t, `ForceCommand echo Welcome; eval "$SSH_ORIGINAL_COMMAND"`)
	if err := logIn(t, remoteOf(server)); err == nil || !strings.Contains(err.Error(), `prints "Welcome\n"`) {
		t.Errorf("got %v", err)
	}
}
