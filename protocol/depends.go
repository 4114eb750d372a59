package protocol

import (
	"fmt"
	"strings"

	"github.com/portyard/portyard/internal/base/graph"
)

// MaxSupplies is how many entries one may depend on, directly or through others.
const MaxSupplies = 500

// Supply is the PASS of another entry, whose packages are installed in a job's sandbox.
type Supply struct {
	Name     string   `json:"name"`
	Depends  []string `json:"depends,omitempty"`
	Shipping Shipping `json:"shipping,omitzero"`
	Revision string   `json:"revision"`
	// Digest is that of its Contents.
	Digest  string `json:"digest"`
	Result  Object `json:"result"`
	Outputs Object `json:"outputs"`
	// Source is set if it was uploaded, since its twin is built from that.
	Source *Object `json:"source,omitempty"`
}

// Supplied is what a result records of a Supply.
type Supplied struct {
	Name     string `json:"name"`
	Revision string `json:"revision"`
	Digest   string `json:"digest"`
}

// Supplied returns what a result records of s.
func (s Supply) Supplied() Supplied {
	return Supplied{Name: s.Name, Revision: s.Revision, Digest: s.Digest}
}

// Objects returns all that a node reads of s. Some may be nil.
func (s Supply) Objects() []*Object { return []*Object{&s.Result, &s.Outputs, s.Source} }

// DependsFrom returns RunSettings.DependsFrom for porting the package by itself, as it was ported in a run.
func (p Package) DependsFrom(run string) string {
	if len(p.Depends) == 0 {
		return ""
	}
	return run
}

// Blocker is an entry that has kept others of its run from being built.
type Blocker struct {
	Name string `json:"name"`
	// Packages counts the entries that depend on it, directly or through others.
	Packages int `json:"packages"`
}

// CheckDepends refuses a name that no package has, a cycle, and too many dependencies. It also returns the
// index of the package at fault.
func CheckDepends(packages []Package) (int, error) {
	indexes := make(map[string]int, len(packages))
	for i, pkg := range packages {
		indexes[pkg.Name] = i
	}
	var dependants []int
	edges := map[int][]int{}
	for i, pkg := range packages {
		for _, name := range pkg.Depends {
			at, known := indexes[name]
			if !known {
				return i, fmt.Errorf("%s -> %.100s: no entry has that name; `depends` names entries of the list, not system packages", pkg.Name, name)
			}
			edges[i] = append(edges[i], at)
		}
		if len(pkg.Depends) > 0 {
			dependants = append(dependants, i)
		}
	}
	needs := func(i int) []int { return edges[i] }
	order, cycle := graph.Sort(dependants, needs)
	if cycle != nil {
		names := make([]string, len(cycle))
		for i, at := range cycle {
			names[i] = packages[at].Name
		}
		return cycle[0], fmt.Errorf("`depends` has a cycle, so remove one step of it: %s", strings.Join(names, " -> "))
	}
	// A sum counts a shared dependency more than once, so only a sum past the limit is worth an exact count.
	atMost := map[int]int{}
	for _, i := range order {
		for _, at := range edges[i] {
			atMost[i] += 1 + atMost[at]
		}
		if atMost[i] <= MaxSupplies {
			continue
		}
		all, _ := graph.Sort(edges[i], needs)
		if atMost[i] = len(all); len(all) > MaxSupplies {
			return i, fmt.Errorf("%s depends on %d entries, directly or through others, and the limit is %d", packages[i].Name, len(all), MaxSupplies)
		}
	}
	return 0, nil
}
