//go:build fixtures

package rules_test

import (
	"slices"
	"testing"

	"github.com/portyard/portyard/internal/repair/rules"
)

func TestOtherRulesRepairTheirFixtures(t *testing.T) {
	for _, rule := range rules.Names() {
		if !slices.Contains(everyday, rule) && !slices.Contains(ownTests, rule) {
			t.Run(rule, func(t *testing.T) { repairFixture(t, rule) })
		}
	}
}
