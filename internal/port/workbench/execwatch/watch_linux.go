package execwatch

import (
	"os"

	"golang.org/x/sys/unix"
)

// Start watches the container that sees the folder local at inBox, and that has run no package's code
// yet. It returns nil on a board, and where the kernel offers no way to watch.
func Start(local, inBox string) *Watch {
	if len(hostMachines) == 0 {
		return nil
	}
	roots := rootsOf(local, inBox)
	if w := watchStarts(roots, inBox); w != nil {
		return w
	}
	return watchWrites(roots, local, inBox)
}

// follow handles the events of a descriptor that does not block, until Close.
func follow(fd int, handle func(batch []byte) []string) *Watch {
	w := &Watch{events: os.NewFile(uintptr(fd), "events"), handle: handle, done: make(chan struct{})}
	go func() {
		defer close(w.done)
		if conn, err := w.events.SyscallConn(); err == nil {
			_ = conn.Read(func(fd uintptr) bool { w.drain(fd); return false }) // it ends with Close
		}
	}()
	return w
}

func (w *Watch) drain(fd uintptr) {
	w.mu.Lock()
	defer w.mu.Unlock()
	var batch [4096]byte
	for {
		n, err := unix.Read(int(fd), batch[:])
		if err != nil || n == 0 {
			return
		}
		if found := w.handle(batch[:n]); len(found) > 0 && w.first == "" {
			w.first = found[0]
		}
	}
}

// First returns the container's path of the first foreign program that it has run, or nothing.
func (w *Watch) First() string {
	if w == nil {
		return ""
	}
	if conn, err := w.events.SyscallConn(); err == nil {
		_ = conn.Control(w.drain) // after Close, what was seen before stands
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.first
}
