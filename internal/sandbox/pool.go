package sandbox

import (
	"context"
	"os"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

// Pool is the Provider of one host. It touches the host only when first needed.
type Pool struct {
	cfg Config
	// open counts the boxes that share the host's cores.
	open atomic.Int32
	// images, facts and catalogs remember what was found or made; cpuModels maps an ISA to QEMU's model.
	images    sync.Map
	facts     sync.Map
	catalogs  sync.Map
	cpuModels sync.Map
	// refreshed holds each platform's latest Spec.FreshAfter, and told the notices already given.
	refreshed sync.Map
	told      sync.Map
	// failures holds the images and lists that could not be had just now.
	failures sync.Map
	// background counts the uploads and preparations of images, which end with lifetime.
	background sync.WaitGroup
	lifetime   context.Context
	end        context.CancelFunc

	// starting guards the fields below, which never change once set.
	starting *semaphore.Weighted
	engine   *engine
	owner    *owner
	bundle   string
}

var _ Provider = (*Pool)(nil)

// New returns a pool for cfg's host.
func New(_ context.Context, cfg Config) (*Pool, error) {
	cfg, err := cfg.withDefaults()
	if err != nil {
		return nil, classify(err)
	}
	lifetime, end := context.WithCancel(context.Background())
	return &Pool{cfg: cfg, starting: semaphore.NewWeighted(1), lifetime: lifetime, end: end}, nil
}

// Close releases the pool, whose boxes must be closed already.
func (p *Pool) Close() error {
	p.end()
	p.background.Wait()
	_ = p.starting.Acquire(context.Background(), 1) // fails only with its context
	defer p.starting.Release(1)
	if p.owner == nil {
		return nil
	}
	return p.owner.release()
}

func (p *Pool) local() bool {
	_, local := p.cfg.Host.(Local)
	return local
}

func (p *Pool) emulated() bool { return p.cfg.Emulator != nil }

// connect returns the host's engine. A failure is not remembered, so a node recovers with its host.
func (p *Pool) connect(ctx context.Context) (*engine, error) {
	if err := p.starting.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer p.starting.Release(1)
	if p.engine != nil {
		return p.engine, nil
	}
	e, err := findEngine(ctx, p.cfg.Host, p.cfg.Engine)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(p.cfg.CacheDir, 0o700); err != nil {
		return nil, classify(err)
	}
	p.engine = e
	return e, nil
}

// ready returns the engine once the host can start containers.
func (p *Pool) ready(ctx context.Context) (*engine, error) {
	e, err := p.connect(ctx)
	if err != nil {
		return nil, err
	}
	if err := p.starting.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer p.starting.Release(1)
	if p.emulated() {
		if err := p.cfg.Emulator(ctx); err != nil {
			return nil, classify(err)
		}
	}
	if p.owner != nil {
		return e, nil
	}
	owner, err := newOwner(p.cfg.CacheDir)
	if err != nil {
		return nil, classify(err)
	}
	if p.local() {
		if p.bundle, err = copyCertificates(owner.dir); err != nil {
			_ = owner.release()
			return nil, classify(err)
		}
	}
	p.owner = owner
	return e, nil
}

// runArgs starts the command line of one of the pool's containers, and returns its environment.
func (p *Pool) runArgs(e *engine, name, job string, img image) (args, env []string) {
	args = append(e.runArgs(name), "--security-opt=label=disable",
		"--label="+labelHome+"="+labelValue(p.cfg.Home), "--label="+labelNode+"="+labelValue(p.cfg.Node),
		"--label="+labelOwner+"="+p.owner.id, "--label="+labelJob+"="+job)
	env = passedEnv(os.Getenv)
	if !img.custom {
		env = append(env, "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME=/root")
	}
	if img.accelerated {
		env = append(env, img.profile.LayerEnv...)
	}
	if p.bundle != "" {
		args = append(args, mount(p.bundle, bundleMount, true))
		for _, name := range bundleVariables {
			env = append(env, name+"="+bundleMount)
		}
	}
	return args, env
}

func envArgs(env []string) []string {
	var args []string
	for _, setting := range env {
		args = append(args, "--env="+setting)
	}
	return args
}

func (p *Pool) networkArgs() []string {
	if p.cfg.Network == "" {
		return nil
	}
	return []string{"--network=" + p.cfg.Network}
}
