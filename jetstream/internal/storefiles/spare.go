package storefiles

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Deleting takes room too: 30 bytes a message. The spare file holds some back for a disk that fills up.
const (
	spareFile  = "spare"
	spareBytes = 4 << 20
	// spareShare keeps the file small on a disk that has little room as it is.
	spareShare = 16
)

func (f Folder) freeBytes() int64 {
	var stat unix.Statfs_t
	if unix.Statfs(f.Dir, &stat) != nil {
		return 0
	}
	return int64(stat.Bavail) * stat.Bsize
}

// UseSpare gives up the spare file if the disk is nearly full, and returns its size. Otherwise it makes
// sure that there is one.
func (f Folder) UseSpare() (released int64) {
	if f.freeBytes() >= spareBytes {
		f.KeepSpare(0)
		return 0
	}
	path := filepath.Join(f.Dir, spareFile)
	if info, err := os.Stat(path); err == nil && os.Remove(path) == nil {
		return info.Size()
	}
	return 0
}

// KeepSpare makes the spare file, with what was released if that is still free. A store works without one.
func (f Folder) KeepSpare(released int64) {
	free := f.freeBytes()
	file, err := os.OpenFile(filepath.Join(f.Dir, spareFile), os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return
	}
	_ = unix.Fallocate(int(file.Fd()), 0, 0, min(spareBytes, max(free/spareShare, min(free, released))))
	_ = file.Close()
}
