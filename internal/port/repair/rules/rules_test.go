package rules_test

import (
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/internal/port/diagnose"
	"github.com/portyard/portyard/internal/port/patch"
	"github.com/portyard/portyard/internal/port/recipe"
	"github.com/portyard/portyard/internal/port/repair/guard"
	"github.com/portyard/portyard/internal/port/repair/rules"
	"github.com/portyard/portyard/internal/port/scout"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/internal/sandbox/platform"
	"github.com/portyard/portyard/internal/testing/testbed"
	"github.com/portyard/portyard/protocol"
)

var update = flag.Bool("update", false, "write what each rule proposes into its fixture's @want")

const noEdit = "no edit\n"

func TestEveryRuleHasAFixtureAndADescription(t *testing.T) {
	manual, err := os.ReadFile("../../../../docs/repairs.md")
	if err != nil {
		t.Fatal(err)
	}
	fixtures := loadFixtures(t)
	for _, rule := range rules.Names() {
		if !slices.ContainsFunc(fixtures, func(f fixture) bool { return f.rule == rule && f.wantsAnEdit() }) {
			t.Errorf("no fixture in testdata wants an edit of %s", rule)
		}
		if !strings.Contains(string(manual), "`"+rule+"`") {
			t.Errorf("docs/repairs.md does not list %s", rule)
		}
	}
	for _, f := range fixtures {
		if !slices.Contains(rules.Names(), f.rule) {
			t.Errorf("the fixture %s is named for no rule", f.name)
		}
	}
}

func (f fixture) wantsAnEdit() bool { return strings.Contains("\n"+f.get("@want"), "\nedit: ") }

func TestRulesProposeTheWantedEdits(t *testing.T) {
	for _, f := range loadFixtures(t) {
		t.Run(f.name, func(t *testing.T) {
			got := f.ask(t)
			if *update {
				f.set("@want", got)
				f.save(t)
			}
			if want := f.get("@want"); got != want {
				t.Errorf("the rule proposes:\n%s\nwant:\n%s", got, want)
			}
		})
	}
}

// ask describes the rule's proposals, and checks that the repair loop would build each.
func (f fixture) ask(t *testing.T) string {
	t.Helper()
	c := f.failedBuild(t)
	proposals, err := rules.Ask(t.Context(), f.rule, c)
	if err != nil {
		t.Fatal(err)
	}
	var text strings.Builder
	for _, proposal := range proposals {
		if proposal.Refusal != nil {
			fmt.Fprintf(&text, "refusal: %s: %s\n", proposal.Refusal.Cause, proposal.Refusal.Message)
			continue
		}
		policy := guard.Policy{Retarget: proposal.Retarget}
		if err := cmp.Or(recipe.Check(proposal.Recipe), policy.Check(c.Recipe, proposal.Recipe)); err != nil {
			t.Errorf("%q would be refused: %v", proposal.Summary, err)
		}
		f.patchedSource(t, proposal.Recipe)
		text.WriteString(describe(c.Recipe, proposal))
	}
	return cmp.Or(text.String(), noEdit)
}

func (f fixture) patchedSource(t *testing.T, r protocol.Recipe) string {
	t.Helper()
	dir := testbed.Tree(t, f.source())
	for _, change := range r.Patches {
		if err := patch.Apply(dir, change); err != nil {
			t.Fatalf("%q does not apply: %v", change.Title, err)
		}
	}
	return dir
}

// firstRecipe is the one that a port of the fixture starts from.
func (f fixture) firstRecipe(t *testing.T) protocol.Recipe {
	t.Helper()
	if text := f.get("recipe.json"); text != "" {
		return decodeRecipe(t, text)
	}
	plan, err := buildsys.Plan(testbed.Tree(t, f.source()), "fixture")
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

func decodeRecipe(t *testing.T, text string) (r protocol.Recipe) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &r); err != nil {
		t.Fatal(err)
	}
	return r
}

// failedBuild is the fixture's recorded failure, with fakes in place of the sandbox.
func (f fixture) failedBuild(t *testing.T) rules.Case {
	t.Helper()
	c := rules.Case{Name: "fixture", Platform: platform.Default, Recipe: f.firstRecipe(t), Log: f.get("@config.log")}
	c.Survey = scout.Survey(testbed.Tree(t, f.source()), c.Recipe)
	if text := f.get("@recipe"); text != "" {
		c.Recipe = decodeRecipe(t, text)
	}
	c.Source = f.patchedSource(t, c.Recipe)
	if command, output, ok := strings.Cut(f.get("@log"), "\n"); ok {
		c.Output, c.Failure = output, diagnose.Step(output, sandbox.Exit{Code: 2})
		for _, step := range c.Recipe.Steps {
			if firstLine, _, _ := strings.Cut(step.Command, "\n"); "$ "+firstLine == command {
				c.Failure.Phase, c.Failure.Command = step.Phase, step.Command
			}
		}
	}
	c.Output += f.get("@passed")
	if cause, message, ok := strings.Cut(f.get("@failure"), ": "); ok {
		c.Failure.Cause, c.Failure.Message = protocol.Cause(cause), strings.TrimSpace(message)
	}
	c.Index = func(context.Context) (sandbox.Index, error) { return listedIndex(f.get("@index")), nil }
	c.Try = func(context.Context, protocol.Recipe, string) (rules.Scratch, error) {
		files := map[string]string{}
		for _, file := range f.archive.Files {
			if name, ok := strings.CutPrefix(file.Name, "@try/"); ok {
				files[name] = string(file.Data)
			}
		}
		if len(files) == 0 && f.get("@try") == "" {
			return rules.Scratch{Code: 1}, nil
		}
		return rules.Scratch{Output: f.get("@try"), Dir: testbed.Tree(t, files)}, nil
	}
	return c
}

// listedIndex is a distribution whose packages are the lines of a fixture's @index.
type listedIndex string

func (x listedIndex) Has(_ context.Context, name string) (bool, error) {
	return slices.Contains(strings.Fields(string(x)), name), nil
}

func (x listedIndex) Closure(_ context.Context, names ...string) (map[string]int64, error) {
	sizes := map[string]int64{}
	for _, name := range names {
		sizes[name] = 1
		if strings.Contains("\n"+string(x), "\n"+name+" is huge\n") {
			sizes[name] = 1 << 30
		}
	}
	return sizes, nil
}

func (x listedIndex) Search(_ context.Context, patterns ...string) ([]sandbox.PackagedFile, error) {
	var found []sandbox.PackagedFile
	for line := range strings.Lines(string(x)) {
		pkg, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		for _, pattern := range patterns {
			if matches, _ := path.Match(pattern, path.Base(file)); matches {
				found = append(found, sandbox.PackagedFile{Path: file, Package: pkg})
			}
		}
	}
	return found, nil
}

// describe lists what a proposal changes in a recipe.
func describe(before protocol.Recipe, p rules.Proposal) string {
	text := "edit: " + p.Summary + "\n"
	marks := map[string]bool{
		"guess": p.Guess, "blind": p.Blind, "groundwork": p.Groundwork, "retarget": p.Retarget, "restart": p.Restart,
		"portable": p.Portable,
	}
	maps.DeleteFunc(marks, func(_ string, set bool) bool { return !set })
	if len(marks) > 0 {
		text += "marks: " + strings.Join(slices.Sorted(maps.Keys(marks)), ", ") + "\n"
	}
	was, now := recipeLines(before), recipeLines(p.Recipe)
	for _, line := range was {
		if !slices.Contains(now, line) {
			text += "- " + line + "\n"
		}
	}
	for _, line := range now {
		if !slices.Contains(was, line) {
			text += "+ " + line + "\n"
		}
	}
	for _, change := range p.Recipe.Patches[len(before.Patches):] {
		text += indexLine.ReplaceAllString(change.Diff, "")
	}
	return text
}

func recipeLines(r protocol.Recipe) []string {
	lines := []string{"system " + r.BuildSystem, "dir " + path.Clean(r.Dir), fmt.Sprint("max jobs ", r.MaxJobs)}
	add := func(label string, items []string) {
		for _, item := range items {
			lines = append(lines, label+" "+item)
		}
	}
	for _, toolchain := range r.Toolchains {
		lines = append(lines, "toolchain "+string(toolchain))
	}
	add("package", r.Packages)
	for _, name := range slices.Sorted(maps.Keys(r.Env)) {
		lines = append(lines, "env "+name+"="+r.Env[name])
	}
	add("drop", r.Compiler.Drop)
	add("c", r.Compiler.C)
	add("c++", r.Compiler.CXX)
	add("link", r.Compiler.Link)
	for _, step := range r.Steps {
		lines = append(lines, string(step.Phase)+" "+step.Command)
	}
	add("concession", r.Concessions)
	return lines
}

func TestMain(m *testing.M) {
	// No fixture may reach the real download sites.
	for _, setting := range []string{"PORTYARD_GO_RELEASES", "PORTYARD_RUST_RELEASES"} {
		if err := os.Setenv(setting, "file:///nowhere"); err != nil {
			panic(err)
		}
	}
	m.Run()
}

// indexLine is left out of the wanted edits, as its hashes tell a reader nothing.
var indexLine = regexp.MustCompile(`(?m)^index [0-9a-f]+\.\..*\n`)
