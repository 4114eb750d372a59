package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"

	"github.com/portyard/portyard/internal/base/diskfull"
	"github.com/portyard/portyard/protocol"
)

const (
	podman = "podman"
	docker = "docker"
)

// engine is the container engine of a host, with what that host demands of its command line.
type engine struct {
	host    Host
	name    string
	version string
	// flags go before every subcommand.
	flags []string
	cpus  int
	uid   int
	gid   int
	// rootless engines map the container's root to the user.
	rootless bool
	// cgroups says that memory and process limits take effect.
	cgroups bool
	// maxFiles and maxProcesses are the host's hard limits, which a container may not be allowed to pass.
	maxFiles     int
	maxProcesses int
	// seccomp is the path of a profile to use in place of the engine's own.
	seccomp string
	// bridge is the device of the containers' network, if podman made one.
	bridge     string
	findBridge sync.Once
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
  mkdir -p "${copy%/*}" && sed 's/"riscv_flush_icache"/&, "riscv_hwprobe"/' "$profile" >"$copy.$$" && mv "$copy.$$" "$copy" && echo "seccomp $copy"
}`

func findEngine(ctx context.Context, host Host, wanted string) (*engine, error) {
	candidates := []string{podman, docker}
	if wanted != "" {
		candidates = []string{wanted}
	}
	output, err := capture(ctx, host, nil, append([]string{"sh", "-c", probeScript, "probe"}, candidates...)...)
	facts := readPairs(output)
	if facts["engine"] == "" {
		if err != nil && facts["uid"] == "" {
			return nil, fmt.Errorf("look for a container engine: %w", err)
		}
		return nil, protocol.Errorf(protocol.CauseSandbox,
			"no working container engine (tried %s): install podman, as with `apt-get install podman runc`, or start Docker and check that this user may use it",
			strings.Join(candidates, " and "))
	}
	number := func(key string, fallback int) int {
		if value, err := strconv.Atoi(facts[key]); err == nil {
			return value
		}
		return fallback
	}
	const generous = 1 << 20
	e := &engine{
		host: host, name: facts["engine"], cpus: number("cpus", 1), uid: number("uid", 0), gid: number("gid", 0),
		maxFiles: min(number("files", generous), generous),
		// Podman lowers its own limit to the number of process ids.
		maxProcesses: min(number("processes", generous), number("pids", generous)),
	}
	e.version, _, _ = strings.Cut(facts["version"], " ")
	if e.name == docker {
		e.rootless, e.cgroups = strings.Contains(facts["version"], "rootless"), true
		return e, nil
	}
	e.rootless, e.cgroups, e.seccomp = e.uid != 0, facts["cgroups"] != "", facts["seccomp"]
	if facts["runc"] != "" {
		// crun refuses cgroups in hybrid mode.
		e.flags = []string{"--runtime", "runc"}
	}
	return e, nil
}

// readPairs reads lines of a key, a space and a value.
func readPairs(text string) map[string]string {
	pairs := map[string]string{}
	for line := range strings.Lines(text) {
		if key, value, ok := strings.Cut(strings.TrimSpace(line), " "); ok {
			pairs[key] = value
		}
	}
	return pairs
}

func (e *engine) command(args ...string) []string {
	return append(append([]string{e.name}, e.flags...), args...)
}

// output runs an engine command and returns what it prints.
func (e *engine) output(ctx context.Context, args ...string) (string, error) {
	return capture(ctx, e.host, nil, e.command(args...)...)
}

// runArgs starts the command line of every container.
func (e *engine) runArgs(name string) []string {
	args := []string{
		"run", "--interactive", "--name", name, "--pull=never", "--log-driver=none", "--hostname=portyard", "--user=0:0",
		"--platform=linux/riscv64", "--security-opt=no-new-privileges", "--cap-drop=NET_RAW", "--cap-drop=MKNOD",
		fmt.Sprintf("--ulimit=nofile=%d:%d", min(e.maxFiles, 65536), e.maxFiles),
		fmt.Sprintf("--ulimit=nproc=%d:%[1]d", e.maxProcesses),
		"--ulimit=core=0:0", "--entrypoint=/bin/sh",
	}
	if e.name == podman {
		// Left on, podman hands over the proxy variables with their passwords.
		args = append(args, "--http-proxy=false")
	}
	if e.seccomp != "" {
		args = append(args, "--security-opt=seccomp="+e.seccomp)
	}
	return args
}

// removeContainers kills and removes containers, whether or not they still exist.
func (e *engine) removeContainers(ctx context.Context, names ...string) error {
	args := []string{"rm", "--force", "--volumes"}
	if e.name == podman {
		args = append(args, "--time=0", "--ignore")
	}
	_, err := e.output(ctx, append(args, names...)...)
	if err != nil && (strings.Contains(err.Error(), "already in progress") || strings.Contains(strings.ToLower(err.Error()), "no such container")) {
		return nil
	}
	return err
}

// capture runs a program and returns its output. A failure's error holds the end of its messages.
func capture(ctx context.Context, host Host, stdin io.Reader, args ...string) (string, error) {
	var stdout bytes.Buffer
	err := stream(ctx, host, Process{Args: args, Stdin: stdin, Stdout: &stdout})
	return stdout.String(), err
}

// stream runs a process, for which any exit code but zero is an error.
func stream(ctx context.Context, host Host, process Process) error {
	var messages tail
	if process.Stderr == nil {
		process.Stderr = &messages
	} else {
		process.Stderr = io.MultiWriter(process.Stderr, &messages)
	}
	code, err := host.Run(ctx, process)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		return classify(err)
	case code != 0:
		return classify(fmt.Errorf("%s exited with %d: %s", process.Args[0], code, messages.String()))
	}
	return nil
}

// classify gives err a cause, unless it has one.
func classify(err error) error {
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	cause := protocol.CauseSandbox
	if diskfull.Is(err) {
		cause = protocol.CauseDiskFull
	}
	return &protocol.Error{Cause: protocol.CauseOf(err, cause), Err: err}
}
