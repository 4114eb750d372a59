package boardnode

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/portyard/portyard/internal/base/wait"
)

const (
	connectTimeout = 20 * time.Second
	loginTimeout   = time.Minute
)

// refusal is a failure to log in that needs a person, so trying again is no use.
type refusal struct{ problem, remedy string }

func (r *refusal) Error() string { return r.problem + "; " + r.remedy }

// dial logs in along a route. Closing the client closes every hop. A machine that cannot be
// reached is tried twice.
func dial(ctx context.Context, route []hop, confirm func(host, fingerprint string) bool) (*ssh.Client, error) {
	client, err := dialOnce(ctx, route, confirm)
	if _, refused := errors.AsType[*refusal](err); err == nil || refused || !wait.For(ctx, time.Second) {
		return client, err
	}
	return dialOnce(ctx, route, confirm)
}

func dialOnce(ctx context.Context, route []hop, confirm func(host, fingerprint string) bool) (*ssh.Client, error) {
	var client *ssh.Client
	for _, next := range route {
		conn, err := connect(ctx, client, next)
		if err != nil {
			return nil, fmt.Errorf("reach %s: %w", next.address(), err)
		}
		if client, err = login(ctx, conn, next, confirm); err != nil {
			_ = conn.Close()
			return nil, fmt.Errorf("log in to %s@%s: %w", next.get("user"), next.address(), err)
		}
	}
	return client, nil
}

// connect opens a stream to a machine. It takes over the jump host's client, if there is one.
func connect(ctx context.Context, jump *ssh.Client, to hop) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	switch {
	case jump != nil:
		conn, err := jump.DialContext(ctx, "tcp", to.address())
		if err != nil {
			_ = jump.Close()
			return nil, err
		}
		return tunnel{conn, jump.Close}, nil
	case to.get("proxycommand") != "":
		return startProxy(to.expand(to.get("proxycommand")))
	default:
		return new(net.Dialer).DialContext(ctx, "tcp", to.address())
	}
}

// tunnel is a connection that ends with whatever carries it.
type tunnel struct {
	net.Conn
	closeCarrier func() error
}

// Close ends the carrier first, which cannot block on a dead link.
func (t tunnel) Close() error {
	err := t.closeCarrier()
	_ = t.Conn.Close()
	return err
}

func startProxy(command string) (net.Conn, error) {
	ours, theirs := net.Pipe()
	cmd := exec.Command("/bin/sh", "-c", "exec "+command)
	// In a group of its own, the proxy outlives Ctrl-C for as long as the board needs tidying.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Stdout = theirs
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() { _, _ = io.Copy(input, theirs) }()
	go func() {
		_ = cmd.Wait()
		_ = theirs.Close()
	}()
	return tunnel{ours, cmd.Process.Kill}, nil
}

func login(ctx context.Context, conn net.Conn, to hop, confirm func(host, fingerprint string) bool) (*ssh.Client, error) {
	// The library times no handshake, and tunnels take no deadlines, so both end by closing.
	abort := func() { _ = conn.Close() }
	defer context.AfterFunc(ctx, abort)()
	var timedOut atomic.Bool
	deadline := time.AfterFunc(loginTimeout, func() {
		timedOut.Store(true)
		abort()
	})
	defer deadline.Stop()
	keys, err := loadHostKeys(to, func(host, fingerprint string) bool {
		deadline.Stop()
		defer deadline.Reset(loginTimeout)
		return confirm != nil && confirm(host, fingerprint)
	})
	if err != nil {
		return nil, err
	}
	own := loadIdentities(to)
	defer own.close()
	// The check runs again at each change of session keys, when the key has been accepted.
	var accepted string
	link, channels, requests, err := ssh.NewClientConn(conn, to.address(), &ssh.ClientConfig{
		// Few boards have AES instructions, so ChaCha20 comes first.
		Config:            ssh.Config{Ciphers: append([]string{ssh.CipherChaCha20Poly1305}, ssh.SupportedAlgorithms().Ciphers...)},
		User:              to.get("user"),
		Auth:              []ssh.AuthMethod{ssh.PublicKeys(own.signers...)},
		HostKeyAlgorithms: keys.algorithms(),
		HostKeyCallback: func(host string, address net.Addr, key ssh.PublicKey) error {
			if accepted == string(key.Marshal()) {
				return nil
			}
			if accepted != "" {
				return errors.New("the host key changed during the connection")
			}
			err := keys.check(host, address, key)
			if err == nil {
				accepted = string(key.Marshal())
			}
			return err
		},
	})
	switch {
	case err == nil:
		return ssh.NewClient(link, channels, requests), nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case strings.Contains(err.Error(), "unable to authenticate"), strings.Contains(err.Error(), "authentication failures"):
		return nil, &refusal{fmt.Sprintf("%s accepted no key for %s", to.address(), to.get("user")), own.remedy(to)}
	case timedOut.Load():
		return nil, fmt.Errorf("no answer within %s", loginTimeout)
	}
	return nil, err
}
