package atesor

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/portyard/portyard/internal/base/fileutil"
	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/internal/report"
	"github.com/portyard/portyard/protocol"
)

// Cache is the part of a coordinator's client that imports and exports use.
type Cache interface {
	report.Store
	ReadResult(ctx context.Context, object protocol.Object) (protocol.Result, error)
	CacheEntries(ctx context.Context) ([]protocol.CacheEntry, error)
	PutCacheEntries(ctx context.Context, entries []protocol.CacheEntry) error
	Fixes(ctx context.Context, role string) ([]protocol.Fix, error)
	PutFixes(ctx context.Context, fixes []protocol.Fix) error
}

// Counts counts what an import read, and what came of it.
type Counts struct {
	Packages    int `json:"packages"`
	Entries     int `json:"entries"`
	Added       int `json:"added"`
	Updated     int `json:"updated"`
	Unchanged   int `json:"unchanged"`
	Verified    int `json:"kept_verified"`
	Examples    int `json:"examples"`
	NewExamples int `json:"new_examples"`
}

func (i Counts) String() string {
	text := fmt.Sprintf("%s, %s (%d new, %d updated, %d unchanged, %d kept as verified here)",
		plain.Count(i.Packages, "package"), plain.Count(i.Entries, "entry"), i.Added, i.Updated, i.Unchanged, i.Verified)
	examples := fmt.Sprintf("%s (%d new)", plain.Count(i.Examples, "example"), i.NewExamples)
	switch {
	case i.Examples == 0:
		return text
	case i.Entries == 0:
		return examples
	default:
		return text + " and " + examples
	}
}

// Import stores recipes and examples. It never replaces a recipe that has been verified.
func Import(ctx context.Context, client Cache, data Data) (Counts, error) {
	entries, err := client.CacheEntries(ctx)
	if err != nil {
		return Counts{}, err
	}
	var examples []protocol.Fix
	for _, role := range Roles {
		fixes, err := client.Fixes(ctx, role)
		if err != nil {
			return Counts{}, err
		}
		examples = append(examples, fixes...)
	}
	merged, fresh := Merge(entries, data.Entries), NewExamples(examples, data.Examples)
	if err := client.PutCacheEntries(ctx, merged.Write); err != nil {
		return Counts{}, err
	}
	names := map[string]bool{}
	for _, entry := range data.Entries {
		names[entry.Name] = true
	}
	counts := Counts{len(names), len(data.Entries), merged.Added, merged.Updated, merged.Unchanged, merged.Proven, len(data.Examples), len(fresh)}
	return counts, client.PutFixes(ctx, fresh)
}

// ImportIfChanged imports a file, unless a stamp in the folder stamps shows that it was imported as it is now.
// It then returns nil.
func ImportIfChanged(ctx context.Context, client Cache, path, stamps string) (*Counts, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	stamp := filepath.Join(stamps, fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, path, info.Size(), info.ModTime().UnixNano()))))
	if fileutil.Exists(stamp) {
		return nil, nil
	}
	var data Data
	if err := data.AddPath(path); err != nil {
		return nil, err
	}
	counts, err := Import(ctx, client, data)
	if err != nil {
		return nil, err
	}
	return &counts, fileutil.ReplaceUnsynced(stamp, 0o644, fileutil.Bytes([]byte(path+"\n")))
}

// Export returns one role's examples, or without a role the recipe cache, in Atesor's format.
func Export(ctx context.Context, client Cache, role string) ([]byte, error) {
	if role != "" {
		fixes, err := client.Fixes(ctx, role)
		if err != nil {
			return nil, err
		}
		return WriteExamples(role, fixes)
	}
	entries, err := client.CacheEntries(ctx)
	if err != nil {
		return nil, err
	}
	exported := make([]Exported, len(entries))
	for index, entry := range entries {
		exported[index] = Exported{Entry: entry, Port: provingPort(ctx, client, entry)}
		for _, tune := range entry.Tunes {
			result, _ := client.ReadResult(ctx, tune.Result) // An evicted result leaves its tune out.
			exported[index].Tunes = append(exported[index].Tunes, result.Optimization)
		}
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return WriteCache(exported)
}

// provingPort returns the port that last verified an entry, or nil if its result has been pruned.
func provingPort(ctx context.Context, client Cache, entry protocol.CacheEntry) *report.Port {
	if len(entry.Proofs) == 0 {
		return nil
	}
	proof := entry.Proofs[0]
	job := protocol.JobRecord{ID: proof.Job, Name: entry.Name, URL: entry.URL, Platform: entry.Platform, State: protocol.JobDone, Attempt: proof.Attempt}
	port, err := report.Load(ctx, client, job, protocol.JobSpec{})
	if err != nil {
		slog.Debug("exporting a recipe without its artifacts", "package", entry.Name, "error", err)
		return nil
	}
	return &port
}
