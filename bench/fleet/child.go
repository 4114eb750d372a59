package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/source"
	"github.com/portyard/portyard/jetstream"
)

// child is this program in another role, so that its memory can be told apart.
type child struct{ cmd *exec.Cmd }

// startChild waits for the line that a child prints once it is ready.
func startChild(role, dir string) (*child, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	c := &child{cmd: exec.Command(self, role, "-dir", dir, "-profile", *profileDir)}
	c.cmd.Stderr = os.Stderr
	output, err := c.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := c.cmd.Start(); err != nil {
		return nil, err
	}
	if _, err := bufio.NewReader(output).ReadString('\n'); err != nil {
		c.stop()
		return nil, fmt.Errorf("%s did not start: %w", role, err)
	}
	return c, nil
}

func (c *child) stop() {
	_ = c.cmd.Process.Signal(syscall.SIGTERM)
	_ = c.cmd.Wait() // It has said what went wrong.
}

// memory returns a process's resident megabytes, now and at their peak.
func memory(pid int) (now, peak int) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	for line := range strings.Lines(string(status)) {
		_, _ = fmt.Sscanf(line, "VmRSS: %d", &now)
		_, _ = fmt.Sscanf(line, "VmHWM: %d", &peak)
	}
	return now * 1024 / 1e6, peak * 1024 / 1e6
}

// issue gives each member a join file in dir.
func issue(dir string, role jetstream.Role, names ...string) error {
	authority, err := jetstream.OpenAuthority(filepath.Join(dir, "credentials"))
	if err != nil {
		return err
	}
	for _, name := range names {
		file, err := authority.Issue(role, name)
		if err == nil {
			err = file.Write(filepath.Join(dir, name+".json"))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func dial(ctx context.Context, dir, name string) (*jetstream.Conn, error) {
	url, urlErr := os.ReadFile(filepath.Join(dir, "url"))
	file, fileErr := jetstream.ReadJoinFile(filepath.Join(dir, name+".json"))
	if err := errors.Join(urlErr, fileErr); err != nil {
		return nil, err
	}
	config, err := file.DialConfig(string(url))
	if err != nil {
		return nil, err
	}
	return jetstream.Dial(ctx, config)
}

// fleet is a coordinator in a process of its own, and a person's client of it.
type fleet struct {
	service *child
	conn    *jetstream.Conn
	client  *coordinator.Client
}

// startFleet also issues the join files of the named nodes.
func startFleet(ctx context.Context, dir string, nodes ...string) (*fleet, error) {
	if err := errors.Join(issue(dir, jetstream.RoleNode, nodes...), issue(dir, jetstream.RoleOperator, "person")); err != nil {
		return nil, err
	}
	service, err := startChild("child-coordinator", dir)
	if err != nil {
		return nil, err
	}
	conn, err := dial(ctx, dir, "person")
	if err != nil {
		service.stop()
		return nil, err
	}
	return &fleet{service, conn, coordinator.NewClient(conn, source.Config{})}, nil
}

func (f *fleet) stop() {
	f.conn.Close()
	f.service.stop()
}

func serveCoordinator(ctx context.Context, dir string) error {
	authority, err := jetstream.OpenAuthority(filepath.Join(dir, "credentials"))
	if err != nil {
		return err
	}
	server, err := jetstream.StartSecureServer(ctx, jetstream.ServerConfig{Dir: filepath.Join(dir, "store")}, authority, "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer server.Close()
	return withCoordinator(ctx, server, func(*coordinator.Client) error { return announce(ctx, dir, server) })
}

// announce tells the parent where a server is, and waits to be stopped.
func announce(ctx context.Context, dir string, server *jetstream.Server) error {
	if err := os.WriteFile(filepath.Join(dir, "url"), []byte(server.URL()), 0o600); err != nil {
		return err
	}
	fmt.Println("ready")
	<-ctx.Done()
	return nil
}

func withCoordinator(ctx context.Context, server *jetstream.Server, use func(*coordinator.Client) error) error {
	conn, err := server.Connect(ctx, "")
	if err != nil {
		return err
	}
	defer conn.Close()
	running, err := coordinator.Start(ctx, coordinator.Config{Conn: conn})
	if err != nil {
		return err
	}
	defer running.Close()
	return use(running.Client())
}
