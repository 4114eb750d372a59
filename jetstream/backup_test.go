package jetstream

import (
	"bytes"
	"io"
	"math/rand/v2"
	"path/filepath"
	"testing"
)

func storeForBackup(t testing.TB) *Store {
	t.Helper()
	s, err := StartServer(t.Context(), ServerConfig{Dir: t.TempDir()})
	succeeds(t, err)
	t.Cleanup(s.Close)
	conn, err := s.Connect(t.Context(), "")
	succeeds(t, err)
	t.Cleanup(conn.Close)
	store, err := OpenStore(t.Context(), conn, StoreConfig{})
	succeeds(t, err)
	return store
}

func TestBackupRestoresEverything(t *testing.T) {
	ctx, source, credentials := t.Context(), storeForBackup(t), t.TempDir()
	authority, err := OpenAuthority(credentials)
	succeeds(t, err)
	node, err := authority.Issue(RoleNode, "n1")
	succeeds(t, err)
	content := make([]byte, 3*ChunkBytes+7)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	object, err := source.Objects.PutBytes(ctx, content)
	succeeds(t, err)
	omitted, err := source.Objects.PutBytes(ctx, []byte("outputs"))
	succeeds(t, err)
	cache, err := source.Bucket(ctx, "cache")
	succeeds(t, err)
	succeeds(t, cache.Put(ctx, "zlib.debian.qemu", "a <recipe>"))

	var backup bytes.Buffer
	written, err := source.Backup(ctx, &backup, BackupConfig{Credentials: credentials, Omit: func() (map[string]bool, error) {
		return map[string]bool{omitted.Name: true}, nil
	}})
	succeeds(t, err)
	whole := backup.Bytes()
	if checked, err := CheckBackup(bytes.NewReader(whole)); err != nil || checked != written || written.Objects != 1 {
		t.Fatalf("wrote %+v, read %+v: %v", written, checked, err)
	}

	target, restoredDir := storeForBackup(t), filepath.Join(t.TempDir(), "credentials")
	succeeds(t, RestoreCredentials(bytes.NewReader(whole), restoredDir))
	succeeds(t, target.Restore(ctx, bytes.NewReader(whole)))
	if got, err := io.ReadAll(target.Objects.Open(ctx, object)); err != nil || !bytes.Equal(got, content) {
		t.Errorf("the object differs: %v", err)
	}
	cache, err = target.Bucket(ctx, "cache")
	succeeds(t, err)
	var recipe string
	if _, err := cache.Get(ctx, "zlib.debian.qemu", &recipe); err != nil || recipe != "a <recipe>" {
		t.Errorf("the record is %q: %v", recipe, err)
	}
	restored, err := OpenAuthority(restoredDir)
	succeeds(t, err)
	if restored.OwnEndpoint(nil).CA != node.CA || len(restored.Members()) != 1 {
		t.Error("the node's join file would not work after the restore")
	}
	if target.Restore(ctx, bytes.NewReader(whole)) == nil {
		t.Error("restored over existing records")
	}

	for _, at := range []int{0, 40, len(whole) / 2, len(whole) - 2} {
		flipped := bytes.Clone(whole)
		flipped[at] ^= 1
		for name, damaged := range map[string][]byte{"cut": whole[:at], "flipped": flipped} {
			if _, err := CheckBackup(bytes.NewReader(damaged)); err == nil {
				t.Errorf("a backup %s at byte %d passed", name, at)
			}
		}
	}
}

func FuzzCheckBackup(f *testing.F) {
	var empty bytes.Buffer
	_, err := storeForBackup(f).Backup(f.Context(), &empty, BackupConfig{})
	succeeds(f, err)
	f.Add(empty.Bytes())
	f.Fuzz(func(t *testing.T, data []byte) {
		if summary, err := CheckBackup(bytes.NewReader(data)); err == nil && summary.CreatedAt.IsZero() {
			t.Error("a backup without a date passed")
		}
	})
}
