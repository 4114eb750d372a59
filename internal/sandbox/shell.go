package sandbox

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/portyard/portyard/internal/sandbox/engine"
)

// A container's main process is a shell that reads commands from the engine's standard input. That
// makes a command cost a fork, where `podman exec` costs a quarter of a second. It also ties the
// container to its owner: however the owner dies, the input ends, the shell exits, and the engine
// removes the container.
//
// The outer shell only waits, and so reaps orphans.
var shellArgs = []string{"-c", "/bin/sh -s; exit"}

// shellPrelude defines finish, which ends a command's output with a mark, the command's number and
// status, and the kernel's counts of kills for memory and of refused forks. It uses only builtins, as
// does stop, so both work when no process can be started.
const shellPrelude = `exec 2>&1
: >` + startMark + `
count() {
  counted=0 wanted=$1; shift
  for file; do
    [ ! -r "$file" ] || while read -r key value; do [ "$key" != "$wanted" ] || counted=$value; done <"$file"
  done
}
finish() {
  count oom_kill /sys/fs/cgroup/memory.events /sys/fs/cgroup/memory/memory.oom_control; kills=$counted
  count max /sys/fs/cgroup/pids.events /sys/fs/cgroup/pids/pids.events
  printf '\036%%s %%s %%s %%s %%s\n' %s "$1" "$2" "$kills" "$counted"
}
stop() { while kill -9 -1 2>/dev/null; do wait; done; }
session=$(command -v setsid)
# A background command would inherit that these signals are ignored.
! env --default-signal=INT,QUIT --version >/dev/null 2>&1 || session="env --default-signal=INT,QUIT $session"
`

// startMark is a file as old as the container.
const startMark = "/dev/.started"

// killGrace is how long killed processes, or an ended container, get to go away.
const killGrace = 20 * time.Second

var errShellEnded = errors.New("the container ended")

// commandStatus is what finish prints.
type commandStatus struct {
	command, code, memoryKills, refusedForks int
}

// shell is the command channel of one container.
type shell struct {
	input    *os.File
	splitter *splitter
	// messages holds the engine's own complaints.
	messages engine.Tail
	// ended closes when the engine's process has gone; code and err then say how.
	ended   chan struct{}
	code    int
	err     error
	abandon context.CancelFunc

	mu       sync.Mutex
	commands int
	waiting  map[int]chan commandStatus
}

func startShell(host Host, args []string) (*shell, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	ctx, abandon := context.WithCancel(context.Background())
	nonce := rand.Text()
	s := &shell{input: writer, ended: make(chan struct{}), abandon: abandon, waiting: map[int]chan commandStatus{}}
	s.splitter = &splitter{mark: []byte("\x1e" + nonce), deliver: s.deliver}
	go func() {
		defer close(s.ended)
		s.code, s.err = host.Run(ctx, Process{Args: args, Stdin: reader, Stdout: s.splitter, Stderr: &s.messages})
		_ = reader.Close()
	}()
	_, _ = fmt.Fprintf(writer, shellPrelude, nonce) // a shell that failed to start shows in the first command
	return s, nil
}

func (s *shell) deliver(r commandStatus) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if waiter, ok := s.waiting[r.command]; ok {
		delete(s.waiting, r.command)
		waiter <- r
	}
}

// send has the shell run the text that compose makes for a command's number, and waits for its status.
func (s *shell) send(ctx context.Context, compose func(number int) string) (commandStatus, error) {
	waiter := make(chan commandStatus, 1)
	s.mu.Lock()
	s.commands++
	number := s.commands
	s.waiting[number] = waiter
	s.mu.Unlock()
	// The write can block on a stuck container, and fails only when the shell has ended.
	go func() { _, _ = s.input.WriteString(compose(number) + "\n") }()
	select {
	case r := <-waiter:
		return r, nil
	case <-s.ended:
		return commandStatus{}, errShellEnded
	case <-ctx.Done():
		return commandStatus{}, ctx.Err()
	}
}

// run runs a line of shell in the background, so that the shell still sees its input end.
// Only one may run at a time.
func (s *shell) run(ctx context.Context, line string, output io.Writer) (commandStatus, error) {
	s.splitter.redirect(output)
	defer s.splitter.redirect(nil)
	return s.send(ctx, func(number int) string {
		return fmt.Sprintf("{ (%s) </dev/null; finish %d $?; } &", line, number)
	})
}

// counters returns a status that belongs to no command.
func (s *shell) counters(ctx context.Context) (commandStatus, error) {
	return s.send(ctx, func(number int) string { return fmt.Sprintf("finish %d 0", number) })
}

// stop kills every process but the shell.
func (s *shell) stop() (commandStatus, error) {
	ctx, cancel := context.WithTimeout(context.Background(), killGrace)
	defer cancel()
	return s.send(ctx, func(number int) string { return fmt.Sprintf("stop; finish %d 0", number) })
}

// close ends the shell, and reports whether the engine saw it exit in good order.
func (s *shell) close() bool {
	_ = s.input.Close()
	defer s.abandon()
	select {
	case <-s.ended:
		return s.err == nil && s.code == 0
	case <-time.After(killGrace):
		return false
	}
}

// splitter separates status lines from the output around them.
type splitter struct {
	mark    []byte
	deliver func(commandStatus)

	mu     sync.Mutex
	output io.Writer
	// held may be the start of a status line.
	held []byte
}

// longestStatus bounds what is held back after a mark.
const longestStatus = 200

func (s *splitter) redirect(output io.Writer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.output = output
}

func (s *splitter) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	rest := data
	if len(s.held) > 0 {
		rest, s.held = append(s.held, data...), nil
	}
	for {
		before, after, marked := bytes.Cut(rest, s.mark)
		if !marked {
			keep := len(rest)
			if start := bytes.LastIndexByte(rest, s.mark[0]); start >= 0 && bytes.HasPrefix(s.mark, rest[start:]) {
				keep = start
			}
			s.pass(rest[:keep])
			s.held = bytes.Clone(rest[keep:])
			return len(data), nil
		}
		s.pass(before)
		line, next, complete := bytes.Cut(after, []byte("\n"))
		if !complete && len(after) < longestStatus {
			s.held = bytes.Clone(rest[len(before):])
			return len(data), nil
		}
		var r commandStatus
		if _, err := fmt.Sscan(string(line), &r.command, &r.code, &r.memoryKills, &r.refusedForks); err == nil {
			s.deliver(r)
		}
		rest = next
	}
}

// pass drops the output's errors: a full log must not block the container.
func (s *splitter) pass(data []byte) {
	if s.output != nil && len(data) > 0 {
		_, _ = s.output.Write(data)
	}
}
