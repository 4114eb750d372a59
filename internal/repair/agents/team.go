// Package agents holds the LLM's parts in a port: planning an odd build, fixing what rules leave,
// and describing the result. Every reply is untrusted, and changes a port only through its recipe.
package agents

import (
	"context"
	"fmt"

	"github.com/portyard/portyard/internal/llm"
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
	if result.Status == protocol.StatusPass && result.Recipe != nil && job.Usage().Calls > 0 {
		if t.planned {
			result.Learned = append(result.Learned, t.planAsFix(*result.Recipe))
		}
		if err := t.curate(ctx, result); err != nil {
			t.warn("the artifacts keep the roles that rules gave them: %v", err)
		}
		if err := t.summarize(ctx, result); err != nil {
			t.warn("the recipe guide has no summary: %v", err)
		}
	}
	result.Model, result.Usage = job.Model(llm.Fixer), job.Usage()
	result.Warnings = append(result.Warnings, t.warnings...)
}

func (t *Team) warn(format string, args ...any) {
	t.warnings = addNew(t.warnings, oneLine(fmt.Sprintf(format, args...), 600))
}
