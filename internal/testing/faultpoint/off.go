//go:build !faults

// Package faultpoint names the moments at which the fault suite strikes. Only builds with the tag
// "faults" can be held at them.
package faultpoint

// Reach does nothing in this build.
func Reach(string) {}
