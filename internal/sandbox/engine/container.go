package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/shellword"
)

const bundleMount = "/run/portyard/ca-certificates.crt"

// Container describes a container whose main process is /bin/sh.
type Container struct {
	Name, Job, Image, Arch string
	// Env holds NAME=value settings, besides those passed on from the node.
	Env []string
	// Flags are more arguments of the engine's run command.
	Flags []string
	// Offline leaves it without a network.
	Offline bool
}

// NewName returns a name for a container.
func NewName() string { return "portyard-" + strings.ToLower(rand.Text()[:16]) }

// Mount returns the flag of a bind mount. It quotes as CSV, which both engines read, so a path
// may hold commas and colons.
func Mount(source, target string, readOnly bool) string {
	option := `--mount=type=bind,"source=` + strings.ReplaceAll(source, `"`, `""`) + `",target=` + target
	if readOnly {
		option += ",readonly"
	}
	return option
}

// RunCommand returns the command line that runs c, with the arguments of its shell.
func (e *Engine) RunCommand(c Container, shellArgs ...string) []string {
	for _, setting := range e.env(c) {
		c.Flags = append(slices.Clip(c.Flags), "--env="+setting)
	}
	return e.runCommand(c, shellArgs...)
}

// RunScript runs one of the sandbox's own scripts in c, with the streams of process. The settings go
// in by script, since a commit would write those of the container into the image.
func (e *Engine) RunScript(ctx context.Context, c Container, script string, process Process) error {
	process.Args = e.runCommand(c, "-c", announceStart+"export "+shellword.Join(e.env(c)...)+"\n"+script)
	pin := pinOnStart(func() { e.PinBridge(ctx) })
	process.Stderr = io.MultiWriter(pin, cmp.Or(process.Stderr, io.Discard))
	err := e.StreamDownload(ctx, c.Name, process)
	if err != nil {
		_ = e.Remove(context.WithoutCancel(ctx), c.Name) // a sweep finds what is left
	}
	return err
}

func (e *Engine) env(c Container) []string {
	env := append(passedEnv(os.Getenv), c.Env...)
	if e.bundle != "" {
		for _, name := range bundleVariables {
			env = append(env, name+"="+bundleMount)
		}
	}
	if e.UID != 0 && !e.Rootless {
		// The container's root does not own the workspace, and git would refuse its repositories.
		env = append(env, "GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=safe.directory", "GIT_CONFIG_VALUE_0=*")
	}
	return env
}

func (e *Engine) runCommand(c Container, shellArgs ...string) []string {
	args := e.Command("run", "--interactive", "--name", c.Name, "--pull=never", "--log-driver=none", "--hostname=portyard",
		"--user=0:0", "--entrypoint=/bin/sh", "--platform=linux/"+c.Arch,
		"--security-opt=label=disable", "--cap-drop=NET_RAW", "--cap-drop=MKNOD",
		fmt.Sprintf("--ulimit=nofile=%d:%d", min(e.maxFiles, 65536), e.maxFiles),
		fmt.Sprintf("--ulimit=nproc=%d:%[1]d", e.maxProcesses), "--ulimit=core=0:0")
	args = append(args, e.Labels(c.Job)...)
	if !e.stacksProfiles {
		args = append(args, "--security-opt=no-new-privileges")
	}
	if e.Name == Podman {
		// Left on, podman hands over the proxy variables with their passwords.
		args = append(args, "--http-proxy=false")
	} else {
		// Docker's client fills each one that is not given from its config.json, passwords and all.
		for _, name := range append([]string{"ftp_proxy", "FTP_PROXY"}, proxyVariables...) {
			args = append(args, "--env="+name+"=")
		}
	}
	if e.seccomp != "" {
		args = append(args, "--security-opt=seccomp="+e.seccomp)
	}
	if e.bundle != "" {
		args = append(args, Mount(e.bundle, bundleMount, true))
	}
	if c.Offline {
		args = append(args, "--network=none")
	} else if e.Network != "" {
		args = append(args, "--network="+e.Network)
	}
	return slices.Concat(args, c.Flags, []string{c.Image}, shellArgs)
}

// Labels returns the flags by which a sweep knows a container of this process.
func (e *Engine) Labels(job string) []string {
	return []string{
		"--label=" + labelHome + "=" + labelValue(e.Home), "--label=" + labelNode + "=" + labelValue(e.Node),
		"--label=" + labelOwner + "=" + e.owner.id, "--label=" + labelJob + "=" + job,
	}
}

// Commit makes an image of a container that has ended, and removes the container.
func (e *Engine) Commit(ctx context.Context, container, image string) error {
	defer func() { _ = e.Remove(context.WithoutCancel(ctx), container) }() // a sweep finds what is left
	args := []string{"commit", "--change=ENTRYPOINT []", `--change=CMD ["/bin/sh"]`}
	for _, label := range []string{labelHome, labelNode, labelOwner, labelJob} {
		args = append(args, "--change=LABEL "+label+`=""`)
	}
	_, err := e.Output(ctx, append(args, container, image)...)
	return err
}

var alreadyGone = regexp.MustCompile(`(?i)already in progress|no such container`)

// Remove kills and removes containers, whether or not they still exist.
func (e *Engine) Remove(ctx context.Context, names ...string) error {
	args := []string{"rm", "--force", "--volumes"}
	if e.Name == Podman {
		args = append(args, "--time=0", "--ignore")
	}
	_, err := e.Output(ctx, append(args, names...)...)
	if err != nil && alreadyGone.MatchString(err.Error()) {
		return nil
	}
	return err
}
