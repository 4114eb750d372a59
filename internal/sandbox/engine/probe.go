package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/portyard/portyard/internal/base/distro"
	"github.com/portyard/portyard/protocol"
)

// Capabilities describe a host's engine, and what that host demands of its command line.
type Capabilities struct {
	// Name is Podman or Docker.
	Name    string
	version string
	// flags go before every subcommand.
	flags          []string
	CPUs, UID, GID int
	// Arch is the host's, as the engines name it.
	Arch    string
	Release distro.Release
	// Rootless engines map the container's root to the user.
	Rootless bool
	// Cgroups says that memory and process limits take effect.
	Cgroups bool
	// maxFiles and maxProcesses are the host's hard limits, which a container may not be allowed to pass.
	maxFiles, maxProcesses int
	// seccomp is the path of a profile to use in place of the engine's own.
	seccomp string
	// stacksProfiles says that no-new-privileges would have crun stack its own AppArmor profile on the
	// container's. Together the two refuse signals within the container, and on some releases sockets.
	stacksProfiles bool
}

// oldest are the first major versions that can import a root as a riscv64 image.
var oldest = map[string]int{Podman: 4, Docker: 23}

var engineArch = map[string]string{"x86_64": "amd64", "aarch64": "arm64"}

// probeScript describes the host and the engine $1. It avoids `podman info` where it can, as that
// takes longer than starting a container.
const probeScript = allowRISCVCalls + `
echo "uid $(id -u)"; echo "gid $(id -g)"; echo "cpus $(nproc)"; echo "machine ${machine:=$(uname -m)}"
awk '/^Max open files/ { print "files", $5 } /^Max processes/ { print "processes", $4 }' /proc/self/limits
echo "pids $(cat /proc/sys/kernel/pid_max)"
[ ! -d /sys/fs/cgroup/unified ] || ! command -v runc >/dev/null || echo "runc yes"
[ ! -e /etc/apparmor.d/crun ] || ! grep -qs Y /sys/module/apparmor/parameters/enabled || echo "crun-profile yes"
delegated=/sys/fs/cgroup/user.slice/user-$(id -u).slice/user@$(id -u).service/cgroup.controllers
if [ "$(id -u)" = 0 ]; then
  [ ! -d /sys/fs/cgroup/memory ] && ! grep -qsw memory /sys/fs/cgroup/cgroup.controllers || echo "cgroups yes"
else
  ! grep -qsw memory "$delegated" || echo "cgroups yes"
fi
grep -s -e ^ID -e ^VERSION_ID /etc/os-release
command -v "$1" >/dev/null || exit 0
echo "installed yes"
case $1 in
podman) version=$(podman --version 2>/dev/null) || exit 0 ;;
docker) version=$(docker info --format '{{.ServerVersion}} {{.SecurityOptions}}' 2>/dev/null) || exit 0 ;;
esac
echo "version ${version#podman version }"
[ "$1 $machine" != "podman riscv64" ] || allow_riscv_calls
exit 0`

// allowRISCVCalls copies podman's seccomp profile with the two calls that only RISC-V has. Without
// riscv_hwprobe, which only reads, libraries on a board would pass over its extensions. They go beside
// restart_syscall, which every profile allows, since older ones know nothing of RISC-V.
const allowRISCVCalls = `allow_riscv_calls() {
  profile=$(podman info --format '{{.Host.Security.SECCOMPProfilePath}}') && [ -r "$profile" ] || return
  calls=
  for call in riscv_flush_icache riscv_hwprobe; do grep -q $call "$profile" || calls="$calls, \"$call\""; done
  [ -n "$calls" ] || return
  copy=${XDG_DATA_HOME:-$HOME/.local/share}/containers/portyard-seccomp.json
  mkdir -p "${copy%/*}" && sed "s/\"restart_syscall\"/&$calls/" "$profile" >"$copy.$$" &&
    mv "$copy.$$" "$copy" && echo "seccomp $copy"
}`

// probe returns the first engine that works.
func probe(ctx context.Context, host Host, wanted string) (*Capabilities, error) {
	candidates := []string{Podman, Docker}
	if wanted != "" {
		candidates = []string{wanted}
	}
	var problems []string
	var release distro.Release
	for _, name := range candidates {
		output, err := Capture(ctx, host, nil, "sh", "-c", probeScript, "probe", name)
		if err != nil {
			return nil, fmt.Errorf("look for a container engine: %w", err)
		}
		found, err := readCapabilities(name, output)
		if err == nil {
			return found, nil
		}
		problems, release = append(problems, err.Error()), distro.Parse(output)
	}
	return nil, protocol.Errorf(protocol.CauseSandbox,
		"no working container engine (%s): %s", strings.Join(problems, "; "), engineRemedy(release, wanted))
}

func engineRemedy(release distro.Release, wanted string) string {
	podman, docker := release.Install("podman runc uidmap"), fmt.Sprintf("use Docker %d or later", oldest[Docker])
	switch {
	case !release.Supported():
		return "upgrade to Debian 12 or Ubuntu 24.04, the first with a podman that serves"
	case wanted == Docker:
		return docker + ", or unset PORTYARD_ENGINE and " + podman
	case wanted == Podman:
		return podman
	}
	return podman + ", or " + docker
}

// readCapabilities reads what probeScript printed, or says why the engine does not serve.
func readCapabilities(name, output string) (*Capabilities, error) {
	facts := ReadPairs(output)
	number := func(key string, fallback int) int {
		if value, err := strconv.Atoi(facts[key]); err == nil {
			return value
		}
		return fallback
	}
	const generous = 1 << 20
	e := &Capabilities{
		Name: name, CPUs: number("cpus", 1), UID: number("uid", 0), GID: number("gid", 0),
		Arch: cmp.Or(engineArch[facts["machine"]], facts["machine"]), Release: distro.Parse(output),
		maxFiles: min(number("files", generous), generous),
		// Podman lowers its own limit to the number of process ids.
		maxProcesses: min(number("processes", generous), number("pids", generous)),
	}
	e.version, _, _ = strings.Cut(facts["version"], " ")
	majorText, _, _ := strings.Cut(e.version, ".")
	switch major, err := strconv.Atoi(majorText); {
	case facts["installed"] == "":
		return nil, fmt.Errorf("%s is not installed", name)
	case e.version == "" && name == Docker:
		// Some clients exit with 0 and print empty fields when the daemon does not answer.
		return nil, errors.New("docker's daemon does not answer: start it, and check that this user is in the docker group")
	case e.version == "":
		return nil, fmt.Errorf("`%s --version` fails", name)
	case err == nil && major < oldest[name]:
		return nil, fmt.Errorf("%s %s is older than %d.0, and cannot make riscv64 images", name, e.version, oldest[name])
	}
	if name == Docker {
		e.Rootless, e.Cgroups = strings.Contains(facts["version"], "rootless"), true
		return e, nil
	}
	e.Rootless, e.Cgroups, e.seccomp = e.UID != 0, facts["cgroups"] != "", facts["seccomp"]
	if facts["runc"] != "" {
		// crun refuses cgroups in hybrid mode.
		e.flags = []string{"--runtime", "runc"}
	} else {
		e.stacksProfiles = !e.Rootless && facts["crun-profile"] != ""
	}
	return e, nil
}

// ReadPairs reads lines of a key, a space and a value.
func ReadPairs(text string) map[string]string {
	pairs := map[string]string{}
	for line := range strings.Lines(text) {
		if key, value, ok := strings.Cut(strings.TrimSpace(line), " "); ok {
			pairs[key] = value
		}
	}
	return pairs
}

func (e Capabilities) String() string {
	text := e.Name + " " + e.version
	if e.Rootless {
		text += ", rootless"
	}
	return strings.Join(append([]string{text}, e.flags...), " ")
}
