package main

import (
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/portyard/portyard/internal/base/usage"
	"github.com/portyard/portyard/internal/local"
	"github.com/portyard/portyard/packagelists"
	"github.com/portyard/portyard/protocol"
)

func newRunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run LIST|SOURCE...",
		Short: "Port packages to riscv64, and wait for the results",
		Long: "Port packages to riscv64, and wait for the results. A LIST is a file or a bundled name such as smoke.\n" +
			"A SOURCE is a git URL, an archive, a folder, or debian:SUITE/NAME.\n\n" +
			"It exits 0 if every job passes and 1 if not, 3 for a single unverified port, 2 for a usage error\n" +
			"or a zip that could not be written, and 130 when interrupted.",
		Example: `  portyard run smoke
  portyard run https://github.com/madler/zlib --package
  portyard run lists/nightly.json --platform debian,alpine --only jq --json
  portyard run --resume`,
	}
	flags, wait := addRunFlags(cmd), addWaitFlags(cmd)
	resume := cmd.Flags().String("resume", "", "finish an interrupted `run` instead of starting one")
	cmd.Flags().Lookup("resume").NoOptDefVal = latestRun
	cmd.Args = func(cmd *cobra.Command, args []string) error { return checkRunArguments(cmd, args, *resume) }
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *resume != "" {
			wait.zip = flags.options.Package
			return resumeRun(cmd, wait, append(args, *resume)[0])
		}
		submission, err := flags.submission(cmd, args)
		if err != nil {
			return err
		}
		return startRun(cmd, wait, submission)
	}
	return cmd
}

// checkRunArguments runs before variables set any flag, so Changed means the command line.
func checkRunArguments(cmd *cobra.Command, args []string, resume string) error {
	switch {
	case resume == "" && len(args) == 0:
		return usage.Errorf("name a list or a source to port, as in `portyard run smoke` or `portyard run ./my-project`")
	case resume == "":
		return nil
	case len(args) > 1 || (len(args) == 1 && resume != latestRun):
		return usage.Errorf("--resume takes one run; `portyard runs` lists them")
	}
	var problem error
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if flag.Changed && !slices.Contains([]string{"resume", "workers", "detach", "package", "allow-emulated"}, flag.Name) {
			problem = usage.Errorf("a resumed run keeps its settings, so --%s has no effect: drop it, or use `portyard retry`", flag.Name)
		}
	})
	return problem
}

// submission turns the flags and the LIST|SOURCE arguments into a request for a run.
func (f *runFlags) submission(cmd *cobra.Command, args []string) (protocol.Submission, error) {
	settings, err := f.settings()
	if err != nil {
		return protocol.Submission{}, err
	}
	list, err := packagelists.Load(args...)
	if err != nil {
		return protocol.Submission{}, usage.Mark(err)
	}
	for _, problem := range list.Problems {
		say(cmd, "%s", problem)
	}
	packages, err := f.filter.Apply(list.Packages)
	settings.Name, settings.List = list.Name, list.Path
	return protocol.Submission{RunSettings: settings, Packages: packages}, usage.Mark(err)
}

func startRun(cmd *cobra.Command, wait *waitFlags, submission protocol.Submission) error {
	return wait.withFleet(cmd, append(submission.Targets, submission.Options.TestOn), func(fleet *local.Fleet) (protocol.Run, error) {
		adoptAtesorHomes(cmd, fleet.Client)
		// The id is made here, as it carries the submitter's local time.
		submission.ID, submission.Attached = protocol.NewRunID(time.Now(), submission.Name), fleet.Embedded
		return fleet.Client.Submit(cmd.Context(), submission)
	})
}

// resumeRun leaves it to the coordinator to choose which run "latest" means.
func resumeRun(cmd *cobra.Command, wait *waitFlags, id string) error {
	return wait.withFleet(cmd, nil, func(fleet *local.Fleet) (protocol.Run, error) {
		run, err := fleet.Client.Resume(cmd.Context(), runID(id))
		if err == nil && run.Ended() {
			say(cmd, "Run %s has ended already. `portyard retry` tries its failures again.", run.ID)
			wait.detach = false
		}
		return run, err
	})
}
