package coordinator

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

const (
	maxFixesPerRole    = 100
	maxImportedPerRole = 1000
	maxFixBytes        = 256 << 10
	maxRoles           = 16
)

// fixBook holds the fleet's successful repairs, the newest of each role.
type fixBook struct {
	bucket *jetstream.Bucket

	mu sync.Mutex
	// roles hold their fixes oldest first.
	roles map[string][]keyedFix
}

type keyedFix struct {
	key string
	fix protocol.Fix
}

func openFixBook(ctx context.Context, store *jetstream.Store) (*fixBook, error) {
	bucket, err := store.Bucket(ctx, "fixes")
	if err != nil {
		return nil, err
	}
	book := &fixBook{bucket: bucket, roles: map[string][]keyedFix{}}
	return book, bucket.Each(ctx, ">", func(stored jetstream.Record) error {
		role, _, _ := strings.Cut(stored.Key, ".")
		kept := keyedFix{key: stored.Key}
		err := stored.Decode(&kept.fix)
		book.roles[role] = append(book.roles[role], kept)
		return err
	})
}

// list returns a role's fixes, or without a role all of them, oldest first.
func (book *fixBook) list(_ context.Context, role string) ([]protocol.Fix, error) {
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

func (book *fixBook) importFixes(ctx context.Context, fixes []protocol.Fix) (nothing, error) {
	for _, fix := range fixes {
		if err := checkFix(fix); err != nil {
			return nothing{}, err
		}
	}
	return nothing{}, book.add(ctx, fixes)
}

// offer returns what a job is shown of a role: the learned fixes, and imported ones where there is room.
func (book *fixBook) offer(ctx context.Context, _, role string) ([]protocol.Fix, error) {
	fixes, err := book.list(ctx, role)
	slices.SortStableFunc(fixes, func(a, b protocol.Fix) int { return compareBool(imported(b), imported(a)) })
	return fixes[max(0, len(fixes)-maxFixesPerRole):], err
}

func imported(fix protocol.Fix) bool { return len(fix.Imported) > 0 }

// add stores the fixes that are new and sound.
func (book *fixBook) add(ctx context.Context, fixes []protocol.Fix) error {
	if len(fixes) == 0 {
		return nil
	}
	book.mu.Lock()
	defer book.mu.Unlock()
	for _, fix := range fixes {
		fix.Version = protocol.Version
		kept, key := book.roles[fix.Role], fixKey(fix)
		if checkFix(fix) != nil || (kept == nil && len(book.roles) >= maxRoles) || slices.ContainsFunc(kept, func(k keyedFix) bool { return k.key == key }) {
			continue
		}
		if err := book.makeRoom(ctx, fix); err != nil {
			return err
		}
		if err := book.bucket.Put(ctx, key, fix); err != nil {
			return err
		}
		book.roles[fix.Role] = append(book.roles[fix.Role], keyedFix{key, fix})
	}
	return nil
}

// makeRoom drops the oldest learned fix of a full role. Imported ones stay, so that an export loses none.
func (book *fixBook) makeRoom(ctx context.Context, fix protocol.Fix) error {
	alike := slices.DeleteFunc(slices.Clone(book.roles[fix.Role]), func(k keyedFix) bool { return imported(k.fix) != imported(fix) })
	switch {
	case imported(fix) && len(alike) >= maxImportedPerRole:
		return fmt.Errorf("the role %s has %d imported examples, which is the limit", fix.Role, len(alike))
	case imported(fix) || len(alike) < maxFixesPerRole:
		return nil
	}
	if err := book.bucket.Delete(ctx, alike[0].key); err != nil {
		return err
	}
	book.roles[fix.Role] = slices.DeleteFunc(book.roles[fix.Role], func(k keyedFix) bool { return k.key == alike[0].key })
	return nil
}

// fixKey is the same for the same edit against the same error, whichever package taught it.
func fixKey(fix protocol.Fix) string {
	if fix.Signature == "" || imported(fix) {
		return fix.Role + "." + digest(fix)
	}
	return fix.Role + "." + digest([]any{fix.Signature, fix.Platform, fix.Edit})
}
