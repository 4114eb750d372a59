// Package execwatch notices when a container runs a program for the node's own CPU that its image
// did not bring. Beside QEMU such a program just works, and on a board it cannot.
//
// A node that runs as root is told of every start, by fanotify. Any other node reads the files that
// are written in the workspace and /tmp, by inotify, and can miss one that is deleted within moments.
package execwatch

import (
	"debug/buildinfo"
	"debug/elf"
	"encoding/binary"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
)

// Watch follows one container. A nil Watch sees nothing.
type Watch struct {
	events *os.File
	// handle reads one batch of events, and returns the foreign programs among them.
	handle func(batch []byte) []string
	done   chan struct{}

	mu    sync.Mutex
	first string
}

// hostMachines are those whose programs this CPU runs without an emulator.
var hostMachines = map[string][]elf.Machine{"amd64": {elf.EM_X86_64, elf.EM_386}, "arm64": {elf.EM_AARCH64, elf.EM_ARM}}[runtime.GOARCH]

// rootsOf returns the root folder of each local container that sees the folder local at inBox.
func rootsOf(local, inBox string) []string {
	want, err := os.Stat(local)
	if err != nil {
		return nil
	}
	processes, _ := filepath.Glob("/proc/[0-9]*") // the pattern is well formed
	var roots, namespaces []string
	for _, process := range processes {
		if seen, err := os.Lstat(process + "/root" + inBox); err != nil || !os.SameFile(want, seen) {
			continue
		}
		if namespace, err := os.Readlink(process + "/ns/mnt"); err == nil && !slices.Contains(namespaces, namespace) {
			roots, namespaces = append(roots, process+"/root"), append(namespaces, namespace)
		}
	}
	return roots
}

// isForeign reports whether a file, which the container knows by name, is a program for the host's CPU
// and no helper of the host-speed layer.
func isForeign(file io.ReaderAt, name string) bool {
	var header [20]byte
	if _, err := file.ReadAt(header[:], 0); err != nil || string(header[:4]) != elf.ELFMAG ||
		!slices.Contains(hostMachines, elf.Machine(binary.LittleEndian.Uint16(header[18:]))) {
		return false
	}
	if strings.HasPrefix(name, "/usr/lib/portyard/") {
		return false
	}
	// The host's go command builds or fetches some of its own tools when they are first needed.
	if !strings.Contains(name, "/go-build") && !strings.Contains(name, "/golang.org/toolchain@") {
		return true
	}
	info, err := buildinfo.Read(file)
	return err != nil || !strings.HasPrefix(info.Path, "cmd/")
}

// Close ends the watch.
func (w *Watch) Close() {
	if w != nil {
		_ = w.events.Close() // nothing was written
		<-w.done
	}
}
