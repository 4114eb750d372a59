package images

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/portyard/portyard/internal/sandbox/engine"
)

// Store is a sandbox.ImageStore.
type Store interface {
	Fetch(ctx context.Context, key, path string) (found bool, err error)
	Publish(ctx context.Context, key, path string) error
}

// Export writes an image's root as a tar, which Import reads.
func (l *Library) Export(ctx context.Context, name, arch string, w io.Writer) error {
	e := l.Engine
	if err := cmp.Or(checkName(name), e.Ready(ctx)); err != nil {
		return err
	}
	container := engine.NewName()
	defer func() { _ = e.Remove(context.WithoutCancel(ctx), container) }() // a sweep finds what is left
	create := append([]string{"create", "--name", container, "--pull=never", "--platform=linux/" + arch}, e.Labels("export")...)
	if _, err := e.Output(ctx, append(create, name, "/bin/sh")...); err != nil {
		return err
	}
	return engine.Stream(ctx, e.Host, engine.Process{Args: e.Command("export", container), Stdout: w})
}

// receive has the builder make img, and streams it over without the host-speed layer.
func (l *Library) receive(ctx context.Context, img Image, progress io.Writer) error {
	request := Request{Platform: img.Profile.Name, Toolchains: img.toolchains(), NoAccel: true, Progress: progress}
	built, err := l.Builder.Get(ctx, request)
	if err != nil {
		return err
	}
	l.Engine.Tell(progress, "Sending the image %s to %s. This happens once.", img.Name, l.Engine.Node)
	err = engine.Pipe(
		func(w io.Writer) error {
			// Every engine reads gzip, and it spares a slow link two thirds of the bytes.
			// Its writes are tiny, and would each become a packet.
			buffered := bufio.NewWriterSize(w, 256<<10)
			packed := gzip.NewWriter(buffered)
			if err := l.Builder.Export(ctx, built.Name, built.Profile.Arch, packed); err != nil {
				return err
			}
			return errors.Join(packed.Close(), buffered.Flush())
		},
		func(r io.Reader) error { return l.Import(ctx, img.Name, img.Profile.Arch, r) })
	return unavailable(img, err, "check the host's free space and its connection")
}

// shareable leaves out the user's own images, and those that are quicker to derive than to fetch.
func (l *Library) shareable(img Image) bool {
	return l.Store != nil && !img.Custom && (img.Accelerated || !l.Accelerate || !img.Profile.Accelerates)
}

func shareKey(img Image) string {
	return strings.NewReplacer(":", "-", "/", "-").Replace(strings.TrimPrefix(img.Name, prefix))
}

// fetchShared reports whether it got the image from another node. On any trouble the node builds its own.
func (l *Library) fetchShared(ctx context.Context, img Image, progress io.Writer) bool {
	// After a refresh, the fleet's copy may be the old image.
	if _, refreshed := l.refreshed.Load(img.Profile.Name); refreshed || !l.shareable(img) {
		return false
	}
	path := l.Engine.ScratchDir() + "/" + shareKey(img) + ".fetched"
	defer os.Remove(path)
	found, err := l.Store.Fetch(ctx, shareKey(img), path)
	if found && err == nil {
		l.Engine.Tell(progress, "Loading the image %s, which another node built.", img.Name)
		err = l.importCompressed(ctx, img, path)
	}
	if err != nil {
		l.Engine.Tell(progress, "The fleet's copy of %s cannot be used: %v", img.Name, err)
	}
	return found && err == nil
}

// importCompressed reads a plain root, which unlike a saved image cannot bring names or settings with it.
func (l *Library) importCompressed(ctx context.Context, img Image, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	// A damaged archive must fail here: an engine can take one that is cut short for whole.
	root, err := zstd.NewReader(file)
	if err != nil {
		return err
	}
	defer root.Close()
	if _, err := io.Copy(io.Discard, root); err != nil {
		return err
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	if err := root.Reset(file); err != nil {
		return err
	}
	return l.Import(ctx, img.Name, img.Profile.Arch, root)
}

func (l *Library) publish(ctx context.Context, img Image) error {
	file, err := os.CreateTemp(l.Engine.ScratchDir(), "image")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	compressed, err := zstd.NewWriter(file, zstd.WithEncoderLevel(zstd.SpeedFastest))
	if err != nil {
		return err
	}
	if err := errors.Join(l.Export(ctx, img.Name, img.Profile.Arch, compressed), compressed.Close()); err != nil {
		return err
	}
	return l.Store.Publish(ctx, shareKey(img), file.Name())
}
