package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/portyard/portyard/protocol"
)

// allowance is the most that a whole port should cost, given the plain amd64 build's time.
func allowance(native float64) float64 { return 1.2*native + 1 }

// ratios collects one ratio for each package, in wall time and in CPU time.
type ratios struct{ wall, cpu []float64 }

func (r *ratios) add(wall, cpu float64) { r.wall, r.cpu = append(r.wall, wall), append(r.cpu, cpu) }

func (r *ratios) String() string {
	if len(r.wall) == 0 {
		return "not measured | | 0"
	}
	return fmt.Sprintf("%.2f | %.2f | %d", stat.GeometricMean(r.wall, nil), stat.GeometricMean(r.cpu, nil), len(r.wall))
}

// summary is what the packages' rows add up to.
type summary struct {
	whole, wholeGo, building, allowed ratios
	identical, compared               int
	different                         []string
	loads                             []float64
}

// report prints the stored measurements as Markdown.
func (b *bench) report(w io.Writer) {
	var sum summary
	var phases strings.Builder
	fmt.Fprint(w, "Seconds of wall time, with CPU time in brackets.\n\n")
	fmt.Fprintln(w, "| Package | Kind | Emulated | Default | amd64 | Identical outputs | First port | Its repairs |\n|---|---|---|---|---|---|---|---|")
	for _, s := range subjects {
		legs := map[string]measurement{}
		cells := map[string]string{}
		for _, leg := range []string{legEmulated, legDefault, legNative, legFirst} {
			if m, found := b.load(s.name, leg); found {
				legs[leg], cells[leg] = m, fmt.Sprintf("%.1f (%.1f)", m.Wall, m.CPU)
				sum.loads = append(sum.loads, m.Load)
			}
		}
		if len(legs) > 0 {
			fmt.Fprintf(w, "| %s | %s | %s | %s | %s | %s | %s | %d |\n",
				s.name, s.kind, cells[legEmulated], cells[legDefault], cells[legNative], sum.add(s, legs), cells[legFirst], legs[legFirst].Repairs)
		}
		if m, found := legs[legDefault]; found {
			fmt.Fprintf(&phases, "| %s | %s |\n", s.name, describePhases(m))
		}
	}
	fmt.Fprintln(w, "\n| Geometric mean | Wall | CPU | Packages | Target |\n|---|---|---|---|---|")
	fmt.Fprintf(w, "| Emulated / default, whole port | %s | at least 15 |\n", &sum.whole)
	fmt.Fprintf(w, "| The same, Go alone | %s | at least 25 |\n", &sum.wholeGo)
	fmt.Fprintf(w, "| Default / (1.2 × amd64 + 1 s) | %s | at most 1 |\n", &sum.allowed)
	if len(sum.building.wall) > 0 {
		fmt.Fprintf(w, "| Emulated / default, build steps alone | %.2f | | %d | at least 8 |\n",
			stat.GeometricMean(sum.building.wall, nil), len(sum.building.wall))
	}
	fmt.Fprintf(w, "\n| Package | Phases of the default port, in seconds |\n|---|---|\n%s", phases.String())
	fmt.Fprintf(w, "\n%d of %d outputs are byte-identical.\n", sum.identical, sum.compared)
	for _, name := range sum.different {
		fmt.Fprintln(w, "- differs:", name)
	}
	if len(sum.loads) > 0 {
		fmt.Fprintf(w, "The load average was between %.1f and %.1f.\n", slices.Min(sum.loads), slices.Max(sum.loads))
	}
}

// add counts a package's legs, and returns how many of its outputs are identical.
func (sum *summary) add(s subject, legs map[string]measurement) string {
	fast, found := legs[legDefault]
	if !found {
		return ""
	}
	if native, found := legs[legNative]; found {
		sum.allowed.add(fast.Wall/allowance(native.Wall), fast.CPU/allowance(native.CPU))
	}
	slow, found := legs[legEmulated]
	if !found {
		return ""
	}
	sum.whole.add(slow.Wall/fast.Wall, slow.CPU/fast.CPU)
	if s.kind == "Go" {
		sum.wholeGo.add(slow.Wall/fast.Wall, slow.CPU/fast.CPU)
	}
	sum.building.add(buildSeconds(slow)/buildSeconds(fast), 1)

	all := maps.Clone(slow.Outputs)
	maps.Copy(all, fast.Outputs)
	identical := 0
	for _, path := range slices.Sorted(maps.Keys(all)) {
		if slow.Outputs[path] == fast.Outputs[path] {
			identical++
		} else {
			sum.different = append(sum.different, s.name+": "+path)
		}
	}
	sum.identical, sum.compared = sum.identical+identical, sum.compared+len(all)
	return fmt.Sprintf("%d of %d", identical, len(all))
}

// buildSeconds is the time in the recipe's own steps.
func buildSeconds(m measurement) float64 {
	var seconds float64
	for _, phase := range m.Phases {
		switch protocol.Phase(phase.Name) {
		case protocol.PhasePrepare, protocol.PhaseConfigure, protocol.PhaseBuild, protocol.PhaseInstall:
			seconds += phase.Seconds
		}
	}
	return seconds
}

func describePhases(m measurement) string {
	var parts []string
	rest := m.Wall
	for _, phase := range m.Phases {
		if phase.Seconds >= 0.05 {
			parts = append(parts, fmt.Sprintf("%s %.1f", phase.Name, phase.Seconds))
			rest -= phase.Seconds
		}
	}
	return strings.Join(append(parts, fmt.Sprintf("other %.1f", rest)), ", ")
}
