package boardnode

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/portyard/portyard/internal/base/shellword"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/internal/sandbox/machine"
)

const (
	leastPodman = 4
	// leastIDs covers the users that distributions' packages make, up to nobody.
	leastIDs       = 65535
	leastFreeBytes = 10e9
	// maxClockSkew is within what autoconf's check of file dates waits out.
	maxClockSkew = time.Minute
)

// facts are what the checks judge.
type facts struct {
	reading machine.Reading
	values  map[string]string
	// skew is how far the board's clock is ahead of this machine's.
	skew time.Duration
}

// factsScript prints name=value lines. It follows a line that sets $work.
const factsScript = `echo "user=$(id -un)"
echo "uid=$(id -u)"
echo "home=$(cd && pwd -P)"
echo "work=$(realpath -m "$work" 2>/dev/null || realpath "$work" 2>/dev/null || echo "$work")"
for tool in podman flock timeout xargs git sha256sum crontab mmdebstrap; do command -v $tool >/dev/null && echo "has-$tool=yes"; done
systemctl --user show-environment >/dev/null 2>&1 && echo "systemd=yes"
command -v podman >/dev/null && {
	podman info --format 'podman={{.Version.Version}}
storage={{.Store.GraphRoot}}
driver={{.Store.GraphDriverName}}
controllers={{range .Host.CgroupControllers}}{{.}} {{end}}
uids={{range .Host.IDMappings.UIDMap}}{{.Size}} {{end}}
gids={{range .Host.IDMappings.GIDMap}}{{.Size}} {{end}}' 2>&1 || podman --version | sed 's/.* /broken-podman=/'
} | sed '/^Error/s/^/podman-error=/'
exit 0`

// spaceScript follows lines that set $work and $storage.
const spaceScript = `free() { df -Pk "$2" 2>/dev/null | { read -r _ && read -r _ _ _ kib _ && echo "$1=$kib"; }; }
mkdir -p "$work" 2>/dev/null && [ -w "$work" ] && echo writable=yes
free work-free "$work"
free storage-free "$storage"
echo "time=$(date +%s)"`

func gatherFacts(ctx context.Context, shell machine.Shell, workDir string) (facts, error) {
	f := facts{values: map[string]string{}}
	var err error
	if f.reading, err = machine.Read(ctx, shell); err != nil {
		return f, err
	}
	if err := f.learn(ctx, shell, "work="+shellPath(workDir)+"\n"+factsScript); err != nil {
		return f, err
	}
	// A folder that is refused is not made either.
	work := ""
	if f.workDirProblem() == "" {
		work = f.workDir()
	}
	before := time.Now()
	err = f.learn(ctx, shell, fmt.Sprintf("work=%s storage=%s\n%s", shellword.Quote(work), shellword.Quote(f.values["storage"]), spaceScript))
	if boardTime := time.Unix(f.number("time"), 0); boardTime.Before(before) {
		f.skew = boardTime.Sub(before)
	} else {
		f.skew = max(time.Until(boardTime), 0)
	}
	return f, err
}

func (f facts) learn(ctx context.Context, shell machine.Shell, script string) error {
	output, err := shell(ctx, script)
	for line := range strings.Lines(output) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		f.values[name] = value
	}
	return err
}

// number returns the sum of a value's numbers.
func (f facts) number(name string) int64 {
	var sum int64
	for word := range strings.FieldsSeq(f.values[name]) {
		number, _ := strconv.ParseInt(word, 10, 64)
		sum += number
	}
	return sum
}

func (f facts) workDir() string { return path.Clean(f.values["work"]) }

func (f facts) has(tool string) bool { return f.values["has-"+tool] != "" }

func (f facts) checkArchitecture(allowEmulated bool) Check {
	const name = "architecture"
	switch arch := f.reading.Arch; {
	case arch == "riscv64":
		return passed(name, "riscv64, Linux "+f.reading.Kernel)
	case allowEmulated:
		return warned(name, arch+", so riscv64 programs need an emulator there", "")
	default:
		return failed(name, "the machine is "+arch+", not riscv64", "name a RISC-V board, or use this machine as an agent-node")
	}
}

func (f facts) checkHardware(allowEmulated bool) Check {
	const name = "hardware"
	switch why := f.reading.Emulation(); {
	case why == "":
		return passed(name, cmp.Or(f.reading.Core.Model, f.reading.Core.Uarch, "no sign of an emulator"))
	case allowEmulated:
		return warned(name, "emulated ("+why+"); its results will say so", "")
	default:
		return failed(name, "the board is emulated: "+why, "use hardware, or accept marked results with --allow-emulated or PORTYARD_ALLOW_EMULATED=1")
	}
}

func (f facts) checkPodman() Check {
	const name = "podman"
	version := cmp.Or(f.values["podman"], f.values["broken-podman"])
	majorText, _, _ := strings.Cut(version, ".")
	major, _ := strconv.Atoi(majorText)
	switch {
	case !f.has("podman"):
		return failed(name, "not installed", "run `sudo apt install podman uidmap` on the board")
	case version != "" && major < leastPodman:
		return failed(name, fmt.Sprintf("version %s is older than %d.0", version, leastPodman), "upgrade podman: Debian 12 and Ubuntu 24.04 have a recent enough one")
	case f.values["podman"] == "":
		return failed(name, "it does not start: "+f.values["podman-error"], "run `podman info` on the board, and mend what it reports")
	case f.values["driver"] == "vfs":
		return warned(name, version+", with vfs storage, which copies the whole image for each job", sandbox.VFSRemedy)
	}
	return passed(name, version)
}

func (f facts) checkRootless() Check {
	const name = "rootless ids"
	ids := min(f.number("uids"), f.number("gids"))
	switch {
	case f.values["uid"] == "0":
		return warned(name, "the account is root, so containers are not rootless", "use an ordinary account")
	case ids < leastIDs:
		return failed(name, fmt.Sprintf("podman maps %d ids, and needs %d", ids, leastIDs), fmt.Sprintf(
			"install uidmap, then run `sudo usermod --add-subuids 100000-165535 --add-subgids 100000-165535 %s && podman system migrate`", f.values["user"]))
	}
	return passed(name, fmt.Sprintf("%d mapped", ids))
}

var toolPackages = map[string]string{"flock": "util-linux", "timeout": "coreutils", "sha256sum": "coreutils", "xargs": "findutils", "git": "git"}

func (f facts) checkTools(name string, tools ...string) Check {
	var missing, packages []string
	for _, tool := range tools {
		if !f.has(tool) {
			missing, packages = append(missing, tool), append(packages, toolPackages[tool])
		}
	}
	if len(missing) > 0 {
		return failed(name, "missing: "+strings.Join(missing, ", "), "run `sudo apt install "+strings.Join(packages, " ")+"` on the board")
	}
	return passed(name, strings.Join(tools, ", "))
}

func (f facts) workDirProblem() string {
	within := func(dir, parent string) bool { return strings.HasPrefix(dir+"/", strings.TrimSuffix(parent, "/")+"/") }
	switch work, home := f.workDir(), f.values["home"]; {
	case within(home, work):
		return "is the account's home, or holds it"
	case within(work, path.Join(home, ".ssh")):
		return "is in ~/.ssh"
	case strings.ContainsAny(work, ":,"):
		return "has a colon or a comma, which podman cannot mount"
	}
	return ""
}

func (f facts) checkWorkDir() Check {
	const name = "work folder"
	problem := f.workDirProblem()
	if problem == "" && f.values["writable"] == "" {
		problem = "cannot be written"
	}
	if problem != "" {
		return failed(name, f.workDir()+" "+problem, "set PORTYARD_REMOTE_WORKDIR to a folder of its own, such as "+defaultWorkDir)
	}
	return passed(name, f.workDir())
}

func (f facts) checkSpace() Check {
	const name = "disk space"
	var amounts []string
	enough := true
	for _, use := range []string{"work", "storage"} {
		if _, known := f.values[use+"-free"]; known {
			free := float64(f.number(use+"-free")) * 1024
			amounts, enough = append(amounts, fmt.Sprintf("%.1f GB free for %s", free/1e9, use)), enough && free >= leastFreeBytes
		}
	}
	switch detail := strings.Join(amounts, ", "); {
	case detail == "":
		return warned(name, "unknown until podman and the work folder are mended", "")
	case !enough:
		return failed(name, fmt.Sprintf("%s; each needs %.0f GB", detail, leastFreeBytes/1e9),
			"free some with `podman image prune`, or move PORTYARD_REMOTE_WORKDIR and graphroot in ~/.config/containers/storage.conf to a larger disk")
	default:
		return passed(name, detail)
	}
}

func (f facts) checkClock() Check {
	if f.skew.Abs() <= maxClockSkew {
		return passed("clock", "agrees with this machine's")
	}
	const remedy = "run `sudo timedatectl set-ntp true` on the board"
	if f.skew > 0 {
		return warned("clock", f.skew.Round(time.Second).String()+" ahead of this machine's", remedy)
	}
	return warned("clock", f.skew.Abs().Round(time.Second).String()+" behind this machine's, which can upset make, apt and TLS", remedy)
}

func (f facts) checkLimits() Check {
	controllers := strings.Fields(f.values["controllers"])
	if slices.Contains(controllers, "memory") && slices.Contains(controllers, "pids") {
		return passed("limits", "memory and processes")
	}
	return warned("limits", "podman cannot limit a job's memory and processes", "boot with cgroup v2 and systemd, and install dbus-user-session")
}
