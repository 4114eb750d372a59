package boardnode

import (
	"bufio"
	"context"
	"crypto/rand"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pkg/sftp"

	"github.com/portyard/portyard/internal/base/wait"
	"github.com/portyard/portyard/internal/sandbox"
)

//go:embed guard.sh
var guardScript string

// recordedCommand notes its process group where the guard can find it, then runs its arguments.
// sshd gives each session a group of its own.
const recordedCommand = `file=$1; shift; read -r boot </proc/sys/kernel/random/boot_id; echo "$$ $boot" >"$file" || exit 125; "$@"; code=$?; rm -f "$file"; exit $code`

// sshHost is a board as a sandbox.Host. It lasts as long as its link: when that ends, a guard on
// the board removes the commands, containers and files that came through it.
type sshHost struct {
	*link
	files *sftp.Client
	// dir is the link's own folder on the board.
	dir      string
	commands atomic.Int64
	// mirrors maps a local folder to its *mirror.
	mirrors sync.Map

	guardMu   sync.Mutex
	guard     io.WriteCloser
	guardDone chan struct{}
}

var _ sandbox.Host = (*sshHost)(nil)

// newSSHHost takes over the link. workDir is absolute, and has passed the preflight.
func newSSHHost(ctx context.Context, l *link, workDir string) (*sshHost, error) {
	defer context.AfterFunc(ctx, l.close)()
	h := &sshHost{link: l, dir: path.Join(workDir, "links", "link-"+strings.ToLower(rand.Text()[:12])), guardDone: make(chan struct{})}
	err := h.startGuard(ctx)
	if err == nil {
		h.files, err = sftp.NewClient(l.client)
	}
	if err != nil {
		err = l.explain(ctx, err)
		l.close()
		return nil, err
	}
	return h, nil
}

func (h *sshHost) startGuard(ctx context.Context) error {
	session, err := h.session(ctx)
	if err != nil {
		return err
	}
	var problems strings.Builder
	session.Stderr = &problems
	output, err := session.StdoutPipe()
	if err != nil {
		return err
	}
	if h.guard, err = session.StdinPipe(); err != nil {
		return err
	}
	if err := session.Start(commandLine([]string{"sh", "-c", guardScript, "portyard-guard", h.dir, strconv.Itoa(int(h.remote.patience.Seconds()))})); err != nil {
		return err
	}
	if line, _ := bufio.NewReader(output).ReadString('\n'); line != "ready\n" {
		_ = h.guard.Close()
		return fmt.Errorf("prepare %s: %w: %s", h.dir, session.Wait(), strings.TrimSpace(problems.String()))
	}
	go func() {
		_ = session.Wait()
		close(h.guardDone)
		// If the connection is what ended, that is the better reason.
		wait.For(h.alive, time.Second)
		h.end(errors.New("its guard ended"))
	}()
	go func() {
		for wait.For(h.alive, h.remote.patience/6) {
			h.tellGuard("")
		}
	}()
	return nil
}

func (h *sshHost) tellGuard(line string) {
	h.guardMu.Lock()
	defer h.guardMu.Unlock()
	// A write fails only when the link or the guard has ended, which others watch for.
	_, _ = io.WriteString(h.guard, line+"\n")
}

// close waits until the board is clean.
func (h *sshHost) close() {
	h.guardMu.Lock()
	_ = h.guard.Close()
	h.guardMu.Unlock()
	select {
	case <-h.guardDone:
	case <-time.After(linkPatience):
	}
	h.link.close()
}

// Run implements sandbox.Host.
func (h *sshHost) Run(ctx context.Context, process sandbox.Process) (int, error) {
	if process.Terminal {
		return -1, errors.New("a board's sandbox offers no terminal: run `portyard shell` on the board, or on the qemu target")
	}
	name := strconv.FormatInt(h.commands.Add(1), 10)
	process.Args = append([]string{"sh", "-c", recordedCommand, "portyard", path.Join(h.dir, "commands", name)}, process.Args...)
	return h.run(ctx, process, func() { go h.tellGuard(name) })
}

// Path implements sandbox.Host.
func (h *sshHost) Path(dir string) string {
	sum := sha256.Sum256([]byte(filepath.Clean(dir)))
	return path.Join(h.dir, "mirrors", fmt.Sprintf("%x", sum[:8]))
}

func (h *sshHost) mirror(dir string) *mirror {
	known, _ := h.mirrors.LoadOrStore(filepath.Clean(dir), &mirror{host: h, local: dir, remote: h.Path(dir)})
	return known.(*mirror)
}

// Push implements sandbox.Host.
func (h *sshHost) Push(ctx context.Context, dir string) error {
	m := h.mirror(dir)
	return m.sync(ctx, m.push)
}

// Pull implements sandbox.Host.
func (h *sshHost) Pull(ctx context.Context, dir string) error {
	m := h.mirror(dir)
	return m.sync(ctx, m.pull)
}

// Remove implements sandbox.Host.
func (h *sshHost) Remove(ctx context.Context, dir string) error {
	h.mirrors.Delete(filepath.Clean(dir))
	return h.explain(ctx, h.removeAll(ctx, []string{h.Path(dir)}))
}

// removeAll also takes what a build made read-only, or gave to another of its container's users.
func (h *sshHost) removeAll(ctx context.Context, paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	return h.script(ctx, `xargs -0 sh -c 'rm -rf "$@" 2>/dev/null || podman unshare rm -rf "$@"' remove`, strings.NewReader(strings.Join(paths, "\x00")))
}

// reclaim gives the account what a build kept from it.
func (h *sshHost) reclaim(ctx context.Context, dir string) error {
	return h.script(ctx, `podman unshare chown -hR 0:0 "$1"; chmod -R u+rwX "$1"`, nil, dir)
}

func (h *sshHost) script(ctx context.Context, script string, stdin io.Reader, args ...string) error {
	var problems strings.Builder
	code, err := h.Run(ctx, sandbox.Process{Args: append([]string{"sh", "-c", script, "portyard"}, args...), Stdin: stdin, Stderr: &problems})
	if err == nil && code != 0 {
		err = fmt.Errorf("exit status %d: %.2000s", code, strings.TrimSpace(problems.String()))
	}
	return err
}
