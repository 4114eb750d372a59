package systemtest

import (
	"net"
	"sync"
	"testing"
)

// link is a node's cable to the coordinator. While it is cut, bytes wait and nobody is told.
type link struct {
	address string

	mu          sync.Mutex
	changed     *sync.Cond
	cut         bool
	waiting     int
	connections []net.Conn
}

func newLink(t *testing.T, server string) *link {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	l := &link{address: listener.Addr().String()}
	l.changed = sync.NewCond(&l.mu)
	t.Cleanup(func() {
		_ = listener.Close()
		l.mend(true)
	})
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", server)
			if err != nil {
				_ = near.Close()
				continue
			}
			l.mu.Lock()
			l.connections = append(l.connections, near, far)
			l.mu.Unlock()
			go l.carry(near, far)
			go l.carry(far, near)
		}
	}()
	return l
}

func (l *link) carry(from, to net.Conn) {
	defer func() { _ = to.Close() }()
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		l.mu.Lock()
		for l.waiting++; l.cut; {
			l.changed.Wait()
		}
		l.waiting--
		l.mu.Unlock()
		if _, writeErr := to.Write(buffer[:n]); err != nil || writeErr != nil {
			return
		}
	}
}

func (l *link) sever() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cut = true
}

func (l *link) holdsTraffic() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.waiting > 0
}

// mend delivers what waited, late, or with reset loses it and ends the connections.
func (l *link) mend(reset bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if reset {
		for _, connection := range l.connections {
			_ = connection.Close()
		}
		l.connections = nil
	}
	l.cut = false
	l.changed.Broadcast()
}
