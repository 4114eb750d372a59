package e2e_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/portyard/portyard/internal/testing/testbed"
)

const atesorCache = `{"version": "2.0", "packages": {"odd": {"debian-riscv64": {"repo_url": %q, "build_system": "make", "extra": [1, 2],
	"build_plan": {"phases": [{"name": "setup", "commands": ["apt-get update && apt-get install -y --no-install-recommends git"]},
		{"name": "build", "commands": ["cd /workspace/repos/odd/deep && cc main.c -o /workspace/repos/odd/tool"]}]}}}}}`

const atesorExamples = `{"version": "2.0", "description": "mine", "examples": [{"id": "fixer-000", "name": "One"}, {"id": "fixer-001", "name": "Two"}]}`

func sameJSON(u *user, want, got string) {
	u.Helper()
	var left, right any
	u.must(json.Unmarshal([]byte(want), &left))
	u.must(json.Unmarshal([]byte(got), &right))
	if diff := cmp.Diff(left, right); diff != "" {
		u.Error(diff)
	}
}

func TestAtesorsHomeAndCommandLine(t *testing.T) {
	testbed.NeedContainers(t)
	t.Parallel()
	// Without a build system, only the imported plan can build this.
	u := newUser(t, map[string]string{
		"src/odd/deep/main.c": mainC, "src/idle/Makefile": "all:\n\ttrue\n",
		".env":                               "ATESOR_HOME=old\nATESOR_PLATFORM=ubuntu\n",
		"old/workspace/output/odd_recipe.md": "their guide", "old/data/examples/fixer_examples.json": atesorExamples,
	})
	u.env = append(u.env, "PORTYARD_HOME=")
	git := exec.Command("sh", "-ec", "git init -q; git add .; git -c user.name=T -c user.email=t@example.org -c commit.gpgsign=false commit -qm start")
	git.Dir = u.path("src/odd")
	u.must(git.Run())
	url := "file://" + git.Dir
	u.write("old/data/recipe_cache.json", fmt.Sprintf(atesorCache, url))
	theirs := u.files("old/data")

	u.contains(u.run(0, "--repo", url, "-m", "2", "--container", "mine", "--package").stderr.String(), "Imported 1 package", "2 examples")
	u.read("old/workspace/repos/odd/tool")
	u.contains(u.read("old/workspace/output/odd_recipe.md"), `cd "$SRC"/deep`)
	u.contains(u.read("old/workspace/atesor-originals/output/odd_recipe.md"), "their guide")
	hit := u.run(0, "-r", url, "--platform", "auto")
	if !strings.Contains(hit.stdout.String(), "cached") || strings.Contains(hit.stderr.String(), "Imported") || !cmp.Equal(theirs, u.files("old/data")) {
		t.Errorf("the second port printed\n%s\n%s\nor Atesor's data changed", &hit.stdout, &hit.stderr)
	}
	u.run(3, "--repo", "src/idle")

	u.must(exec.Command("sh", "-ec", `rm -r "$0"; echo > "$0"`, u.path("old/workspace/packages")).Run())
	u.contains(u.run(2, "--repo", url, "--package").stderr.String(), "no zip was written")
	u.run(0, "--cleanup")
	u.contains(u.run(0, "--clean-workspace").stderr.String(), "Nothing was deleted")
}

func TestCacheImportIsWholeOrNothing(t *testing.T) {
	t.Parallel()
	cache := fmt.Sprintf(atesorCache, "https://example.org/o/odd")
	u := newUser(t, map[string]string{"cache.json": cache, "cut.json": cache[:len(cache)-40], "fixer_examples.json": atesorExamples})
	u.contains(u.run(2, "cache", "import", "cache.json", "cut.json").stderr.String(), "cut.json: line 3, column", "Nothing was imported")
	sameJSON(u, `{"entries": []}`, u.run(0, "cache", "list", "--json").stdout.String())

	u.run(0, "cache", "import", "cache.json", "fixer_examples.json")
	u.contains(u.run(0, "cache", "list", "--json").stdout.String(), `"name": "odd"`, `"platform": "debian"`, `"target": "qemu"`, `"verified": false`)
	u.contains(u.run(0, "cache", "show", "https://example.org/o/odd.git").stdout.String(), "a plan to try", "cc main.c")
	u.run(0, "cache", "export", "data/")
	sameJSON(u, cache, u.read("data/recipe_cache.json"))
	sameJSON(u, atesorExamples, u.read("data/examples/fixer_examples.json"))
}

func TestMistakesHaveTheirExitCodes(t *testing.T) {
	t.Parallel()
	missing := httptest.NewServer(http.NotFoundHandler())
	defer missing.Close()
	u := newUser(t, map[string]string{"bad.json": "{\n]", "src/Makefile": makefile})
	for line, want := range map[string]struct {
		code int
		text string
	}{
		"--version":                               {0, "portyard 1.2.3"},
		"rnu":                                     {2, "Did you mean"},
		"cache lsit":                              {2, "unknown command"},
		"run":                                     {2, "name a list"},
		"run bad.json":                            {2, "bad.json:2"},
		"run src --platform plan9":                {2, "plan9"},
		"run src --only other":                    {2, "other"},
		"run src --timeout soon":                  {2, "such as 90m"},
		"run src --no-tests --require-tests":      {2, "contradict"},
		"run --resume --force":                    {2, "keeps its settings"},
		"status no-such-run":                      {1, "no-such-run"},
		"--package":                               {2, "--repo URL"},
		"--repo src --probe":                      {2, "--probe"},
		"--repo src --emulate-cpu $(x)":           {2, "QEMU CPU model"},
		"--repo ftp://127.0.0.1/x":                {1, "not supported"},
		"--repo nowhere":                          {1, "nowhere"},
		"--repo " + missing.URL + "/a;b":          {1, "only letters"},
		"--repo " + missing.URL + "/o/absent.git": {1, "bad-source"},
	} {
		p := u.run(want.code, strings.Fields(line)...)
		u.contains(p.stdout.String()+p.stderr.String(), want.text)
	}
}
