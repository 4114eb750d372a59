package recipes

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/portyard/portyard/coordinator/internal/kv"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

const (
	maxFixesPerRole    = 100
	maxImportedPerRole = 1000
	maxFixBytes        = 256 << 10
	maxRoles           = 16
)

// FixBook holds the fleet's successful repairs, the newest of each role.
type FixBook struct {
	bucket *jetstream.Bucket

	mu sync.Mutex
	// roles hold their fixes oldest first.
	roles map[string][]keyedFix
}

type keyedFix struct {
	key string
	fix protocol.Fix
}

// OpenFixBook reads the fixes into memory.
func OpenFixBook(ctx context.Context, store *jetstream.Store) (*FixBook, error) {
	bucket, err := store.Bucket(ctx, "fixes")
	if err != nil {
		return nil, err
	}
	book := &FixBook{bucket: bucket, roles: map[string][]keyedFix{}}
	return book, kv.Each(ctx, bucket, ">", func(fix protocol.Fix, stored jetstream.Record) {
		role, _, _ := strings.Cut(stored.Key, ".")
		book.roles[role] = append(book.roles[role], keyedFix{stored.Key, fix})
	})
}

// List returns a role's fixes, or without a role all of them, oldest first.
func (book *FixBook) List(_ context.Context, role string) ([]protocol.Fix, error) {
	book.mu.Lock()
	defer book.mu.Unlock()
	var fixes []protocol.Fix
	for name, kept := range book.roles {
		for _, k := range kept {
			if role == "" || role == name {
				fixes = append(fixes, k.fix)
			}
		}
	}
	slices.SortStableFunc(fixes, func(a, b protocol.Fix) int { return strings.Compare(a.Role, b.Role) })
	return fixes, nil
}

func checkFix(fix protocol.Fix) error {
	if data, _ := json.Marshal(fix); len(data) > maxFixBytes {
		return fmt.Errorf("the fix %.80q is over the limit of %d KiB", fix.Summary, maxFixBytes>>10)
	}
	return protocol.CheckName("role", fix.Role)
}

// Import adds the fixes, or none if one is unsound.
func (book *FixBook) Import(ctx context.Context, fixes []protocol.Fix) error {
	for _, fix := range fixes {
		if err := checkFix(fix); err != nil {
			return err
		}
	}
	return book.Add(ctx, fixes)
}

// Offer returns what a job is shown of a role: the learned fixes, and imported ones where there is room.
func (book *FixBook) Offer(ctx context.Context, _, role string) ([]protocol.Fix, error) {
	fixes, err := book.List(ctx, role)
	learned := slices.DeleteFunc(slices.Clone(fixes), IsImported)
	fixes = append(slices.DeleteFunc(fixes, func(fix protocol.Fix) bool { return !IsImported(fix) }), learned...)
	return fixes[max(0, len(fixes)-maxFixesPerRole):], err
}

// IsImported reports whether a fix came from another tool.
func IsImported(fix protocol.Fix) bool { return len(fix.Imported) > 0 }

// Add stores the fixes that are sound, and new or better proven.
func (book *FixBook) Add(ctx context.Context, fixes []protocol.Fix) error {
	if len(fixes) == 0 {
		return nil
	}
	book.mu.Lock()
	defer book.mu.Unlock()
	for _, fix := range fixes {
		fix.Version = protocol.Version
		kept, key := book.roles[fix.Role], fixKey(fix)
		at := slices.IndexFunc(kept, func(k keyedFix) bool { return k.key == key })
		known := at >= 0 && kept[at].fix.Evidence.Rank() >= fix.Evidence.Rank()
		if known || checkFix(fix) != nil || (kept == nil && len(book.roles) >= maxRoles) {
			continue
		}
		if at < 0 {
			if err := book.makeRoomLocked(ctx, fix); err != nil {
				return err
			}
		}
		if err := book.bucket.Put(ctx, key, fix); err != nil {
			return err
		}
		book.dropLocked(fix.Role, key)
		book.roles[fix.Role] = append(book.roles[fix.Role], keyedFix{key, fix})
	}
	return nil
}

// makeRoomLocked drops the oldest of a full role's least proven fixes. Imported ones stay,
// so that an export loses none.
func (book *FixBook) makeRoomLocked(ctx context.Context, fix protocol.Fix) error {
	alike := slices.DeleteFunc(slices.Clone(book.roles[fix.Role]), func(k keyedFix) bool { return IsImported(k.fix) != IsImported(fix) })
	switch {
	case IsImported(fix) && len(alike) >= maxImportedPerRole:
		return fmt.Errorf("the role %s has %d imported examples, which is the limit", fix.Role, len(alike))
	case IsImported(fix) || len(alike) < maxFixesPerRole:
		return nil
	}
	weakest := slices.MinFunc(alike, func(a, b keyedFix) int { return a.fix.Evidence.Rank() - b.fix.Evidence.Rank() })
	return book.deleteLocked(ctx, weakest)
}

// Forget removes the fixes with the given IDs, or none if one is unknown.
func (book *FixBook) Forget(ctx context.Context, ids []string) error {
	book.mu.Lock()
	defer book.mu.Unlock()
	byID := map[string][]keyedFix{}
	for _, kept := range book.roles {
		for _, k := range kept {
			byID[k.fix.ID()] = append(byID[k.fix.ID()], k)
		}
	}
	var doomed []keyedFix
	for _, id := range ids {
		if byID[id] == nil {
			return fmt.Errorf("no stored fix has the ID %.40q, so none was forgotten; `portyard cache fixes` lists them", id)
		}
		doomed = append(doomed, byID[id]...)
	}
	for _, k := range doomed {
		if err := book.deleteLocked(ctx, k); err != nil {
			return err
		}
	}
	return nil
}

func (book *FixBook) deleteLocked(ctx context.Context, k keyedFix) error {
	if err := book.bucket.Delete(ctx, k.key); err != nil {
		return err
	}
	book.dropLocked(k.fix.Role, k.key)
	return nil
}

func (book *FixBook) dropLocked(role, key string) {
	book.roles[role] = slices.DeleteFunc(book.roles[role], func(k keyedFix) bool { return k.key == key })
}

// fixKey is the same for the same edit against the same error, whichever package taught it.
func fixKey(fix protocol.Fix) string {
	if fix.Signature == "" || IsImported(fix) {
		return fix.Role + "." + digest(fix)
	}
	return fix.Role + "." + digest([]any{fix.Signature, fix.Platform, fix.Edit})
}
