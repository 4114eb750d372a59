// Package graph orders things that need one another.
package graph

import "slices"

// Sort returns the roots and all that they lead to, each after what it needs. If it meets a cycle it
// returns that instead, as a path that ends where it began.
func Sort[T comparable](roots []T, needs func(T) []T) (order, cycle []T) {
	sorted := map[T]bool{} // false while a node is on the path
	var path []T
	var visit func(T) bool
	visit = func(node T) bool {
		if done, seen := sorted[node]; seen {
			if !done {
				cycle = append(slices.Clone(path[slices.Index(path, node):]), node)
			}
			return done
		}
		sorted[node], path = false, append(path, node)
		for _, next := range needs(node) {
			if !visit(next) {
				return false
			}
		}
		sorted[node], path, order = true, path[:len(path)-1], append(order, node)
		return true
	}
	for _, root := range roots {
		if !visit(root) {
			return nil, cycle
		}
	}
	return order, nil
}
