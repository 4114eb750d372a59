package released

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/portyard/portyard/jetstream"
)

// These tests use only the command and exported names, so that they also compile in a checkout of the release.

const (
	patience = 5 * time.Minute
	webToken = "a-token-for-these-tests"
)

var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "portyard-released-")
	if err != nil {
		panic(err)
	}
	binary = filepath.Join(dir, "portyard")
	code := m.Run()
	_ = os.RemoveAll(dir)
	os.Exit(code)
}

var buildBinary = sync.OnceValue(func() error {
	build := exec.Command("go", "build", "-trimpath", "-ldflags", "-s -w", "-o", binary, "../../../cmd/portyard")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, output)
	}
	return nil
})

// fleet is a working folder with a state home, and after start, its coordinator.
type fleet struct {
	t                 *testing.T
	ctx               context.Context
	dir, home         string
	server, dashboard string
	stop              func()
}

func newFleet(t *testing.T) *fleet {
	t.Helper()
	check(t, buildBinary())
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	dir := t.TempDir()
	return &fleet{t: t, ctx: ctx, dir: dir, home: filepath.Join(dir, "home")}
}

func (f *fleet) write(name string, content []byte) {
	f.t.Helper()
	check(f.t, os.WriteFile(filepath.Join(f.dir, name), content, 0o600))
}

func (f *fleet) read(name string) []byte {
	f.t.Helper()
	content, err := os.ReadFile(filepath.Join(f.dir, name))
	check(f.t, err)
	return content
}

// command prepares a command line, which is split at spaces.
func (f *fleet) command(program, line string) *exec.Cmd {
	command := exec.CommandContext(f.ctx, program, strings.Fields(line)...)
	command.Dir = f.dir
	command.Env = slices.DeleteFunc(os.Environ(), func(setting string) bool {
		name, _, _ := strings.Cut(setting, "=")
		return name == "PORTYARD_SERVER" || name == "PORTYARD_CREDENTIALS" || strings.Contains(name, "WEBHOOK") ||
			strings.Contains(name, "LLM_") || strings.HasSuffix(name, "_API_KEY") || strings.HasPrefix(name, "ATESOR_")
	})
	command.Env = append(command.Env, "PORTYARD_HOME="+f.home, "XDG_CONFIG_HOME="+f.dir, "PORTYARD_WEB_TOKEN="+webToken)
	return command
}

// run returns a command's output. Exit code 1 is a verdict, such as a failed package, and so is no error.
func (f *fleet) run(t *testing.T, program, line string) []byte {
	t.Helper()
	output, err := f.command(program, line).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && (exit.ExitCode() != 1 || len(output) == 0) {
		t.Fatalf("portyard %s: %v\n%s", line, err, exit.Stderr)
	} else if !ok {
		check(t, err)
	}
	return bytes.ReplaceAll(output, []byte(f.dir), []byte("."))
}

// serve starts a service, waits until it logs ready, and returns what stops it.
func (f *fleet) serve(program, line, ready string) (stop func()) {
	f.t.Helper()
	command := f.command(program, line)
	stderr, err := command.StderrPipe()
	check(f.t, err)
	check(f.t, command.Start())
	var log strings.Builder
	var reading sync.WaitGroup
	stop = sync.OnceFunc(func() {
		_ = command.Process.Signal(syscall.SIGTERM)
		reading.Wait()
		if err := command.Wait(); err != nil || f.t.Failed() {
			f.t.Errorf("portyard %s ended with %v:\n%s", line, err, &log)
		}
	})
	f.t.Cleanup(stop)
	lines := bufio.NewReader(stderr)
	for !strings.Contains(log.String(), ready) {
		text, err := lines.ReadString('\n')
		log.WriteString(text)
		check(f.t, err)
	}
	reading.Go(func() { _, _ = lines.WriteTo(&log) })
	return stop
}

func (f *fleet) start() {
	f.t.Helper()
	f.server, f.dashboard = freeAddress(f.t), freeAddress(f.t)
	line := "coordinator --keep 0 --reserve 0 --listen " + f.server + " --http " + f.dashboard
	f.stop = f.serve(binary, line, "coordinator ready")
}

func freeAddress(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

func (f *fleet) dial(t *testing.T, joinFile string) *jetstream.Conn {
	t.Helper()
	file, err := jetstream.ReadJoinFile(filepath.Join(f.dir, joinFile))
	check(t, err)
	config, err := file.DialConfig("tls://" + f.server)
	check(t, err)
	conn, err := jetstream.Dial(f.ctx, config)
	check(t, err)
	return conn
}

// ask makes a request: "GET PATH" or "POST PATH" of the web API, "NATS OPERATION BODY", or else a command line.
func (f *fleet) ask(t *testing.T, request string) []byte {
	t.Helper()
	switch kind, rest, _ := strings.Cut(request, " "); kind {
	case http.MethodGet, http.MethodPost:
		call, err := http.NewRequestWithContext(f.ctx, kind, "http://"+f.dashboard+"/api/v1"+rest, nil)
		check(t, err)
		call.Header.Set("Authorization", "Bearer "+webToken)
		response, err := http.DefaultClient.Do(call)
		check(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		if err != nil || response.StatusCode != http.StatusOK {
			t.Fatalf("%s: %s, %v\n%s", request, response.Status, err, body)
		}
		return body
	case "NATS":
		operation, body, _ := strings.Cut(rest, " ")
		conn := f.dial(t, "home/credentials/operator.json")
		defer conn.Close()
		var reply json.RawMessage
		check(t, conn.Call(f.ctx, operation, json.RawMessage(body), &reply))
		return reply
	}
	return f.run(t, binary, request+" --json")
}
