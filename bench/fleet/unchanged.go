package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	agentnode "github.com/portyard/portyard/agent-node"
	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/home"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/packagelists"
	"github.com/portyard/portyard/protocol"
)

const (
	filesPerPackage = 20
	program         = "int main(void) { return 0; } /* %s */\n"
)

// measureUnchanged times the real command on local packages that are all in the cache. The cache is
// filled by no-op ports that claim the real image, which spares 700 builds.
func measureUnchanged(ctx context.Context, dir string) error {
	state := home.Home{Root: filepath.Join(dir, "home")}
	list, err := writePackages(dir)
	if err := errors.Join(err, state.Create(), wrapEngines(dir)); err != nil {
		return err
	}
	if err := fillCache(ctx, state, list); err != nil {
		return err
	}
	if err := timeCommand(ctx, "unchanged", dir, state, list); err != nil {
		return err
	}
	edited := filepath.Join(dir, "package0", "main.c")
	before, err := os.Stat(edited)
	if err != nil {
		return err
	}
	if err := errors.Join(os.WriteFile(edited, fmt.Appendf(nil, program, "PACKAGE0"), 0o644), os.Chtimes(edited, time.Time{}, before.ModTime())); err != nil {
		return err
	}
	return timeCommand(ctx, "one edited, size and time kept", dir, state, list)
}

func writePackages(dir string) (list string, err error) {
	var lines []string
	for i := range *packageCount {
		name := fmt.Sprint("package", i)
		files := map[string]string{"main.c": fmt.Sprintf(program, name), "Makefile": "main: main.c\n"}
		for n := len(files); n < filesPerPackage; n++ {
			files[fmt.Sprintf("notes%d.txt", n)] = strings.Repeat(name+"\n", 400)
		}
		if err := os.Mkdir(filepath.Join(dir, name), 0o755); err != nil {
			return "", err
		}
		for file, content := range files {
			if err := os.WriteFile(filepath.Join(dir, name, file), []byte(content), 0o644); err != nil {
				return "", err
			}
		}
		lines = append(lines, "./"+name)
	}
	list = filepath.Join(dir, "list.txt")
	return list, os.WriteFile(list, []byte(strings.Join(lines, "\n")), 0o644)
}

// wrapEngines writes scripts that note each command of the container engine, and then run it.
func wrapEngines(dir string) error {
	if err := os.Mkdir(filepath.Join(dir, "bin"), 0o755); err != nil {
		return err
	}
	for _, engine := range []string{"podman", "docker"} {
		path, err := exec.LookPath(engine)
		if err != nil {
			continue
		}
		script := fmt.Sprintf("#!/bin/sh\necho \"$@\" >>\"$ENGINE_LOG\"\nexec %q \"$@\"\n", path)
		if err := os.WriteFile(filepath.Join(dir, "bin", engine), []byte(script), 0o755); err != nil {
			return err
		}
	}
	return nil
}

func fillCache(ctx context.Context, state home.Home, listPath string) error {
	list, err := packagelists.Load(listPath)
	if err != nil {
		return err
	}
	sandboxes, err := agentnode.Sandboxes(ctx, agentnode.Config{Home: state.Root, Name: "bench"})
	if err != nil {
		return err
	}
	defer sandboxes.Close()
	environment, err := sandboxes.Environment(ctx, protocol.EnvironmentQuery{Platform: "debian"})
	if err != nil {
		return fmt.Errorf("%w: run 'portyard setup' first", err)
	}
	server, err := jetstream.StartServer(ctx, jetstream.ServerConfig{Dir: state.Store()})
	if err != nil {
		return err
	}
	defer server.Close()
	conn, err := server.Connect(ctx, "bench")
	if err != nil {
		return err
	}
	defer conn.Close()
	return withCoordinator(ctx, server, func(client *coordinator.Client) error {
		ctx, stopNode := context.WithCancel(ctx)
		worked := make(chan error)
		go func() { worked <- noop{environment: environment}.work(ctx, conn, state.Temp()) }()
		_, err := portAll(ctx, client, list.Packages)
		stopNode()
		return errors.Join(err, <-worked)
	})
}

func timeCommand(ctx context.Context, title, dir string, state home.Home, list string) error {
	engineLog := filepath.Join(dir, "engine.log")
	if err := os.WriteFile(engineLog, nil, 0o644); err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, *portyardPath, "run", list, "--home", state.Root, "--no-llm", "--json")
	cmd.Env = append(os.Environ(), "ENGINE_LOG="+engineLog, "PATH="+filepath.Join(dir, "bin")+":"+os.Getenv("PATH"))
	began := time.Now()
	output, err := cmd.Output()
	elapsed := time.Since(began)
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		return fmt.Errorf("portyard run: %w\n%s", err, failed.Stderr)
	}
	var report struct{ Results []struct{ Cached bool } }
	calls, logErr := os.ReadFile(engineLog)
	if err := errors.Join(err, logErr, json.Unmarshal(output, &report)); err != nil {
		return err
	}
	cached, containers := 0, 0
	for _, result := range report.Results {
		if result.Cached {
			cached++
		}
	}
	for call := range strings.Lines(string(calls)) {
		if words := strings.Fields(call); slices.Contains(words, "run") || slices.Contains(words, "create") {
			containers++
		}
	}
	fmt.Printf("%s: %.1f s, %d of %d cached, %d containers, load %s\n", title, elapsed.Seconds(), cached, len(report.Results), containers, loadAverage())
	return nil
}
