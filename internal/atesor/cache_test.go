package atesor

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/portyard/portyard/internal/port/recipe"
	"github.com/portyard/portyard/internal/report"
	"github.com/portyard/portyard/protocol"
)

const twoPackages = `{
 "version": "2.0",
 "maintainer": "a field of a later release",
 "packages": {
  "hello": {
   "alpine-riscv64": {
    "repo_url": "https://example.org/o/hello",
    "last_built": "2026-05-21T20:07:03.269472",
    "build_plan": {"phases": [{"name": "setup", "commands": ["apk update && apk add go zlib-dev"]}, {"name": "build", "commands": ["go build ."]}]},
    "patches": ["A sentence about a fix", "--- a/x.go\n+++ b/x.go\n@@ -1 +1 @@\n-a\n+b"],
    "build_duration_seconds": 12.50,
    "large": 12345678901234567890
   },
   "ubuntu-riscv64-native": {"repo_url": "https://example.org/o/hello.git", "optimizations": {"sifive-u74": {"status": "no gain"}}}
  },
  "hello-again": {"alpine-riscv64": {"repo_url": "https://example.org/o/hello/", "build_plan": null, "recipe_markdown": "<b> é"}},
  "nameless": {"fedora-riscv64": {"build_system": "make"}}
 }
}`

func read(t testing.TB, name, content string) Data {
	t.Helper()
	var data Data
	if err := data.Add(name, strings.NewReader(content)); err != nil {
		t.Fatal(err)
	}
	return data
}

func export(t testing.TB, entries []protocol.CacheEntry) string {
	t.Helper()
	var all []Exported
	for _, entry := range entries {
		all = append(all, Exported{Entry: entry})
	}
	written, err := WriteCache(all)
	if err != nil {
		t.Fatal(err)
	}
	return string(written)
}

// parsed keeps numbers as they were written.
func parsed(content string) (document any) {
	decoder := json.NewDecoder(strings.NewReader(content))
	decoder.UseNumber()
	if err := decoder.Decode(&document); err != nil {
		return err.Error()
	}
	return document
}

func TestImportThenExportLosesNothing(t *testing.T) {
	saved := "\ufeff" + strings.ReplaceAll(twoPackages, "\n", "\r\n")
	merged := Merge(nil, read(t, "cache.json", saved).Entries)
	if diff := cmp.Diff(parsed(twoPackages), parsed(export(t, merged.Write))); diff != "" || merged.Added != 4 {
		t.Errorf("%d added\n%s", merged.Added, diff)
	}
	if again := Merge(merged.Write, read(t, "cache.json", twoPackages).Entries); len(again.Write) != 0 || again.Unchanged != 4 {
		t.Errorf("a second import gives %+v", again)
	}
	first, native := merged.Write[0], merged.Write[1]
	if len(first.Proofs) != 0 || len(first.Recipe.Patches) != 1 || first.BuiltAt.Year() != 2026 || recipe.Check(first.Recipe) != nil {
		t.Errorf("the first entry is %+v", first)
	}
	if native.Platform != "debian" || native.Target != protocol.TargetNative || native.Project != first.Project {
		t.Errorf("the native entry is %+v", native)
	}
}

func TestAnyCacheRoundTrips(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		entry := rapid.Custom(func(r *rapid.T) object {
			return object{
				"repo_url":   rapid.SampledFrom([]string{"", "https://example.org/a", "https://example.org/b", "no url"}).Draw(r, "url"),
				"build_plan": plan{[]report.Phase{{Name: rapid.String().Draw(r, "phase"), Commands: rapid.SliceOfN(rapid.String(), 0, 2).Draw(r, "commands")}}},
			}
		})
		keys := rapid.SampledFrom([]string{"debian-riscv64", "ubuntu-riscv64", "alpine-riscv64", "alpine-riscv64-native"})
		packages := rapid.MapOf(rapid.StringMatching(`[a-c]{1,2}`), rapid.MapOfN(keys, entry, 1, 4)).Draw(r, "packages")
		content, _ := json.Marshal(object{"version": "2.0", "packages": packages})
		if diff := cmp.Diff(parsed(string(content)), parsed(export(t, Merge(nil, read(t, "c.json", string(content)).Entries).Write))); diff != "" {
			r.Fatal(diff)
		}
	})
}

func TestFlatEntriesMoveUnderTheirSandbox(t *testing.T) {
	const a, b = `{"build_system": "make"}`, `{"build_system": "go", "sandbox": "debian-riscv64"}`
	want := fmt.Sprintf(`{"version": "2.0", "packages": {"a": {"alpine-riscv64": %s}, "b": {"debian-riscv64": %s}}}`, a, b)
	for _, form := range []string{`{"version": "1.0", "packages": {"a": %s, "b": %s}}`, `{"a": %s, "b": %s}`} {
		if diff := cmp.Diff(parsed(want), parsed(export(t, read(t, "c.json", fmt.Sprintf(form, a, b)).Entries))); diff != "" {
			t.Error(diff)
		}
	}
}

func TestDamageIsPlaced(t *testing.T) {
	edit := func(old, damaged string) string { return strings.Replace(twoPackages, old, damaged, 1) }
	for content, want := range map[string]string{
		"":                                     "c.json: line 1, column 1: unexpected end",
		twoPackages[:100]:                      "line 6, column",
		edit(`12.50`, `NaN`):                   "line 11, column 31: invalid character 'N'",
		edit(`["go build ."]`, `"go build ."`): "(packages.hello.alpine-riscv64.build_plan.phases.commands): expected a list, found a JSON string",
		edit(`"hello-again"`, `"hello"`):       `line 16, column 12 (packages.hello): the key "hello" appears twice`,
		edit(`{"build_system": "make"}`, `7`):  "line 17, column 34 (packages.nameless.fedora-riscv64): expected an object",
		edit(`fedora-riscv64`, `notes`):        `"notes" is no sandbox key`,
		edit(`"2.0"`, `"3.0"`):                 `line 2, column 13 (version): this is format "3.0"`,
		edit("é", "\xff"):                      "not UTF-8",
		`{"packages": [{"name": "a list"}]}`:   "(packages): expected an object",
		`{"name": "something else"}`:           "neither a recipe cache nor an examples file",
		strings.Repeat("[", 20000):             "exceeded max depth",
	} {
		var data Data
		if err := data.Add("c.json", strings.NewReader(content)); err == nil || !strings.Contains(err.Error(), want) || len(data.Entries) > 0 {
			t.Errorf("got %v and %d entries, want %q", err, len(data.Entries), want)
		}
	}
}

func verified() protocol.CacheEntry {
	return protocol.CacheEntry{
		Version: protocol.Version, Project: "example.org/o/hello", Platform: "alpine", Target: protocol.TargetQEMU,
		Name: "hello", URL: "https://example.org/o/hello", Proofs: []protocol.Proof{{Job: "run.0"}},
		Recipe: protocol.Recipe{
			Version: protocol.Version, Dir: "src", Packages: []string{"zlib-dev"}, Env: map[string]string{"A": "b c"},
			Steps: []protocol.Step{{Phase: protocol.PhaseBuild, Command: `make -j"$JOBS"`}},
		},
	}
}

func TestImportKeepsAVerifiedRecipe(t *testing.T) {
	incoming, own := read(t, "c.json", twoPackages).Entries[:1], verified()
	own.Project = incoming[0].Project
	merged := Merge([]protocol.CacheEntry{own}, incoming)
	if merged.Proven != 1 || !cmp.Equal(merged.Write[0].Recipe, own.Recipe) {
		t.Fatalf("got %+v", merged)
	}
	if written := export(t, merged.Write); !strings.Contains(written, "12345678901234567890") || strings.Contains(written, "go build") {
		t.Errorf("the export should have their unknown field and our plan:\n%s", written)
	}
}

func TestOwnRecipesSurviveAnExport(t *testing.T) {
	own, namesake := verified(), verified()
	namesake.Project = "example.org/other/hello"
	back := read(t, "c.json", export(t, []protocol.CacheEntry{own, namesake})).Entries
	if len(back) != 2 || !cmp.Equal(back[0].Recipe, own.Recipe) || back[1].Project != namesake.Project || back[1].Name != "hello" || back[0].Proofs != nil {
		t.Errorf("got %+v", back)
	}
}

func TestOnlyHardwareTunesAreExported(t *testing.T) {
	record := protocol.Optimization{
		Kind: protocol.TargetNative, Core: "sifive-u74", Status: protocol.OptimizationAccepted, Workload: &protocol.Workload{}, Accepted: new("tune1"),
		Variants: []protocol.VariantResult{{Variant: protocol.Variant{ID: "tune1", Flags: []string{"-O3", "-fprofile-use=x", "-pgo=x"}, PGO: true}}},
	}
	emulated := record
	emulated.Core, emulated.EmulatedBoard = "rv64gc", true
	got := optimizations(Exported{Entry: protocol.CacheEntry{Tunes: make([]protocol.Tune, 3)}, Tunes: []*protocol.Optimization{nil, &emulated, &record}})
	if len(got) != 1 || !cmp.Equal(got["sifive-u74"].(object)["variant"].(object)["flags"], []string{"-O3"}) {
		t.Errorf("got %v", got)
	}
}

const fixerExamples = `{"version": "2.0", "general_guidelines": {"steps": ["read"]}, "examples": [
 {"id": "fixer-000", "error_pattern": "ogg\\.h:\\ No\\ such", "sandbox": "debian-riscv64", "source": "auto", "tags": ["c"],
  "fix": {"strategy": "Install ogg", "actions": [{"type": "command", "command": "apt-get install -y libogg-dev"}]}},
 {"id": "fixer-001", "name": "Nothing else"}]}`

func TestExamplesRoundTrip(t *testing.T) {
	fixes := read(t, "saved.json", fixerExamples).Examples
	if first := fixes[0]; first.Role != "fixer" || first.Error != "ogg.h: No such" || first.Signature != "" ||
		!cmp.Equal(first.Edit.Packages, []string{"libogg-dev"}) {
		t.Errorf("got %+v", first)
	}
	written, err := WriteExamples("fixer", []protocol.Fix{fixes[1], fixes[0]})
	if diff := cmp.Diff(parsed(fixerExamples), parsed(string(written))); err != nil || diff != "" {
		t.Error(err, diff)
	}
	if fresh := NewExamples(fixes[:1], read(t, "fixer_examples.json", string(written)).Examples); len(fresh) != 1 || fresh[0].Summary != "Nothing else" {
		t.Errorf("new examples: %+v", fresh)
	}
	learned := protocol.Fix{Role: "fixer", Summary: "Add a flag", Edit: protocol.Edit{Compiler: protocol.CompilerFlags{C: []string{"-fcommon"}}}}
	written, err = WriteExamples("fixer", []protocol.Fix{learned})
	if back := read(t, "x.json", string(written)).Examples; err != nil || !cmp.Equal(back[0].Edit, learned.Edit) {
		t.Errorf("got %+v, %v", back, err)
	}
}

func FuzzAdd(f *testing.F) {
	f.Add(twoPackages)
	f.Add(fixerExamples)
	f.Fuzz(func(t *testing.T, content string) {
		var data Data
		if data.Add("fixer.json", strings.NewReader(content)) == nil {
			read(t, "again.json", export(t, Merge(nil, data.Entries).Write))
		}
	})
}
