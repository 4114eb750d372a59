package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/portyard/portyard/protocol"
)

// subject is a package of the benchmark.
type subject struct {
	name, url, kind string
}

var subjects = []subject{
	{"fping", "debian:trixie/fping", "C, autotools"},
	{"tinyxml2", "debian:trixie/tinyxml2", "C++, CMake"},
	{"libinih", "debian:trixie/libinih", "C and C++, Meson"},
	{"cjson", "debian:trixie/cjson", "C, CMake"},
	{"pigz", "debian:trixie/pigz", "C, make"},
	{"seqtk", "debian:trixie/seqtk", "C, make"},
	{"ncdu", "debian:trixie/ncdu", "C, autotools"},
	{"libyaml", "debian:trixie/libyaml", "C, CMake"},
	{"libb2", "debian:trixie/libb2", "C, autoreconf"},
	{"strsim", "debian:trixie/rust-strsim", "Rust"},
	{"hjson-go", "debian:trixie/hjson-go", "Go"},
	{"gron", "debian:bookworm/gron", "Go"},
}

// debianSubjects names source packages of Debian's current release.
func debianSubjects(names string) (subjects []subject) {
	for name := range strings.FieldsSeq(names) {
		subjects = append(subjects, subject{name: name, url: "debian:trixie/" + name})
	}
	return subjects
}

// The legs of a package. The first finds the recipe that the others replay, and warms the downloads.
const (
	legFirst    = "first"
	legDefault  = "default"
	legEmulated = "emulated"
	legNative   = "amd64"
)

// each measures the wanted packages, and goes on after a failure.
func (b *bench) each(ctx context.Context, subjects []subject, measure func(subject) error) error {
	for _, name := range b.only {
		if !slices.ContainsFunc(subjects, func(s subject) bool { return s.name == name }) {
			return fmt.Errorf("the benchmark has no package %q", name)
		}
	}
	var failures error
	for _, s := range subjects {
		if (len(b.only) == 0 || slices.Contains(b.only, s.name)) && ctx.Err() == nil {
			failures = errors.Join(failures, measure(s))
		}
	}
	return errors.Join(failures, ctx.Err())
}

func (b *bench) ports(ctx context.Context) error {
	defer b.report(os.Stdout)
	return b.each(ctx, subjects, func(s subject) error {
		err := b.once(s.name, legFirst, func() (measurement, error) { return b.learn(ctx, s) })
		if err == nil {
			err = errors.Join(
				b.once(s.name, legDefault, func() (measurement, error) {
					return b.median(func() (measurement, error) { return b.replay(ctx, s) })
				}),
				b.once(s.name, legNative, func() (measurement, error) { return b.native(ctx, s) }),
				b.once(s.name, legEmulated, func() (measurement, error) { return b.replay(ctx, s, "--no-accel") }))
		}
		return err
	})
}

func (b *bench) recipePath(s subject) string { return filepath.Join(b.dir, "recipes", s.name+".json") }

func (b *bench) learn(ctx context.Context, s subject) (measurement, error) {
	m, results, err := b.port(ctx, filepath.Join("homes", s.name), "run", s.url, "--force")
	if err != nil {
		return m, err
	}
	m.Phases, m.Repairs = results[0].Phases, len(results[0].Repairs)
	var recipe protocol.RecipeFile
	if err := readJSON(results[0].Files.Recipe, &recipe); err != nil {
		return m, err
	}
	return m, writeJSON(b.recipePath(s), recipe)
}

// replay ports a known recipe. Each job has a fresh container, so no compiler output is left from before.
func (b *bench) replay(ctx context.Context, s subject, flags ...string) (measurement, error) {
	home := filepath.Join("homes", s.name+"-replay"+fmt.Sprint(len(flags)))
	m, results, err := b.port(ctx, home, append([]string{"replay", b.recipePath(s)}, flags...)...)
	if err != nil {
		return m, err
	}
	m.Phases = results[0].Phases
	m.Outputs, err = compiledFiles(results[0])
	return m, err
}

func compiledFiles(r result) (map[string]string, error) {
	var state struct {
		Verification protocol.Verification `json:"artifact_verification"`
	}
	if err := readJSON(filepath.Join(r.Files.Folder, "state.json"), &state); err != nil {
		return nil, err
	}
	files := map[string]string{}
	for _, artifact := range state.Verification.RISCV64 {
		files[artifact.Path] = artifact.SHA256
	}
	if len(files) == 0 {
		return nil, errors.New("the port's state lists no outputs")
	}
	return files, nil
}
