package engine

import (
	"context"
	"fmt"
	"strconv"
	"strings"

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
	// Rootless engines map the container's root to the user.
	Rootless bool
	// Cgroups says that memory and process limits take effect.
	Cgroups bool
	// maxFiles and maxProcesses are the host's hard limits, which a container may not be allowed to pass.
	maxFiles, maxProcesses int
	// seccomp is the path of a profile to use in place of the engine's own.
	seccomp string
}

// probeScript avoids `podman info` where it can, as that takes longer than starting a container.
const probeScript = allowHwprobe + `
echo "uid $(id -u)"; echo "gid $(id -g)"; echo "cpus $(nproc)"
awk '/^Max open files/ { print "files", $5 } /^Max processes/ { print "processes", $4 }' /proc/self/limits
echo "pids $(cat /proc/sys/kernel/pid_max)"
[ ! -d /sys/fs/cgroup/unified ] || ! command -v runc >/dev/null || echo "runc yes"
delegated=/sys/fs/cgroup/user.slice/user-$(id -u).slice/user@$(id -u).service/cgroup.controllers
if [ "$(id -u)" = 0 ]; then
  [ ! -d /sys/fs/cgroup/memory ] && ! grep -qsw memory /sys/fs/cgroup/cgroup.controllers || echo "cgroups yes"
else
  ! grep -qsw memory "$delegated" || echo "cgroups yes"
fi
for engine; do
  case $engine in
  podman) version=$(podman --version 2>/dev/null) || continue ;;
  docker) version=$(docker info --format '{{.ServerVersion}} {{.SecurityOptions}}' 2>/dev/null) || continue ;;
  esac
  echo "engine $engine"; echo "version ${version#podman version }"
  [ "$engine $(uname -m)" != "podman riscv64" ] || allow_hwprobe
  exit 0
done`

// allowHwprobe copies podman's seccomp profile with one more call allowed. Without riscv_hwprobe,
// which only reads, libraries on a board would pass over its extensions.
const allowHwprobe = `allow_hwprobe() {
  profile=$(podman info --format '{{.Host.Security.SECCOMPProfilePath}}') && [ -r "$profile" ] || return
  ! grep -q riscv_hwprobe "$profile" || return
  copy=${XDG_DATA_HOME:-$HOME/.local/share}/containers/portyard-seccomp.json
  mkdir -p "${copy%/*}" && sed 's/"riscv_flush_icache"/&, "riscv_hwprobe"/' "$profile" >"$copy.$$" &&
    mv "$copy.$$" "$copy" && echo "seccomp $copy"
}`

func probe(ctx context.Context, host Host, wanted string) (*Capabilities, error) {
	candidates := []string{Podman, Docker}
	if wanted != "" {
		candidates = []string{wanted}
	}
	output, err := Capture(ctx, host, nil, append([]string{"sh", "-c", probeScript, "probe"}, candidates...)...)
	facts := ReadPairs(output)
	if facts["engine"] == "" {
		if err != nil && facts["uid"] == "" {
			return nil, fmt.Errorf("look for a container engine: %w", err)
		}
		return nil, protocol.Errorf(protocol.CauseSandbox,
			"no working container engine (tried %s): install podman, as with `apt-get install podman runc`, "+
				"or start Docker and check that this user may use it",
			strings.Join(candidates, " and "))
	}
	number := func(key string, fallback int) int {
		if value, err := strconv.Atoi(facts[key]); err == nil {
			return value
		}
		return fallback
	}
	const generous = 1 << 20
	e := &Capabilities{
		Name: facts["engine"], CPUs: number("cpus", 1), UID: number("uid", 0), GID: number("gid", 0),
		maxFiles: min(number("files", generous), generous),
		// Podman lowers its own limit to the number of process ids.
		maxProcesses: min(number("processes", generous), number("pids", generous)),
	}
	e.version, _, _ = strings.Cut(facts["version"], " ")
	if e.Name == Docker {
		e.Rootless, e.Cgroups = strings.Contains(facts["version"], "rootless"), true
		return e, nil
	}
	e.Rootless, e.Cgroups, e.seccomp = e.UID != 0, facts["cgroups"] != "", facts["seccomp"]
	if facts["runc"] != "" {
		// crun refuses cgroups in hybrid mode.
		e.flags = []string{"--runtime", "runc"}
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
