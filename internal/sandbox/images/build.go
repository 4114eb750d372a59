package images

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"time"

	"github.com/portyard/portyard/internal/base/shellword"
	"github.com/portyard/portyard/internal/sandbox/engine"
	"github.com/portyard/portyard/internal/sandbox/platform"
	"github.com/portyard/portyard/protocol"
)

func (l *Library) fetchOrBuild(ctx context.Context, img Image, progress io.Writer) error {
	if l.fetchShared(ctx, img, progress) {
		return nil
	}
	err := l.build(ctx, img, progress)
	if err == nil && l.shareable(img) {
		l.Engine.Go(func(ctx context.Context) {
			if err := l.publish(ctx, img); err != nil && ctx.Err() == nil {
				slog.Warn("cannot share an image, so other nodes will build their own", "image", img.Name, "error", err)
			}
		})
	}
	return err
}

func (l *Library) build(ctx context.Context, img Image, progress io.Writer) error {
	if img.Custom {
		l.Engine.Tell(progress, "Pulling the image %s.", img.Name)
		return unavailable(img, l.pullCustom(ctx, img), "check the name given to --image, or load its riscv64 variant into "+l.Engine.Name+" first")
	}
	if l.Builder != nil && l.MissingTool(ctx, img) != "" {
		return l.receive(ctx, img, progress)
	}
	layer := img.layers[len(img.layers)-1]
	var parent Image
	if len(img.layers) > 1 {
		var err error
		if parent, err = l.ensure(ctx, l.parent(img), progress); err != nil {
			return err
		}
	}
	if layer.Optional && img.Profile.Arch == platform.AMD64 {
		list, err := l.counterpart(ctx, img, progress)
		if err != nil {
			return err
		}
		layer.Files = maps.Clone(layer.Files)
		layer.Files[platform.CounterpartFile] = list
	}
	l.Engine.Tell(progress, "Building the image %s. This happens once.", img.Name)
	started := time.Now()
	log := showBuildLog(buildLogInterval, func(line string) { l.Engine.Tell(progress, "  %s", line) })
	defer log.Stop()
	var err error
	switch {
	case len(img.layers) > 1:
		err = l.buildLayer(ctx, parent, layer, img.Name, log)
	case layer.Pull != "":
		err = l.pullAs(ctx, layer.Pull, img.Name)
	case layer.Archive != "":
		err = l.importFile(ctx, img.Name, layer.Archive)
	case l.MissingTool(ctx, img) != "":
		remedy := l.Engine.Release.Install(layer.Needs) + ", or pass --image"
		return unavailable(img, fmt.Errorf("%s is not installed", layer.Needs), remedy)
	default:
		err = l.buildRoot(ctx, layer, img, log)
	}
	if log.Stop(); err == nil {
		l.Engine.Tell(progress, "Built the image in %s.", time.Since(started).Round(time.Second))
	}
	return unavailable(img, err, layer.Remedy)
}

// unavailable explains why an image cannot be had, if err is not nil.
func unavailable(img Image, err error, remedy string) error {
	if err == nil {
		return nil
	}
	cause := protocol.CauseImage
	if protocol.CauseOf(err, cause) == protocol.CauseDiskFull {
		cause, remedy = protocol.CauseDiskFull, "free some space, as with `portyard clean`"
	}
	if remedy == "" {
		remedy = "check that the distribution's archive can be reached, and run `portyard setup`"
	}
	return protocol.Errorf(cause, "the %s image %s is unavailable: %s: %w", img.Profile.Name, img.Name, remedy, err)
}

// MissingTool names the program that the host lacks to build img, if any.
func (l *Library) MissingTool(ctx context.Context, img Image) string {
	if img.Custom || img.layers[0].Needs == "" {
		return ""
	}
	if _, err := engine.Capture(ctx, l.Engine.Host, nil, "sh", "-c", `command -v "$0"`, img.layers[0].Needs); err == nil {
		return ""
	}
	return img.layers[0].Needs
}

// importArgs is the command that makes an image of a root archive.
func (l *Library) importArgs(archive, name, arch string) []string {
	if l.Engine.Name == engine.Podman {
		return l.Engine.Command("import", "--quiet", "--os=linux", "--arch="+arch, archive, name)
	}
	return l.Engine.Command("import", "--platform=linux/"+arch, archive, name)
}

// baseRecord lists the packages of the base image, in images that have more.
const baseRecord = "/var/lib/portyard-base"

func (l *Library) buildLayer(ctx context.Context, parent Image, layer platform.Layer, name string, log io.Writer) error {
	script := "set -e; exec >&2; mkdir /tmp/layer; cd /tmp/layer; tar -xf -\n"
	if layer.Optional {
		script += fmt.Sprintf("[ -e %s ] || { %s; } >%[1]s\n", baseRecord, parent.Profile.Scripts.Installed)
	}
	script += "env " + shellword.Join(layer.Env...) + " sh " + platform.BuildScript + " </dev/null; cd /; rm -rf /tmp/layer"
	container := parent.Container("image")
	if err := l.Engine.RunScript(ctx, container, script, engine.Process{Stdin: packFiles(layer.Files), Stderr: log}); err != nil {
		return err
	}
	return l.Engine.Commit(ctx, container.Name, name)
}

func packFiles(files map[string][]byte) io.Reader {
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	// Writing to memory cannot fail.
	for name, content := range files {
		_ = writer.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(content)), ModTime: time.Unix(1e9, 0)})
		_, _ = writer.Write(content)
	}
	_ = writer.Close()
	return &archive
}

// Import makes an image of a root archive.
func (l *Library) Import(ctx context.Context, name, arch string, root io.Reader) error {
	if err := cmp.Or(checkName(name), l.Engine.Connect(ctx)); err != nil {
		return err
	}
	defer l.lookups.Delete(name)
	_, err := engine.Capture(ctx, l.Engine.Host, root, l.importArgs("-", name, arch)...)
	return err
}

func (l *Library) importFile(ctx context.Context, name, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(l.Import(ctx, name, platform.RISCV64, file), file.Close())
}
