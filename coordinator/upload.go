package coordinator

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/portyard/portyard/coordinator/internal/kv"
	"github.com/portyard/portyard/internal/source"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

const (
	concurrentLocalResolves = 8
	concurrentUploads       = 4
)

// uploader puts a submitter's local sources in the store. The submitter is a client or a schedule.
type uploader struct {
	conn     *jetstream.Conn
	resolver *source.Resolver
	find     func(context.Context, []string) (map[string]protocol.Object, error)
	put      func(context.Context, sourceUpload) (protocol.Object, error)
}

// pinLocalSources resolves and stores the sources that only this machine can read. It returns them by package name.
func (u uploader) pinLocalSources(ctx context.Context, packages []protocol.Package) (map[string]protocol.Pin, error) {
	var mu sync.Mutex
	pins, contents := map[string]protocol.Pin{}, map[string]source.Resolved{}
	var resolves errgroup.Group
	resolves.SetLimit(concurrentLocalResolves)
	for _, pkg := range packages {
		if pkg.Skip != "" || !source.IsLocal(pkg.URL) {
			continue
		}
		resolves.Go(func() error {
			resolved, err := u.resolver.Resolve(ctx, pkg)
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				pins[pkg.Name] = *failedPin(err)
			} else {
				pins[pkg.Name], contents[sourceName(resolved.Source)] = protocol.Pin{Source: resolved.Source}, resolved
			}
			return ctx.Err()
		})
	}
	if err := resolves.Wait(); err != nil || len(contents) == 0 {
		return pins, err
	}
	stored, unreadable, err := u.uploadMissing(ctx, contents)
	for name, pin := range pins {
		if object, found := stored[sourceName(pin.Source)]; found {
			pin.Source.Object = &object
			pins[name] = pin
		} else if problem := unreadable[sourceName(pin.Source)]; problem != nil {
			pins[name] = *failedPin(problem)
		}
	}
	return pins, err
}

// uploadMissing uploads the sources that the store lacks. It returns each one's object, or why it cannot be packed.
func (u uploader) uploadMissing(ctx context.Context, contents map[string]source.Resolved) (map[string]protocol.Object, map[string]error, error) {
	stored, err := u.find(ctx, slices.Collect(maps.Keys(contents)))
	if err != nil {
		return nil, nil, err
	}
	maps.DeleteFunc(contents, func(name string, _ source.Resolved) bool { return stored[name].Name != "" })
	var mu sync.Mutex
	unreadable := map[string]error{}
	uploads, ctx := errgroup.WithContext(ctx)
	uploads.SetLimit(concurrentUploads)
	for name, resolved := range contents {
		uploads.Go(func() error {
			object, err := u.upload(ctx, resolved)
			mu.Lock()
			defer mu.Unlock()
			if packing, ok := errors.AsType[packError](err); ok && ctx.Err() == nil {
				unreadable[name] = packing.error
			} else if err != nil {
				return fmt.Errorf("upload %s: %w", resolved.LocalPath, err)
			} else {
				stored[name] = object
			}
			return nil
		})
	}
	return stored, unreadable, uploads.Wait()
}

// packError is a failure to read a source, which fails only that source's jobs.
type packError struct{ error }

func (u uploader) upload(ctx context.Context, resolved source.Resolved) (protocol.Object, error) {
	packed, packer := io.Pipe()
	var packing sync.WaitGroup
	defer packing.Wait()
	defer packed.Close()
	packing.Go(func() {
		if err := u.resolver.Pack(ctx, resolved, packer); err != nil {
			packer.CloseWithError(packError{err})
		}
		_ = packer.Close() // A pipe keeps its first error.
	})
	staged, err := u.conn.Stage(ctx, jetstream.Upload(rand.Text(), kv.NamedSource), packed, clientPatience)
	if err != nil {
		return protocol.Object{}, err
	}
	return u.put(ctx, sourceUpload{sourceName(resolved.Source), staged})
}
