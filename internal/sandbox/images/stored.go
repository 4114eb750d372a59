package images

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/portyard/portyard/internal/sandbox/engine"
	"github.com/portyard/portyard/internal/sandbox/platform"
	"github.com/portyard/portyard/protocol"
)

// trialRepository holds the images that last for one container.
const trialRepository = "trial"

// TrialName names such an image.
func TrialName(container string) string { return prefix + trialRepository + ":" + container }

// Stored is one of Portyard's images in the engine.
type Stored struct {
	Name    string    `json:"name"`
	Created time.Time `json:"created"`
	// Current says that this release and these settings would use it.
	Current bool `json:"current"`
}

// List returns the images that Portyard made, newest first.
func (l *Library) List(ctx context.Context) ([]Stored, error) {
	e := l.Engine
	if err := e.Connect(ctx); err != nil {
		return nil, err
	}
	listing, err := e.Output(ctx, "images", "--format", "{{.Repository}}:{{.Tag}}")
	if err != nil {
		return nil, err
	}
	names := slices.DeleteFunc(strings.Fields(listing), func(name string) bool {
		rest, ours := strings.CutPrefix(name, prefix)
		repository, _, _ := strings.Cut(rest, ":")
		return !ours || !slices.Contains(append(platform.Names(), pulledRepository, trialRepository), repository)
	})
	if len(names) == 0 {
		return nil, nil
	}
	output, err := e.Output(ctx, append([]string{"image", "inspect"}, names...)...)
	if err != nil {
		return nil, err
	}
	var details []struct{ Created time.Time }
	if err := json.Unmarshal([]byte(output), &details); err != nil || len(details) != len(names) {
		return nil, engine.Classify(fmt.Errorf("%s describes its images in an unknown way", e.Name))
	}
	var images []Stored
	for i, name := range names {
		images = append(images, Stored{Name: name, Created: details[i].Created, Current: l.isCurrent(name)})
	}
	slices.SortFunc(images, func(a, b Stored) int { return b.Created.Compare(a.Created) })
	return images, nil
}

// isCurrent reports whether a name is one that Plan gives today, or a parent of one. A tag lists its layers.
func (l *Library) isCurrent(name string) bool {
	repository, tag, _ := strings.Cut(strings.TrimPrefix(name, prefix), ":")
	if repository == pulledRepository {
		return true
	}
	request := Request{Platform: protocol.Platform(repository), NoAccel: true}
	if strings.HasPrefix(tag, platform.AMD64+"-") {
		request.Arch = platform.AMD64
	}
	request.Toolchains = slices.DeleteFunc(platform.Toolchains(), func(toolchain protocol.Toolchain) bool {
		return !strings.Contains(tag, "-"+string(toolchain)+"-")
	})
	for img, err := l.Plan(request); err == nil && len(img.layers) > 0; img = l.parent(img) {
		if img.Name == name {
			return true
		}
	}
	return false
}

// Of reports whether the image belongs to a platform. Every image belongs to the empty one.
func (s Stored) Of(name protocol.Platform) bool {
	return strings.HasPrefix(s.Name, prefix+string(name))
}

// retire takes the names off the current images of a platform that were made before a time, so
// that they are built anew. Running jobs keep theirs.
func (l *Library) retire(ctx context.Context, name protocol.Platform, before time.Time) error {
	if last, ok := l.refreshed.Load(name); ok && !last.(time.Time).Before(before) {
		return nil
	}
	unlock, err := l.Engine.Lock(ctx, "refresh "+string(name), func() {})
	if err != nil {
		return err
	}
	defer unlock()
	images, err := l.List(ctx)
	if err != nil {
		return err
	}
	defer l.Forget()
	for _, stored := range images {
		if !stored.Current || !stored.Created.Before(before) || !stored.Of(name) {
			continue
		}
		if err := l.release(ctx, stored.Name); err != nil {
			return err
		}
	}
	l.refreshed.Store(name, before)
	return nil
}

// release removes an image, or only its name if it is in use.
func (l *Library) release(ctx context.Context, name string) error {
	e := l.Engine
	if _, err := e.Output(ctx, "rmi", name); err == nil {
		return nil
	}
	// Podman's --force would kill the image's containers; Docker's only drops the name.
	args := []string{"rmi", "--force", name}
	if e.Name == engine.Podman {
		args = []string{"untag", name, name}
	}
	_, err := e.Output(ctx, args...)
	return err
}
