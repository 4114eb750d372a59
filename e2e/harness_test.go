// Package e2e_test drives the real binary as a user does, with real containers.
package e2e_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/portyard/portyard/internal/report"
	"github.com/portyard/portyard/internal/testing/testbed"
)

// patience is how long a process may last. A long test raises it.
var patience = 5 * time.Minute

var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "portyard-e2e-")
	if err != nil {
		panic(err)
	}
	binary = filepath.Join(dir, "portyard")
	code := 1
	build := exec.Command("go", "build", "-trimpath", "-ldflags", "-s -w -X main.version=1.2.3", "-o", binary, "../cmd/portyard")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		fmt.Printf("%v\n%s", err, output)
	} else {
		code = m.Run()
	}
	_ = os.RemoveAll(dir)
	os.Exit(code)
}

// user has a working directory, a state home in it, and none of the developer's settings.
type user struct {
	*testing.T
	dir, home string
	env       []string
	// input is what each command reads on stdin.
	input string
}

var setting = regexp.MustCompile(`^(PORTYARD_(HOME|SERVER|CREDENTIALS|LLM_\w+)|ATESOR_\w+|LLM_PROVIDER\w*|\w+_API_KEY)=`)

func newUser(t *testing.T, files map[string]string) *user {
	dir := testbed.Tree(t, files)
	u := &user{T: t, dir: dir, home: filepath.Join(dir, "home"), env: slices.DeleteFunc(os.Environ(), setting.MatchString)}
	u.env = append(u.env, "PORTYARD_HOME="+u.home, "XDG_CONFIG_HOME="+filepath.Join(dir, "config"))
	return u
}

// process is a running portyard.
type process struct {
	user           *user
	command        *exec.Cmd
	stdout, stderr output
	ended          chan struct{}
}

type output struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (o *output) Write(text []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.Write(text)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.String()
}

func (u *user) start(args ...string) *process {
	u.Helper()
	ctx, cancel := context.WithTimeout(u.Context(), patience)
	p := &process{user: u, command: exec.CommandContext(ctx, binary, args...), ended: make(chan struct{})}
	p.command.Dir, p.command.Env, p.command.Stdout, p.command.Stderr = u.dir, u.env, &p.stdout, &p.stderr
	if u.input != "" {
		p.command.Stdin = strings.NewReader(u.input)
	}
	p.command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	p.command.Cancel, p.command.WaitDelay = func() error { return p.command.Process.Signal(os.Interrupt) }, time.Minute
	u.must(p.command.Start())
	go func() {
		defer close(p.ended)
		defer cancel()
		_ = p.command.Wait() // The exit code is checked.
	}()
	u.Cleanup(func() { <-p.ended })
	return p
}

// run runs portyard to its end, which must have the given exit code.
func (u *user) run(code int, args ...string) *process {
	u.Helper()
	return u.start(args...).wait(code)
}

func (p *process) wait(code int) *process {
	p.user.Helper()
	<-p.ended
	if got := p.command.ProcessState.ExitCode(); got != code {
		p.user.Fatalf("portyard %q exited %d, want %d\n%s\n%s", p.command.Args[1:], got, code, &p.stdout, &p.stderr)
	}
	return p
}

// until waits for something that the process causes.
func (p *process) until(what string, happened func() bool) {
	p.user.Helper()
	for !happened() {
		select {
		case <-time.After(10 * time.Millisecond):
		case <-p.ended:
			if !happened() {
				p.user.Fatalf("portyard ended before %s\n%s\n%s", what, &p.stdout, &p.stderr)
			}
		}
	}
}

func (p *process) untilItSays(text string) {
	p.user.Helper()
	p.until("saying "+text, func() bool { return strings.Contains(p.stderr.String()+p.stdout.String(), text) })
}

// pressCtrlC signals the whole process group, as a terminal does.
func (p *process) pressCtrlC() { p.user.must(syscall.Kill(-p.command.Process.Pid, syscall.SIGINT)) }

func (p *process) kill() {
	p.user.Helper()
	p.user.must(p.command.Process.Kill())
	<-p.ended
}

// decode reads stdout, which must be one JSON document and nothing else.
func (p *process) decode(document any) {
	p.user.Helper()
	if err := json.Unmarshal([]byte(p.stdout.String()), document); err != nil {
		p.user.Fatalf("%v\n%s", err, &p.stdout)
	}
}

func (p *process) summary() (summary report.Summary) {
	p.user.Helper()
	p.decode(&summary)
	return summary
}

func (u *user) must(err error) {
	u.Helper()
	if err != nil {
		u.Fatal(err)
	}
}

func (u *user) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(u.dir, name)
}

func (u *user) read(name string) string {
	u.Helper()
	content, err := os.ReadFile(u.path(name))
	u.must(err)
	return string(content)
}

func (u *user) write(name, content string) {
	u.Helper()
	u.must(os.MkdirAll(filepath.Dir(u.path(name)), 0o755))
	u.must(os.WriteFile(u.path(name), []byte(content), 0o644))
}

func (u *user) contains(text string, parts ...string) {
	u.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			u.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

// files maps each file below a folder to its content.
func (u *user) files(folder string) map[string]string {
	files := map[string]string{}
	u.must(fs.WalkDir(os.DirFS(u.path(folder)), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			files[name] = u.read(filepath.Join(folder, name))
		}
		return err
	}))
	return files
}

// containers counts those of a run, stopped ones too.
func (u *user) containers(run string) int {
	u.Helper()
	engine := os.Getenv("PORTYARD_ENGINE")
	if engine == "" {
		engine = "podman"
		if _, err := exec.LookPath(engine); err != nil {
			engine = "docker"
		}
	}
	labels, err := exec.Command(engine, "ps", "--all", "--format", "{{.Labels}}").Output()
	u.must(err)
	return strings.Count(string(labels), run[strings.LastIndexAny(run, "+")+1:]+".")
}

func verdicts(summary report.Summary) map[string]string {
	all := map[string]string{}
	for _, row := range summary.Results {
		all[row.Name] = strings.TrimSpace(fmt.Sprint(row.Status, " ", row.Cause))
		if row.Cached {
			all[row.Name] += " cached"
		}
	}
	return all
}

const (
	mainC    = "int main(void) { return 0; }\n"
	makefile = "tool: main.c\n\tcc main.c -o tool\n"
	// gatedMakefile holds its build until the test opens the gate.
	gatedMakefile = "tool: main.c\n\techo at the gate; touch gate; while [ -e gate ]; do sleep 0.1; done\n\tcc main.c -o tool\n"
)

// untilGate waits for a gated build, and returns its gate.
func (p *process) untilGate() (gate string) {
	p.user.Helper()
	p.until("the gated build", func() bool {
		// Folders come and go during the walk.
		_ = filepath.WalkDir(filepath.Join(p.user.home, "runtime"), func(path string, _ fs.DirEntry, _ error) error {
			if filepath.Base(path) == "gate" {
				gate = path
			}
			return nil
		})
		return gate != ""
	})
	return gate
}

func (u *user) eventually(happened func() bool) {
	u.Helper()
	for deadline := time.Now().Add(patience); !happened(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			u.Fatal("it never happened")
		}
	}
}

// step runs a named part of a scenario as the same user. A failed step ends the scenario.
func (u *user) step(name string, do func(u *user)) {
	u.Helper()
	passed := u.Run(name, func(t *testing.T) { do(&user{T: t, dir: u.dir, home: u.home, env: slices.Clip(u.env)}) })
	if !passed {
		u.FailNow()
	}
}

// row returns a package's result.
func (u *user) row(summary report.Summary, name string) report.Row {
	u.Helper()
	at := slices.IndexFunc(summary.Results, func(row report.Row) bool { return row.Name == name })
	if at < 0 {
		u.Fatalf("run %s has no package %s: %v", summary.Run, name, verdicts(summary))
	}
	return summary.Results[at]
}
