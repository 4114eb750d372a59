package main

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/portyard/portyard/internal/base/wait"
	"github.com/portyard/portyard/protocol"
)

// failEvery is how rare the entries are whose source is missing. The others are parked, so nothing is built.
const failEvery = 50

// growth runs the real commands on lists of one size.
type growth struct {
	dir  string
	jobs int
	// smallest holds each step's CPU seconds at the first size.
	smallest map[string]float64
}

// measureGrowth shows how each command's time and memory grow with a run.
func measureGrowth(ctx context.Context, dir string) (err error) {
	if *portyardPath, err = filepath.Abs(*portyardPath); err != nil {
		return err
	}
	fmt.Println("  jobs  step                    seconds  CPU s  times the first  peak MB  load")
	smallest := map[string]float64{}
	for text := range strings.SplitSeq(*jobCounts, ",") {
		jobs, err := strconv.Atoi(text)
		if err != nil || jobs < failEvery {
			return fmt.Errorf("-jobs has %q, which is not a count from %d up", text, failEvery)
		}
		g := growth{filepath.Join(dir, text), jobs, smallest}
		if err := os.Mkdir(g.dir, 0o755); err != nil {
			return err
		}
		parts := map[string]func(context.Context) error{
			"nights": g.twoNights, "commands": g.commands, "pages": g.pages, "cancel": g.cancel, "export": g.export,
		}
		for name := range strings.SplitSeq(*growthParts, ",") {
			if parts[name] == nil {
				return fmt.Errorf("-parts has %q, which growth does not measure", name)
			}
			if err := parts[name](ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

func (g growth) twoNights(ctx context.Context) error {
	for night, step := range []string{"run, first night", "run, second night"} {
		// Half of the second night's failures are new.
		err := g.writeList(func(i int) protocol.Package {
			if i%(2*failEvery) == 0 || i%(2*failEvery) == failEvery-night {
				return protocol.Package{URL: fmt.Sprint("./missing", i)}
			}
			return protocol.Package{URL: fmt.Sprintf("https://127.0.0.1:1/package%d.git", i), Skip: "parked"}
		})
		if err != nil {
			return err
		}
		if err := g.timeCommand(ctx, step, 1, "run", "list.json"); err != nil {
			return err
		}
	}
	return nil
}

func (g growth) commands(ctx context.Context) error {
	return errors.Join(g.timeCommand(ctx, "status", 0, "status"), g.timeCommand(ctx, "status --json", 0, "status", "--json"),
		g.timeCommand(ctx, "diff", 0, "diff"))
}

func (g growth) export(ctx context.Context) error {
	return g.timeCommand(ctx, "web --export", 0, "web", "--export", "site", "--runs", "1")
}

// pages asks a dashboard that has just started for each kind of page, once.
func (g growth) pages(ctx context.Context) error {
	return g.serve(ctx, "web", []string{"web", "--address"}, func(site string) error {
		latest, err := latestRun(ctx, site)
		if err != nil {
			return err
		}
		for _, page := range []struct{ name, path, want string }{
			{"front page", "/", fmt.Sprintf("<b>%d</b> still failing", (g.jobs+2*failEvery-1)/(2*failEvery))},
			{"run page", "/runs/latest", fmt.Sprint(" of ", g.jobs)},
			{"run page, searched", "/runs/latest?q=missing&page=999", "bad-source"},
			{"job page", "/jobs/" + protocol.JobID(latest.ID, g.jobs/2), "History"},
			{"runs page", "/runs", "parked"},
			{"fleet page", "/fleet", "Fleet"},
		} {
			began := time.Now()
			body, err := get(ctx, site+page.path)
			if err != nil || !strings.Contains(string(body), page.want) {
				return errors.Join(err, fmt.Errorf("%s lacks %q", page.path, page.want))
			}
			g.print(page.name, time.Since(began), nil)
		}
		return nil
	})
}

// cancel queues a run on a coordinator that has no node, and cancels it.
func (g growth) cancel(ctx context.Context) error {
	g.dir = filepath.Join(g.dir, "fleet")
	err := errors.Join(os.Mkdir(g.dir, 0o755), g.writeList(func(i int) protocol.Package {
		return protocol.Package{URL: fmt.Sprintf("https://127.0.0.1:1/p%d.tar.gz", i), SHA256: fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, i)))}
	}))
	if err != nil {
		return err
	}
	return g.serve(ctx, "coordinator", []string{"coordinator", "--listen", "127.0.0.1:0", "--reserve", "0", "--http"}, func(site string) error {
		if err := g.timeCommand(ctx, "run --detach", 0, "run", "list.json", "--detach"); err != nil {
			return err
		}
		err := until(ctx, func() (bool, error) {
			page, err := get(ctx, site+"/runs/latest")
			return !strings.Contains(string(page), "resolving its source"), err
		})
		began := time.Now()
		if err := errors.Join(err, g.timeCommand(ctx, "cancel", 0, "cancel", "latest")); err != nil {
			return err
		}
		err = until(ctx, func() (bool, error) {
			run, err := latestRun(ctx, site)
			return run.Ended(), err
		})
		g.print("until it has ended", time.Since(began), nil)
		return err
	})
}

func (g growth) writeList(entry func(int) protocol.Package) error {
	packages := make([]protocol.Package, g.jobs)
	for i := range packages {
		packages[i] = entry(i)
		packages[i].Name = fmt.Sprint("package", i)
	}
	list, err := json.Marshal(map[string]any{"$schema_version": 1, "packages": packages})
	return errors.Join(err, os.WriteFile(filepath.Join(g.dir, "list.json"), list, 0o644))
}

// start runs a command in the background. The function that it returns waits for an exit code, and prints the figures.
func (g growth) start(ctx context.Context, step string, args ...string) (*exec.Cmd, func(code int) error, error) {
	log, err := os.Create(filepath.Join(g.dir, step+".log"))
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = log.Close() }()
	cmd := exec.CommandContext(ctx, *portyardPath, append([]string{"--home", filepath.Join(g.dir, "home")}, args...)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.Env = g.dir, log, log, append(os.Environ(), "GOGC=", "GOMEMLIMIT=")
	began := time.Now()
	return cmd, func(code int) error {
		if err := cmd.Wait(); cmd.ProcessState.ExitCode() != code {
			output, _ := os.ReadFile(log.Name())
			return errors.Join(err, fmt.Errorf("%s ended with: %s", step, output[max(0, len(output)-1000):]))
		}
		g.print(step, time.Since(began), cmd.ProcessState)
		return nil
	}, cmd.Start()
}

func (g growth) timeCommand(ctx context.Context, step string, code int, args ...string) error {
	_, end, err := g.start(ctx, step, args...)
	if err != nil {
		return err
	}
	return end(code)
}

// serve runs a command whose last flag takes an HTTP address, for as long as use does.
func (g growth) serve(ctx context.Context, step string, args []string, use func(site string) error) error {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	site := "http://" + free.Addr().String()
	if err := free.Close(); err != nil {
		return err
	}
	cmd, end, err := g.start(ctx, step, append(args, free.Addr().String())...)
	if err != nil {
		return err
	}
	starting, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if err = until(starting, func() (bool, error) { _, err := get(starting, site+"/login"); return err == nil, nil }); err == nil {
		err = use(site)
	}
	return errors.Join(err, cmd.Process.Signal(syscall.SIGTERM), end(0))
}

func (g growth) print(step string, elapsed time.Duration, process *os.ProcessState) {
	figures := ""
	if process != nil {
		seconds := (process.UserTime() + process.SystemTime()).Seconds()
		if g.smallest[step] == 0 {
			g.smallest[step] = seconds
		}
		figures = fmt.Sprintf("%5.1f  %15.1f  %7d", seconds, seconds/g.smallest[step], process.SysUsage().(*syscall.Rusage).Maxrss*1024/1e6)
	}
	fmt.Printf("%6d  %-22s  %7.2f  %31s  %4s\n", g.jobs, step, elapsed.Seconds(), figures, loadAverage())
}

func until(ctx context.Context, holds func() (bool, error)) error {
	for {
		began := time.Now()
		if done, err := holds(); done || err != nil {
			return err
		}
		// Asking must cost little beside what is measured.
		if !wait.For(ctx, 100*time.Millisecond+10*time.Since(began)) {
			return ctx.Err()
		}
	}
}

func latestRun(ctx context.Context, site string) (run protocol.Run, err error) {
	body, err := get(ctx, site+"/api/v1/runs/latest")
	if err == nil {
		err = json.Unmarshal(body, &run)
	}
	return run, err
}

func get(ctx context.Context, url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", url, response.Status)
	}
	return io.ReadAll(response.Body)
}
