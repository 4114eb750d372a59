package sshd

import (
	"net"
	"os"
	"sync/atomic"
	"syscall"
)

// relay carries one connection to its sshd, and can fail as a network does.
type relay struct {
	client, server net.Conn
	silent         atomic.Bool
}

// newRelay also returns sshd's end.
func newRelay(client net.Conn) (*relay, *os.File, error) {
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	ours := os.NewFile(uintptr(pair[0]), "relay")
	defer ours.Close()
	server, err := net.FileConn(ours)
	if err != nil {
		return nil, nil, err
	}
	r := &relay{client: client, server: server}
	go r.carry(client, server)
	go r.carry(server, client)
	return r, os.NewFile(uintptr(pair[1]), "sshd"), nil
}

func (r *relay) carry(to, from net.Conn) {
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		if err == nil && !r.silent.Load() {
			_, err = to.Write(buffer[:n])
		}
		if err != nil {
			break
		}
	}
	if !r.silent.Load() {
		r.close()
	}
}

func (r *relay) close() {
	_ = r.client.Close()
	_ = r.server.Close()
}
