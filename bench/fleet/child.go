package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/jetstream"
)

// child is this program in another role, so that its memory can be told apart.
type child struct{ cmd *exec.Cmd }

// startChild waits for the line that a child prints once it is ready.
func startChild(role, dir string, arguments ...string) (*child, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	c := &child{cmd: exec.Command(self, append([]string{role, "-dir", dir, "-profile", *profileDir}, arguments...)...)}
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

func dialConfig(dir, name string) (jetstream.DialConfig, error) {
	url, err := os.ReadFile(filepath.Join(dir, "url"))
	if err != nil {
		return jetstream.DialConfig{}, err
	}
	file, err := jetstream.ReadJoinFile(filepath.Join(dir, name+".json"))
	if err != nil {
		return jetstream.DialConfig{}, err
	}
	return file.DialConfig(string(url))
}

func dial(ctx context.Context, dir, name string) (*jetstream.Conn, error) {
	config, err := dialConfig(dir, name)
	if err != nil {
		return nil, err
	}
	return jetstream.Dial(ctx, config)
}

func startServer(ctx context.Context, dir string) (*jetstream.Server, error) {
	authority, err := jetstream.OpenAuthority(filepath.Join(dir, "credentials"))
	if err != nil {
		return nil, err
	}
	server, err := jetstream.StartSecureServer(ctx, jetstream.ServerConfig{Dir: filepath.Join(dir, "store")}, authority, "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(filepath.Join(dir, "url"), []byte(server.URL()), 0o600); err != nil {
		server.Close()
		return nil, err
	}
	return server, nil
}

func serveCoordinator(ctx context.Context, dir string) error {
	server, err := startServer(ctx, dir)
	if err != nil {
		return err
	}
	defer server.Close()
	stop, _, err := startCoordinator(ctx, server, coordinator.Config{})
	if err != nil {
		return err
	}
	defer stop()
	fmt.Println("ready")
	<-ctx.Done()
	return nil
}

func startCoordinator(ctx context.Context, server *jetstream.Server, config coordinator.Config) (stop func(), _ *coordinator.Client, err error) {
	if config.Conn, err = server.Connect(ctx, ""); err != nil {
		return nil, nil, err
	}
	running, err := coordinator.Start(ctx, config)
	if err != nil {
		config.Conn.Close()
		return nil, nil, err
	}
	return func() {
		running.Close()
		config.Conn.Close()
	}, running.Client(), nil
}
