package sandbox

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/portyard/portyard/protocol"
)

// Export writes an image's root as a tar, which Import reads.
func (p *Pool) Export(ctx context.Context, name string, w io.Writer) error {
	e, err := p.connect(ctx)
	if err != nil {
		return err
	}
	if !imageName.MatchString(name) {
		return protocol.Errorf(protocol.CauseImage, "%.80q is not the name of an image", name)
	}
	container := containerName()
	defer func() { _ = e.removeContainers(context.WithoutCancel(ctx), container) }() // it never ran, and holds nothing
	if _, err := e.output(ctx, "create", "--name", container, "--pull=never", "--platform=linux/riscv64", name, "/bin/sh"); err != nil {
		return err
	}
	return stream(ctx, e.host, Process{Args: e.command("export", container), Stdout: w})
}

// receive has the builder make img, and streams it over without the host-speed layer.
func (p *Pool) receive(ctx context.Context, img image, progress io.Writer) error {
	spec := Spec{Platform: img.profile.Name, NoAccel: true, Progress: progress}
	for _, layer := range img.layers {
		if layer.Optional {
			spec.Toolchains = append(spec.Toolchains, protocol.Toolchain(layer.Name))
		}
	}
	built, err := p.cfg.Builder.image(ctx, spec)
	if err != nil {
		return err
	}
	p.tell(progress, "Sending the image %s to %s. This happens once.", img.name, p.cfg.Node)
	err = pipe(
		func(w io.Writer) error { return p.cfg.Builder.Export(ctx, built.name, w) },
		func(r io.Reader) error { return p.Import(ctx, img.name, r) })
	return unavailable(img, err, "check the host's free space and its connection")
}

// shareable leaves out the user's own images, and those that are quicker to derive than to fetch.
func (p *Pool) shareable(img image) bool {
	return p.cfg.Images != nil && !img.custom && (img.accelerated || !p.cfg.Accelerate || !img.profile.Accelerates)
}

func shareKey(img image) string {
	return strings.NewReplacer(":", "-", "/", "-").Replace(strings.TrimPrefix(img.name, imagePrefix))
}

// fetchShared reports whether it got the image from another node. On any trouble the node builds its own.
func (p *Pool) fetchShared(ctx context.Context, e *engine, img image, progress io.Writer) bool {
	// After a refresh, the fleet's copy may be the old image.
	if _, refreshed := p.refreshed.Load(refreshSubject(img)); refreshed || !p.shareable(img) {
		return false
	}
	path := p.owner.dir + "/" + shareKey(img) + ".fetched"
	defer os.Remove(path)
	found, err := p.cfg.Images.Fetch(ctx, shareKey(img), path)
	if found && err == nil {
		p.tell(progress, "Loading the image %s, which another node built.", img.name)
		err = e.importCompressed(ctx, img.name, path)
	}
	if err != nil {
		p.tell(progress, "The fleet's copy of %s cannot be used: %v", img.name, err)
	}
	return found && err == nil
}

// importCompressed reads a plain root, which unlike a saved image cannot bring names or settings with it.
func (e *engine) importCompressed(ctx context.Context, name, path string) error {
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
	_, err = capture(ctx, e.host, root, e.importArgs("-", name)...)
	return err
}

// share publishes an image in the background. If that fails, other nodes build their own.
func (p *Pool) share(img image) {
	if p.shareable(img) {
		p.background.Go(func() { _ = p.publish(p.lifetime, img) })
	}
}

func (p *Pool) publish(ctx context.Context, img image) error {
	file, err := os.CreateTemp(p.owner.dir, "image")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	compressed, err := zstd.NewWriter(file, zstd.WithEncoderLevel(zstd.SpeedFastest))
	if err != nil {
		return err
	}
	if err := errors.Join(p.Export(ctx, img.name, compressed), compressed.Close()); err != nil {
		return err
	}
	return p.cfg.Images.Publish(ctx, shareKey(img), file.Name())
}
