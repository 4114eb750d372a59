package jetstream

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/portyard/portyard/protocol"
)

// A backup is a tar.zst of these entries, in this order. It holds records and objects, not the
// server's files, so it restores to any server or cluster. The queue is rebuilt from the records.
const (
	backupHead        = "portyard-backup.json"
	backupCredentials = "credentials"
	backupRecords     = "records"
	backupObjects     = "objects"
	backupTail        = "summary.json"

	bucketStreamPrefix = "KV_portyard-"
	// maxBufferedObject is the size up to which a backup holds an object in memory while it checks it.
	maxBufferedObject = 32 << 20
)

// BackupSummary counts what a backup holds.
type BackupSummary struct {
	Version     int       `json:"version"`
	CreatedAt   time.Time `json:"created_at"`
	Credentials int       `json:"credentials"`
	Records     int       `json:"records"`
	Objects     int       `json:"objects"`
	ObjectBytes int64     `json:"object_bytes"`
	// LeftOut counts the records and objects that were too damaged to save.
	LeftOut int `json:"left_out,omitempty"`
}

// BackupConfig says what goes into a backup.
type BackupConfig struct {
	// Credentials is an Authority's folder, which need not exist.
	Credentials string
	// First names the buckets to read before the others, for a store that is changing.
	First []string
	// Omit, when set, is called once the records are saved, and names the objects to leave out.
	Omit func() (map[string]bool, error)
	// OnLeftOut, when set, is told of each record or object that is too damaged to save.
	OnLeftOut func(Damage)
}

type backupWriter struct {
	archive   *tar.Writer
	summary   BackupSummary
	onLeftOut func(Damage)
}

func (w *backupWriter) leaveOut(where, problem string) {
	w.summary.LeftOut++
	if w.onLeftOut != nil {
		w.onLeftOut(Damage{At: time.Now().UTC(), Where: where, Problem: problem, Lost: true})
	}
}

// Backup writes the store to out. It may run beside a coordinator.
func (s *Store) Backup(ctx context.Context, out io.Writer, config BackupConfig) (BackupSummary, error) {
	// Most bytes are outputs, which are compressed already.
	compressor, err := zstd.NewWriter(out, zstd.WithEncoderLevel(zstd.SpeedFastest))
	if err != nil {
		return BackupSummary{}, err
	}
	w := &backupWriter{archive: tar.NewWriter(compressor), onLeftOut: config.OnLeftOut}
	w.summary = BackupSummary{Version: protocol.Version, CreatedAt: time.Now().UTC()}
	err = s.writeBackup(ctx, w, config)
	if err == nil {
		err = w.archive.Close()
	}
	return w.summary, errors.Join(err, compressor.Close())
}

func (s *Store) writeBackup(ctx context.Context, w *backupWriter, config BackupConfig) error {
	if err := w.addSummary(backupHead); err != nil {
		return err
	}
	if err := w.addCredentials(config.Credentials); err != nil {
		return fmt.Errorf("save the credentials: %w", err)
	}
	names, err := s.bucketNames(ctx)
	if err != nil {
		return err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return slices.Contains(config.First, name) })
	for _, name := range slices.Concat(config.First, names) {
		if err := s.backUpBucket(ctx, w, name); err != nil {
			return fmt.Errorf("save the %s records: %w", name, err)
		}
	}
	// Objects come last and never change, so every one that a saved record names is there.
	if err := s.backUpObjects(ctx, w, config.Omit); err != nil {
		return fmt.Errorf("save the objects: %w", err)
	}
	return w.addSummary(backupTail)
}

func (s *Store) bucketNames(ctx context.Context) ([]string, error) {
	var reply struct{ Streams []string }
	if err := s.conn.askLeader(ctx, "STREAM.NAMES", map[string]any{"subject": "$KV.>"}, &reply); err != nil {
		return nil, err
	}
	var names []string
	for _, stream := range reply.Streams {
		if name, ours := strings.CutPrefix(stream, bucketStreamPrefix); ours {
			names = append(names, name)
		}
	}
	return names, nil
}

func (s *Store) backUpBucket(ctx context.Context, w *backupWriter, name string) error {
	bucket, err := s.Bucket(ctx, name)
	if err != nil {
		return err
	}
	unreadable, err := bucket.each(ctx, ">", func(record Record) error {
		w.summary.Records++
		return w.addBytes(path.Join(backupRecords, name, record.Key), record.data)
	})
	for _, subject := range unreadable {
		w.leaveOut(describeSubject(subject), unreadableProblem)
	}
	return err
}

func (s *Store) backUpObjects(ctx context.Context, w *backupWriter, omit func() (map[string]bool, error)) error {
	objects, unreadable, err := s.Objects.list(ctx)
	for _, subject := range unreadable {
		w.leaveOut(describeSubject(subject), unreadableProblem)
	}
	var omitted map[string]bool
	if err == nil && omit != nil {
		omitted, err = omit()
	}
	if err != nil {
		return err
	}
	for _, object := range objects {
		if omitted[object.Name] {
			continue
		}
		var content io.Reader
		err := Persist(ctx, 2*electionPatience, func() (err error) {
			content, err = s.Objects.openVerified(ctx, object.Object)
			return err
		})
		switch {
		case errors.Is(err, ErrNotFound): // Retention has removed it since the listing.
		case errors.Is(err, ErrDamaged):
			w.leaveOut("object "+object.Name, damagedObjectProblem)
		case err != nil:
			return err
		default:
			if err := w.add(path.Join(backupObjects, object.SHA256), object.Size, content); err != nil {
				return err
			}
			w.summary.Objects++
			w.summary.ObjectBytes += object.Size
		}
	}
	return nil
}

// openVerified checks an object before it is read, as an entry of the archive cannot be taken back.
func (o *Objects) openVerified(ctx context.Context, object protocol.Object) (io.Reader, error) {
	defer o.lock(object.Name)()
	if object.Size > maxBufferedObject {
		return o.Open(ctx, object), o.verifyLocked(ctx, object, nil)
	}
	content := bytes.NewBuffer(make([]byte, 0, object.Size+bytes.MinRead))
	return content, o.verifyLocked(ctx, object, content)
}

func (w *backupWriter) addCredentials(dir string) error {
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	folder := os.DirFS(dir)
	return fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || strings.HasPrefix(entry.Name(), ".") {
			return err
		}
		content, err := fs.ReadFile(folder, name)
		if err != nil {
			return err
		}
		w.summary.Credentials++
		return w.addBytes(path.Join(backupCredentials, name), content)
	})
}

func (w *backupWriter) addSummary(name string) error {
	text, err := json.Marshal(w.summary)
	if err != nil {
		return err
	}
	return w.addBytes(name, text)
}

func (w *backupWriter) addBytes(name string, content []byte) error {
	return w.add(name, int64(len(content)), bytes.NewReader(content))
}

func (w *backupWriter) add(name string, size int64, content io.Reader) error {
	if err := w.archive.WriteHeader(&tar.Header{Name: name, Size: size, Mode: 0o600, ModTime: w.summary.CreatedAt}); err != nil {
		return err
	}
	_, err := io.Copy(w.archive, content)
	return err
}
