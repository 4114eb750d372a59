package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"

	"golang.org/x/mod/semver"

	"github.com/portyard/portyard/internal/base/fileutil"
	"github.com/portyard/portyard/internal/sandbox/engine"
	"github.com/portyard/portyard/internal/sandbox/images"
	"github.com/portyard/portyard/protocol"
)

// The states of a Check.
const (
	CheckOK      = "ok"
	CheckWarning = "warning"
	CheckFailed  = "failed"
)

// Check is one finding about a host. Its detail holds the remedy, if one is needed.
type Check struct {
	Name   string `json:"name"`
	State  string `json:"state"`
	Detail string `json:"detail"`
}

// roomForImages is what the base image, a toolchain and a few builds take.
const roomForImages = 10 << 30

// VFSRemedy moves podman to overlay storage. Debian 12's needs the settings of containers-storage for that.
const VFSRemedy = "run `podman system reset`, which removes all of this user's images and containers, then install containers-storage and fuse-overlayfs"

// Diagnose checks whether the host can port with spec's image. It builds no image.
func (p *Pool) Diagnose(ctx context.Context, spec Spec) []Check {
	var checks []Check
	add := func(name, state, format string, args ...any) {
		checks = append(checks, Check{Name: name, State: state, Detail: fmt.Sprintf(format, args...)})
	}
	working := true
	if p.emulated() {
		if err := p.cfg.Emulator(ctx); err != nil {
			working = false
			add("emulator", CheckFailed, "%v", err)
		} else {
			checks = append(checks, p.checkQEMU(ctx))
		}
	}
	e := p.engine
	if err := e.Connect(ctx); err != nil {
		add("engine", CheckFailed, "%v", err)
		return checks
	}
	add("engine", CheckOK, "%s", e.Capabilities)
	if e.Name == engine.Podman {
		if driver, _ := e.Output(ctx, "info", "--format", "{{.Store.GraphDriverName}}"); strings.TrimSpace(driver) == "vfs" {
			add("storage", CheckWarning, "vfs copies the whole image for each job: %s", VFSRemedy)
		}
	}
	if e.Cgroups {
		add("limits", CheckOK, "%d MiB of memory, %d processes and %d MiB of disk a job", p.cfg.Memory>>20, p.cfg.Processes, p.cfg.Disk>>20)
	} else {
		add("limits", CheckWarning, "memory and processes are not limited: rootless podman needs cgroups v2 and a systemd user session")
	}
	if free, _ := fileutil.FreeSpace(p.cfg.CacheDir); free < roomForImages {
		add("disk", CheckWarning, "%d MiB free in %s: make room for %d GiB", free>>20, p.cfg.CacheDir, roomForImages>>30)
	} else {
		add("disk", CheckOK, "%d GiB free in %s", free>>30, p.cfg.CacheDir)
	}

	img, err := p.images.Plan(spec.request())
	if errors.Is(err, ErrNoTwin) {
		return checks
	} else if err != nil {
		add("image", CheckFailed, "%v", err)
		return checks
	}
	if reason := p.whyEmulated(img); reason != "" {
		add("speed", CheckWarning, "%s", reason)
	} else if img.Accelerated {
		add("speed", CheckOK, "compilers and build tools run at host speed")
	}
	switch found, tool := p.images.Find(ctx, img.Name) != "", p.images.MissingTool(ctx, img); {
	case !found && tool != "":
		add("image", CheckFailed, "%s is not built, and %s is not installed: %s, or pass --image", img.Name, tool, e.Release.Install(tool))
	case !found:
		add("image", CheckWarning, "%s is not here yet: `portyard setup` or the first run gets it", img.Name)
	case working:
		add("image", CheckOK, "%s", img.Name)
		if err := p.Try(ctx, spec); err != nil {
			add("container", CheckFailed, "%v", err)
		} else {
			add("container", CheckOK, "it is riscv64 %s, and compiles and runs a program", img.Profile.Name)
		}
	}
	return checks
}

// oldestQEMU is that of Debian 12.
const oldestQEMU = "7.2"

func (p *Pool) checkQEMU(ctx context.Context) Check {
	version := ""
	if p.cfg.EmulatorVersion != nil {
		version = p.cfg.EmulatorVersion(ctx)
	}
	check := Check{Name: "emulator", State: CheckOK, Detail: "the kernel hands riscv64 programs to QEMU"}
	switch {
	case version == "":
	case semver.Compare("v"+version, "v"+oldestQEMU) < 0:
		check.State = CheckFailed
		check.Detail = fmt.Sprintf("QEMU %s is older than %s: upgrade to Debian 12 or Ubuntu 24.04, or install a newer static QEMU", version, oldestQEMU)
	case semver.Compare("v"+version, "v"+QEMUForRVA23) < 0:
		check.Detail += fmt.Sprintf(" %s; all of --isa rva23u64 takes %s", version, QEMUForRVA23)
	default:
		check.Detail += " " + version
	}
	return check
}

// whyEmulated explains a missing host-speed layer that the user did not turn off.
func (p *Pool) whyEmulated(img images.Image) string {
	switch {
	case !p.emulated(), img.Profile.Arch == AMD64:
		return ""
	case img.Custom:
		return "the host-speed layer is not added to your own image, so all but Go is emulated"
	case !img.Profile.Accelerates:
		return fmt.Sprintf("there is no host-speed layer for %s, so all but Go is emulated", img.Profile.Name)
	case !p.cfg.Accelerate:
		return fmt.Sprintf("there is no host-speed layer for %s hosts, so all but Go is emulated", runtime.GOARCH)
	}
	return ""
}

const tryScript = `machine=$(uname -m)
[ "$machine" = "$MACHINE" ] || { echo "uname -m says $machine"; exit 1; }
echo 'int main(void) { return sizeof(void *) != 8; }' >try.c && cc try.c -o try && ./try`

// Try opens a box, and compiles and runs a program in it.
func (p *Pool) Try(ctx context.Context, spec Spec) error {
	if err := p.engine.Ready(ctx); err != nil {
		return err
	}
	var err error
	if spec.Dir, err = os.MkdirTemp(p.engine.ScratchDir(), "try"); err != nil {
		return engine.Classify(err)
	}
	defer os.RemoveAll(spec.Dir)
	box, err := p.Open(ctx, spec)
	if err != nil {
		return err
	}
	defer box.Close()
	var output engine.Tail
	profile := box.(*container).image.Profile
	exit, err := box.Exec(ctx, Command{Script: tryScript, Env: map[string]string{"MACHINE": profile.Machine()}, Output: &output})
	if err == nil && exit.Code != 0 {
		return protocol.Errorf(protocol.CauseImage, "the image cannot compile and run a program for %s: %s", profile.Arch, output.String())
	}
	return err
}
