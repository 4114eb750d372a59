package daemon

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/portyard/portyard/internal/testing/faultpoint"
	"github.com/portyard/portyard/jetstream"
)

// partialPrefix starts the name of a backup that is being written. Its writer holds a lock on it.
const partialPrefix = ".portyard-partial-backup-"

// writeVerified gives a backup its name only once it has been synced and read back whole.
func writeVerified(path string, write func(io.Writer) (jetstream.BackupSummary, error)) (jetstream.BackupSummary, error) {
	removeAbandoned(filepath.Dir(path))
	file, err := os.CreateTemp(filepath.Dir(path), partialPrefix)
	if err != nil {
		return jetstream.BackupSummary{}, err
	}
	defer func() {
		_ = os.Remove(file.Name()) // It has been renamed, or the next backup removes it.
		_ = file.Close()           // It has been synced.
	}()
	_ = unix.Flock(int(file.Fd()), unix.LOCK_EX) // Where there are no locks, nobody can take it for abandoned either.
	written, err := write(file)
	if err = errors.Join(err, file.Sync()); err != nil {
		return written, err
	}
	faultpoint.Reach("backup")
	// Without the cached pages, the check reads what the disk holds.
	_ = unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED)
	if read, err := jetstream.CheckBackup(io.NewSectionReader(file, 0, 1<<62)); err != nil {
		return written, fmt.Errorf("it does not read back: %w", err)
	} else if read != written {
		return written, fmt.Errorf("it reads back as %+v, and was written as %+v", read, written)
	}
	return written, os.Rename(file.Name(), path)
}

// removeAbandoned removes what killed backups have left in a folder.
func removeAbandoned(dir string) {
	entries, _ := os.ReadDir(dir) // Creating the backup reports a bad folder.
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), partialPrefix) || !entry.Type().IsRegular() {
			continue
		}
		file, err := os.OpenFile(filepath.Join(dir, entry.Name()), os.O_RDWR, 0)
		if err != nil {
			continue
		}
		// A file that is new and empty may not have been locked yet.
		info, err := file.Stat()
		settled := err == nil && (info.Size() > 0 || time.Since(info.ModTime()) > time.Minute)
		if settled && unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil {
			_ = os.Remove(file.Name())
		}
		_ = file.Close()
	}
}
