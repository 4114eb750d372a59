// Command speed measures what a port costs. See docs/speed.md for the method.
//
//	speed ports     whole ports: emulated, by default, and as a plain amd64 build
//	speed board     the time that --test-on native holds a board, against a build on it
//	speed first     the first result on a machine without images
//	speed night     the port of a revision with one changed file, against a clean one
//	speed modules   how much of a list of Go programs is compiled more than once
//	speed needs     a first port that needs system packages, against the replay of its recipe
//	speed twin      the amd64 twin and the comparison with it, against a plain amd64 build
//
// Each measurement is stored in -dir and not repeated, so a benchmark can be run in parts.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
)

// bench holds the settings that all benchmarks share.
type bench struct {
	portyard string
	dir      string
	only     []string
	legs     []string
	repeats  int
	list     string
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "speed:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	var b bench
	flags := flag.NewFlagSet("speed", flag.ExitOnError)
	flags.StringVar(&b.portyard, "portyard", "./portyard", "the program to measure")
	flags.StringVar(&b.dir, "dir", ".bench", "folder for state and measurements")
	only := flags.String("only", "", "measure only these packages (default: all)")
	legs := flags.String("legs", "", "measure only these legs; none just prints the report (default: all)")
	flags.IntVar(&b.repeats, "repeats", 3, "runs of each quick leg, of which the median counts")
	flags.StringVar(&b.list, "list", "", "a package list of Go programs for modules (default: twenty of Debian's)")
	benchmarks := map[string]func(context.Context) error{"ports": b.ports, "first": b.first, "twin": b.twin, "needs": b.needs, "night": b.night, "modules": b.modules, "board": b.board}
	if len(args) == 0 || benchmarks[args[0]] == nil {
		return errors.New("usage: speed ports|night|modules|first|needs|twin|board [flags]")
	}
	_ = flags.Parse(args[1:]) // exits on error
	b.only, b.legs = splitList(*only), splitList(*legs)
	var errProgram, errDir error
	b.portyard, errProgram = filepath.Abs(b.portyard)
	b.dir, errDir = filepath.Abs(b.dir)
	if err := errors.Join(errProgram, errDir, os.MkdirAll(b.dir, 0o755), adoptOrphans()); err != nil {
		return err
	}
	return benchmarks[args[0]](ctx)
}

func splitList(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' })
}
