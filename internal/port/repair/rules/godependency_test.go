package rules_test

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/portyard/portyard/internal/port/repair/rules"
	"github.com/portyard/portyard/protocol"
)

// twentyReleases is a go command for a module whose releases build from v0.$FIRST.0 on.
const twentyReleases = `#!/bin/sh
case $* in
*-versions*) seq -f 'v0.%g.0' 20 ;;
'list -m '*) cat version ;;
'get '*) echo "${2#*@}" >version ;;
'build '*) [ "$(cut -d. -f2 version)" -ge "$FIRST" ] ;;
esac`

func TestALessonShortensTheSearchAndCannotChangeItsAnswer(t *testing.T) {
	fixtures := loadFixtures(t)
	f := fixtures[slices.IndexFunc(fixtures, func(f fixture) bool { return f.name == "go-upgrade" })]
	tests := []struct {
		lesson, first, want string
		mostTries           int
	}{
		{"", "13", "v0.13.0", 6},
		{"Upgrade golang.org/x/sys to v0.13.0", "13", "v0.13.0", 2},
		{"Upgrade golang.org/x/sys to v0.19.0", "13", "v0.13.0", 7},
		{"Upgrade golang.org/x/sys to v9.9.9';false", "13", "v0.13.0", 6},
		{"Patch golang.org/x/sys v0.0.1: Add riscv64", "13", "v0.13.0", 6},
		{"Patch golang.org/x/sys v0.0.1: Add riscv64", "99", "", 1},
	}
	for _, test := range tests {
		dir := t.TempDir()
		for name, text := range map[string]string{"go": twentyReleases, "version": "v0.0.1\n", "go.mod": ""} {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o755); err != nil {
				t.Fatal(err)
			}
		}
		c, output := f.failedBuild(t), ""
		c.Fixes = func(context.Context, string) ([]protocol.Fix, error) {
			return rules.Lessons("other", protocol.Recipe{Patches: []protocol.Patch{{Title: test.lesson, Origin: protocol.OriginRule}}}), nil
		}
		c.Try = func(ctx context.Context, recipe protocol.Recipe, script string) (rules.Scratch, error) {
			scratch, err := runHere(ctx, recipe, "cd "+dir+"; export PATH=$PWD:$PATH TMPDIR=$PWD FIRST="+test.first+"\n"+script)
			scratch.Dir, output = dir, scratch.Output
			return scratch, err
		}
		if _, err := rules.Ask(t.Context(), "go-upgrade", c); err != nil {
			t.Fatal(err)
		}
		got := strings.TrimPrefix(regexp.MustCompile(`upgraded to \S+`).FindString(output), "upgraded to ")
		if tries := strings.Count(output, "trying "); got != test.want || tries == 0 || tries > test.mostTries {
			t.Errorf("after %q, got %q in %d tries:\n%s", test.lesson, got, tries, output)
		}
	}
}
