package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/portyard/portyard/internal/platform"
	"github.com/portyard/portyard/protocol"
)

// StoredImage is one of Portyard's images in the engine.
type StoredImage struct {
	Name    string    `json:"name"`
	Created time.Time `json:"created"`
	// Current says that this release and these settings would use it.
	Current bool `json:"current"`
}

// Images lists the images that Portyard made, newest first.
func (p *Pool) Images(ctx context.Context) ([]StoredImage, error) {
	e, err := p.connect(ctx)
	if err != nil {
		return nil, err
	}
	listing, err := e.output(ctx, "images", "--format", "{{.Repository}}:{{.Tag}}")
	if err != nil {
		return nil, err
	}
	names := slices.DeleteFunc(strings.Fields(listing), func(name string) bool {
		rest, ours := strings.CutPrefix(name, imagePrefix)
		repository, _, _ := strings.Cut(rest, ":")
		return !ours || !slices.Contains(platform.Names(), repository)
	})
	if len(names) == 0 {
		return nil, nil
	}
	output, err := e.output(ctx, append([]string{"image", "inspect"}, names...)...)
	if err != nil {
		return nil, err
	}
	var details []struct{ Created time.Time }
	if err := json.Unmarshal([]byte(output), &details); err != nil || len(details) != len(names) {
		return nil, classify(fmt.Errorf("%s describes its images in an unknown way", e.name))
	}
	current := p.currentNames()
	var images []StoredImage
	for i, name := range names {
		images = append(images, StoredImage{Name: name, Created: details[i].Created, Current: current[name]})
	}
	slices.SortFunc(images, func(a, b StoredImage) int { return b.Created.Compare(a.Created) })
	return images, nil
}

// currentNames returns the name of every image that the pool could be asked for.
func (p *Pool) currentNames() map[string]bool {
	combinations := [][]protocol.Toolchain{nil}
	for _, toolchain := range []protocol.Toolchain{protocol.ToolchainGo, protocol.ToolchainRust, protocol.ToolchainClang} {
		for _, without := range combinations {
			combinations = append(combinations, append(slices.Clone(without), toolchain))
		}
	}
	names := map[string]bool{}
	for _, name := range platform.Names() {
		for _, toolchains := range combinations {
			img, err := p.plan(Spec{Platform: protocol.Platform(name), Toolchains: toolchains, NoAccel: true})
			for ; err == nil && len(img.layers) > 0; img = p.parent(img) {
				names[img.name] = true
			}
		}
	}
	return names
}

// Cleaning says what Clean removes, besides what dead processes left.
type Cleaning struct {
	// OldImages are those of other releases and settings; Images is all of them.
	OldImages bool
	Images    bool
	// Platform restricts the images to one platform's.
	Platform protocol.Platform
	// Downloads are the package lists, system packages and Go modules.
	Downloads bool
}

// Cleaned is what Clean removed.
type Cleaned struct {
	Containers int      `json:"containers"`
	Images     []string `json:"images"`
	// InUse are images that stay because a container runs on them.
	InUse         []string `json:"images_in_use"`
	DownloadBytes int64    `json:"download_bytes"`
}

// Clean frees disk space. It never disturbs a running job.
func (p *Pool) Clean(ctx context.Context, what Cleaning) (Cleaned, error) {
	done := Cleaned{Images: []string{}, InUse: []string{}}
	var err error
	if done.Containers, err = p.sweep(ctx); err != nil {
		return done, err
	}
	images, err := p.Images(ctx)
	if err != nil {
		return done, err
	}
	defer p.forgetImages()
	for _, img := range images {
		if !what.Images && (!what.OldImages || img.Current) || !strings.HasPrefix(img.Name, imagePrefix+string(what.Platform)) {
			continue
		}
		if _, err := p.engine.output(ctx, "rmi", img.Name); err != nil {
			done.InUse = append(done.InUse, img.Name)
		} else {
			done.Images = append(done.Images, img.Name)
		}
	}
	if what.Downloads {
		done.DownloadBytes, err = p.dropDownloadCaches()
	}
	return done, errors.Join(err, ctx.Err())
}

func (p *Pool) dropDownloadCaches() (int64, error) {
	owners, _ := os.ReadDir(filepath.Join(p.cfg.CacheDir, ownersFolder)) // absent before the first box
	if slices.ContainsFunc(owners, func(entry fs.DirEntry) bool { return entry.IsDir() && p.ownerLives(entry.Name()) }) {
		return 0, errors.New("a run or node on this machine is using the downloads: try again when it has ended")
	}
	var freed int64
	for _, folder := range []string{catalogsFolder, moduleStore} {
		dir := filepath.Join(p.cfg.CacheDir, folder)
		_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
			if err == nil && !info.IsDir() {
				freed += info.Size()
			}
			return nil
		})
		if err := os.RemoveAll(dir); err != nil {
			return 0, err
		}
	}
	return freed, nil
}

// retire takes the names off the current images of img's platform that were made before a time, so
// that they are built anew. Running jobs keep theirs.
func (p *Pool) retire(ctx context.Context, img image, before time.Time) error {
	subject := refreshSubject(img)
	if last, ok := p.refreshed.Load(subject); ok && !last.(time.Time).Before(before) {
		return nil
	}
	unlock, err := p.lock(ctx, subject, func() {})
	if err != nil {
		return err
	}
	defer unlock()
	images, err := p.Images(ctx)
	if err != nil {
		return err
	}
	defer p.forgetImages()
	for _, stored := range images {
		if !stored.Current || !stored.Created.Before(before) || !strings.HasPrefix(stored.Name, imagePrefix+string(img.profile.Name)+":") {
			continue
		}
		if err := p.engine.release(ctx, stored.Name); err != nil {
			return err
		}
	}
	p.refreshed.Store(subject, before)
	return nil
}

func refreshSubject(img image) string { return "refresh " + string(img.profile.Name) }

// release removes an image, or only its name if it is in use.
func (e *engine) release(ctx context.Context, name string) error {
	if _, err := e.output(ctx, "rmi", name); err == nil {
		return nil
	}
	// Podman's --force would kill the image's containers; Docker's only drops the name.
	args := []string{"rmi", "--force", name}
	if e.name == podman {
		args = []string{"untag", name, name}
	}
	_, err := e.output(ctx, args...)
	return err
}
