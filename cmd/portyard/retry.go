package main

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/internal/base/usage"
	"github.com/portyard/portyard/internal/local"
	"github.com/portyard/portyard/packagelists"
	"github.com/portyard/portyard/protocol"
)

func newRetryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "retry [RUN]",
		Short: "Try again what did not pass",
		Long: "Try again what did not pass in a run, by default the latest, at each source's current revision. The run keeps\n" +
			"its id and its earlier tries. Flags of run replace the job's settings; --platform and --target say where to try.",
		Example: `  portyard retry
  portyard retry --cause timeout --timeout 4h
  portyard retry ab12 --only zstd --same-revision --model gpt-5 --job-budget 2
  portyard retry --cause emulator --target native`,
		Args: cobra.MaximumNArgs(1),
	}
	flags, wait := addRunFlags(cmd), addWaitFlags(cmd)
	causes := cmd.Flags().StringSlice("cause", nil, "retry only these `causes`, or all that are blamed on: package, request, emulator, infrastructure")
	sameRevision := cmd.Flags().Bool("same-revision", false, "build the revision that failed, not the source's current one")
	// A default for new runs must not send a retry somewhere else.
	commandLineOnly(cmd.Flags(), "platform", "target", "cause", "deadline", "every-core", "boards-after-qemu", "test-on")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		settings, err := flags.settings()
		if err != nil {
			return err
		}
		wait.zip = settings.Options.Package
		retry := protocol.Retry{
			Run: strings.Join(args, ""), SameRevision: *sameRevision, Options: settings.Options, Platforms: settings.Platforms, Targets: settings.Targets,
			Deadline: settings.Deadline, BoardsAfterQEMU: settings.BoardsAfterQEMU,
		}
		if settings.Options.TestOn != "" {
			retry.Targets = []protocol.Target{protocol.TargetNative}
		}
		if settings.EveryCore {
			return usage.Errorf("--every-core shapes a new run: retry on one kind of board with --target native --core CORE")
		}
		return wait.withFleet(cmd, retry.Targets, func(fleet *local.Fleet) (protocol.Run, error) {
			retry.Attached = fleet.Embedded
			return reopenJobs(cmd, fleet.Client, wait, retry, flags.filter, *causes)
		})
	}
	return cmd
}

func reopenJobs(
	cmd *cobra.Command, client *coordinator.Client, wait *waitFlags, retry protocol.Retry, filter packagelists.Filter, causes []string,
) (protocol.Run, error) {
	run, err := meantRun(cmd, client, retry.Run)
	if err != nil {
		return run, err
	}
	retry.Run = run.ID
	if retry.Names, err = namesToRetry(cmd, client, run, filter); err != nil {
		return run, err
	}
	if retry.Causes, err = causesToRetry(cmd, client, run, causes); err != nil {
		return run, err
	}
	run, reopened, err := client.Retry(cmd.Context(), retry)
	switch {
	case err != nil:
		return run, err
	case len(reopened) > 0:
		say(cmd, "Trying %s again.", plain.Count(len(reopened), "job"))
	case run.State == protocol.RunInterrupted:
		return run, usage.Errorf("run %s was interrupted before anything that fits had failed: finish it with `portyard run --resume %[1]s`", run.ID)
	default:
		say(cmd, "Nothing to retry in run %s.", run.ID)
		wait.detach = wait.detach && !run.Ended()
	}
	return run, nil
}

// namesToRetry applies the flags that choose packages to the run's own list.
func namesToRetry(cmd *cobra.Command, client *coordinator.Client, run protocol.Run, filter packagelists.Filter) ([]string, error) {
	if len(filter.Only)+len(filter.Groups)+len(filter.Tags)+len(filter.Langs) == 0 {
		return nil, nil
	}
	manifest, err := client.Manifest(cmd.Context(), run.ID)
	if err != nil {
		return nil, err
	}
	var packages []protocol.Package
	for _, job := range manifest.Jobs {
		packages = append(packages, job.Package)
	}
	packages, err = filter.Apply(packages)
	if err != nil {
		return nil, usage.Errorf("run %s: %w", run.ID, err)
	}
	var names []string
	for _, pkg := range packages {
		names = append(names, pkg.Name)
	}
	return slices.Compact(slices.Sorted(slices.Values(names))), nil
}

// causesToRetry expands a party to blame into the run's causes, and says so if one matches no job.
func causesToRetry(cmd *cobra.Command, client *coordinator.Client, run protocol.Run, wanted []string) ([]protocol.Cause, error) {
	if len(wanted) == 0 {
		return nil, nil
	}
	jobs, err := client.Jobs(cmd.Context(), run.ID)
	if err != nil {
		return nil, err
	}
	var present []string
	for _, job := range jobs {
		if job.Cause != "" && !slices.Contains(present, string(job.Cause)) {
			present = append(present, string(job.Cause))
		}
	}
	var causes []protocol.Cause
	for _, name := range wanted {
		name = strings.ToLower(strings.TrimSpace(name))
		before := len(causes)
		for _, text := range present {
			if cause := protocol.Cause(text); text == name || (name != "" && string(cause.Blame()) == name) {
				causes = append(causes, cause)
			}
		}
		if len(causes) == before {
			say(cmd, "No job ended with %q. The run's causes are: %s.", name, cmp.Or(strings.Join(present, ", "), "none"))
			// An empty list would mean every cause.
			causes = append(causes, protocol.Cause(name))
		}
	}
	return causes, nil
}
