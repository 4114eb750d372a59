package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/portyard/portyard/internal/base/fileutil"
	"github.com/portyard/portyard/internal/sandbox/caches"
	"github.com/portyard/portyard/internal/sandbox/engine"
	"github.com/portyard/portyard/internal/sandbox/images"
	"github.com/portyard/portyard/protocol"
)

// scratchMount is where a box sees a folder of its own, which it shares with its bare boxes.
const scratchMount = "/run/portyard/scratch"

// container is the Box of a Pool.
type container struct {
	pool    *Pool
	engine  *engine.Engine
	spec    Spec
	image   images.Image
	name    string
	scratch string
	caches  caches.Set
	// cacheEnv is set while the box holds its compile cache.
	cacheEnv map[string]string
	// parent is set on a bare box.
	parent *container
	shell  *shell
	// cpu is the emulator's model for commands, and cpuLacks what it should have and has not.
	cpu      string
	cpuLacks []string
	// busy is held while the shell runs a command.
	busy sync.Mutex
	// children counts bare boxes that are still being removed.
	children sync.WaitGroup
	close    func() error
	// spare delivers the bare box that was started ahead, or nil if it failed to start.
	spare     chan *container
	dropSpare context.CancelFunc

	mu   sync.Mutex
	last commandStatus
	disk diskReading
}

// Open implements Provider.
func (p *Pool) Open(ctx context.Context, spec Spec) (Box, error) {
	if _, err := p.images.Plan(spec.request()); err != nil {
		return nil, err
	}
	if err := p.engine.Ready(ctx); err != nil {
		return nil, err
	}
	p.engine.Go(p.engine.FindBridge)
	img, err := p.images.Get(ctx, spec.request())
	if err != nil {
		return nil, err
	}
	if spec.Dir, err = filepath.Abs(spec.Dir); err != nil {
		return nil, engine.Classify(err)
	}
	if info, err := os.Stat(spec.Dir); err != nil || !info.IsDir() {
		return nil, protocol.Errorf(protocol.CauseSandbox, "the workspace %s is not a folder", spec.Dir)
	}
	c := &container{pool: p, engine: p.engine, spec: spec, image: img, name: engine.NewName()}
	c.scratch = filepath.Join(p.engine.ScratchDir(), c.name)
	c.close = sync.OnceValue(c.shutDown)
	p.open.Add(1)
	if reason := p.whyEmulated(img); reason != "" && !spec.NoAccel {
		p.engine.Tell(spec.Progress, "Note: %s.", reason)
	}
	if err := c.prepare(ctx); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	if spec.BareISA != "" && p.engine.IsLocal() {
		c.startSpare()
	} else if img.Accelerated {
		// The load check's image gets ready during the build; Bare reports any failure.
		p.engine.Go(func(ctx context.Context) { _, _ = p.images.Get(ctx, c.plainRequest()) })
	}
	return c, nil
}

func (c *container) prepare(ctx context.Context) error {
	mounts, err := c.openCaches()
	if err == nil && c.isTwin() {
		err = c.copyEmulator()
	}
	if err != nil {
		return engine.Classify(err)
	}
	for _, dir := range []string{c.spec.Dir, c.scratch} {
		if err := c.engine.Host.Push(ctx, dir); err != nil {
			return engine.Classify(err)
		}
	}
	if err := c.start(ctx, append(mounts, c.mountCcache(ctx)...)...); err != nil {
		return err
	}
	c.engine.PinBridge(ctx)
	if c.spec.CPU == "" || !c.emulated() {
		return nil
	}
	return c.useRequestedCPU(ctx)
}

// usesCaches is false on a remote host, in a bare box, and under full emulation, which is the baseline for speed.
func (c *container) usesCaches() bool {
	return c.engine.IsLocal() && c.parent == nil && (!c.spec.NoAccel || !c.emulated())
}

// openCaches makes the scratch folder, and returns the flags that mount the node's caches.
func (c *container) openCaches() ([]string, error) {
	err := os.MkdirAll(c.scratch, 0o755)
	if !c.usesCaches() {
		return nil, err
	}
	box := caches.Box{Root: c.pool.cfg.CacheDir, Catalog: c.pool.catalogs.Dir(c.image), Workspace: c.spec.Dir, Scratch: c.scratch}
	if !c.image.Custom {
		box.Toolchains = c.spec.Toolchains
	}
	c.caches = caches.Open(box)
	var flags []string
	for _, cache := range c.caches {
		for _, m := range cache.Mounts {
			err = errors.Join(err, os.MkdirAll(m.Source, 0o755))
			flags = append(flags, engine.Mount(m.Source, m.Target, m.ReadOnly))
		}
	}
	return flags, err
}

// limitFlags hold a container to a job's limits.
func (p *Pool) limitFlags() []string {
	flags := []string{"--shm-size=512m", fmt.Sprintf("--ulimit=fsize=%d:%[1]d", p.cfg.Disk)}
	if p.engine.Cgroups {
		flags = append(flags, fmt.Sprint("--memory=", p.cfg.Memory), fmt.Sprint("--memory-swap=", p.cfg.Memory), fmt.Sprint("--pids-limit=", p.cfg.Processes))
	}
	return flags
}

// start runs the container and waits until its shell answers.
func (c *container) start(ctx context.Context, mounts ...string) error {
	host := c.engine.Host
	run := c.image.Container(c.spec.Job)
	run.Name, run.Offline = c.name, c.parent != nil
	run.Flags = append(append(mounts, c.pool.limitFlags()...), "--rm",
		engine.Mount(host.Path(c.spec.Dir), Workspace, false), engine.Mount(host.Path(c.scratch), scratchMount, false))
	c.disk.at = time.Now()
	c.disk.free, _ = fileutil.FreeSpace(c.spec.Dir)
	var err error
	if c.shell, err = startShell(host, c.engine.RunCommand(run, shellArgs...)); err != nil {
		return engine.Classify(err)
	}
	if c.last, err = c.shell.counters(ctx); errors.Is(err, errShellEnded) {
		// Someone may have removed the image; the next box looks again.
		c.pool.images.Forget()
		return c.endError()
	}
	return err
}

// Push implements Box.
func (c *container) Push(ctx context.Context) error {
	return engine.Classify(c.engine.Host.Push(ctx, c.spec.Dir))
}

// Pull implements Box.
func (c *container) Pull(ctx context.Context) error {
	c.handBack(ctx)
	return engine.Classify(c.engine.Host.Pull(ctx, c.spec.Dir))
}

// handBack gives the box's files to the host's user, who could otherwise not read or delete them all.
func (c *container) handBack(ctx context.Context) {
	if c.engine.UID == 0 {
		return
	}
	owner := "0:0"
	if !c.engine.Rootless {
		owner = fmt.Sprintf("%d:%d", c.engine.UID, c.engine.GID)
	}
	folders := Workspace + " " + scratchMount
	// If this fails, the caller gets the error when it reads or deletes the files.
	script := fmt.Sprintf("chown -hR %s %s; find %[2]s -type d ! -perm -700 -exec chmod u+rwx {} +", owner, folders)
	_, _ = c.dispatch(ctx, script, Command{})
}

// Jobs implements Box. One more than the box's share keeps the cores busy while others configure or fetch.
func (c *container) Jobs() int {
	const memoryPerCompiler = 512 << 20
	cores := cmp.Or(c.pool.cfg.CPUs, c.engine.CPUs)
	boxes := max(1, int(c.pool.open.Load()))
	return max(1, min(cores, (cores+boxes-1)/boxes+1, int(c.pool.cfg.Memory/memoryPerCompiler)))
}

// Close implements Box.
func (c *container) Close() error { return c.close() }

func (c *container) shutDown() error {
	defer c.pool.open.Add(-1)
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	c.closeSpare()
	if c.shell != nil {
		c.killAll()
		c.handBack(ctx)
	}
	err := c.end()
	c.children.Wait()
	c.caches.Harvest(true)
	return errors.Join(err, c.engine.Host.Remove(ctx, c.spec.Dir), c.engine.Host.Remove(ctx, c.scratch), os.RemoveAll(c.scratch))
}

// end stops the shell, after which the engine removes the container.
func (c *container) end() error {
	if c.shell == nil || c.shell.close() {
		return nil
	}
	return c.remove()
}

func (c *container) remove() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	return c.engine.Remove(ctx, c.name)
}
