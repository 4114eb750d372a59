package report

import (
	"archive/zip"
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/portyard/portyard/internal/base/fileutil"
	"github.com/portyard/portyard/protocol"
)

// document is a small file that is rendered in memory. A zero mode is 0644.
type document struct {
	name    string
	content []byte
	mode    fs.FileMode
}

func (d document) writeIn(dir string) error {
	return replaceFile(filepath.Join(dir, d.name), cmp.Or(d.mode, 0o644), fileutil.Bytes(d.content))
}

// inFolder calls create, and again after making the folder if that was missing. Most folders exist,
// and a long list has thousands of files.
func inFolder(path string, create func() error) error {
	err := create()
	if errors.Is(err, fs.ErrNotExist) {
		if err = os.MkdirAll(filepath.Dir(path), 0o755); err == nil {
			err = create()
		}
	}
	return err
}

func replaceFile(path string, mode fs.FileMode, write func(io.Writer) error) error {
	if err := fileutil.ReplaceUnsynced(path, mode, write); err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	return nil
}

// appendFile adds to a log, which starts with header when it is new.
func appendFile(path, header string, content []byte) error {
	var file *os.File
	err := inFolder(path, func() (err error) {
		file, err = os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
		return err
	})
	if err != nil {
		return err
	}
	if info, err := file.Stat(); err == nil && info.Size() == 0 {
		content = append([]byte(header), content...)
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}

// maxSharedLog is the size past which a log that every run adds to starts anew.
const maxSharedLog = 4 << 20

// rotate renames a log that has grown too large to NAME.old.
func rotate(path string) error {
	if info, err := os.Stat(path); err == nil && info.Size() > maxSharedLog {
		return os.Rename(path, path+".old")
	}
	return nil
}

// share makes to the same file as from: a hard link, or a copy where there can be none.
func share(from, to string) error {
	if source, err := os.Stat(from); err != nil {
		return err
	} else if existing, err := os.Stat(to); err == nil && os.SameFile(source, existing) {
		return nil
	}
	temporary := fmt.Sprintf("%s.%d.part", to, os.Getpid())
	if inFolder(to, func() error { return os.Link(from, temporary) }) == nil {
		return os.Rename(temporary, to)
	}
	file, err := os.Open(from)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	return replaceFile(to, 0o644, func(w io.Writer) error {
		_, err := io.Copy(w, file)
		return err
	})
}

// writeZipFile writes a zip as NAME.zip.part and renames it. If another try's zip has the name, a
// number is added; if this try's has, it is kept.
func writeZipFile(wanted string, port Port, write func(io.Writer) error) (string, error) {
	if err := os.MkdirAll(filepath.Dir(wanted), 0o755); err != nil {
		return "", err
	}
	for number := 0; ; number++ {
		path := wanted
		if number > 0 {
			path = fmt.Sprintf("%s.%d.zip", strings.TrimSuffix(wanted, ".zip"), number)
		}
		if fileutil.Exists(path) {
			if isZipOf(path, port) {
				return path, nil
			}
			continue
		}
		if written, err := writePart(path, write); written || err != nil {
			return path, err
		}
	}
}

// writePart reports false when someone else is writing path. The lock tells their part file from
// one that a killed process left.
func writePart(path string, write func(io.Writer) error) (bool, error) {
	part, err := os.OpenFile(path+".part", os.O_WRONLY|os.O_CREATE, 0o644)
	if err != nil {
		return false, err
	}
	defer func() { _ = part.Close() }() // Sync has reported any failure to write.
	if errors.Is(syscall.Flock(int(part.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
		return false, nil
	}
	if fileutil.Exists(path) {
		_ = os.Remove(part.Name())
		return false, nil
	}
	buffered := bufio.NewWriterSize(part, 256<<10)
	if err = part.Truncate(0); err == nil {
		err = write(buffered)
	}
	if err = cmp.Or(err, buffered.Flush(), part.Sync()); err != nil {
		_ = os.Remove(part.Name())
		return false, err
	}
	return true, os.Rename(part.Name(), path)
}

// zipComment says which try a zip was written for, and of which stored result.
func zipComment(port Port) string {
	return port.identity() + "\n" + cmp.Or(port.Job.Result, &protocol.Object{}).SHA256
}

// isZipOf reports whether a zip was written for the port's try, or for the build that stands in for it.
func isZipOf(path string, port Port) bool {
	reader, err := zip.OpenReader(path)
	if err != nil {
		return false
	}
	defer func() { _ = reader.Close() }()
	identity, result, _ := strings.Cut(reader.Comment, "\n")
	job := port.Job
	return identity == port.identity() || (job.Cached || job.Restored) && job.Result != nil && result == job.Result.SHA256
}
