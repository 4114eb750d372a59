package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/shellword"
	"github.com/portyard/portyard/internal/sandbox/engine"
	"github.com/portyard/portyard/protocol"
)

// The values of Exit.Limit.
const (
	LimitDisk      = "disk"
	LimitProcesses = "processes"
)

const (
	statusKilled      = 128 + 9
	statusFileTooLong = 128 + 25
	// longestArgument is below the kernel's limit for one argument.
	longestArgument = 100 << 10
	// longestInlineInput is the most input that travels with its command.
	longestInlineInput = 256 << 10
)

var (
	variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	errDiskLimit = errors.New("the box passed its disk limit")
)

// Exec implements Box.
func (c *container) Exec(ctx context.Context, cmd Command) (Exit, error) {
	if err := ctx.Err(); err != nil {
		return Exit{}, err
	}
	if cmd.Emulated {
		var err error
		if cmd.Env, err = c.emulatedEnv(ctx, cmd.Env); err != nil {
			return Exit{}, err
		}
	}
	c.caches.Seed()
	return c.exec(ctx, c.withGo(ctx, cmd))
}

func (c *container) exec(ctx context.Context, cmd Command) (Exit, error) {
	line, err := c.compose(cmd)
	if err != nil {
		fmt.Fprintln(cmp.Or(cmd.Output, io.Discard), err)
		return Exit{Code: 2}, nil
	}
	watched, endWatch := c.watchDisk(ctx)
	endStall := func() error { return nil }
	if cmd.Downloads {
		var stall *engine.StallWatch
		watched, stall = c.engine.WatchDownloads(watched, c.name)
		cmd.Output, endStall = io.MultiWriter(stall, cmp.Or(cmd.Output, io.Discard)), stall.End
	}
	result, err := c.dispatch(watched, line, cmd)
	stalled, overDisk := endStall(), endWatch()
	switch {
	case ctx.Err() != nil:
		c.killAll()
		return Exit{}, ctx.Err()
	case stalled != nil:
		c.killAll()
		return Exit{}, stalled
	case overDisk:
		c.killAll()
		fmt.Fprintf(cmp.Or(cmd.Output, io.Discard), "\nportyard: killed for using over %d MiB of disk (PORTYARD_SANDBOX_DISK)\n", c.pool.cfg.Disk>>20)
		return Exit{Code: statusKilled, Limit: LimitDisk}, nil
	case errors.Is(err, errShellEnded):
		return Exit{}, c.endError()
	case err != nil:
		return Exit{}, engine.Classify(err)
	}
	return c.exitOf(result), nil
}

// compose returns the line of shell that runs cmd.
func (c *container) compose(cmd Command) (string, error) {
	var line strings.Builder
	fmt.Fprintf(&line, "cd %s || exit 126; ", shellword.Join(cmp.Or(cmd.Dir, Workspace)))
	env := map[string]string{}
	if c.cpu != "" {
		env["QEMU_CPU"] = c.cpu
	}
	maps.Copy(env, cmd.Env)
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if !variableName.MatchString(name) {
			return "", fmt.Errorf("%q is not the name of a variable", name)
		}
		fmt.Fprintf(&line, "export %s=%s; ", name, shellword.Join(env[name]))
	}
	switch {
	case cmd.own:
		fmt.Fprintf(&line, "eval %s", shellword.Join(cmd.Script))
	case len(cmd.Script) < longestArgument:
		// In a session of its own, a script's `kill 0` reaches only itself.
		fmt.Fprintf(&line, "exec ${session:-} /bin/sh -c %s", shellword.Join(cmd.Script))
	default:
		fmt.Fprintf(&line, `script=$(mktemp) && printf %%s %s >"$script" && exec ${session:-} /bin/sh "$script"`, shellword.Join(cmd.Script))
	}
	if strings.ContainsRune(line.String(), 0) {
		return "", errors.New("the command holds a NUL byte")
	}
	return line.String(), nil
}

// dispatch uses the container's shell where it can, and the engine's slower exec for a terminal, for
// streamed input, and while the shell is busy.
func (c *container) dispatch(ctx context.Context, line string, cmd Command) (commandStatus, error) {
	input, inline := inlineInput(&cmd)
	if inline && !cmd.Terminal && c.busy.TryLock() {
		defer c.busy.Unlock()
		if cmd.Stdin != nil {
			line = fmt.Sprintf("printf %%s %s | { %s; }", shellword.Join(input), line)
		}
		return c.shell.run(ctx, line, cmd.Output)
	}
	args := []string{"exec"}
	if cmd.Stdin != nil {
		args = append(args, "--interactive")
	}
	if cmd.Terminal {
		args = append(args, "--tty")
	} else {
		line = "exec 2>&1; " + line
	}
	var messages engine.Tail
	process := Process{Args: c.engine.Command(append(args, c.name, "/bin/sh", "-c", line)...),
		Stdin: cmd.Stdin, Stdout: cmp.Or(cmd.Output, io.Discard), Stderr: &messages, Terminal: cmd.Terminal}
	code, err := c.engine.Host.Run(ctx, process)
	if err != nil {
		return commandStatus{}, err
	}
	const engineFailed = 125
	if code == engineFailed && messages.String() != "" {
		return commandStatus{}, fmt.Errorf("run a command in the container: %s", messages.String())
	}
	result, err := c.shell.counters(ctx)
	result.code = code
	return result, err
}

// inlineInput returns cmd's input if it is a short text that is all at hand. It leaves cmd.Stdin readable.
func inlineInput(cmd *Command) (string, bool) {
	if cmd.Stdin == nil {
		return "", true
	}
	if sized, ok := cmd.Stdin.(interface{ Len() int }); !ok || sized.Len() > longestInlineInput {
		return "", false
	}
	input, err := io.ReadAll(cmd.Stdin)
	cmd.Stdin = bytes.NewReader(input)
	return string(input), err == nil && bytes.IndexByte(input, 0) < 0
}

// exitOf says how a command ended. It compares the kernel's counters with their values after the last command.
func (c *container) exitOf(result commandStatus) Exit {
	c.mu.Lock()
	exit := Exit{Code: result.code, OutOfMemory: result.memoryKills > c.last.memoryKills}
	refused := result.refusedForks > c.last.refusedForks
	c.last = result
	c.mu.Unlock()
	switch {
	case refused:
		exit.Limit = LimitProcesses
		// What is left of a fork bomb would keep the next command from starting.
		c.killAll()
	case result.code == statusFileTooLong:
		exit.Limit = LimitDisk
	}
	return exit
}

// killAll kills every command's processes. If they do not die, it removes the container.
func (c *container) killAll() {
	result, err := c.shell.stop()
	if err != nil {
		_ = c.remove() // Close tries again, and reports
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.last = result
}

// endError explains why the container is gone.
func (c *container) endError() error {
	<-c.shell.ended
	if c.shell.err != nil {
		return engine.Classify(fmt.Errorf("lost the container: %w", c.shell.err))
	}
	message := c.shell.messages.String()
	if strings.Contains(strings.ToLower(message), "exec format error") {
		return protocol.Errorf(protocol.CauseSandbox, "this host cannot run the programs of %s: run `portyard doctor` (%s)", c.image.Name, message)
	}
	return engine.Classify(fmt.Errorf("the container ended with status %d: %s", c.shell.code, cmp.Or(message, "it was killed or removed")))
}
