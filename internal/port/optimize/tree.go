package optimize

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/portyard/portyard/internal/base/shellword"
	"github.com/portyard/portyard/internal/port/recipe"
	"github.com/portyard/portyard/internal/port/steps"
	"github.com/portyard/portyard/internal/port/verify"
	"github.com/portyard/portyard/internal/sandbox/machine"
	"github.com/portyard/portyard/protocol"
)

// buildTree is one built copy of the source. Each is built and run at the verified build's path, and moved
// aside in between: run paths and profiles then hold, and no side of a timing has a longer path.
type buildTree struct {
	name    string
	variant protocol.Variant
}

// refusal is an error that concerns one tune or workload, and lets the stage go on.
type refusal struct {
	verdict, reason string
	// output is the end of what the failed command printed.
	output string
}

func (r refusal) Error() string { return r.reason }

func rejected(format string, args ...any) refusal {
	return refusal{verdict: protocol.VerdictRejected, reason: fmt.Sprintf(format, args...)}
}

// makeLive returns the script that moves t into place, or only the live tree aside if t is nil.
func (s *stage) makeLive(t *buildTree) string {
	script, live := "set -e\n", shellword.Quote(s.livePath())
	if s.live == t {
		return script
	}
	if s.live != nil {
		script += fmt.Sprintf("mv %s %s\n", live, shellword.Quote(s.parkedFolder(s.live.name).InBox))
	}
	if s.live = t; t != nil {
		script += fmt.Sprintf("mv %s %s\n", shellword.Quote(s.parkedFolder(t.name).InBox), live)
	}
	return script
}

// inTree runs a script as a step of the recipe, with the tree's settings.
func (s *stage) inTree(ctx context.Context, t *buildTree, script string) (*reply, error) {
	plan := s.Recipe.Clone()
	plan.Env = merged(merged(plan.Env, t.variant.Env), map[string]string{"CCACHE_DISABLE": "1"})
	if name := map[string]string{languageGo: "GOFLAGS", languageRust: "RUSTFLAGS"}[s.Record.Language]; name != "" && len(t.variant.Flags) > 0 {
		plan.Env[name] = strings.TrimSpace(plan.Env[name] + " " + strings.Join(t.variant.Flags, " "))
	}
	runner := steps.Runner{Box: s.box, Recipe: plan, Source: recipe.SourceDir(s.Job.Package.Name), Stage: recipe.StageDir, Epoch: s.Epoch}
	command := runner.Command(script, nil)
	command.Script = s.makeLive(t) + "PATH=" + scratch + "/bin:$PATH\n" + command.Script
	return s.exec(ctx, command)
}

// step runs a script in a tree, and refuses the tree if it fails.
func (s *stage) step(ctx context.Context, t *buildTree, what, script string) error {
	answer, err := s.inTree(ctx, t, script)
	if err != nil || answer.status == 0 {
		return err
	}
	s.logf("%s: %s failed with exit code %d:\n%s", t.name, what, answer.status, answer.tail())
	return refusal{protocol.VerdictBuildFailed, what + " failed: " + answer.summary(), answer.tail()}
}

// build replays the recipe, without its install steps, on a new copy of the source.
func (s *stage) build(ctx context.Context, t *buildTree) error {
	if !s.canBegin() {
		return errBudget
	}
	s.logf("%s: building %s", t.name, describe(t.variant))
	script := fmt.Sprintf("cp -a %s %s\n", shellword.Quote(s.parkedFolder("source").InBox), shellword.Quote(s.parkedFolder(t.name).InBox))
	if _, err := s.runOrStop(ctx, "copy the source", script+s.writeSettings(t)); err != nil {
		return err
	}
	forgetProbes := `: >"$SRC/` + ownFolder + "/cc.log\"\n"
	for _, step := range s.Recipe.Steps {
		command := step.Command
		switch step.Phase {
		case protocol.PhaseInstall:
			continue
		case protocol.PhaseBuild:
			command, forgetProbes = forgetProbes+command, ""
		}
		if err := s.step(ctx, t, "the "+string(step.Phase)+" step", command); err != nil {
			return err
		}
	}
	return nil
}

func describe(variant protocol.Variant) string {
	words := slices.Concat([]string{"with", variant.Compiler}, variant.Flags)
	for _, name := range slices.Sorted(maps.Keys(variant.Env)) {
		words = append(words, name+"="+variant.Env[name])
	}
	return strings.Join(words, " ")
}

// remove frees a tree's disk space.
func (s *stage) remove(ctx context.Context, t *buildTree) error {
	folder := shellword.Quote(s.parkedFolder(t.name).InBox)
	_, err := s.runOrStop(ctx, "remove a build", s.makeLive(nil)+"rm -rf "+folder+" || true")
	return err
}

// inspect reads a tree's outputs from outside the box.
func (s *stage) inspect(ctx context.Context, t *buildTree) (*verify.Outputs, error) {
	if _, err := s.runOrStop(ctx, "move a build aside", s.makeLive(nil)); err != nil {
		return nil, err
	}
	if err := s.box.Pull(ctx); err != nil {
		return nil, err
	}
	// A link in the folder's place would lead the node to read its own files.
	folder := s.parkedFolder(t.name)
	workspace, workspaceErr := filepath.EvalSymlinks(s.workspace())
	resolved, err := filepath.EvalSymlinks(folder.Local)
	if err := errors.Join(workspaceErr, err); err != nil {
		return nil, err
	}
	if resolved != workspace+strings.TrimPrefix(folder.Local, s.workspace()) {
		return nil, fmt.Errorf("the build replaced %s by a link", folder.InBox)
	}
	return verify.Inspect(ctx, s.shipped, nil, folder)
}

func (s *stage) buildBaseline(ctx context.Context) error {
	started := time.Now()
	s.base = &buildTree{name: "base", variant: untuned(s.Record.Language)}
	if err := s.build(ctx, s.base); err != nil {
		return fmt.Errorf("build the baseline: %w", err)
	}
	record := &protocol.BaselineBuild{BuildSeconds: time.Since(started).Seconds()}
	outputs, err := s.inspect(ctx, s.base)
	if err != nil {
		return err
	}
	for name, code := range outputs.Code(protocol.OutputsTree) {
		if verified, found := s.Verified[name]; found {
			s.artifacts = append(s.artifacts, name)
			if code == verified {
				record.SameCode++
			}
		}
	}
	slices.Sort(s.artifacts)
	record.Artifacts = len(s.artifacts)
	s.Record.Baseline, s.Record.Package = record, s.profileOf(outputs)
	if record.Artifacts == 0 {
		return stageResult{protocol.OptimizationSkipped,
			"without its install steps, the recipe builds none of the verified outputs", "build them in a build step"}
	}
	if record.SameCode < record.Artifacts {
		s.note("%d of the baseline's %d artifacts differ from the verified build's, so the build is not reproducible",
			record.Artifacts-record.SameCode, record.Artifacts)
	}
	if s.Tests != nil && s.Tests.Status == protocol.TestsPassed {
		s.suite = s.Tests.Command
	}
	if s.Record.Language != languageC {
		return nil
	}
	calls, err := s.compilerCalls(ctx, s.base)
	if s.Record.BuildFlags = &calls; err == nil && calls.Compiles == 0 {
		return stageResult{protocol.OptimizationSkipped, "the build calls no C or C++ compiler through PATH, " +
			"so no tune can reach it", "set CC=cc and CXX=c++ in the recipe"}
	}
	return err
}

func (s *stage) profileOf(outputs *verify.Outputs) *protocol.PackageProfile {
	profile := &protocol.PackageProfile{BuildSystem: s.Recipe.BuildSystem, Libraries: []string{}, Programs: []string{}}
	for _, artifact := range outputs.Verification.RISCV64 {
		name := strings.TrimPrefix(artifact.Path, protocol.OutputsTree+"/")
		switch {
		case !slices.Contains(s.artifacts, name):
		case artifact.Type != "binary":
			profile.Libraries = append(profile.Libraries, name)
		case artifact.Role == "secondary":
			s.examples = append(s.examples, name)
		default:
			profile.Programs = append(profile.Programs, name)
		}
	}
	switch {
	case len(profile.Libraries) == 0:
		profile.Kind = "program"
	case len(profile.Programs) == 0:
		profile.Kind = "library"
	default:
		profile.Kind = "library and program"
	}
	return profile
}

// checkArtifacts is the first gate. It returns the code of the artifacts and of the workload's programs.
func (s *stage) checkArtifacts(ctx context.Context, t *buildTree) (map[string]verify.Code, error) {
	outputs, err := s.inspect(ctx, t)
	if err != nil {
		return nil, err
	}
	if foreign := outputs.Verification.Foreign; len(foreign) > 0 {
		return nil, rejected("%s is %s code", strings.TrimPrefix(foreign[0].Path, protocol.OutputsTree+"/"), foreign[0].Arch)
	}
	code := outputs.Code(protocol.OutputsTree)
	for _, name := range s.artifacts {
		if _, found := code[name]; !found {
			return nil, rejected("%s was not built", name)
		}
	}
	if lacking := outputs.Beyond(machine.March(s.Machine.Extensions) + "_" + strings.Join(s.Machine.Extensions, "_")); len(lacking) > 0 {
		s.warn("%s was compiled for %s, which the machine lacks", t.name, strings.Join(lacking, ", "))
	}
	maps.DeleteFunc(code, func(name string, _ verify.Code) bool {
		return !slices.Contains(s.artifacts, name) && !strings.HasPrefix(name, ownFolder+"/")
	})
	return code, nil
}
