package execwatch

import (
	"encoding/binary"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// watchStarts is told of each program that starts from the containers' own mounts. An event holds its
// file open, so deleting the program hides nothing. It returns nil without the privilege.
func watchStarts(roots []string, workspace string) *Watch {
	flags := unix.FAN_CLASS_NOTIF | unix.FAN_CLOEXEC | unix.FAN_NONBLOCK | unix.FAN_UNLIMITED_QUEUE
	fd, err := unix.FanotifyInit(uint(flags), unix.O_RDONLY|unix.O_CLOEXEC|unix.O_LARGEFILE)
	if err != nil {
		return nil
	}
	marks := 0
	for _, root := range roots {
		for _, mount := range []string{"/", workspace, "/tmp", "/dev/shm"} {
			if unix.FanotifyMark(fd, unix.FAN_MARK_ADD|unix.FAN_MARK_MOUNT|unix.FAN_MARK_DONT_FOLLOW, unix.FAN_OPEN_EXEC, unix.AT_FDCWD, root+mount) == nil {
				marks++
			}
		}
	}
	if marks == 0 {
		_ = unix.Close(fd)
		return nil
	}
	// The times of files come from a clock that lags by a tick.
	since := time.Now().Add(-20 * time.Millisecond)
	return follow(fd, func(batch []byte) (found []string) {
		for len(batch) > 0 {
			var event unix.FanotifyEventMetadata
			if _, err := binary.Decode(batch, binary.NativeEndian, &event); err != nil {
				break
			}
			if batch = batch[event.Event_len:]; event.Fd >= 0 {
				found = append(found, judgeStart(int(event.Fd), workspace, since)...)
			}
		}
		return found
	})
}

// judgeStart closes the descriptor of a started program, and returns its path if it is foreign.
func judgeStart(fd int, workspace string, since time.Time) []string {
	file := os.NewFile(uintptr(fd), "program")
	defer file.Close()
	var info unix.Stat_t
	name, err := os.Readlink(fmt.Sprint("/proc/self/fd/", fd))
	if err != nil || unix.Fstat(fd, &info) != nil {
		return nil
	}
	fromImage := !strings.HasPrefix(name, workspace+"/") && time.Unix(info.Ctim.Unix()).Before(since)
	// When a package is installed, the layer links its own tool into the place of the package's.
	ofLayer := info.Nlink > 1 && strings.HasPrefix(name, "/usr/") && !strings.HasPrefix(name, "/usr/local/")
	if fromImage || ofLayer || !isForeign(file, name) {
		return nil
	}
	return []string{strings.TrimSuffix(name, " (deleted)")}
}
