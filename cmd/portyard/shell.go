package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	agentnode "github.com/portyard/portyard/agent-node"
	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/home"
	"github.com/portyard/portyard/internal/port"
	"github.com/portyard/portyard/internal/port/llm"
	"github.com/portyard/portyard/internal/port/patch"
	"github.com/portyard/portyard/internal/port/workbench"
	"github.com/portyard/portyard/protocol"
)

type shellFlags struct {
	jobFlags
	save    bool
	message string
}

func newShellCommand() *cobra.Command {
	var f shellFlags
	cmd := &cobra.Command{
		Use:   "shell RUN PKG",
		Short: "Open a sandbox at a port's failing step",
		Long: "Build a port's recipe on this machine as far as it goes, and open a shell in its sandbox.\n" +
			"With --save, your edits to the source become a patch of the recipe, and the port is run again.",
		Example: "  portyard shell latest zlib\n  portyard shell latest zlib --save --message 'Use the generic CRC on riscv64'",
		Args:    cobra.ExactArgs(2),
		RunE:    f.run,
	}
	f.addTo(cmd)
	cmd.Flags().BoolVar(&f.save, "save", false, "turn your edits into a patch, and port again with it")
	cmd.Flags().StringVarP(&f.message, "message", "m", "Fix the build on riscv64", "the patch's `title`")
	commandLineOnly(cmd.Flags(), "message")
	return cmd
}

func (f *shellFlags) run(cmd *cobra.Command, args []string) error {
	job, failure, err := f.jobForShell(cmd, args[0], args[1])
	if err != nil {
		return err
	}
	state, err := stateHome()
	if err != nil {
		return err
	}
	diff, err := editInSandbox(cmd, state, job)
	switch {
	case err != nil:
		return err
	case diff == "":
		say(cmd, "No source file was changed.")
		return nil
	}
	kept, err := keepEdits(cmd, state, job, diff)
	if err != nil {
		return err
	}
	if !f.save {
		say(cmd, "Your edits are in %s. Without --save they are not part of the recipe.", kept)
		return nil
	}
	say(cmd, "Your edits are in %s. Porting again with them: if that passes, later runs use them too.", kept)
	fix := protocol.Patch{Title: f.message, Diff: diff, Origin: protocol.OriginPerson, Reason: "Edited in the sandbox.", Home: protocol.PatchInCache}
	if failure != nil {
		fix.Error = failure.Message
	}
	pkg, pinned := job.Package, pinnedPackage(job.Package.Name, job.Source)
	if stale, found := staleHandFix(pkg.Recipe, diff); found {
		fix.Replaces, fix.Error = stale.ID(), stale.Error
		say(cmd, "They replace the hand fix %q, which `portyard cache history` keeps.", stale.Title)
	}
	pkg.Ref, pkg.SHA256, pkg.Patches = pinned.Ref, pinned.SHA256, append(slices.Clone(pkg.Patches), fix)
	job.Options.Force = true
	return startRun(cmd, &waitFlags{}, protocol.Submission{
		RunSettings: protocol.RunSettings{
			Kind: protocol.KindShell, Name: "shell-" + pkg.Name, DependsFrom: pkg.DependsFrom(job.Run),
			Platforms: []protocol.Platform{job.Platform}, Targets: []protocol.Target{job.Target}, Options: job.Options,
		},
		Packages: []protocol.Package{pkg},
	})
}

// staleHandFix returns the first hand fix that does not apply, and all of whose files the diff changes.
func staleHandFix(recipe *protocol.Recipe, diff string) (protocol.Patch, bool) {
	if recipe == nil {
		return protocol.Patch{}, false
	}
	edited, _ := patch.Touched(diff) // keepEdits has read it
	for _, fix := range recipe.Patches {
		names, _ := patch.Touched(fix.Diff)
		if fix.IsHandFix() && fix.Fit == protocol.FitFailed &&
			!slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(edited, name) }) {
			return fix, true
		}
	}
	return protocol.Patch{}, false
}

// refusePinned says before any editing that a fix could not be stored.
func refusePinned(ctx context.Context, client *coordinator.Client, job protocol.Job) error {
	entries, err := client.CacheEntries(ctx)
	for _, entry := range entries {
		if entry.Pinned && entry.Project == job.Source.Project && entry.Platform == job.Platform && entry.Target == job.Target {
			return fmt.Errorf("the recipe of %s is pinned, so no fix can be saved: run `portyard cache unpin %s` first", placeOf(entry), entry.Name)
		}
	}
	return err
}

// jobForShell returns the job with the recipe that it ended on, and its failure.
func (f *shellFlags) jobForShell(cmd *cobra.Command, id, name string) (protocol.Job, *protocol.Failure, error) {
	fleet, err := openFleet(cmd)
	if err != nil {
		return protocol.Job{}, nil, err
	}
	defer fleet.Close()
	record, err := f.findJob(cmd, fleet.Client, id, name)
	if err != nil {
		return protocol.Job{}, nil, err
	}
	result, err := fleet.Client.Result(cmd.Context(), record)
	if err != nil {
		return protocol.Job{}, nil, err
	}
	if result.Source.Revision == "" {
		return protocol.Job{}, nil, fmt.Errorf("%s has no source to open in run %s: see `portyard status %[2]s`", name, record.Run)
	}
	manifest, err := fleet.Client.Manifest(cmd.Context(), record.Run)
	if err != nil {
		return protocol.Job{}, nil, err
	}
	spec := manifest.Jobs[record.Index]
	job := protocol.Job{
		Version: protocol.Version, ID: record.ID, Run: record.Run, Package: spec.Package, Source: result.Source,
		Platform: record.Platform, Target: record.Target, Options: spec.Options,
	}
	job.Package.Recipe = result.Recipe
	if len(job.Package.Depends) > 0 {
		if job.Supplies, err = fleet.Client.Supplies(cmd.Context(), record); err != nil {
			return protocol.Job{}, nil, err
		}
	}
	if f.save {
		err = refusePinned(cmd.Context(), fleet.Client, job)
	}
	return job, result.Failure, err
}

func editInSandbox(cmd *cobra.Command, state home.Home, job protocol.Job) (string, error) {
	if job.Target == protocol.TargetNative {
		say(cmd, "The job ran on a board. This shell is an emulated sandbox on this machine.")
	}
	// A name of its own keeps another command's sweep away from this container.
	node := agentnode.Config{Home: state.Root, Name: fmt.Sprint("shell-", os.Getpid()), Slots: 1, Settings: global.env}
	sandboxes, err := agentnode.Sandboxes(cmd.Context(), node)
	if err != nil {
		return "", err
	}
	defer sandboxes.Close()
	if err := global.env.LLMErr; err != nil {
		return "", err
	}
	porter := port.New(port.Config{
		Sandboxes: sandboxes, Target: protocol.TargetQEMU, LLM: llm.New(global.env.LLM), Sources: global.env.Sources,
	})
	dir, err := os.MkdirTemp(state.Temp(), "shell-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	return porter.Shell(cmd.Context(), job, shellSession{cmd, dir}, workbench.Terminal{
		In: cmd.InOrStdin(), Out: cmd.OutOrStdout(), Interactive: term.IsTerminal(int(os.Stdin.Fd())) && stdout(cmd).Terminal,
	})
}

// keepEdits writes the diff where it outlives the sandbox.
func keepEdits(cmd *cobra.Command, state home.Home, job protocol.Job, diff string) (string, error) {
	names, err := patch.Touched(diff)
	if err != nil {
		return "", err
	}
	say(cmd, "Changed: %s", strings.Join(names, ", "))
	path := filepath.Join(state.Run(job.Run), "workspace", job.Package.Name+time.Now().Format("-edits-20060102-150405.patch"))
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return "", err
	}
	return path, os.WriteFile(path, []byte(diff), 0o644)
}

// shellSession is the port.Session of a shell. It logs to stderr, and stores and looks up nothing in the fleet.
type shellSession struct {
	cmd *cobra.Command
	dir string
}

func (s shellSession) Dir() string { return s.dir }

func (s shellSession) Log() io.Writer { return s.cmd.ErrOrStderr() }

func (shellSession) Event(protocol.Event) {}

// Download connects only for as long as it takes, so that an idle shell does not hold the store.
func (s shellSession) Download(ctx context.Context, object protocol.Object, path string) error {
	return useClient(s.cmd, func(client *coordinator.Client) error {
		file, err := os.Create(path)
		if err != nil {
			return err
		}
		return errors.Join(copyObject(ctx, client, object, file), file.Close())
	})
}

func (shellSession) Checkpoint(context.Context, protocol.Checkpoint) error { return nil }

func (shellSession) Fixes(context.Context, string) ([]protocol.Fix, error) { return nil, nil }

func (shellSession) Spend(_ context.Context, usage protocol.Usage) (protocol.Usage, error) {
	return usage, nil
}
