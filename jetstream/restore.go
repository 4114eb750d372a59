package jetstream

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/portyard/portyard/protocol"
)

// maxBackupEntryBytes bounds every entry but an object.
const maxBackupEntryBytes = 64 << 20

// backupReader takes a backup's entries; a nil function skips its kind.
type backupReader struct {
	credential func(name string, content []byte) error
	record     func(bucket, key string, content []byte) error
	object     func(object protocol.Object, content io.Reader) error
}

// CheckBackup reads a whole backup, and fails unless it is complete and matches its hashes.
func CheckBackup(in io.Reader) (BackupSummary, error) {
	return backupReader{object: func(object protocol.Object, content io.Reader) error {
		hash := sha256.New()
		size, err := io.Copy(hash, content)
		if err != nil {
			return err
		}
		return checkContent(object, hash.Sum(nil), size)
	}}.read(in)
}

// RestoreCredentials writes a checked backup's credentials into dir.
func RestoreCredentials(in io.Reader, dir string) error {
	errPastCredentials := errors.New("past the credentials")
	_, err := backupReader{
		credential: func(name string, content []byte) error {
			path := filepath.Join(dir, name)
			if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
				return err
			}
			return writePrivate(path, content)
		},
		record: func(string, string, []byte) error { return errPastCredentials },
	}.read(in)
	if errors.Is(err, errPastCredentials) {
		return nil
	}
	return err
}

// Restore copies a checked backup's records and objects into a store that has no records.
func (s *Store) Restore(ctx context.Context, in io.Reader) error {
	if err := s.CheckEmpty(ctx); err != nil {
		return err
	}
	// A coordinator that is running would not see the records.
	if _, err := s.conn.nats.Request(holderSubject, nil, leaseTime); err == nil {
		return ErrLed
	}
	buckets := map[string]*Bucket{}
	_, err := backupReader{
		record: func(name, key string, content []byte) (err error) {
			if buckets[name] == nil {
				if buckets[name], err = s.Bucket(ctx, name); err != nil {
					return err
				}
			}
			return buckets[name].Put(ctx, key, json.RawMessage(content))
		},
		object: func(object protocol.Object, content io.Reader) error {
			_, err := s.Objects.Put(ctx, object.SHA256, object.Size, content)
			return err
		},
	}.read(in)
	return err
}

// CheckEmpty fails if the store holds any record.
func (s *Store) CheckEmpty(ctx context.Context) error {
	names, err := s.bucketNames(ctx)
	if err != nil {
		return err
	}
	for _, name := range names {
		bucket, err := s.Bucket(ctx, name)
		if err != nil {
			return err
		}
		if bucket.handle.CachedInfo().State.Msgs > 0 {
			return fmt.Errorf("the store already holds %s records: restore into a new one", name)
		}
	}
	return nil
}

func (r backupReader) read(in io.Reader) (BackupSummary, error) {
	decompressor, err := zstd.NewReader(in, zstd.WithDecoderMaxWindow(128<<20))
	if err != nil {
		return BackupSummary{}, err
	}
	defer decompressor.Close()
	archive := tar.NewReader(decompressor)
	var counted BackupSummary
	if header, err := archive.Next(); err != nil || header.Name != backupHead {
		return counted, errors.New("not a Portyard backup")
	}
	if err := ReadJSON(io.LimitReader(archive, maxBackupEntryBytes), &counted); err != nil {
		return counted, err
	}
	for {
		header, err := archive.Next()
		if err != nil {
			return counted, fmt.Errorf("the backup is cut short or damaged: %w", err)
		}
		if header.Name == backupTail {
			break
		}
		if err := r.take(header, archive, &counted); err != nil {
			return counted, fmt.Errorf("%.100q: %w", header.Name, err)
		}
	}
	var stated BackupSummary
	err = ReadJSON(io.LimitReader(archive, maxBackupEntryBytes), &stated)
	if err == nil {
		// The checksum of everything follows the last entry.
		_, err = io.Copy(io.Discard, decompressor)
	}
	if err != nil {
		return counted, fmt.Errorf("the backup is cut short or damaged: %w", err)
	}
	if counted.LeftOut = stated.LeftOut; stated != counted {
		return counted, errors.New("the backup lacks some of what its summary counts")
	}
	return counted, nil
}

func (r backupReader) take(header *tar.Header, content io.Reader, counted *BackupSummary) error {
	kind, name, _ := strings.Cut(header.Name, "/")
	if !filepath.IsLocal(name) {
		return errors.New("the entry's name leaves its folder")
	}
	if kind == backupObjects {
		counted.Objects++
		counted.ObjectBytes += header.Size
		if r.object == nil {
			return nil
		}
		return r.object(objectOf(name, header.Size), content)
	}
	if header.Size > maxBackupEntryBytes {
		return fmt.Errorf("the entry is over the limit of %d MiB", maxBackupEntryBytes>>20)
	}
	data, err := io.ReadAll(content)
	if err != nil {
		return err
	}
	switch bucket, key, _ := strings.Cut(name, "/"); {
	case kind == backupCredentials:
		if counted.Credentials++; r.credential != nil {
			return r.credential(name, data)
		}
	case kind == backupRecords && key != "" && json.Valid(data):
		if counted.Records++; r.record != nil {
			return r.record(bucket, key, data)
		}
	default:
		return errors.New("the entry does not belong in a backup")
	}
	return nil
}
