package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path"
	"strings"
	"time"

	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/internal/sandbox/compiled"
	"github.com/portyard/portyard/internal/sandbox/engine"
	"github.com/portyard/portyard/protocol"
)

const (
	ccacheMount = "/run/portyard/ccache"
	// keptFolder is where in its scratch folder a box has its project's compile cache.
	keptFolder = "compiled"
	// keepLimit bounds the gathering of a cache, which a build can make endless.
	keepLimit = 5 * time.Minute
)

// CompileCache names the cache of what a project has compiled. With the zero value, a box has none.
type CompileCache struct {
	Project string
	// Writer is one word that stands for one port. Fresh refuses what any other has kept.
	Writer string
	Fresh  bool
}

// Sources tells the compile cache what a box is about to build.
type Sources struct {
	// Tree is the source, and Dir the folder where the steps run, as the box sees them.
	Tree, Dir string
	// Recipe changes with anything in the recipe.
	Recipe string
}

func (c *container) hasCompileCache() bool {
	return c.spec.Cache.Project != "" && c.pool.cfg.CompileCache > 0 && !c.spec.NoAccel && !c.image.Custom && c.image.Profile.Scripts.Ccache != ""
}

// mountCcache returns the flag that gives a box ccache, or none if that cannot be had.
func (c *container) mountCcache(ctx context.Context) []string {
	if !c.hasCompileCache() {
		return nil
	}
	dir, err := c.pool.catalogs.Ccache(ctx, c.image, c.spec.Progress)
	if err == nil {
		err = c.engine.Host.Push(ctx, dir)
	}
	if err != nil {
		c.sayOfCache("C and C++ go without, since ccache is unavailable: %v", err)
		return nil
	}
	return []string{engine.Mount(c.engine.Host.Path(dir), ccacheMount, true)}
}

func (c *container) shelf() (shelf compiled.Shelf, key, folder string) {
	cfg := c.pool.cfg
	shelf = compiled.Shelf{Host: c.engine.Host, Dir: path.Join(cmp.Or(cfg.HostCacheDir, cfg.CacheDir), compiled.Folder), Limit: cfg.CompileCache}
	return shelf, fmt.Sprintf("%q %q %q", cfg.Home, c.spec.Cache.Project, c.image.ID), path.Join(c.engine.Host.Path(c.scratch), keptFolder)
}

// Recall implements Box.
func (c *container) Recall(ctx context.Context, sources Sources) {
	if !c.hasCompileCache() {
		return
	}
	if c.cacheEnv == nil {
		shelf, key, folder := c.shelf()
		var onlyBy string
		if c.spec.Cache.Fresh {
			onlyBy = c.spec.Cache.Writer
		}
		if err := shelf.Take(ctx, key, folder, onlyBy); err != nil {
			c.sayOfCache("not used: %v", err)
		}
	}
	c.cacheEnv = map[string]string{
		"KEPT": path.Join(scratchMount, keptFolder), "TREE": sources.Tree, "DIR": sources.Dir, "RECIPE": engine.ShortDigest(sources.Recipe),
		"CCACHE": ccacheMount, "LIMIT": fmt.Sprint(c.pool.cfg.CompileCache / 8 >> 10),
	}
	_, _ = c.exec(ctx, Command{Script: compiled.Recall, Dir: "/", Env: c.cacheEnv}) // a broken box shows in the first step
}

// RecallConfigured implements Box.
func (c *container) RecallConfigured(ctx context.Context) (printed string, found bool, err error) {
	if c.cacheEnv == nil {
		return "", false, nil
	}
	var output strings.Builder
	exit, err := c.exec(ctx, Command{Script: compiled.RecallConfigured, Dir: "/", Env: c.cacheEnv, Output: &output})
	if err == nil && exit.Code > 1 {
		err = protocol.Errorf(protocol.CauseSandbox, "cannot restore the configured tree from the compile cache (exit code %d): check the node's free space", exit.Code)
	}
	return output.String(), err == nil && exit.Code == 0, err
}

// KeepConfigured implements Box.
func (c *container) KeepConfigured(ctx context.Context, printed string) {
	if c.cacheEnv == nil {
		return
	}
	var why engine.Tail
	command := Command{Script: compiled.KeepConfigured, Dir: "/", Env: c.cacheEnv, Stdin: strings.NewReader(printed), Output: &why}
	if exit, err := c.exec(ctx, command); err == nil && exit.Code != 0 {
		c.sayOfCache("configuring is not kept: %s", why.String())
	}
}

// Keep implements Box.
func (c *container) Keep() {
	env := c.cacheEnv
	if c.cacheEnv = nil; env == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), keepLimit)
	defer cancel()
	c.killAll()
	var counts engine.Tail
	// A script that was cut short may have left half of a file.
	if exit, err := c.exec(ctx, Command{Script: compiled.Keep, Dir: "/", Env: env, Output: &counts}); err != nil || exit != (Exit{}) {
		return
	}
	for line := range strings.Lines(counts.String()) {
		c.sayOfCache("%s", line)
	}
	c.handBack(ctx)
	shelf, key, folder := c.shelf()
	if err := shelf.Put(ctx, key, folder, c.spec.Cache.Writer); err != nil {
		c.sayOfCache("not kept: %v", err)
	}
}

func (c *container) sayOfCache(format string, args ...any) {
	fmt.Fprintf(cmp.Or(c.spec.Progress, io.Discard), "==> compile cache: %s\n", plain.Line(fmt.Sprintf(format, args...)))
}
