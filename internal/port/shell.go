package port

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/portyard/portyard/internal/archive"
	"github.com/portyard/portyard/internal/base/fileutil"
	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/internal/port/patch"
	"github.com/portyard/portyard/internal/port/recipe"
	"github.com/portyard/portyard/protocol"
)

// Terminal is where a porter types.
type Terminal struct {
	In  io.Reader
	Out io.Writer
	// Interactive is set when In is a real terminal.
	Interactive bool
}

// Shell builds the job's supplied recipe as far as it goes, and hands its sandbox to a person.
// It returns their edits to the source as a diff.
func (p *Porter) Shell(ctx context.Context, job protocol.Job, session Session, terminal Terminal) (string, error) {
	const noLimit = 30 * 24 * time.Hour
	job.Package.TimeoutSeconds = int(noLimit.Seconds())
	port, ctx, end := p.begin(ctx, job, session)
	defer end()
	defer port.bench.close()
	if err := port.fetch(ctx); err != nil {
		return "", err
	}
	plan := protocol.Recipe{Steps: []protocol.Step{{Phase: protocol.PhaseBuild, Command: "true"}}}
	if job.Package.Recipe != nil {
		plan = *job.Package.Recipe
	}
	if err := recipe.Check(plan); err != nil {
		return "", err
	}
	trial, err := port.bench.buildAfresh(ctx, plan)
	if err != nil {
		return "", err
	}
	if trial.Failure != nil {
		fmt.Fprintf(terminal.Out, "\nThe step that failed: %s\nIts error: %s\n", trial.Failure.Command, trial.Failure.Message)
	}
	return port.bench.current.interact(ctx, terminal)
}

func (a *attempt) interact(ctx context.Context, terminal Terminal) (string, error) {
	before := filepath.Join(a.bench.dir, "before-shell")
	if err := archive.CopyTree(ctx, a.tree().Local, before); err != nil {
		return "", err
	}
	command := a.runner().Command("set +e; exec sh", terminal.Out)
	if terminal.Interactive {
		fmt.Fprintln(terminal.Out, "You are in the sandbox, with the recipe's environment. Type exit to leave.")
		command = a.runner().Command("set +e; command -v bash >/dev/null && exec bash -i; exec sh -i", terminal.Out)
	}
	command.Stdin, command.Terminal = terminal.In, terminal.Interactive
	if _, err := a.box.Exec(ctx, command); err != nil {
		return "", err
	}
	if err := a.box.Pull(ctx); err != nil {
		return "", err
	}
	if err := a.checkFolder(a.tree().Local); err != nil {
		return "", err
	}
	return a.editsSince(ctx, before)
}

// editsSince tells a person's edits from what builds wrote: it takes the source's own files that
// changed in the shell, and new files that look like source.
func (a *attempt) editsSince(ctx context.Context, before string) (string, error) {
	patched, err := a.bench.Source(ctx, a.recipe)
	if err != nil {
		return "", err
	}
	changes, err := patch.Diff(before, a.tree().Local)
	if err != nil || changes == "" {
		return "", err
	}
	names, err := patch.Touched(changes)
	if err != nil {
		return "", err
	}
	names = slices.DeleteFunc(names, func(name string) bool {
		return !fileutil.Exists(patched, name) && (fileutil.Exists(before, name) || !isWrittenByHand(a.tree().Local, name))
	})
	if len(names) == 0 {
		return "", nil
	}
	return patch.Diff(patched, a.tree().Local, names...)
}

// isWrittenByHand guesses from a new file's name, and from there being no template for it.
func isWrittenByHand(dir, name string) bool {
	generated := slices.ContainsFunc(strings.Split(name, "/"), buildsys.IsWorkFolder)
	stem := strings.TrimSuffix(name, filepath.Ext(name))
	has := func(name string) bool { return fileutil.Exists(dir, name) }
	templated := has(name+".in") || has(stem+".y") || has(stem+".l") || stem+".am" != name && has(stem+".am")
	return !generated && !templated && (sourceFile.MatchString(name) || buildsys.IsBuildFile(name) || filepath.Ext(name) == ".sh")
}
