// Package depends works out which jobs of a run wait for which, and what follows from their verdicts.
// It holds no lock and writes nothing. Jobs are named by their indexes.
package depends

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/portyard/portyard/coordinator/internal/kv"
	"github.com/portyard/portyard/internal/base/graph"
	"github.com/portyard/portyard/protocol"
)

// maxBlockers keeps a record small.
const maxBlockers = 20

// Graph holds the jobs of a run that have dependencies or dependants.
type Graph struct {
	nodes  map[int]*node
	places map[place][]int
}

// place is where an entry's jobs are looked for.
type place struct {
	name     string
	platform protocol.Platform
}

type node struct {
	name     string
	depends  []string
	shipping protocol.Shipping
	target   protocol.Target
	core     string
	parked   bool

	Needs
	dependants []int
}

// Needs are the jobs that one job waits for.
type Needs struct {
	Jobs []int
	// absent names the dependencies that have no job on its platform.
	absent []string
}

// Records returns the record of a job.
type Records func(index int) *protocol.JobRecord

// New returns the graph of a manifest.
func New(specs []protocol.JobSpec) *Graph {
	g := &Graph{nodes: map[int]*node{}, places: map[place][]int{}}
	for i, spec := range specs {
		if pkg := spec.Package; spec.DependedOn || Waits(spec) {
			g.nodes[i] = &node{
				name: pkg.Name, depends: pkg.Depends, shipping: pkg.Shipping, target: spec.Target, core: spec.Options.Core, parked: pkg.Skip != "",
			}
			at := place{pkg.Name, spec.Platform}
			g.places[at] = append(g.places[at], i)
		}
	}
	for i, spec := range specs {
		if Waits(spec) {
			g.nodes[i].Needs = g.Find(spec)
			for _, needed := range g.nodes[i].Jobs {
				g.nodes[needed].dependants = append(g.nodes[needed].dependants, i)
			}
		}
	}
	return g
}

// Waits reports whether a job depends on others of its own run.
func Waits(spec protocol.JobSpec) bool {
	return len(spec.Package.Depends) > 0 && spec.Supplies == nil && spec.Package.Skip == ""
}

// Find chooses a job for each dependency of a spec, which may be another run's. Any job of its platform makes
// packages that it can install, and the nearest is the best.
func (g *Graph) Find(spec protocol.JobSpec) (needs Needs) {
	distance := func(index int) int {
		switch n := g.nodes[index]; {
		case n.parked:
			return 3
		case n.target != spec.Target:
			return 2
		case n.core != spec.Options.Core:
			return 1
		}
		return 0
	}
	for _, name := range spec.Package.Depends {
		if jobs := g.places[place{name, spec.Platform}]; len(jobs) == 0 {
			needs.absent = append(needs.absent, name)
		} else {
			needs.Jobs = append(needs.Jobs, slices.MinFunc(jobs, func(a, b int) int { return distance(a) - distance(b) }))
		}
	}
	return needs
}

// Needs returns what a job waits for.
func (g *Graph) Needs(index int) Needs {
	if n := g.nodes[index]; n != nil {
		return n.Needs
	}
	return Needs{}
}

// Dependants returns the jobs that wait for one.
func (g *Graph) Dependants(index int) []int {
	if n := g.nodes[index]; n != nil {
		return n.dependants
	}
	return nil
}

// Unfinished names the needed jobs that have not ended.
func (n Needs) Unfinished(records Records) (names []string) {
	for _, index := range n.Jobs {
		if record := records(index); record.State != protocol.JobDone {
			names = append(names, record.Name)
		}
	}
	return names
}

// Supplies returns all that a job is built against, each after its own dependencies. If that cannot be had,
// it returns the job's verdict instead.
func (g *Graph) Supplies(needs Needs, records Records) ([]protocol.Supply, *protocol.Attempt) {
	if verdict := blocked(needs, records); verdict != nil {
		return nil, verdict
	}
	all, _ := graph.Sort(needs.Jobs, func(index int) []int { return g.nodes[index].Jobs }) // a submission has no cycle
	// A job that passed in an earlier round may stand on one that has failed since.
	if verdict := blocked(Needs{Jobs: all}, records); verdict != nil {
		return nil, verdict
	}
	supplies, seen := make([]protocol.Supply, 0, len(all)), make(map[string]bool, len(all))
	for _, index := range all {
		// Two ways may lead to an entry's jobs on two targets, and only one can be installed.
		if n, record := g.nodes[index], records(index); !seen[n.name] {
			seen[n.name] = true
			supplies = append(supplies, protocol.Supply{
				Name: n.name, Depends: n.depends, Shipping: n.shipping, Revision: record.Source.Revision, Digest: record.Installs,
				Result: *record.Result, Outputs: record.Objects[protocol.ObjectOutputs], Source: record.Source.Object,
			})
		}
	}
	return supplies, nil
}

// blocked returns the verdict of a job that lacks a dependency, or nil. It names the failures at the root.
func blocked(needs Needs, records Records) *protocol.Attempt {
	blockers := slices.Clone(needs.absent)
	var reasons []string
	for _, name := range needs.absent {
		reasons = append(reasons, name+", which is not ported for this platform")
	}
	for _, index := range needs.Jobs {
		record := records(index)
		if flaw := flawOf(record); len(record.BlockedBy) > 0 {
			blockers = append(blockers, record.BlockedBy...)
			reasons = append(reasons, fmt.Sprintf("%s, which is blocked by %s", record.Name, strings.Join(record.BlockedBy, " and ")))
		} else if flaw != "" {
			blockers, reasons = append(blockers, record.Name), append(reasons, record.Name+", which "+flaw)
		}
	}
	if reasons == nil {
		return nil
	}
	blockers = slices.Compact(slices.Sorted(slices.Values(blockers)))
	return &protocol.Attempt{
		Status: protocol.StatusSkipped, Cause: protocol.CauseDependencyFailed, BlockedBy: blockers[:min(len(blockers), maxBlockers)],
		Message: kv.Shorten("it depends on "+strings.Join(reasons, "; and on "), kv.MaxText),
	}
}

// flawOf says why nothing can be built against a job, if so.
func flawOf(record *protocol.JobRecord) string {
	switch {
	case record.State != protocol.JobDone:
		return "has not ended"
	case record.Status != protocol.StatusPass:
		return fmt.Sprintf("ended as %s %s", record.Status, record.Cause)
	case record.Installs == "" || record.Result == nil || record.Objects[protocol.ObjectOutputs].Name == "":
		return "passed, but cannot be installed, since " + cmp.Or(record.Unshippable, "it left no packages")
	}
	return ""
}
