package sandbox

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/portyard/portyard/internal/platform"
	"github.com/portyard/portyard/protocol"
)

// imagePrefix starts the name of every image that Portyard makes.
const imagePrefix = "localhost/portyard/"

// imageMemory is how long a pool trusts that an image it has seen is still the same.
const imageMemory = time.Minute

// image is a sandbox image and, unless it is the user's own, the way to make it.
type image struct {
	name    string
	profile *platform.Profile
	layers  []platform.Layer
	// id is the engine's, and is set once the image exists.
	id          string
	custom      bool
	accelerated bool
}

type sighting struct {
	id string
	at time.Time
}

var imageName = regexp.MustCompile(`^[A-Za-z0-9][\w.:/@-]{0,400}$`)

// plan says which image serves spec.
func (p *Pool) plan(spec Spec) (image, error) {
	profile, err := platform.Lookup(spec.Platform)
	if err != nil {
		return image{}, &protocol.Error{Cause: protocol.CauseImage, Err: err}
	}
	if spec.Image != "" {
		if !imageName.MatchString(spec.Image) {
			return image{}, protocol.Errorf(protocol.CauseImage, "%.80q is not the name of an image", spec.Image)
		}
		return image{name: spec.Image, profile: profile, custom: true}, nil
	}
	accelerated := p.cfg.Accelerate && profile.Accelerates
	layers, err := profile.Layers(p.cfg.Sources, spec.Toolchains, accelerated)
	if err != nil {
		return image{}, &protocol.Error{Cause: protocol.CauseImage, Err: err}
	}
	// The image without the layer derives from the one with it, so both hold the very same packages.
	if accelerated && spec.NoAccel {
		layers, accelerated = append(layers, profile.PlainLayer()), false
	}
	return layered(profile, layers, accelerated), nil
}

// layered names an image after its definition, so that a changed definition is a new image.
func layered(profile *platform.Profile, layers []platform.Layer, accelerated bool) image {
	digest := sha256.New()
	var names []string
	for _, layer := range layers {
		names = append(names, layer.Name)
		fmt.Fprintf(digest, "%q %q %q\n", layer.Name, layer.Env, layer.Pull)
		if info, err := os.Stat(layer.Archive); err == nil {
			fmt.Fprintln(digest, filepath.Base(layer.Archive), info.Size(), info.ModTime().Unix())
		}
		for _, name := range slices.Sorted(maps.Keys(layer.Files)) {
			fmt.Fprintf(digest, "%q %d %s", name, len(layer.Files[name]), layer.Files[name])
		}
	}
	name := fmt.Sprintf("%s%s:%s-%x", imagePrefix, profile.Name, strings.Join(names, "-"), digest.Sum(nil)[:5])
	return image{name: name, profile: profile, layers: layers, accelerated: accelerated}
}

// parent returns the image that img's last layer goes on.
func (p *Pool) parent(img image) image {
	return layered(img.profile, img.layers[:len(img.layers)-1], p.cfg.Accelerate && img.profile.Accelerates)
}

// image returns the image for spec, which it makes and checks if need be.
func (p *Pool) image(ctx context.Context, spec Spec) (image, error) {
	img, err := p.plan(spec)
	if err != nil {
		return img, err
	}
	if !spec.FreshAfter.IsZero() && !img.custom {
		if err := p.retire(ctx, img, spec.FreshAfter); err != nil {
			return img, err
		}
	}
	if img, err = p.ensure(ctx, img, orDiscard(spec.Progress)); err != nil {
		return img, err
	}
	if img.custom {
		_, err = p.describe(ctx, img)
	}
	return img, err
}

// Prepare makes the images that spec needs, with the one for its load check, and returns the first one's name.
func (p *Pool) Prepare(ctx context.Context, spec Spec) (string, error) {
	img, err := p.image(ctx, spec)
	if err != nil {
		return "", err
	}
	if _, err := p.describe(ctx, img); err != nil {
		return "", err
	}
	spec.NoAccel = true
	_, err = p.image(ctx, spec)
	return img.name, err
}

func (p *Pool) ensure(ctx context.Context, img image, progress io.Writer) (image, error) {
	e, err := p.connect(ctx)
	if err != nil {
		return img, err
	}
	if img.id = p.findImage(ctx, e, img.name); img.id != "" {
		return img, nil
	}
	if _, err := p.ready(ctx); err != nil {
		return img, err
	}
	unlock, err := p.lock(ctx, img.name, func() { p.tell(progress, "Waiting for the image %s, which another job is making.", img.name) })
	if err != nil {
		return img, err
	}
	defer unlock()
	if img.id = p.findImage(ctx, e, img.name); img.id != "" {
		return img, nil
	}
	if err := p.make(ctx, e, img, progress); err != nil {
		return img, err
	}
	if img.id = p.findImage(ctx, e, img.name); img.id == "" {
		return img, classify(errorOr(ctx, fmt.Errorf("the image %s was made, but %s cannot find it", img.name, e.name)))
	}
	return img, nil
}

func errorOr(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

// findImage returns an image's id, or "" if the engine has none of that name.
func (p *Pool) findImage(ctx context.Context, e *engine, name string) string {
	if seen, ok := p.images.Load(name); ok && time.Since(seen.(sighting).at) < imageMemory {
		return seen.(sighting).id
	}
	output, err := e.output(ctx, "image", "inspect", "--format", "{{.Id}}", name)
	if err != nil {
		return ""
	}
	id := strings.TrimPrefix(strings.TrimSpace(output), "sha256:")
	p.images.Store(name, sighting{id: id, at: time.Now()})
	return id
}

// tell reports a slow preparation or a fallback: to the job each time, and to the node's log once.
func (p *Pool) tell(progress io.Writer, format string, args ...any) {
	if progress == quiet {
		return
	}
	message := fmt.Sprintf(format, args...)
	fmt.Fprintln(progress, message)
	if _, told := p.told.LoadOrStore(message, true); !told {
		slog.Info(message)
	}
}

// quiet is the progress of work that nobody waits for.
var quiet io.Writer = struct{ io.Writer }{io.Discard}

func (p *Pool) forgetImages() { p.images.Clear() }

// lock keeps other jobs and processes from making the same thing. It calls waiting if one is at it.
func (p *Pool) lock(ctx context.Context, subject string, waiting func()) (unlock func(), err error) {
	if !p.local() {
		subject += " on " + p.cfg.Node
	}
	dir := filepath.Join(p.cfg.CacheDir, "locks")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, classify(err)
	}
	lock := flock.New(filepath.Join(dir, shortDigest(subject)))
	locked, err := lock.TryLock()
	if err == nil && !locked {
		waiting()
		_, err = lock.TryLockContext(ctx, 100*time.Millisecond)
	}
	if err != nil {
		return nil, classify(err)
	}
	return func() { _ = lock.Close() }, nil
}

func shortDigest(text string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(text))) }
