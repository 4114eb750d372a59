// Package protocol holds the data that Portyard's processes exchange and store: jobs, recipes,
// results, runs and nodes. It imports nothing else of Portyard's.
//
// Fields are only ever added. A reader ignores fields it does not know, and refuses a document
// whose version is newer than its own.
package protocol

import "fmt"

const (
	// Version is the format of every message and stored record.
	Version = 1
	// VerifierVersion rises when a PASS comes to mean more, which invalidates cached results.
	VerifierVersion = 2
	// RulesVersion rises when plans or rules change, so that carried failures are tried again.
	RulesVersion = 2
)

// CheckVersion refuses a document that a later release wrote.
func CheckVersion(kind string, version int) error {
	if version > Version {
		return fmt.Errorf("%s has format version %d, and this release reads up to %d: upgrade portyard", kind, version, Version)
	}
	return nil
}
