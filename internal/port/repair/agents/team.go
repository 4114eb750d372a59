// Package agents holds the LLM's parts in a port: planning an odd build, fixing what rules leave,
// and describing the result. Every reply is untrusted, and changes a port only through its recipe.
package agents

import (
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/port/llm"
	"github.com/portyard/portyard/protocol"
)

// Config describes the job that a team works on.
type Config struct {
	// LLM is nil when the job has none.
	LLM      *llm.Job
	Name     string
	Platform protocol.Platform
	// Fixes returns the fleet's stored fixes for a role. It may be nil.
	Fixes func(ctx context.Context, role string) ([]protocol.Fix, error)
}

// Team is one job's agents. It is not safe for concurrent use.
type Team struct {
	cfg Config
	// analysis is empty unless the analyst ran, and planned unless the scout did.
	analysis analysis
	planned  bool
	// commands counts the look-ups that ran in the sandbox.
	commands int
	warnings []string
}

// New returns a team. It makes no call.
func New(cfg Config) *Team { return &Team{cfg: cfg} }

// Finish records the model and usage in a result. If the LLM had a part in a port that passed, it
// also ranks the artifacts and writes the prose; any other port stays free of calls. A fault here
// is a warning, and never changes the verdict.
func (t *Team) Finish(ctx context.Context, result *protocol.Result) {
	job := t.cfg.LLM
	if job == nil {
		return
	}
	if result.Survey.Purpose == "" {
		result.Survey.Purpose = t.analysis.Purpose
	}
	if t.planned {
		result.Repairs = slices.Insert(result.Repairs, 0, protocol.Repair{
			Origin: protocol.OriginLLM, Name: job.Model(llm.Scout), Summary: "Write the build steps", Kept: true,
			Failure: protocol.Failure{Cause: protocol.CauseNoBuildSystem, Message: "found no build files"},
		})
	}
	if result.Status == protocol.StatusPass && result.Recipe != nil && job.Usage().Calls > 0 {
		if t.planned && result.Evidence.Rank() >= protocol.EvidenceRuns.Rank() {
			result.Learned = append(result.Learned, t.planAsFix(*result.Recipe, result.Evidence))
		}
		if err := t.curate(ctx, result); err != nil {
			t.warn("the artifacts keep the roles that rules gave them: %v", err)
		}
		if err := t.summarize(ctx, result); err != nil {
			t.warn("the recipe guide has no summary: %v", err)
		}
	}
	result.Model, result.Usage = job.Model(llm.Fixer), job.Usage()
	result.Warnings = slices.Concat(result.Warnings, t.warnings, job.Warnings())
}

func (t *Team) warn(format string, args ...any) {
	t.warnings = addNew(t.warnings, oneLine(fmt.Sprintf(format, args...), 600))
}

const maxCurated = 60

type curatorReply struct {
	Primary []int `json:"primary"`
}

// curate sets the roles of the first artifacts. It can neither add one nor drop one.
func (t *Team) curate(ctx context.Context, result *protocol.Result) error {
	if result.Verification == nil || isOneOutput(result.Verification.RISCV64) || !t.cfg.LLM.Has(llm.Curator) {
		return nil
	}
	artifacts := result.Verification.RISCV64
	artifacts = artifacts[:min(len(artifacts), maxCurated)]
	var lines []string
	for i, artifact := range artifacts {
		lines = append(lines, fmt.Sprintf("%d. %s (%s, %d bytes)", i+1, oneLine(artifact.Path, 90), artifact.Type, artifact.Size))
	}
	var b brief
	b.section("Package", t.cfg.Name+"\n"+result.Survey.Purpose)
	b.section("Outputs", strings.Join(lines, "\n"))
	reply, err := llm.Ask(ctx, t.cfg.LLM.Chat(llm.Curator, curatorInstructions), b.String(), func(reply curatorReply) error {
		if len(reply.Primary) == 0 {
			return errors.New("it names no primary output")
		}
		if slices.Min(reply.Primary) < 1 || slices.Max(reply.Primary) > len(artifacts) {
			return fmt.Errorf("the outputs are numbered from 1 to %d", len(artifacts))
		}
		return nil
	})
	if err != nil {
		return err
	}
	for i := range artifacts {
		artifacts[i].Role = "secondary"
	}
	for _, number := range reply.Primary {
		artifacts[number-1].Role = "primary"
	}
	return nil
}

// isOneOutput reports whether there is nothing to choose between, as with a program and its installed copy.
func isOneOutput(artifacts []protocol.Artifact) bool {
	stem := func(artifact protocol.Artifact) string {
		return libraryEnding.ReplaceAllString(path.Base(artifact.Path), "")
	}
	return !slices.ContainsFunc(artifacts, func(other protocol.Artifact) bool { return stem(other) != stem(artifacts[0]) })
}

var libraryEnding = regexp.MustCompile(`\.(a|so[.\d]*)$`)

const maxProseBytes = 1500

// notProse matches code blocks, prompts, links and HTML, which a reader might run or follow.
var notProse = regexp.MustCompile("(?m)```|~~~|^\\s*\\$ |://|\\]\\(|</?(?i:script|img|a|iframe|style)\\b|\\bsudo\\s|\\|\\s*(ba)?sh\\b")

func (t *Team) summarize(ctx context.Context, result *protocol.Result) error {
	if !t.cfg.LLM.Has(llm.Summarizer) {
		return nil
	}
	var b brief
	b.section("Package", fmt.Sprintf("%s, on %s\n%s", t.cfg.Name, t.cfg.Platform, result.Survey.Purpose))
	b.survey(result.Survey)
	b.recipe(*result.Recipe)
	var repairs []string
	for _, repair := range result.Repairs {
		if repair.Kept {
			repairs = append(repairs, oneLine(repair.Failure.Message, 200)+" => "+repair.Summary)
		}
	}
	b.section("Errors and their repairs", strings.Join(repairs, "\n"))
	if result.Tests != nil {
		b.tests(result.Tests)
	}
	b.section("Evidence", evidenceNotes[result.Evidence])
	prose, err := llm.Ask(ctx, t.cfg.LLM.Chat(llm.Summarizer, summarizerInstructions), b.String(), checkProse)
	if err != nil {
		return err
	}
	result.Prose = &protocol.Prose{
		Summary:           oneLine(prose.Summary, maxProseBytes),
		ArchitectureNotes: oneLine(prose.ArchitectureNotes, maxProseBytes),
		KnownIssues:       oneLine(prose.KnownIssues, maxProseBytes),
	}
	return nil
}

func checkProse(prose protocol.Prose) error {
	if strings.TrimSpace(prose.Summary) == "" {
		return errors.New(`it has no "summary"`)
	}
	if found := notProse.FindString(prose.Summary + "\n" + prose.ArchitectureNotes + "\n" + prose.KnownIssues); found != "" {
		return fmt.Errorf("it holds %q, and commands, links and markup are not allowed", found)
	}
	return nil
}
