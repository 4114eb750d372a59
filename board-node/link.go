package boardnode

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/portyard/portyard/internal/base/shellword"
	"github.com/portyard/portyard/internal/base/wait"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/protocol"
)

// linkPatience is how long either end of a link waits for the other before giving it up.
const linkPatience = time.Minute

var errLinkClosed = errors.New("it was closed")

// link is one SSH connection to a board. Once lost, it stays lost.
type link struct {
	remote Remote
	client *ssh.Client
	// alive ends with the connection, and its cause says why.
	alive context.Context
	end   context.CancelCauseFunc
}

func openLink(ctx context.Context, remote Remote, route []hop) (*link, error) {
	client, err := dial(ctx, route, remote.Confirm)
	if err != nil {
		return nil, err
	}
	remote.patience = cmp.Or(remote.patience, linkPatience)
	l := &link{remote: remote, client: client}
	l.alive, l.end = context.WithCancelCause(context.Background())
	context.AfterFunc(l.alive, func() { _ = client.Close() })
	go func() { l.end(fmt.Errorf("the connection ended: %w", client.Wait())) }()
	go l.keepAlive()
	return l, nil
}

// keepAlive finds out a link that went silent, which TCP takes many minutes to.
func (l *link) keepAlive() {
	patience := l.remote.patience
	for wait.For(l.alive, patience/6) {
		silence := time.AfterFunc(patience*2/3, func() { l.end(errors.New("it stopped answering")) })
		_, _, err := l.client.SendRequest("keepalive@openssh.com", true, nil)
		silence.Stop()
		if err != nil {
			l.end(err)
		}
	}
}

func (l *link) close() { l.end(errLinkClosed) }

// lost returns nil while the link holds.
func (l *link) lost() error {
	if l.alive.Err() == nil {
		return nil
	}
	return protocol.Errorf(protocol.CauseNodeLost, "lost the link to %s: %v", l.remote, context.Cause(l.alive))
}

// explain names the lost link or the ended ctx that lies behind an error, if one does.
func (l *link) explain(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	// A stream can fail a moment before the connection is known to have.
	if ctx.Err() == nil {
		wait.For(l.alive, 200*time.Millisecond)
	}
	if cause := cmp.Or(ctx.Err(), l.lost()); cause != nil {
		return cause
	}
	return protocol.Errorf(protocol.CauseOf(err, protocol.CauseSandbox), "%s: %w", l.remote, err)
}

// session waits its turn when the server has all the sessions that it allows: ten, by default.
func (l *link) session(ctx context.Context) (*ssh.Session, error) {
	for ctx.Err() == nil {
		session, err := l.client.NewSession()
		if _, full := errors.AsType[*ssh.OpenChannelError](err); !full {
			return session, err
		}
		wait.For(ctx, 200*time.Millisecond)
	}
	return nil, ctx.Err()
}

// run runs a program. If ctx ends first, stop is called to end it.
func (l *link) run(ctx context.Context, process sandbox.Process, stop func()) (int, error) {
	session, err := l.session(ctx)
	if err != nil {
		return -1, l.explain(ctx, err)
	}
	defer session.Close()
	var gate writerGate
	defer gate.close()
	session.Stdout, session.Stderr = sharedWriter{&gate, process.Stdout}, sharedWriter{&gate, process.Stderr}
	// Unlike Session.Stdin, a pipe is not waited for.
	input, err := session.StdinPipe()
	if err != nil {
		return -1, err
	}
	if err := session.Start(commandLine(process.Args)); err != nil {
		return -1, l.explain(ctx, err)
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	go feed(input, process.Stdin, fail)
	ended := make(chan error, 1)
	go func() { ended <- session.Wait() }()
	select {
	case err = <-ended:
	case <-ctx.Done():
		awaitStop(stop, ended)
		if broken, ok := errors.AsType[inputError](context.Cause(ctx)); ok {
			return -1, broken
		}
		return -1, ctx.Err()
	}
	if exit, ok := errors.AsType[*ssh.ExitError](err); ok {
		return exit.ExitStatus(), nil
	}
	if err != nil {
		return -1, l.explain(ctx, err)
	}
	return 0, nil
}

// awaitStop repeats itself, as a program that has only just started cannot be found yet.
func awaitStop(stop func(), ended <-chan error) {
	for tries := 0; stop != nil && tries < 10; tries++ {
		stop()
		select {
		case <-ended: //nolint:errcheck // a program that was stopped ends with an error
			return
		case <-time.After(time.Second):
		}
	}
}

// commandLine is read by the account's login shell, whichever that is. It holds only single
// quotes and escapes outside them, on which POSIX shells and fish agree.
func commandLine(args []string) string {
	words := []string{"exec"}
	escaper := strings.NewReplacer(`'`, `'\''`, `\`, `'\\'`)
	for _, arg := range args {
		words = append(words, "'"+escaper.Replace(arg)+"'")
	}
	return strings.Join(words, " ")
}

// shell is the board's machine.Shell.
func (l *link) shell(ctx context.Context, script string) (string, error) {
	var output, problems strings.Builder
	code, err := l.run(ctx, sandbox.Process{Args: []string{"sh", "-c", script}, Stdout: &output, Stderr: &problems}, nil)
	if err == nil && code != 0 {
		err = fmt.Errorf("exit status %d: %.2000s", code, strings.TrimSpace(problems.String()))
	}
	return output.String(), err
}

// shellPath quotes a path on the board, where ~ and relative paths start at the account's home.
func shellPath(dir string) string {
	if strings.HasPrefix(dir, "/") {
		return shellword.Quote(dir)
	}
	if dir == "~" {
		return `"$HOME"`
	}
	return `"$HOME"/` + shellword.Quote(strings.TrimPrefix(dir, "~/"))
}
