package sandbox

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/portyard/portyard/protocol"
)

// Where a box sees the node's folders.
const (
	// scratchMount is the box's own, and is shared with its bare boxes.
	scratchMount = "/run/portyard/scratch"
	// catalogMount is shared by all boxes, and read-only.
	catalogMount = "/run/portyard/catalog"
	bundleMount  = "/run/portyard/ca-certificates.crt"
)

// container is the Box of a Pool.
type container struct {
	pool    *Pool
	engine  *engine
	spec    Spec
	image   image
	name    string
	scratch string
	// parent is set on a bare box.
	parent *container
	shell  *shell
	// cpu is the emulator's model for commands.
	cpu string
	// busy is held while the shell runs a command.
	busy sync.Mutex
	// children counts bare boxes that are still being removed.
	children sync.WaitGroup
	close    func() error
	// spare delivers the bare box that was started ahead, or nil if it failed to start.
	spare     chan *container
	dropSpare context.CancelFunc

	mu   sync.Mutex
	last report
	disk diskReading
	// seeded holds the go.sum files that were read, and the module files laid out for them.
	seeded map[string]bool
}

// Open implements Provider.
func (p *Pool) Open(ctx context.Context, spec Spec) (Box, error) {
	e, err := p.ready(ctx)
	if err != nil {
		return nil, err
	}
	img, err := p.image(ctx, spec)
	if err != nil {
		return nil, err
	}
	if spec.Dir, err = filepath.Abs(spec.Dir); err != nil {
		return nil, classify(err)
	}
	if info, err := os.Stat(spec.Dir); err != nil || !info.IsDir() {
		return nil, protocol.Errorf(protocol.CauseSandbox, "the workspace %s is not a folder", spec.Dir)
	}
	c := &container{pool: p, engine: e, spec: spec, image: img, name: containerName(), seeded: map[string]bool{}}
	c.scratch = filepath.Join(p.owner.dir, c.name)
	c.close = sync.OnceValue(c.shutDown)
	p.open.Add(1)
	if reason := p.whyEmulated(img); reason != "" && !spec.NoAccel {
		p.tell(orDiscard(spec.Progress), "Note: %s.", reason)
	}
	if img.accelerated {
		// The load check's image gets ready during the build; Bare reports any failure.
		p.background.Go(func() { _, _ = p.image(p.lifetime, c.plainSpec()) })
	}
	if err := c.prepare(ctx); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	if spec.BareISA != "" && p.local() {
		c.startSpare()
	}
	return c, nil
}

func containerName() string { return "portyard-" + strings.ToLower(rand.Text()[:16]) }

func (c *container) prepare(ctx context.Context) error {
	args, err := c.sharedMounts()
	if err != nil {
		return classify(err)
	}
	for _, dir := range []string{c.spec.Dir, c.scratch} {
		if err := c.engine.host.Push(ctx, dir); err != nil {
			return classify(err)
		}
	}
	if err := c.start(ctx, append(args, c.pool.networkArgs()...)); err != nil {
		return err
	}
	c.engine.pinBridge(ctx, c.pool.cfg.Network)
	if c.spec.CPU == "" || !c.pool.emulated() {
		return nil
	}
	return c.useCPU(ctx, c.spec.CPU)
}

// sharedMounts makes the scratch folder, and returns the arguments that mount the node's caches.
func (c *container) sharedMounts() ([]string, error) {
	if err := os.MkdirAll(filepath.Join(c.scratch, modulesFolder), 0o755); err != nil || !c.pool.local() {
		return nil, err
	}
	catalog := c.pool.catalogDir(c.image)
	if err := os.MkdirAll(catalog, 0o755); err != nil {
		return nil, err
	}
	args := []string{mount(catalog, catalogMount, true)}
	if c.cachesModules() {
		args = append(args, mount(filepath.Join(c.scratch, modulesFolder), modulesMount, false))
	}
	return args, nil
}

// mount quotes as CSV, which both engines read, so a path may hold commas and colons.
func mount(source, target string, readOnly bool) string {
	option := `--mount=type=bind,"source=` + strings.ReplaceAll(source, `"`, `""`) + `",target=` + target
	if readOnly {
		option += ",readonly"
	}
	return option
}

// start runs the container and waits until its shell answers.
func (c *container) start(ctx context.Context, extra []string) error {
	cfg, host := c.pool.cfg, c.engine.host
	args, env := c.pool.runArgs(c.engine, c.name, c.spec.Job, c.image)
	args = append(args, "--rm", "--shm-size=512m",
		fmt.Sprintf("--ulimit=fsize=%d:%[1]d", cfg.Disk),
		mount(host.Path(c.spec.Dir), Workspace, false), mount(host.Path(c.scratch), scratchMount, false))
	if c.engine.cgroups {
		args = append(args, fmt.Sprint("--memory=", cfg.Memory), fmt.Sprint("--memory-swap=", cfg.Memory), fmt.Sprint("--pids-limit=", cfg.Processes))
	}
	args = slices.Concat(args, envArgs(env), extra, []string{c.image.name}, shellArgs)
	c.disk = diskReading{at: time.Now(), free: freeSpace(c.spec.Dir)}
	var err error
	if c.shell, err = startShell(host, c.engine.command(args...)); err != nil {
		return classify(err)
	}
	if c.last, err = c.shell.counters(ctx); errors.Is(err, errShellEnded) {
		// Someone may have removed the image; the next box looks again.
		c.pool.forgetImages()
		return c.ending()
	}
	return err
}

// Push implements Box.
func (c *container) Push(ctx context.Context) error {
	if err := c.engine.host.Push(ctx, c.spec.Dir); err != nil {
		return classify(err)
	}
	return nil
}

// Pull implements Box.
func (c *container) Pull(ctx context.Context) error {
	c.handBack(ctx)
	if err := c.engine.host.Pull(ctx, c.spec.Dir); err != nil {
		return classify(err)
	}
	return nil
}

// handBack gives the box's files to the host's user, who could otherwise not read or delete them all.
func (c *container) handBack(ctx context.Context) {
	if c.engine.uid == 0 {
		return
	}
	owner := "0:0"
	if !c.engine.rootless {
		owner = fmt.Sprintf("%d:%d", c.engine.uid, c.engine.gid)
	}
	folders := Workspace + " " + scratchMount
	// What cannot be handed back shows when the caller reads or deletes it.
	_, _ = c.dispatch(ctx, fmt.Sprintf("chown -hR %s %s; find %[2]s -type d ! -perm -700 -exec chmod u+rwx {} +", owner, folders), Command{})
}

// Jobs implements Box. One more than the box's share keeps the cores busy while others configure or fetch.
func (c *container) Jobs() int {
	const memoryPerCompiler = 512 << 20
	cores := c.pool.cfg.CPUs
	if cores == 0 {
		cores = c.engine.cpus
	}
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
	c.keepModules()
	return errors.Join(err, c.engine.host.Remove(ctx, c.spec.Dir), c.engine.host.Remove(ctx, c.scratch), os.RemoveAll(c.scratch))
}

// end stops the shell, on which the engine removes the container.
func (c *container) end() error {
	if c.shell == nil || c.shell.close() {
		return nil
	}
	return c.remove()
}

func (c *container) remove() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	return c.engine.removeContainers(ctx, c.name)
}
