package graph

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSortGivesAnOrderOrARealCycle(t *testing.T) {
	random, cycles := rand.New(rand.NewPCG(1, 2)), 0
	const rounds, nodes = 500, 12
	for range rounds {
		edges := make([][]int, nodes)
		for range random.IntN(2 * nodes) {
			from := random.IntN(nodes)
			edges[from] = append(edges[from], random.IntN(nodes))
		}
		order, cycle := Sort(random.Perm(nodes), func(node int) []int { return edges[node] })
		if cycle != nil {
			cycles++
			for i, node := range cycle[1:] {
				if !slices.Contains(edges[cycle[i]], node) || cycle[0] != cycle[len(cycle)-1] {
					t.Fatalf("%v is no cycle of %v", cycle, edges)
				}
			}
			continue
		}
		for at, node := range order {
			if len(order) != nodes || slices.ContainsFunc(edges[node], func(need int) bool { return !slices.Contains(order[:at], need) }) {
				t.Fatalf("%v is no order of %v", order, edges)
			}
		}
	}
	if cycles == 0 || cycles == rounds {
		t.Errorf("%d of %d graphs had a cycle, so one outcome is untested", cycles, rounds)
	}
}
