// Package sandbox runs commands in riscv64 containers and their amd64 twins, through podman or docker, on
// a local or a remote host. It holds the boxes, and joins the packages engine, images, catalog and caches.
package sandbox

import (
	"context"
	"io"
	"time"

	"github.com/portyard/portyard/internal/sandbox/images"
	"github.com/portyard/portyard/protocol"
)

// Workspace is where a box sees its Spec.Dir.
const Workspace = "/workspace"

// Provider is what a node offers a port. Its errors carry a protocol.Cause.
type Provider interface {
	// Open starts a fresh container, building its image first if need be. The caller closes it.
	Open(ctx context.Context, spec Spec) (Box, error)
	// Environment says what a box would hold today, without starting a container.
	Environment(ctx context.Context, query protocol.EnvironmentQuery) (protocol.Environment, error)
	// Index returns the platform's map from files to packages.
	Index(ctx context.Context, platform protocol.Platform) (Index, error)
	// Packaged reports whether the platform has a package with one of the names.
	Packaged(ctx context.Context, platform protocol.Platform, names ...string) (bool, error)
}

// Index looks up a distribution's packages.
type Index interface {
	// Search returns the packaged files whose base name matches one of the path.Match patterns.
	Search(ctx context.Context, patterns ...string) ([]PackagedFile, error)
	// Has reports whether a package of that name can be installed.
	Has(ctx context.Context, name string) (bool, error)
	// Closure returns the installed bytes of each package that installing some would bring to an empty system.
	Closure(ctx context.Context, names ...string) (map[string]int64, error)
}

// Spec describes a box.
type Spec struct {
	// Job labels the container.
	Job        string
	Platform   protocol.Platform
	Image      string
	Toolchains []protocol.Toolchain
	// Arch is empty for riscv64. AMD64 opens a twin, or fails with ErrNoTwin. A twin emulates nothing,
	// and so ignores CPU and the ISA of Bare.
	Arch string
	// Dir is a local folder that the box sees at Workspace.
	Dir string
	// NoAccel leaves out the host-speed layer.
	NoAccel bool
	// CPU is the emulator's CPU model; empty is its default. Boards ignore it.
	CPU string
	// BareISA names the ISA of a likely call of Bare, whose container then starts during the build.
	BareISA string
	// FreshAfter has the platform's images built anew if they are older than it.
	FreshAfter time.Time
	// Cache is the compile cache that Box.Recall lays out.
	Cache CompileCache
	// Progress is told of slow preparations, such as an image build.
	Progress io.Writer
}

func (s Spec) request() images.Request {
	return images.Request{
		Platform: s.Platform, Arch: s.Arch, Image: s.Image, Toolchains: s.Toolchains,
		NoAccel: s.NoAccel, FreshAfter: s.FreshAfter, Progress: s.Progress,
	}
}

// Box is one running container.
type Box interface {
	// Exec runs a script. It returns an error only if the script could not be run.
	// When ctx ends, the script's processes are killed and the error is ctx's.
	Exec(ctx context.Context, cmd Command) (Exit, error)
	// Install adds system packages.
	Install(ctx context.Context, packages []string, output io.Writer) (Exit, error)
	// Push makes Workspace match Spec.Dir, and Pull the reverse. On a local host both do nothing.
	Push(ctx context.Context) error
	Pull(ctx context.Context) error
	// Bare opens a second box with the same workspace and installed packages, but no host-speed
	// layer and no network, in which instructions beyond isa are illegal where an emulator runs.
	Bare(ctx context.Context, isa string) (Box, error)
	// Environment describes the image and the versions of the named packages.
	Environment(ctx context.Context, packages []string) (protocol.Environment, error)
	// Recall lays out what the project has compiled before, and is called before its steps run. Keep
	// ends the box's processes, and stores that cache again. A box that closes without it drops the cache.
	Recall(ctx context.Context, sources Sources)
	Keep()
	// RecallConfigured follows Recall. If the steps before the build would make of the tree what they made
	// before, it does that in their place, and returns what they printed. If not, KeepConfigured follows them.
	RecallConfigured(ctx context.Context) (printed string, found bool, err error)
	KeepConfigured(ctx context.Context, printed string)
	// Jobs is how many compilers to run at once.
	Jobs() int
	// Close removes the container and all its processes. Spec.Dir stays, and the caller can delete it.
	Close() error
}

// Command is a script for a box's /bin/sh.
type Command struct {
	Script string
	// Dir is a path in the box; empty means Workspace.
	Dir string
	Env map[string]string
	// Output gets stdout and stderr, interleaved.
	Output io.Writer
	Stdin  io.Reader
	// GoRelease names the Go that the script wants, such as go1.26.5, so that the node can supply it at host speed.
	GoRelease string
	// Downloads has the script ended, with an error that blames the network, if a download in it stalls.
	Downloads bool
	// Terminal attaches the caller's terminal, for an interactive shell.
	Terminal bool
	// Emulated has a twin run the script's programs that lie in Workspace under qemu-x86_64, however
	// deep they are started, and those of `go test` and `go run` too. Other static programs, and
	// programs started with a cleared environment, still run natively: EmulatorPath starts those.
	// Exec fails with ErrNoTwin if the box is no twin, or the host has no static qemu-x86_64.
	Emulated bool
	// own marks a script of the sandbox's, which needs no session or shell of its own. Where those
	// are emulated, they take longer than most such scripts.
	own bool
}

// Exit is how a script ended.
type Exit struct {
	Code int
	// OutOfMemory is set when the kernel killed one of its processes for memory.
	OutOfMemory bool
	// Limit names another limit that it passed, such as disk or processes.
	Limit string
}
