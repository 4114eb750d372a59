// Timing runs performance mode's timing engine on real processes of this machine, and counts how often
// it accepts a planted gain, and identical programs. It needs a C compiler.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/portyard/portyard/internal/port/optimize/timing"
	"github.com/portyard/portyard/protocol"
)

// walker takes STEPS steps through a table, each of which depends on the last.
const walker = `#include <stdio.h>
int main(void) {
	static unsigned long table[2048];
	unsigned long state = 1;
	for (long step = 0; step < STEPS; step++) state = table[state >> 53] += state * 6364136223846793005u + 1;
	return printf("%lx\n", state) < 0;
}`

func main() {
	trials := flag.Int("trials", 20, "trials of each case")
	steps := flag.Int("steps", 5_000_000, "the baseline's amount of work")
	flag.Parse()
	log.SetFlags(0)
	if err := run(context.Background(), *trials, *steps); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, trials, steps int) error {
	dir, err := os.MkdirTemp("", "portyard-timing-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	err = errors.Join(compile(dir, "stopwatch", timing.StopwatchSource, 0),
		compile(dir, "base", walker, steps), compile(dir, "same", walker, steps), compile(dir, "gain", walker, steps*9/10))
	if err != nil {
		return err
	}
	accepted := map[string]int{}
	for trial := range trials {
		for _, candidate := range []string{"gain", "same"} {
			fmt.Printf("%2d %s", trial+1, candidate)
			isAccepted, err := accepts(ctx, dir, candidate)
			if err != nil {
				return err
			}
			if isAccepted {
				accepted[candidate]++
			}
		}
	}
	load, _ := os.ReadFile("/proc/loadavg") // only for the reader
	fmt.Printf("accepted: a planted 10%% gain in %d of %d trials, identical programs in %d; load average %.14s\n", accepted["gain"], trials, accepted["same"], load)
	if accepted["gain"]*20 < trials*19 || accepted["same"]*20 > trials {
		return errors.New("the target is at least 19 of 20, and at most 1 of 20")
	}
	return nil
}

func compile(dir, name, source string, steps int) error {
	cmd := exec.Command("cc", "-O2", fmt.Sprintf("-DSTEPS=%d", steps), "-o", filepath.Join(dir, name), "-xc", "-")
	cmd.Stdin, cmd.Stderr = strings.NewReader(source), os.Stderr
	return cmd.Run()
}

// accepts asks, as the second check does, that the candidate be faster twice.
func accepts(ctx context.Context, dir, candidate string) (bool, error) {
	defer fmt.Println()
	programs := [...]string{timing.Baseline: "base", timing.Candidate: candidate}
	runner := func(ctx context.Context, side timing.Side, padding int) (timing.Sample, error) {
		run := timing.Run{Command: "exec ./" + programs[side], CPU: timing.LastCPU, Limit: time.Minute, Padding: padding, Folder: dir}
		cmd := exec.CommandContext(ctx, filepath.Join(dir, "stopwatch"), run.Arguments()...)
		cmd.Dir, cmd.Stderr = dir, os.Stderr
		output, err := cmd.Output()
		if err != nil {
			return timing.Sample{}, err
		}
		return timing.ParseSample(string(output))
	}
	for range 2 {
		m, err := timing.Compare(ctx, runner, rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())), 10*time.Minute)
		if err != nil {
			return false, err
		}
		fmt.Printf(" | %-9s %s, %3d pairs, %-4s", m.Verdict, m.Interval(), m.Pairs, m.Clock)
		if m.Verdict != protocol.VerdictFaster {
			return false, nil
		}
	}
	return true, nil
}
