package systemtest

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// patience bounds every wait. It is only ever used up by a test that fails.
const patience = 4 * time.Minute

var binDir string

func TestMain(m *testing.M) {
	code := m.Run()
	if binDir != "" {
		_ = os.RemoveAll(binDir)
	}
	os.Exit(code)
}

var buildPrograms = sync.OnceValue(func() (err error) {
	if binDir, err = os.MkdirTemp("", "portyard-system-"); err != nil {
		return err
	}
	build := exec.Command("go", "build", "-trimpath", "-tags", "faults", "-ldflags", "-s -w", "-o", binDir, "../../../cmd/portyard", "./peer")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	return nil
})

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eventually polls, as another process has no other way to signal.
func eventually(t testing.TB, what string, happened func() bool) {
	t.Helper()
	for began := time.Now(); !happened(); time.Sleep(25 * time.Millisecond) {
		if time.Since(began) > patience {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}

// command prepares one of the built programs, with none of the caller's Portyard settings but the sandbox's.
func command(t testing.TB, env []string, program string, args ...string) *exec.Cmd {
	t.Helper()
	check(t, buildPrograms())
	cmd := exec.Command(filepath.Join(binDir, program), args...)
	cmd.Dir = binDir
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(setting string) bool {
		return slices.ContainsFunc([]string{"PORTYARD_SERVER=", "PORTYARD_CREDENTIALS=", "PORTYARD_WEBHOOK_", "PORTYARD_NATS", "PORTYARD_SSH_", "ATESOR_"},
			func(prefix string) bool { return strings.HasPrefix(setting, prefix) })
	}), env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

var lastPort atomic.Int32

// freeAddress stays below the kernel's own range, so that no outgoing connection takes the port
// while its server restarts.
func freeAddress(t testing.TB) string {
	t.Helper()
	for range 1000 {
		address := fmt.Sprintf("127.0.0.1:%d", 10000+(os.Getpid()*97+int(lastPort.Add(1)))%20000)
		if listener, err := net.Listen("tcp", address); err == nil {
			check(t, listener.Close())
			return address
		}
	}
	t.Fatal("found no free port")
	return ""
}

// process is a service that a test can kill and start again.
type process struct {
	name string
	// dir holds its home, its log and its fault points.
	dir     string
	program string
	args    []string
	env     []string

	cmd    *exec.Cmd
	exited chan struct{}
}

func newProcess(t *testing.T, name, program string, args ...string) *process {
	t.Helper()
	p := &process{name: name, dir: t.TempDir(), program: program, args: args}
	p.env = []string{"PORTYARD_FAULT_DIR=" + p.dir, "PORTYARD_HOME=" + p.home()}
	t.Cleanup(func() {
		if p.cmd != nil {
			p.kill()
		}
		if log := p.log(); t.Failed() {
			t.Logf("the log of %s ends:\n%s", name, log[max(0, len(log)-3500):])
		}
	})
	return p
}

func (p *process) home() string { return filepath.Join(p.dir, "home") }

func (p *process) start(t testing.TB) {
	t.Helper()
	log, err := os.OpenFile(filepath.Join(p.dir, "log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	check(t, err)
	cmd, exited := command(t, p.env, p.program, p.args...), make(chan struct{})
	cmd.Stdout, cmd.Stderr = log, log
	check(t, errors.Join(cmd.Start(), log.Close()))
	p.cmd, p.exited = cmd, exited
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
}

func (p *process) signal(signal syscall.Signal) { _ = p.cmd.Process.Signal(signal) }

func (p *process) kill() {
	p.signal(syscall.SIGKILL)
	<-p.exited
}

func (p *process) exitCode(t testing.TB) int {
	t.Helper()
	select {
	case <-p.exited:
	case <-time.After(patience):
		t.Fatalf("%s did not exit", p.name)
	}
	return p.cmd.ProcessState.ExitCode()
}

func (p *process) log() string {
	text, _ := os.ReadFile(filepath.Join(p.dir, "log"))
	return string(text)
}

// arm makes the process hold the next goroutine that reaches a fault point.
func (p *process) arm(t testing.TB, point string) {
	t.Helper()
	check(t, os.WriteFile(filepath.Join(p.dir, point), nil, 0o600))
}

func (p *process) reached(point string) bool {
	_, err := os.Stat(filepath.Join(p.dir, point+".reached"))
	return err == nil
}

func (p *process) release(point string) {
	_ = os.Remove(filepath.Join(p.dir, point))
	_ = os.Remove(filepath.Join(p.dir, point+".reached"))
}

// cli runs a portyard command to its end, and requires an exit code.
func cli(t testing.TB, env []string, wantCode int, args ...string) (stdout, stderr string) {
	t.Helper()
	var out, errOut bytes.Buffer
	cmd := command(t, env, "portyard", args...)
	cmd.Stdout, cmd.Stderr = &out, &errOut
	check(t, cmd.Start())
	defer time.AfterFunc(patience, func() { _ = cmd.Process.Kill() }).Stop()
	_ = cmd.Wait()
	if code := cmd.ProcessState.ExitCode(); code != wantCode {
		t.Fatalf("portyard %s exited with %d, not %d:\n%s%s", strings.Join(args, " "), code, wantCode, &out, &errOut)
	}
	return out.String(), errOut.String()
}
