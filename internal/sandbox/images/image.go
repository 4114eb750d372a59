// Package images names, builds, shares and removes the sandbox's images.
package images

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/portyard/portyard/internal/sandbox/engine"
	"github.com/portyard/portyard/internal/sandbox/platform"
	"github.com/portyard/portyard/protocol"
)

// prefix starts the name of every image that Portyard makes.
const prefix = "localhost/portyard/"

// lookupAge is how long the engine's answer about an image is trusted.
const lookupAge = time.Minute

// Library holds the images of one engine. The exported fields are those of sandbox.Config.
type Library struct {
	Engine     *engine.Engine
	Sources    platform.Sources
	Accelerate bool
	Store      Store
	Builder    *Library

	// lookups maps a name to a lookup, contents a file to its *Contents, and refreshed a platform to
	// its latest Request.FreshAfter.
	lookups, contents, refreshed sync.Map
}

type lookup struct {
	id, arch string
	at       time.Time
}

// Request asks for an image. Its fields are those of sandbox.Spec.
type Request struct {
	Platform   protocol.Platform
	Arch       string
	Image      string
	Toolchains []protocol.Toolchain
	NoAccel    bool
	FreshAfter time.Time
	Progress   io.Writer
}

// Image is a sandbox image and, unless it is the user's own, the way to make it.
type Image struct {
	Name    string
	Profile *platform.Profile
	layers  []platform.Layer
	// alias is the engine's name for a user's image, where Name belongs to another architecture's variant.
	alias string
	// ID is the engine's, and is set once the image exists.
	ID          string
	Custom      bool
	Accelerated bool
}

// Container describes a new container of the image.
func (img Image) Container(job string) engine.Container {
	c := engine.Container{Name: engine.NewName(), Job: job, Image: img.stored(), Arch: img.Profile.Arch}
	if !img.Custom {
		c.Env = []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME=/root"}
	}
	if img.Accelerated {
		c.Env = append(c.Env, img.Profile.LayerEnv...)
	}
	return c
}

// stored returns the name under which the engine has the image.
func (img Image) stored() string { return cmp.Or(img.alias, img.Name) }

func (img Image) toolchains() []protocol.Toolchain {
	return slices.DeleteFunc(platform.Toolchains(), func(toolchain protocol.Toolchain) bool {
		return !slices.ContainsFunc(img.layers, func(layer platform.Layer) bool { return layer.Name == string(toolchain) })
	})
}

var nameForm = regexp.MustCompile(`^[A-Za-z0-9][\w.:/@-]{0,400}$`)

func checkName(name string) error {
	if !nameForm.MatchString(name) {
		return protocol.Errorf(protocol.CauseImage, "%.80q is not the name of an image", name)
	}
	return nil
}

// Plan says which image serves a request.
func (l *Library) Plan(request Request) (Image, error) {
	profile, err := platform.Lookup(request.Platform)
	if err != nil {
		return Image{}, &protocol.Error{Cause: protocol.CauseImage, Err: err}
	}
	if arch := cmp.Or(request.Arch, platform.RISCV64); arch != platform.RISCV64 {
		if profile, err = l.twinOf(profile, request); err != nil {
			return Image{}, &protocol.Error{Cause: protocol.CauseImage, Err: err}
		}
	}
	if request.Image != "" {
		return Image{Name: request.Image, Profile: profile, Custom: true}, checkName(request.Image)
	}
	accelerated := l.Accelerate && profile.Accelerates
	layers, err := profile.Layers(l.Sources, request.Toolchains, accelerated)
	if err != nil {
		return Image{}, &protocol.Error{Cause: protocol.CauseImage, Err: err}
	}
	// The image without the layer derives from the one with it, so both hold the very same packages.
	if accelerated && request.NoAccel {
		layers, accelerated = append(layers, profile.PlainLayer()), false
	}
	return layered(profile, layers, accelerated), nil
}

// layered names an image after its definition, so that a changed definition is a new image.
func layered(profile *platform.Profile, layers []platform.Layer, accelerated bool) Image {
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
	name := fmt.Sprintf("%s%s:%s-%x", prefix, profile.Name, strings.Join(names, "-"), digest.Sum(nil)[:5])
	return Image{Name: name, Profile: profile, layers: layers, Accelerated: accelerated}
}

// parent returns the image that img's last layer goes on.
func (l *Library) parent(img Image) Image {
	return layered(img.Profile, img.layers[:len(img.layers)-1], l.Accelerate && img.Profile.Accelerates)
}

// Get returns the image for a request, which it makes and checks if need be.
func (l *Library) Get(ctx context.Context, request Request) (Image, error) {
	img, err := l.Plan(request)
	if err == nil && !request.FreshAfter.IsZero() && !img.Custom {
		err = l.retire(ctx, img.Profile.Name, request.FreshAfter)
	}
	if err == nil {
		img, err = l.ensure(ctx, img, request.Progress)
	}
	if err == nil && img.Custom {
		_, err = l.Contents(ctx, img)
	}
	return img, err
}

func (l *Library) ensure(ctx context.Context, img Image, progress io.Writer) (Image, error) {
	e := l.Engine
	if err := e.Connect(ctx); err != nil {
		return img, err
	}
	if img.Custom {
		if found := l.find(ctx, img.Name); found.id != "" && found.arch != img.Profile.Arch {
			img.alias = prefix + pulledRepository + ":" + engine.ShortDigest(img.Name)
		}
	}
	if img.ID = l.Find(ctx, img.stored()); img.ID != "" {
		return img, nil
	}
	if err := e.Ready(ctx); err != nil {
		return img, err
	}
	unlock, err := e.Lock(ctx, img.Name, func() {
		e.Tell(progress, "Waiting for the image %s, which another job is making.", img.Name)
	})
	if err != nil {
		return img, err
	}
	defer unlock()
	if img.ID = l.Find(ctx, img.stored()); img.ID != "" {
		return img, nil
	}
	if err := e.UnlessJustFailed(ctx, img.Name, func() error { return l.fetchOrBuild(ctx, img, progress) }); err != nil {
		return img, err
	}
	if img.ID = l.Find(ctx, img.stored()); img.ID == "" {
		return img, engine.Classify(cmp.Or(ctx.Err(), fmt.Errorf("the image %s was made, but %s cannot find it", img.Name, e.Name)))
	}
	return img, nil
}

// Find returns an image's id, or "" if the engine has none of that name.
func (l *Library) Find(ctx context.Context, name string) string { return l.find(ctx, name).id }

func (l *Library) find(ctx context.Context, name string) lookup {
	if last, ok := l.lookups.Load(name); ok && time.Since(last.(lookup).at) < lookupAge {
		return last.(lookup)
	}
	output, err := l.Engine.Output(ctx, "image", "inspect", "--format", "{{.Id}} {{.Architecture}}", name)
	if err != nil {
		return lookup{}
	}
	found := lookup{at: time.Now()}
	found.id, found.arch, _ = strings.Cut(strings.TrimPrefix(strings.TrimSpace(output), "sha256:"), " ")
	l.lookups.Store(name, found)
	return found
}

// Forget makes Find ask the engine again.
func (l *Library) Forget() { l.lookups.Clear() }
