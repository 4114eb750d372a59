package e2e_test

import (
	"encoding/json"
	"testing"
)

func TestFixesAreListedAndForgotten(t *testing.T) {
	t.Parallel()
	u := newUser(t, map[string]string{"fixer_examples.json": atesorExamples})
	list := func() []struct{ ID, Summary string } {
		var listed struct {
			Fixes []struct{ ID, Summary string }
		}
		u.must(json.Unmarshal([]byte(u.run(0, "cache", "fixes", "--json").stdout.String()), &listed))
		return listed.Fixes
	}
	u.run(0, "cache", "import", "fixer_examples.json")
	fixes := list()
	if len(fixes) != 2 {
		t.Fatalf("listed %+v, want the two imported fixes", fixes)
	}
	u.contains(u.run(0, "cache", "fixes").stdout.String(), "EVIDENCE", fixes[0].ID, fixes[1].ID)
	u.contains(u.run(0, "cache", "fixes", fixes[0].ID).stdout.String(), fixes[0].Summary, "evidence    none")
	u.contains(u.run(1, "cache", "forget-fix", fixes[1].ID, "typo").stderr.String(), "typo", "none was forgotten")
	u.run(0, "cache", "forget-fix", fixes[0].ID)
	if left := list(); len(left) != 1 || left[0] != fixes[1] {
		t.Errorf("%+v are left, want %+v", left, fixes[1])
	}
}
