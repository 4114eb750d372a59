//go:build fixtures

package rules_test

import (
	"slices"
	"testing"
)

// needDownloads are the rules whose failure needs a download site; toolchains_test.go gives them one.
var needDownloads = []string{"rust-toolchain"}

func TestOtherRulesRepairTheirFixtures(t *testing.T) {
	for _, f := range loadFixtures(t) {
		if f.wantsAnEdit() && !slices.Contains(everyday, f.name) && !slices.Contains(needDownloads, f.rule) {
			t.Run(f.name, f.port)
		}
	}
}
