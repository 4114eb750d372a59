package boardnode

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/internal/testing/testbed/sshd"
	"github.com/portyard/portyard/protocol"
)

func hostOf(t *testing.T, server *sshd.Server) *sshHost {
	t.Helper()
	return hostAt(t, remoteOf(server))
}

func hostAt(t *testing.T, remote Remote) *sshHost {
	t.Helper()
	found := &inspection{}
	found.logIn(t.Context(), remote)
	check(t, found.checks.Err())
	host, err := newSSHHost(t.Context(), found.link, remote.WorkDir)
	check(t, err)
	t.Cleanup(func() {
		host.close()
		eventually(t, "the link's folder is removed", func() bool { return !exists(host.dir) })
	})
	return host
}

func exists(file string) bool {
	_, err := os.Lstat(file)
	return err == nil
}

// eventually polls for what another process does.
func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

// startStubborn starts a program whose child ignores SIGTERM. It returns whether that child still runs.
func startStubborn(ctx context.Context, t *testing.T, host *sshHost) (running func() bool, ended <-chan error) {
	pidFile := filepath.Join(t.TempDir(), "pid")
	result := make(chan error, 1)
	go func() {
		_, err := host.Run(ctx, sandbox.Process{Args: []string{"sh", "-c", `trap '' TERM; sleep 600 & echo $! >"$0.new"; mv "$0.new" "$0"; wait`, pidFile}})
		result <- err
	}()
	eventually(t, "the program starts", func() bool { return exists(pidFile) })
	commandLine := "/proc/" + strings.TrimSpace(read(t, pidFile)) + "/cmdline"
	return func() bool {
		content, _ := os.ReadFile(commandLine)
		return len(content) > 0
	}, result
}

func TestRunCarriesStreamsAndStatus(t *testing.T) {
	t.Parallel()
	host := hostOf(t, sshd.Start(t))
	const awkward = "a 'b' \"$c\" \\ `d`\n*"
	var output, problems strings.Builder
	code, err := host.Run(t.Context(), sandbox.Process{
		Args:  []string{"sh", "-c", `cat; printf %s "$0" >&2; exit 7`, awkward},
		Stdin: strings.NewReader("input"), Stdout: &output, Stderr: &problems,
	})
	if code != 7 || err != nil || output.String() != "input" || problems.String() != awkward {
		t.Errorf("got %d, %v, %q, %q", code, err, output.String(), problems.String())
	}
	open, writer := io.Pipe()
	defer writer.Close()
	if code, err := host.Run(t.Context(), sandbox.Process{Args: []string{"sh", "-c", "kill -9 $$"}, Stdin: open}); code != 137 || err != nil {
		t.Errorf("a killed program with open input gave %d, %v", code, err)
	}
}

func TestLongInputOutlastsAChangeOfSessionKeys(t *testing.T) {
	t.Parallel()
	host, input := hostOf(t, sshd.Start(t, "RekeyLimit 4M")), strings.Repeat("an image ", 1<<20)
	var output strings.Builder
	_, err := host.Run(t.Context(), sandbox.Process{Args: []string{"cat"}, Stdin: strings.NewReader(input), Stdout: &output})
	if err != nil || output.String() != input {
		t.Errorf("%d of %d bytes came back, %v", output.Len(), len(input), err)
	}
}

func TestBrokenInputIsNotTakenForItsEnd(t *testing.T) {
	t.Parallel()
	host, finished := hostOf(t, sshd.Start(t)), filepath.Join(t.TempDir(), "finished")
	_, err := host.Run(t.Context(), sandbox.Process{Args: []string{"sh", "-c", `cat && touch "$0"`, finished}, Stdin: iotest.ErrReader(errors.New("bad disk"))})
	wantError(t, err, "bad disk")
	if exists(finished) {
		t.Error("the program saw a clean end")
	}
}

func TestMoreCommandsThanSessions(t *testing.T) {
	t.Parallel()
	host := hostOf(t, sshd.Start(t, "MaxSessions 4"))
	check(t, inParallel(t.Context(), make([]string, 8), func(ctx context.Context, _ string) error { return host.script(ctx, "sleep 0.1", nil) }))
}

func TestCancelKillsTheCommand(t *testing.T) {
	t.Parallel()
	host := hostOf(t, sshd.Start(t))
	ctx, cancel := context.WithCancel(t.Context())
	running, ended := startStubborn(ctx, t, host)
	cancel()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	eventually(t, "the child is killed", func() bool { return !running() })
	check(t, host.script(t.Context(), "true", nil))
}

func TestSilentLinkIsGivenUpAtBothEnds(t *testing.T) {
	t.Parallel()
	server := sshd.Start(t)
	remote := remoteOf(server)
	remote.patience = 15 * time.Second
	host := hostAt(t, remote)
	running, ended := startStubborn(t.Context(), t, host)
	server.Silence()
	if err := <-ended; protocol.CauseOf(err, "") != protocol.CauseNodeLost {
		t.Errorf("got %v", err)
	}
	eventually(t, "the board is clean", func() bool { return !running() && !exists(host.dir) })
}

func TestNewLinkTidiesOnlyAfterDeadOnes(t *testing.T) {
	t.Parallel()
	server := sshd.Start(t)
	alive := hostOf(t, server)
	running, _ := startStubborn(t.Context(), t, alive)
	group, _, _ := strings.Cut(read(t, filepath.Join(alive.dir, "commands", "1")), " ")
	// Before a reboot, another command had the same number as the one that runs now.
	dead := filepath.Join(server.WorkDir, "links", "link-beforereboot")
	write(t, filepath.Join(dead, "commands", "1"), group+" an-earlier-boot\n")
	hostOf(t, server)
	eventually(t, "the dead link is removed", func() bool { return !exists(dead) })
	if !exists(alive.dir) || !running() {
		t.Error("a living link was disturbed")
	}
}
