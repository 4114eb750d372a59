package packagelists

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/portyard/portyard/protocol"
)

const diff = "--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+b\n"

// load reads the list called name from a folder that also holds a patch and a recipe.
func load(t *testing.T, name, content string) (*List, error) {
	t.Helper()
	dir := t.TempDir()
	for name, content := range map[string]string{name: content, "fix.patch": diff,
		"recipe.json": `{"version":1,"source":{},"recipe":{"steps":[{"command":"make"}]}}`} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return Load(filepath.Join(dir, name))
}

func names(packages []protocol.Package) string {
	var all []string
	for _, pkg := range packages {
		all = append(all, pkg.Name)
	}
	return strings.Join(all, " ")
}

func TestEveryField(t *testing.T) {
	list, err := load(t, "night.json", `{"$schema_version": 1,
"defaults": {"ref": "latest-release", "max_attempts": 2, "optimize": true, "platforms": ["debian"]},
"packages": [
 {"name": "a", "url": "https://example.org/a", "lang": "C++", "group": "g", "tags": ["t"], "expect": ["lib*.so"], "targets": ["native"],
  "optimize": false, "timeout_seconds": 60, "workload": "./a", "requires": {"memory_mb": 512, "extensions": ["V"]},
  "recipe": "recipe.json", "patches": ["fix.patch", `+string(textValue(diff))+`]},
 {"url": "src/b-1.0.tar.gz", "skip": "too slow", "recipe": {"steps": [{"phase": "build", "command": "make"}]}}]}`)
	if err != nil {
		t.Fatal(err)
	}
	recipe := &protocol.Recipe{Version: 1, Steps: []protocol.Step{{Phase: "build", Command: "make"}}}
	want := []protocol.Package{{
		Name: "a", URL: "https://example.org/a", Ref: "latest-release", Lang: "cpp", Group: "g", Tags: []string{"t"}, Expect: []string{"lib*.so"},
		Platforms: []protocol.Platform{"debian"}, Targets: []protocol.Target{"native"}, MaxAttempts: 2, TimeoutSeconds: 60, Workload: "./a",
		Requires: protocol.Requirements{MemoryMB: 512, Extensions: []string{"v"}}, Recipe: recipe,
		Patches: []protocol.Patch{{Title: "fix", Diff: diff, Origin: "person"}, {Title: "Patch 2", Diff: diff, Origin: "person"}},
	}, {
		Name: "b", URL: filepath.Join(filepath.Dir(list.Path), "src/b-1.0.tar.gz"), Skip: "too slow",
		Platforms: []protocol.Platform{"debian"}, MaxAttempts: 2, Optimize: true, Recipe: recipe,
	}}
	if diff := cmp.Diff(want, list.Packages); diff != "" || list.Name != "night" || len(list.Problems) > 0 {
		t.Error(diff, list.Name, list.Problems)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("name\turl\r\na\thttps://example.org/a\r\n")
	want := []protocol.Package{{Name: "a", URL: "https://example.org/a"}}
	for name, content := range map[string]string{
		"bom.json":      "\ufeff\r\n{\"$schema_version\":1,\"packages\":[{\"Name\":\" a \",\"url\":\"https://example.org/a\",\"ref\":null}]}",
		"comments.txt":  "# url\r\r  https://example.org/a\u00a0 # ours\rhttps://example.org/a",
		"titled.csv":    "sep=;\nOur \"ports\";;\n\n URL ;Package Name;Notes;\nhttps://example.org/a;a;\"two\nlines\";\n;;;\n",
		"spaced.csv":    "name, url\n# a comment\n\"a\", \"https://example.org/a\"\nname, url\n",
		"unicode.txt":   utf16,
		"onecolumn.csv": "url\nhttps://example.org/a\n",
	} {
		list, err := load(t, name, content)
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if diff := cmp.Diff(want, list.Packages); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestEveryProblemHasItsLine(t *testing.T) {
	for name, c := range map[string]struct{ content, want string }{
		"fields.json": {`{"$schema_version": 1, "packages": [
{"name": "../a", "url": "https://example.org/a"},
{"name": "b", "url": "https://example.org/b",
 "targets": ["arm"], "max_attempts": -1},
{"name": "B", "url": "https://example.org/c", "patches": ["gone.patch"]},
{"name": "d"}, {"url": "https://me:secret@example.org/e"}]}`, "2:not safe|4:qemu or native|4:whole number|5:gone.patch|5:duplicate|6:no url|6:password"},
		"syntax.json":  {"{\n\"packages\": [1,\n]}", "3:not valid JSON"},
		"version.json": {"{\n\"$schema_version\": 2}", "2:reads only 1"},
		"none.json":    {`{"$schema_version": 1, "packages": []}`, "1:no packages"},
		"rows.csv": {"title\nname,url,timeout_seconds\na,debian:s/aa,\"1,800\"\nb,debian:s/bb,1,2\nc,\"debian:s/cc\n" +
			"d,debian:s/dd", "3:separators|4:more cells|5:quotes"},
		"headless.csv": {"a,https://example.org/a", "1:header"},
		"two.txt":      {"\na https://example.org/a", "2:one source a line"},
		"nul.txt":      {"\n\na\x00", "3:NUL"},
		"empty.txt":    {"", "1:no packages"},
	} {
		_, err := load(t, name, c.content)
		unreadable, ok := errors.AsType[*Error](err)
		wanted := strings.Split(c.want, "|")
		if !ok || len(unreadable.Problems) != len(wanted) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v", name, err)
			continue
		}
		for i, want := range wanted {
			line, text, _ := strings.Cut(want, ":")
			if got := unreadable.Problems[i].String(); !strings.Contains(got, name+":"+line+":") || !strings.Contains(got, text) {
				t.Errorf("got %s, want %s", got, want)
			}
		}
	}
}

func TestBadSourceLeavesTheListUsable(t *testing.T) {
	list, err := load(t, "x.txt", "debian:trixie/zlib\nftp://example.org/x.tgz\n")
	if err != nil || len(list.Packages) != 2 || len(list.Problems) != 1 || list.Problems[0].Severity != BadSource || list.Problems[0].Line != 2 {
		t.Errorf("got %+v, %v", list, err)
	}
}

func TestDerivedNames(t *testing.T) {
	list, err := Load("https://example.org/a/x.git", "git@example.org:b/x", "https://example.org/acme/cli/", "https://github.com/o/y/archive/v1.0.tar.gz",
		"https://example.org/lua-5.3.6.tar.gz", "https://example.org/lua-5.4.7.tar.gz", "https://example.org/z_1.0+dfsg.orig.tar.xz", "debian:trixie/zlib")
	if want := "a-x b-x acme-cli y lua-5.3.6 lua-5.4.7 z zlib"; err != nil || names(list.Packages) != want {
		t.Errorf("got %+v, %v; want %s", list, err, want)
	}
}

func TestBundledListsAndFilters(t *testing.T) {
	corpus, err := Load("corpus")
	if err != nil || len(corpus.Problems) > 0 {
		t.Fatal(corpus, err)
	}
	smoke, err := Load("smoke")
	if err != nil {
		t.Fatal(err)
	}
	same, err := Filter{Only: strings.Fields(strings.ToUpper(names(smoke.Packages)))}.Apply(corpus.Packages)
	if diff := cmp.Diff(same, smoke.Packages, cmpopts.SortSlices(func(a, b protocol.Package) bool { return a.Name < b.Name })); err != nil || diff != "" {
		t.Errorf("smoke is not part of corpus: %v %s", err, diff)
	}
	packages := []protocol.Package{{Name: "a", Lang: "cpp", Tags: []string{"x"}},
		{Name: "b", Lang: "go", Group: "g", Tags: []string{"y", "x"}}, {Name: "c", Lang: "go"}}
	for want, filter := range map[string]Filter{"a": {Langs: []string{"C++"}}, "b": {Langs: []string{"go"}, Tags: []string{"x"}}, "a b c": {}} {
		if got, err := filter.Apply(packages); err != nil || names(got) != want {
			t.Errorf("%+v: got %q, %v", filter, names(got), err)
		}
	}
	for _, filter := range []Filter{{Only: []string{"a", "typo"}}, {Only: []string{"a"}, Groups: []string{"g"}}} {
		if _, err := filter.Apply(packages); err == nil {
			t.Errorf("%+v was accepted", filter)
		}
	}
}

// checkNames asserts that a list either fails with its lines, or has safe and distinct names.
func checkNames(t interface{ Fatalf(string, ...any) }, dir string, data []byte) {
	var b builder
	b.addList("list", dir, data)
	list, err := b.finish()
	for _, problem := range b.list.Problems {
		if problem.Line < 1 {
			t.Fatalf("no line: %v", problem)
		}
	}
	if err != nil {
		return
	}
	seen := map[string]bool{}
	for _, pkg := range list.Packages {
		if !namePattern.MatchString(pkg.Name) || seen[strings.ToLower(pkg.Name)] {
			t.Fatalf("unsafe or repeated name %q", pkg.Name)
		}
		seen[strings.ToLower(pkg.Name)] = true
	}
}

func TestNamesAreAlwaysSafe(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(r *rapid.T) {
		urls := rapid.SliceOf(rapid.StringMatching(`(https://h/|/|\./)[aA2/.+é-]{0,5}(\.git|-1\.0\.tgz)?`)).Draw(r, "urls")
		data, _ := json.Marshal(map[string]any{"$schema_version": 1, "packages": urls})
		checkNames(r, dir, data)
	})
}

func FuzzList(f *testing.F) {
	f.Add([]byte(`{"$schema_version":1,"defaults":{"ref":"v1"},"packages":[{"name":"a","url":"debian:s/aa","tags":["x"],"requires":{"memory_mb":1}}]}`))
	f.Add([]byte("name,url,tags\na,https://example.org/a,\"x,y\"\n"))
	f.Add([]byte("# list\nhttps://example.org/a-1.0.tar.gz\n"))
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, data []byte) { checkNames(t, dir, data) })
}

func TestATestCommandAndKnownFailures(t *testing.T) {
	want := []protocol.Package{{Name: "a", URL: "https://example.org/a", Test: "make check", KnownFailures: []string{"reads a file", "net*"}}}
	for name, content := range map[string]string{
		"l.csv": "url,Test,Known failures\nhttps://example.org/a,make check,reads a file; net*\n",
		"l.json": `{"$schema_version": 1, "defaults": {"test": "make check"},
			"packages": [{"url": "https://example.org/a", "known_failures": ["reads a file", "net*"]}]}`,
	} {
		list, err := load(t, name, content)
		if err != nil {
			t.Fatal(name, err)
		}
		if diff := cmp.Diff(want, list.Packages); diff != "" {
			t.Error(name, diff)
		}
	}
	entry := func(fields string) (*List, error) {
		return load(t, "l.json", `{"$schema_version": 1, "packages": [{"url": "https://example.org/a", `+fields+`}]}`)
	}
	list, err := entry(`"recipe": {"steps": [{"phase": "test", "command": "./a"}, {"command": "make"}, {"phase": "test", "command": "./b"}]}`)
	if err != nil {
		t.Fatal(err)
	}
	recipe := &protocol.Recipe{Version: 1, Test: "./a\n./b", Steps: []protocol.Step{{Phase: "build", Command: "make"}}}
	if diff := cmp.Diff(recipe, list.Packages[0].Recipe); diff != "" {
		t.Error(diff)
	}
	if _, err := entry(`"recipe": {"test": "./a", "steps": [{"phase": "test", "command": "./b"}]}`); err == nil {
		t.Error("a recipe with two test commands was taken")
	}
	if list, err := entry(`"test": true`); err != nil || list.Packages[0].Test != "" || len(list.Problems) != 1 {
		t.Errorf(`"test": true gave %+v, %v; want a warning and no command`, list, err)
	}
}
