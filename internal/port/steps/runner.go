// Package steps runs the commands of a recipe in a sandbox.
package steps

import (
	"context"
	"fmt"
	"io"
	"path"
	"strconv"
	"strings"

	"github.com/portyard/portyard/internal/base/shellword"
	"github.com/portyard/portyard/internal/port/recipe"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/protocol"
)

// Runner runs a recipe's commands in a box.
type Runner struct {
	Box    sandbox.Box
	Recipe protocol.Recipe
	// Source is the source root, and Stage the staged install's, relative to the workspace.
	Source string
	Stage  string
	// Epoch is SOURCE_DATE_EPOCH.
	Epoch int64
}

// Command returns the box command that runs script as a step of the recipe.
func (r Runner) Command(script string, output io.Writer) sandbox.Command {
	jobs := r.Box.Jobs()
	if r.Recipe.MaxJobs > 0 {
		jobs = min(jobs, r.Recipe.MaxJobs)
	}
	source := path.Join(sandbox.Workspace, r.Source)
	// A folder for each source keeps the wrappers of two copies apart.
	wrappers := path.Join("/tmp/portyard-wrappers", strings.ReplaceAll(r.Source, "/", "-"))
	prelude := fmt.Sprintf("set -e\nWRAPPERS=%s\n%scd %s\n",
		shellword.Quote(wrappers), recipe.Environment(r.Recipe), shellword.Quote(path.Join(source, r.Recipe.Dir)))
	return sandbox.Command{
		Script:    prelude + script,
		Output:    output,
		GoRelease: r.Recipe.Env["GOTOOLCHAIN"],
		Env: map[string]string{
			"JOBS":              strconv.Itoa(jobs),
			"SRC":               source,
			"STAGE":             path.Join(sandbox.Workspace, r.Stage),
			"SOURCE_DATE_EPOCH": strconv.FormatInt(r.Epoch, 10),
			// Diagnosis reads messages in English, with ASCII quotes.
			"LC_ALL": "C",
		},
	}
}

// Run runs script as a step of the recipe.
func (r Runner) Run(ctx context.Context, script string, output io.Writer) (sandbox.Exit, error) {
	command := r.Command(script, output)
	command.Downloads = true
	return r.Box.Exec(ctx, command)
}
