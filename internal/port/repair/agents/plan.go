package agents

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/portyard/portyard/internal/port/llm"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/protocol"
)

type scoutReply struct {
	looking
	Plan *struct {
		BuildSystem string               `json:"build_system"`
		Dir         *string              `json:"dir"`
		Toolchains  []protocol.Toolchain `json:"toolchains"`
		Packages    []string             `json:"packages"`
		Env         map[string]*string   `json:"env"`
		Steps       []protocol.Step      `json:"steps"`
		Test        string               `json:"test"`
	} `json:"plan"`
}

var systemName = regexp.MustCompile(`^[a-z][a-z0-9+-]{0,23}$`)

// CanPlan reports whether Plan has a model to ask.
func (t *Team) CanPlan() bool { return t.cfg.LLM.Has(llm.Scout) }

// Plan has the analyst and the scout write a recipe for a tree that has no default plan. The index
// may be nil. The error's cause is no-build-system, llm-unavailable or budget-exhausted.
func (t *Team) Plan(ctx context.Context, dir string, survey protocol.Survey, index sandbox.Index) (protocol.Recipe, error) {
	d := t.newDesk(dir, protocol.Recipe{}, func(context.Context) (sandbox.Index, error) { return index, nil })
	var b brief
	b.WriteString(t.evidence(d, survey))
	// The scout can do without the analyst, and meets the same outage or cap itself if it is shared.
	if found, err := t.analyze(ctx, b.String()); err == nil {
		t.analysis = found
		if !*found.Buildable {
			return protocol.Recipe{}, protocol.Errorf(protocol.CauseNoBuildSystem,
				"found no build files, and the LLM sees nothing to compile (%s): give the list entry a recipe if it is wrong", found.Purpose)
		}
		b.section("Analysis", compactJSON(found))
	}
	b.examples("A plan that worked for another package", t.similarFixes(ctx, llm.Scout, protocol.Fix{BuildSystem: t.analysis.BuildSystem}, nil))

	var recipe protocol.Recipe
	_, err := converse(ctx, t.cfg.LLM.Chat(llm.Scout, scoutInstructions), d, b.String(), func(reply scoutReply) (err error) {
		recipe, err = t.recipeOf(ctx, d, reply)
		return err
	})
	if errors.Is(err, llm.ErrBadReply) {
		err = protocol.Errorf(protocol.CauseNoBuildSystem, "found no build files, and %w; give the list entry a recipe", err)
	}
	if err != nil {
		return protocol.Recipe{}, err
	}
	t.planned = true
	return recipe, nil
}

func (t *Team) recipeOf(ctx context.Context, d *desk, reply scoutReply) (protocol.Recipe, error) {
	plan := reply.Plan
	if plan == nil || len(plan.Steps) == 0 {
		return protocol.Recipe{}, errors.New(`give "look", or a "plan" with steps`)
	}
	blank := protocol.Recipe{Version: protocol.Version, Platform: t.cfg.Platform, BuildSystem: "custom"}
	if name := strings.ToLower(plan.BuildSystem); systemName.MatchString(name) {
		blank.BuildSystem = name
	}
	d.recipe = blank
	change := edit{
		Summary: "plan", Test: plan.Test, Dir: plan.Dir, Toolchains: plan.Toolchains, Packages: plan.Packages, Env: plan.Env, Steps: plan.Steps,
	}
	recipe, err := change.apply(ctx, d, protocol.Failure{})
	if err != nil {
		return recipe, err
	}
	if info := d.source.Stat(cmp.Or(recipe.Dir, ".")); info == nil || !info.IsDir() {
		return recipe, errors.New(`"dir" is no folder of the source tree`)
	}
	return recipe, nil
}

// planAsFix is a verified recipe as an example for later scouts.
func (t *Team) planAsFix(recipe protocol.Recipe, evidence protocol.Evidence) protocol.Fix {
	return protocol.Fix{
		Version: protocol.Version, Role: string(llm.Scout), Origin: protocol.OriginLLM, Evidence: evidence,
		Signature: "plan:" + t.cfg.Name, Summary: "Build " + t.cfg.Name + " with " + recipe.BuildSystem,
		Package: t.cfg.Name, Platform: t.cfg.Platform, BuildSystem: recipe.BuildSystem,
		Edit: protocol.Edit{Packages: recipe.Packages, Env: recipe.Env, Steps: recipe.Steps},
	}
}

const (
	maxEvidenceBytes = 14000
	maxEvidenceFile  = 3500
)

// analysis is the analyst's reading of a tree.
type analysis struct {
	Purpose      string   `json:"purpose"`
	Language     string   `json:"language"`
	BuildSystem  string   `json:"build_system"`
	Buildable    *bool    `json:"buildable"`
	Strategy     string   `json:"strategy"`
	Dependencies []string `json:"dependencies"`
	Outputs      []string `json:"outputs"`
	Risks        []string `json:"risks"`
}

// tellingFiles match what explains a build, most telling first.
var tellingFiles = []*regexp.Regexp{
	regexp.MustCompile(`(?i)^(sconstruct|wscript|jamroot|jamfile|mkfile|justfile|imakefile|build(\.(sh|zig|ninja|py|bazel))?|` +
		`(compile|make)\.sh|(premake\d|xmake)\.lua)$|\.(pro|gyp|do)$`),
	regexp.MustCompile(`(?i)^(install|building|compiling|hacking)(\.(md|txt|rst))?$`),
	regexp.MustCompile(`(?i)^readme`),
	regexp.MustCompile(`(?i)makefile|\.(mk|sh)$`),
}

// evidence is the tree's top folder and the start of its most telling files.
func (t *Team) evidence(d *desk, survey protocol.Survey) string {
	var b brief
	b.section("Package", fmt.Sprintf("%s, on %s", t.cfg.Name, t.cfg.Platform))
	b.section("Top folder", clip(d.source.list("."), maxEvidenceFile))
	b.declarations(d.source, ".")
	b.survey(survey)
	entries := d.source.Entries(".")
	shown := map[string]bool{}
	for _, pattern := range tellingFiles {
		for _, entry := range entries {
			if name := entry.Name(); pattern.MatchString(name) && !shown[name] && b.Len() < maxEvidenceBytes {
				if text, err := d.source.text(name); err == nil && isLegible(text) {
					shown[name] = true
					b.section(name, clip(text, maxEvidenceFile))
				}
			}
		}
	}
	return b.String()
}

// isLegible keeps out text in an encoding other than UTF-8, but for a stray letter in a name.
func isLegible(text string) bool { return len(text)-len(strings.ToValidUTF8(text, "")) <= len(text)/20 }

func (t *Team) analyze(ctx context.Context, evidence string) (analysis, error) {
	found, err := llm.Ask(ctx, t.cfg.LLM.Chat(llm.Analyst, analystInstructions), evidence, func(a analysis) error {
		if strings.TrimSpace(a.Purpose) == "" || a.Buildable == nil {
			return errors.New(`it needs "purpose" and "buildable"`)
		}
		return nil
	})
	found.Purpose = oneLine(found.Purpose, 300)
	return found, err
}
