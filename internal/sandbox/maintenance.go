package sandbox

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/portyard/portyard/internal/base/fileutil"
	"github.com/portyard/portyard/internal/sandbox/caches"
	"github.com/portyard/portyard/internal/sandbox/catalog"
	"github.com/portyard/portyard/internal/sandbox/compiled"
	"github.com/portyard/portyard/protocol"
)

// Images lists the images that Portyard made, newest first.
func (p *Pool) Images(ctx context.Context) ([]StoredImage, error) { return p.images.List(ctx) }

// Sweep removes the containers of this home and node whose process is gone, and dead processes'
// scratch folders. A pool with no Node sweeps its whole home.
func (p *Pool) Sweep(ctx context.Context) error {
	_, err := p.engine.Sweep(ctx)
	return err
}

// TrimmableFolders returns the folders of the download caches, whose entries can be fetched again.
func (c Config) TrimmableFolders() []string {
	c, err := c.withDefaults()
	if err != nil {
		return nil
	}
	return caches.Folders(c.CacheDir)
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
	// Compiled are the projects' compile caches.
	Compiled bool
}

// Cleaned is what Clean removed.
type Cleaned struct {
	Containers int `json:"containers"`
	// Builds counts the folders of killed image builds.
	Builds int      `json:"builds"`
	Images []string `json:"images"`
	// InUse are images that stay because a container runs on them.
	InUse         []string `json:"images_in_use"`
	DownloadBytes int64    `json:"download_bytes"`
	CompiledBytes int64    `json:"compiled_bytes"`
}

// Clean frees disk space. It never disturbs a running job.
func (p *Pool) Clean(ctx context.Context, what Cleaning) (Cleaned, error) {
	done := Cleaned{Images: []string{}, InUse: []string{}}
	var err error
	if done.Containers, err = p.engine.Sweep(ctx); err != nil {
		return done, err
	}
	if done.Builds, err = p.images.SweepBuilds(ctx); err != nil {
		return done, err
	}
	stored, err := p.Images(ctx)
	if err != nil {
		return done, err
	}
	defer p.images.Forget()
	for _, img := range stored {
		if !what.Images && (!what.OldImages || img.Current) || !img.Of(what.Platform) {
			continue
		}
		if _, err := p.engine.Output(ctx, "rmi", img.Name); err != nil {
			done.InUse = append(done.InUse, img.Name)
		} else {
			done.Images = append(done.Images, img.Name)
		}
	}
	if what.Downloads {
		done.DownloadBytes, err = p.dropDownloadCaches()
	}
	if what.Compiled {
		// A running job has taken its cache out of this folder.
		dir := filepath.Join(p.cfg.CacheDir, compiled.Folder)
		_, done.CompiledBytes = fileutil.Size(dir)
		err = errors.Join(err, fileutil.RemoveTree(dir))
	}
	return done, errors.Join(err, ctx.Err())
}

func (p *Pool) dropDownloadCaches() (int64, error) {
	if p.engine.InUse() {
		return 0, errors.New("a run or node on this machine is using the downloads: try again when it has ended")
	}
	var freed int64
	for _, dir := range append(caches.Folders(p.cfg.CacheDir), filepath.Join(p.cfg.CacheDir, catalog.Folder)) {
		_, size := fileutil.Size(dir)
		freed += size
		if err := os.RemoveAll(dir); err != nil {
			return 0, err
		}
	}
	return freed, nil
}
