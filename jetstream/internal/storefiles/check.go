// Package storefiles checks and mends the files of the embedded NATS server before it opens them.
//
// Left to itself, the server cuts a block off at its first bad message, and passes over a stream whose
// settings fail their checksum. So Mend goes first. It corrects a message if one byte is wrong, and else
// takes out that message alone. Checksums cannot show that a file has lost its end; the seal of a clean
// stop and the marks of acknowledged writes do.
//
// The layout is that of nats-server 2.15, without encryption or compression. The tests of package
// jetstream run against the real server, and fail if it changes.
package storefiles

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const (
	streamsFolder = "jetstream/$G/streams"
	settingsFile  = "meta.inf"
	settingsSum   = "meta.sum"
	blocksFolder  = "msgs"
	indexFile     = blocksFolder + "/index.db"

	pageBytes = 4096
)

// Folder is the folder of a store.
type Folder struct {
	Dir string
	// Settings returns the content of a stream's meta.inf, or nil for a stream that is not Portyard's.
	Settings func(stream string) []byte
	// Queue is emptied at each start. What Staging loses is sent again.
	Queue, Staging string
}

// Mend makes the files fit for the server, and returns the damage that it met, which it also adds to the
// log. The caller holds the store's lock.
func (f Folder) Mend() ([]Damage, error) {
	c := &checker{Folder: f, mend: true, seals: f.readSeals(), began: time.Now().UTC()}
	if err := c.checkStreams(); err != nil {
		return c.found, err
	}
	return c.found, errors.Join(f.unseal(), f.emptyQueue())
}

// Inspect reads the files of some streams, or of all, and changes nothing. With open set, a server is
// writing to them, so only checksums are judged.
func (f Folder) Inspect(open bool, streams ...string) ([]Damage, error) {
	c := &checker{Folder: f, open: open, only: streams, began: time.Now().UTC()}
	if !open {
		c.seals = f.readSeals()
	}
	err := c.checkStreams()
	return c.found, err
}

func (f Folder) path(stream, file string) string {
	return filepath.Join(f.Dir, streamsFolder, stream, file)
}

// emptyQueue drops the offers and the consumers' state, which has no checksum.
func (f Folder) emptyQueue() error {
	for _, folder := range []string{blocksFolder, "obs", "__new_msgs__"} {
		for _, name := range namesIn(f.path(f.Queue, folder)) {
			if err := os.RemoveAll(f.path(f.Queue, filepath.Join(folder, name))); err != nil {
				return err
			}
		}
	}
	return nil
}

// namesIn lists a folder. One that cannot be read is empty here, and the server will say why.
func namesIn(dir string) []string {
	entries, _ := os.ReadDir(dir)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// checker is one pass over the files.
type checker struct {
	Folder
	mend, open bool
	only       []string
	seals      map[string]seal
	began      time.Time
	found      []Damage
	buffer     bytes.Buffer
}

func (c *checker) checkStreams() error {
	streams := slices.Concat(namesIn(c.path("", "")), namesIn(filepath.Join(c.Dir, marksFolder)))
	slices.Sort(streams)
	for _, stream := range slices.Compact(streams) {
		if c.Settings(stream) == nil || (c.only != nil && !slices.Contains(c.only, stream)) {
			continue
		}
		err := c.checkSettings(stream)
		if err == nil && stream != c.Queue {
			err = c.checkMessages(stream)
		}
		if err != nil {
			return fmt.Errorf("check %s: %w", c.path(stream, ""), err)
		}
	}
	return nil
}

func checksumOf(key string, content []byte) []byte {
	checksum := newChecksum(key)
	checksum.Write(content)
	return checksum.Sum(nil)
}

func (c *checker) checkSettings(stream string) error {
	settings, settingsErr := os.ReadFile(c.path(stream, settingsFile))
	sum, sumErr := os.ReadFile(c.path(stream, settingsSum))
	if err := errors.Join(unlessMissing(settingsErr), unlessMissing(sumErr)); err != nil {
		return err
	}
	// An open server may be between the two files, and has no need of them.
	if c.open || hex.EncodeToString(checksumOf(stream, settings)) == string(sum) {
		return nil
	}
	if err := c.report(stream, settingsFile, false, "the stream's settings do not match "+settingsSum); err != nil {
		return err
	}
	settings = c.Settings(stream)
	return errors.Join(c.keepAside(stream, settingsSum), c.replace(stream, settingsFile, settings),
		c.replace(stream, settingsSum, hex.AppendEncode(nil, checksumOf(stream, settings))))
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// checkIndex returns the checksum of a sound index.
func (c *checker) checkIndex(stream string) ([]byte, error) {
	index, err := os.ReadFile(c.path(stream, indexFile))
	if err != nil {
		return nil, unlessMissing(err)
	}
	end := max(0, len(index)-checksumBytes)
	if bytes.Equal(checksumOf(stream, index[:end]), index[end:]) {
		return index[end:], nil
	}
	// The server writes the index in place, and a full disk or a kill stops that at the end of a page.
	sealed, stopped := c.seals[stream]
	if c.open || (len(index)%pageBytes == 0 && (!stopped || bytes.Equal(sealed.Index, tailOf(c.path(stream, indexFile))))) {
		return nil, c.dropIndex(stream)
	}
	if err := c.report(stream, indexFile, false, "the index does not match its checksum"); err != nil {
		return nil, err
	}
	return nil, c.dropIndex(stream)
}

// dropIndex has the server work the index out from the blocks.
func (c *checker) dropIndex(stream string) error {
	if !c.mend {
		return nil
	}
	return unlessMissing(os.Remove(c.path(stream, indexFile)))
}

// report keeps the file and logs its damage before anything is changed, so that a crash hides nothing.
func (c *checker) report(stream, file string, lost bool, problem string) error {
	damage := Damage{At: c.began, Where: filepath.Join(stream, file), Problem: problem, Lost: lost, Mended: c.mend && !lost}
	if !c.mend {
		c.found = append(c.found, damage)
		return nil
	}
	err := c.keepAside(stream, file)
	if _, missing := os.Stat(c.asidePath(stream, file)); missing == nil {
		damage.KeptAs = c.asidePath(stream, file)
	}
	c.found = append(c.found, damage)
	if err = errors.Join(err, c.Log(damage)); err != nil {
		return fmt.Errorf("%s is damaged, and cannot be set aside: %w", file, err)
	}
	return nil
}

func (c *checker) asidePath(stream, file string) string {
	return filepath.Join(c.Dir, asideFolder, c.began.Format(asideTime), stream, filepath.Base(file))
}

func (c *checker) keepAside(stream, file string) error {
	if !c.mend {
		return nil
	}
	content, err := os.ReadFile(c.path(stream, file))
	if err != nil {
		return unlessMissing(err)
	}
	if _, err := os.Stat(c.asidePath(stream, file)); err == nil {
		return nil
	}
	return writeFile(c.asidePath(stream, file), content)
}

func (c *checker) replace(stream, file string, content []byte) error {
	if !c.mend {
		return nil
	}
	if len(content) == 0 {
		return os.Remove(c.path(stream, file))
	}
	return writeFile(c.path(stream, file), content)
}
