package jetstream

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/portyard/portyard/internal/base/wait"
)

// socket relays a private Unix socket to in-process connections of the server.
type socket struct {
	path     string
	listener *net.UnixListener
	cancel   context.CancelFunc
	relays   sync.WaitGroup
}

// serveSocket replaces whatever is at path, so the caller must hold the store's lock.
func serveSocket(path string, connect func() (net.Conn, error)) (*socket, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	listener, err := atSocket(path, func(address *net.UnixAddr) (*net.UnixListener, error) {
		return net.ListenUnix("unix", address)
	})
	if err != nil {
		return nil, fmt.Errorf("listen on %s: %w", path, err)
	}
	listener.SetUnlinkOnClose(false)
	ctx, cancel := context.WithCancel(context.Background())
	s := &socket{path: path, listener: listener, cancel: cancel}
	if err := os.Chmod(path, 0o600); err != nil {
		s.close()
		return nil, err
	}
	s.relays.Go(func() {
		for ctx.Err() == nil {
			peer, err := listener.AcceptUnix()
			if err != nil {
				wait.For(ctx, 50*time.Millisecond)
				continue
			}
			s.relays.Go(func() { relay(ctx, peer, connect) })
		}
	})
	return s, nil
}

func (s *socket) close() {
	s.cancel()
	_ = s.listener.Close()
	s.relays.Wait()
	_ = os.Remove(s.path)
}

func relay(ctx context.Context, peer *net.UnixConn, connect func() (net.Conn, error)) {
	defer peer.Close()
	if !sameUser(peer) {
		return
	}
	inner, err := connect()
	if err != nil {
		return
	}
	hangUp := func() {
		_ = inner.Close()
		_ = peer.Close()
	}
	defer context.AfterFunc(ctx, hangUp)()
	var copies sync.WaitGroup
	for _, pair := range [][2]net.Conn{{inner, peer}, {peer, inner}} {
		copies.Go(func() {
			_, _ = io.Copy(pair[0], pair[1]) // Either side hanging up ends the relay.
			hangUp()
		})
	}
	copies.Wait()
}

// sameUser closes the gap between creating the socket and restricting its mode.
func sameUser(peer *net.UnixConn) bool {
	raw, err := peer.SyscallConn()
	if err != nil {
		return false
	}
	allowed := false
	err = raw.Control(func(fd uintptr) {
		credentials, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
		allowed = err == nil && (credentials.Uid == 0 || int(credentials.Uid) == os.Geteuid())
	})
	return err == nil && allowed
}

// atSocket gives use an address for path, going through the open folder when the path is too long
// for a socket address.
func atSocket[T any](path string, use func(*net.UnixAddr) (T, error)) (T, error) {
	if len(path) >= len(unix.RawSockaddrUnix{}.Path) {
		dir, err := os.Open(filepath.Dir(path))
		if err != nil {
			var none T
			return none, err
		}
		defer dir.Close()
		path = fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), filepath.Base(path))
	}
	return use(&net.UnixAddr{Net: "unix", Name: path})
}

// socketDialer is a nats.CustomDialer that ignores the address it is given.
type socketDialer string

func (path socketDialer) Dial(string, string) (net.Conn, error) {
	return atSocket(string(path), func(address *net.UnixAddr) (net.Conn, error) {
		return net.Dial("unix", address.Name)
	})
}
