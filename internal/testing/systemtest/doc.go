// Package systemtest tests a fleet of separate processes: its commands, its nights, and the faults
// that it must survive. It holds only tests.
package systemtest
