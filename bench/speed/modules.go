package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	agentnode "github.com/portyard/portyard/agent-node"
	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/packagelists"
	"github.com/portyard/portyard/protocol"
)

// goPrograms are Debian's, and small enough for the list to compile in minutes.
var goPrograms = strings.Fields(`prometheus-snmp-exporter git-credential-oauth codesearch age qrterminal privatebin-cli
	dh-make-golang prometheus-libvirt-exporter bombadillo goda mtail prometheus-elasticsearch-exporter go-mtpfs
	kubernetes-split-yaml golang-honnef-go-tools fzf direnv golang-github-sylabs-sif golang-github-onsi-ginkgo-v2
	golang-github-emersion-go-msgauth`)

// The legs of a Go program. Counting the bytes of source compiles nothing.
const (
	legBytes   = "bytes"
	legCompile = "compile"
)

// listScript writes each package outside the standard library, with its module's version and its bytes of Go.
const listScript = `set -e; cd source
go list -buildvcs=false -deps -f '{{if not .Standard}}{{.ImportPath}} {{with .Module}}@{{.Version}}{{end}} {{.Dir}}{{range .GoFiles}} {{.}}{{end}}{{end}}' ./... >../listed
while read -r package version folder files; do
  echo "$package $version $(cd "$folder" && cat /dev/null $files | wc -c)"
done <../listed >../packages
`

// compileScript accepts that some packages need a repair or a C library. Go compiles all the others.
const compileScript = `go build -buildvcs=false -trimpath -debug-actiongraph=../actions.json ./... || test -s ../actions.json`

// modules measures how much of a Go list's compiling is of a module's version that an earlier program has compiled.
func (b *bench) modules(ctx context.Context) error {
	var programs []protocol.Package
	for _, name := range goPrograms {
		programs = append(programs, protocol.Package{Name: name, URL: "debian:trixie/" + name})
	}
	if b.list != "" {
		list, err := packagelists.Load(b.list)
		if err != nil {
			return err
		}
		programs = list.Packages
	}
	pool, err := agentnode.Sandboxes(ctx, agentnode.Config{Home: b.dir, Name: "bench"})
	if err != nil {
		return err
	}
	defer pool.Close()
	var failures error
	for _, program := range programs {
		for _, leg := range []string{legBytes, legCompile} {
			if ctx.Err() == nil && (len(b.only) == 0 || slices.Contains(b.only, program.Name)) {
				failures = errors.Join(failures, b.once(program.Name, leg, func() (measurement, error) { return b.weigh(ctx, pool, program, leg) }))
			}
		}
	}
	fmt.Println("| Measure | Programs | In all | Of a version compiled before | Share | Target |\n|---|---|---|---|---|---|")
	b.reportRepeats(programs, legBytes, "Megabytes of Go source")
	b.reportRepeats(programs, legCompile, "Seconds of the compiler's CPU")
	return errors.Join(failures, ctx.Err())
}

func (b *bench) weigh(ctx context.Context, pool *sandbox.Pool, program protocol.Package, leg string) (m measurement, err error) {
	work := filepath.Join(b.dir, "modules")
	defer os.RemoveAll(work)
	if err := fetch(ctx, program, filepath.Join(work, "source")); err != nil {
		return m, err
	}
	box, err := pool.Open(ctx, sandbox.Spec{Job: "bench", Toolchains: []protocol.Toolchain{protocol.ToolchainGo}, Dir: work})
	if err != nil {
		return m, err
	}
	defer box.Close()
	script, started := listScript, time.Now()
	if leg == legCompile {
		script += compileScript
	}
	var output strings.Builder
	if exit, err := box.Exec(ctx, sandbox.Command{Script: script, Output: &output}); err != nil || exit.Code != 0 {
		return m, cmp.Or(err, fmt.Errorf("go exited with %d:\n%s", exit.Code, plain.TailBytes(output.String(), 500)))
	}
	m = measurement{Version: measurementVersion, Wall: time.Since(started).Seconds(), Load: loadAverage(), Weights: map[string]float64{}}
	listing, err := os.ReadFile(filepath.Join(work, "packages"))
	if err != nil {
		return m, err
	}
	versions := map[string]string{}
	for line := range strings.Lines(string(listing)) {
		var name, version string
		var size float64
		if _, err := fmt.Sscan(line, &name, &version, &size); err != nil {
			return m, fmt.Errorf("read %q: %w", line, err)
		}
		if versions[name] = version; leg == legBytes {
			m.Weights[name+version] = size / 1e6
		}
	}
	if leg == legBytes {
		return m, nil
	}
	var actions []struct {
		Mode, Package   string
		CmdUser, CmdSys time.Duration
	}
	err = readJSON(filepath.Join(work, "actions.json"), &actions)
	for _, action := range actions {
		if seconds := (action.CmdUser + action.CmdSys).Seconds(); action.Mode != "link" && seconds > 0 {
			m.Weights[action.Package+versions[action.Package]] += seconds
			m.CPU += seconds
		}
	}
	return m, err
}

// reportRepeats counts a package as repeated if its module's version is. A shared cache could save less,
// since the packages that it imports must be the same too.
func (b *bench) reportRepeats(programs []protocol.Package, leg, title string) {
	var measured int
	var all, repeated float64
	seen := map[string]bool{}
	for _, program := range programs {
		m, found := b.load(program.Name, leg)
		if !found {
			continue
		}
		measured++
		for name, weight := range m.Weights {
			if all += weight; seen[name] {
				repeated += weight
			}
			seen[name] = true
		}
	}
	if all > 0 {
		fmt.Printf("| %s | %d | %.1f | %.1f | %.0f%% | under 25%% |\n", title, measured, all, repeated, 100*repeated/all)
	}
}
