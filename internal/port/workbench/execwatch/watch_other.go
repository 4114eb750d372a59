//go:build !linux

package execwatch

// Start returns nil, as containers run in a virtual machine here.
func Start(_, _ string) *Watch { return nil }

// First returns nothing.
func (w *Watch) First() string { return "" }
