package sandbox

import (
	"context"
	"io"
	"sync"
	"sync/atomic"

	"github.com/portyard/portyard/internal/sandbox/catalog"
	"github.com/portyard/portyard/internal/sandbox/engine"
	"github.com/portyard/portyard/internal/sandbox/images"
	"github.com/portyard/portyard/internal/sandbox/platform"
	"github.com/portyard/portyard/protocol"
)

// Types of the packages below this one that appear in its methods.
type (
	Host         = engine.Host
	Local        = engine.Local
	Process      = engine.Process
	PackagedFile = catalog.PackagedFile
	StoredImage  = images.Stored
)

// Pool is the Provider of one host. It touches the host only when first needed.
type Pool struct {
	cfg      Config
	engine   *engine.Engine
	images   *images.Library
	catalogs *catalog.Catalogs
	// open counts the boxes that share the host's cores.
	open atomic.Int32
	// cpuModels maps an ISA to QEMU's model.
	cpuModels sync.Map
	// imageGo maps an image's id to the release of its Go.
	imageGo sync.Map
}

var _ Provider = (*Pool)(nil)

// New returns a pool for cfg's host.
func New(_ context.Context, cfg Config) (*Pool, error) {
	cfg, err := cfg.withDefaults()
	if err != nil {
		return nil, engine.Classify(err)
	}
	e := engine.New(engine.Config{
		Host: cfg.Host, Wanted: cfg.Engine, Home: cfg.Home, Node: cfg.Node,
		CacheDir: cfg.CacheDir, Network: cfg.Network, Emulator: cfg.Emulator,
	})
	library := &images.Library{Engine: e, Sources: cfg.Sources, Accelerate: cfg.Accelerate, Store: cfg.Images}
	if cfg.Builder != nil {
		library.Builder = cfg.Builder.images
	}
	return &Pool{cfg: cfg, engine: e, images: library, catalogs: &catalog.Catalogs{Images: library}}, nil
}

// Warm looks for the engine in the background, ahead of the first box, which reports any failure.
func (p *Pool) Warm() {
	p.engine.Go(func(ctx context.Context) {
		if p.engine.Connect(ctx) == nil {
			p.engine.FindBridge(ctx)
		}
	})
}

// Close releases the pool, whose boxes must be closed already.
func (p *Pool) Close() error { return p.engine.Close() }

func (p *Pool) emulated() bool { return p.cfg.Emulator != nil }

// Index implements Provider.
func (p *Pool) Index(_ context.Context, name protocol.Platform) (Index, error) {
	index, err := p.catalogs.Index(name)
	if err != nil {
		return nil, err
	}
	return index, nil
}

// Prepare makes the images that spec needs, with the one for its load check, and returns the first one's name.
func (p *Pool) Prepare(ctx context.Context, spec Spec) (string, error) {
	img, err := p.images.Get(ctx, spec.request())
	if err != nil {
		return "", err
	}
	if _, err := p.images.Contents(ctx, img); err != nil {
		return "", err
	}
	spec.NoAccel = true
	_, err = p.images.Get(ctx, spec.request())
	return img.Name, err
}

// Import makes an image of a riscv64 root archive.
func (p *Pool) Import(ctx context.Context, name string, root io.Reader) error {
	return p.images.Import(ctx, name, platform.RISCV64, root)
}

// Export writes an image's root as a tar, which Import reads.
func (p *Pool) Export(ctx context.Context, name string, w io.Writer) error {
	return p.images.Export(ctx, name, platform.RISCV64, w)
}
