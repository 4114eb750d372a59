package sandbox

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/portyard/portyard/internal/platform"
	"github.com/portyard/portyard/internal/shellword"
	"github.com/portyard/portyard/protocol"
)

// failureMemory is how long a failed image is not tried again, so that a list fails fast as a whole.
const failureMemory = 30 * time.Second

type failure struct {
	err error
	at  time.Time
}

// remembering runs attempt, unless it has just failed for the same subject.
func (p *Pool) remembering(ctx context.Context, subject string, attempt func() error) error {
	if last, ok := p.failures.Load(subject); ok && time.Since(last.(failure).at) < failureMemory {
		return last.(failure).err
	}
	err := attempt()
	if err != nil && ctx.Err() == nil {
		p.failures.Store(subject, failure{err: err, at: time.Now()})
		return err
	}
	return ctx.Err()
}

// make gets the image from the fleet, or builds it.
func (p *Pool) make(ctx context.Context, e *engine, img image, progress io.Writer) error {
	return p.remembering(ctx, img.name, func() error {
		if p.fetchShared(ctx, e, img, progress) {
			return nil
		}
		err := p.build(ctx, e, img, progress)
		if err == nil {
			p.share(img)
		}
		return err
	})
}

func (p *Pool) build(ctx context.Context, e *engine, img image, progress io.Writer) error {
	if img.custom {
		p.tell(progress, "Pulling the image %s.", img.name)
		return unavailable(img, e.pull(ctx, img.name), "check the name given to --image, or load the image into "+e.name+" first")
	}
	if p.cfg.Builder != nil && !e.canBuild(ctx, img.layers[0]) {
		return p.receive(ctx, img, progress)
	}
	layer := img.layers[len(img.layers)-1]
	var parent image
	if len(img.layers) > 1 {
		var err error
		if parent, err = p.ensure(ctx, p.parent(img), progress); err != nil {
			return err
		}
	}
	p.tell(progress, "Building the image %s. This happens once.", img.name)
	started := time.Now()
	log := &buildLog{show: func(line string) { p.tell(progress, "  %s", line) }}
	var err error
	switch {
	case len(img.layers) > 1:
		err = p.buildLayer(ctx, e, parent, layer, img.name, log)
	case layer.Pull != "":
		if err = e.pull(ctx, layer.Pull); err == nil {
			_, err = e.output(ctx, "tag", layer.Pull, img.name)
		}
	case layer.Archive != "":
		err = p.importFile(ctx, img.name, layer.Archive)
	case !e.canBuild(ctx, layer):
		return unavailable(img, fmt.Errorf("%s is not installed", layer.Needs), "install it, as with `apt-get install "+layer.Needs+"`, or pass --image")
	default:
		err = e.buildRoot(ctx, layer, img.name, log)
	}
	if err == nil {
		p.tell(progress, "Built the image in %s.", time.Since(started).Round(time.Second))
	}
	return unavailable(img, err, layer.Remedy)
}

// unavailable explains why an image cannot be had, if err is not nil.
func unavailable(img image, err error, remedy string) error {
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
	return protocol.Errorf(cause, "the %s image %s is unavailable: %s: %w", img.profile.Name, img.name, remedy, err)
}

func (e *engine) canBuild(ctx context.Context, root platform.Layer) bool {
	if root.Needs == "" {
		return true
	}
	_, err := capture(ctx, e.host, nil, "sh", "-c", `command -v "$0"`, root.Needs)
	return err == nil
}

func (e *engine) pull(ctx context.Context, name string) error {
	_, err := e.output(ctx, "pull", "--quiet", "--platform=linux/riscv64", name)
	return err
}

// importArgs is the command that makes an image of a root archive.
func (e *engine) importArgs(archive, name string) []string {
	if e.name == podman {
		return e.command("import", "--quiet", "--os=linux", "--arch=riscv64", archive, name)
	}
	return e.command("import", "--platform=linux/riscv64", archive, name)
}

// buildRootScript unpacks a layer's files, runs its script, and then its arguments. The folder is open
// to all because an unprivileged bootstrap reads it under another user id. It lies in memory where
// there is plenty, since the root is written three times before it is an image.
const buildRootScript = `set -e
if [ -z "${TMPDIR:-}" ] && grep ' /dev/shm tmpfs ' /proc/mounts | grep -qv noexec &&
  df -Pk /dev/shm | awk 'END { exit $4 < 4 * 2^20 }' && awk '/^MemAvailable/ { free = $2 } END { exit free < 10 * 2^20 }' /proc/meminfo; then
  TMPDIR=/dev/shm
fi
export TMPDIR="${TMPDIR:-/var/tmp}"
dir=$(mktemp -d "$TMPDIR/portyard-image.XXXXXX")
trap 'rm -rf "$dir"' EXIT
trap 'exit 143' TERM HUP INT PIPE
chmod 755 "$dir"; cd "$dir"; tar -xf -
sh ` + platform.BuildScript + ` "$dir/root.tar" >&2 </dev/null
echo "I: importing the image" >&2
"$@"`

func (e *engine) buildRoot(ctx context.Context, layer platform.Layer, name string, log io.Writer) error {
	args := slices.Concat([]string{"env"}, layer.Env, []string{"sh", "-c", buildRootScript, "build"}, e.importArgs("root.tar", name))
	return stream(ctx, e.host, Process{Args: args, Stdin: packFiles(layer.Files), Stderr: log})
}

// baseRecord lists the packages of the base image, in images that have more.
const baseRecord = "/var/lib/portyard-base"

func (p *Pool) buildLayer(ctx context.Context, e *engine, parent image, layer platform.Layer, name string, log io.Writer) error {
	script := "set -e; exec >&2; mkdir /tmp/layer; cd /tmp/layer; tar -xf -\n"
	if layer.Optional {
		script += fmt.Sprintf("[ -e %s ] || { %s; } >%[1]s\n", baseRecord, parent.profile.Scripts.Installed)
	}
	script += "env " + shellword.Join(layer.Env...) + " sh " + platform.BuildScript + " </dev/null; cd /; rm -rf /tmp/layer"
	container := containerName()
	defer func() { _ = e.removeContainers(context.WithoutCancel(ctx), container) }() // a sweep finds what is left
	// The settings go in by script, as the engine would write those of the container into the image.
	args, env := p.runArgs(e, container, "image", parent)
	args = slices.Concat(args, p.networkArgs(), []string{parent.name, "-c", announceStart + "export " + shellword.Join(env...) + "\n" + script})
	log = io.MultiWriter(log, pinOnStart(func() { e.pinBridge(ctx, p.cfg.Network) }))
	if err := stream(ctx, e.host, Process{Args: e.command(args...), Stdin: packFiles(layer.Files), Stderr: log}); err != nil {
		return err
	}
	commit := []string{"commit", "--change=ENTRYPOINT []", `--change=CMD ["/bin/sh"]`}
	for _, label := range []string{labelHome, labelNode, labelOwner, labelJob} {
		commit = append(commit, "--change=LABEL "+label+`=""`)
	}
	_, err := e.output(ctx, append(commit, container, name)...)
	return err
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

// Import makes an image of a riscv64 root archive.
func (p *Pool) Import(ctx context.Context, name string, root io.Reader) error {
	e, err := p.connect(ctx)
	if err != nil {
		return err
	}
	if !imageName.MatchString(name) {
		return protocol.Errorf(protocol.CauseImage, "%.80q is not the name of an image", name)
	}
	defer p.images.Delete(name)
	_, err = capture(ctx, e.host, root, e.importArgs("-", name)...)
	return err
}

func (p *Pool) importFile(ctx context.Context, name, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(p.Import(ctx, name, file), file.Close())
}

// buildLog passes on a line of a build's output now and then.
type buildLog struct {
	show func(line string)

	mu   sync.Mutex
	last time.Time
}

func (l *buildLog) Write(data []byte) (int, error) {
	const interval, width = 5 * time.Second, 100
	l.mu.Lock()
	defer l.mu.Unlock()
	line, _, _ := strings.Cut(strings.TrimSpace(string(data)), "\n")
	if line != "" && !strings.Contains(line, "hook") && time.Since(l.last) > interval {
		l.last = time.Now()
		l.show(fmt.Sprintf("%.*s", width, strings.TrimPrefix(line, "I: ")))
	}
	return len(data), nil
}
