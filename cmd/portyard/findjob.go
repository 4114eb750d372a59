package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/report"
	"github.com/portyard/portyard/protocol"
)

const latestRun = "latest"

// findRun takes a run's id, a unique start or end of it, or "latest" or "" for the newest run.
func findRun(cmd *cobra.Command, client *coordinator.Client, id string) (protocol.Run, error) {
	if id == latestRun {
		id = ""
	}
	return client.Run(cmd.Context(), id)
}

// addJobFlags adds the flags that choose among a package's jobs in one run.
func addJobFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.String("platform", "", "the job on this `distribution`, if the package has several")
	flags.String("target", "", "the job on this `machine`, qemu or native, if the package has several")
	flags.String("core", "", "the job on this `core`, if the package has several")
	commandLineOnly(flags, "platform", "target", "core")
}

// findJobs returns the jobs that the flags of addJobFlags choose: a package's, or all for an empty name.
func findJobs(cmd *cobra.Command, client *coordinator.Client, run protocol.Run, name string) ([]protocol.JobRecord, error) {
	platforms, err := parsePlatforms([]string{flagText(cmd, "platform")})
	if err != nil {
		return nil, err
	}
	targets, err := parseTargets([]string{flagText(cmd, "target")})
	if err != nil {
		return nil, err
	}
	jobs, err := client.Jobs(cmd.Context(), run.ID)
	if err != nil {
		return nil, err
	}
	named := jobsNamed(jobs, name)
	if len(named) == 0 {
		return nil, usageError("run %s has no package %q; `portyard status %[1]s` lists its packages", run.ID, name)
	}
	core := flagText(cmd, "core")
	chosen := slices.DeleteFunc(slices.Clone(named), func(job protocol.JobRecord) bool {
		return (len(platforms) > 0 && job.Platform != platforms[0]) || (len(targets) > 0 && job.Target != targets[0]) ||
			(core != "" && job.Core != core && job.WantCore != core)
	})
	if len(chosen) == 0 {
		return nil, usageError("no job matches; there are jobs on %s", places(named))
	}
	return chosen, nil
}

func jobsNamed(jobs []protocol.JobRecord, name string) []protocol.JobRecord {
	exact := slices.ContainsFunc(jobs, func(job protocol.JobRecord) bool { return job.Name == name })
	return slices.DeleteFunc(jobs, func(job protocol.JobRecord) bool {
		return name != "" && job.Name != name && (exact || !strings.EqualFold(job.Name, name))
	})
}

func places(jobs []protocol.JobRecord) string {
	var all []string
	for _, job := range jobs {
		all = append(all, report.Where(job))
	}
	slices.Sort(all)
	return strings.Join(slices.Compact(all), ", ")
}

// findJob returns the one job that RUN PKG and the flags of addJobFlags name.
func findJob(cmd *cobra.Command, client *coordinator.Client, runID, name string) (protocol.JobRecord, error) {
	run, err := findRun(cmd, client, runID)
	if err != nil {
		return protocol.JobRecord{}, err
	}
	jobs, err := findJobs(cmd, client, run, name)
	if err != nil {
		return protocol.JobRecord{}, err
	}
	if len(jobs) > 1 {
		return protocol.JobRecord{}, usageError("%s has jobs on %s: choose one with --platform, --target or --core", name, places(jobs))
	}
	return jobs[0], nil
}

// optionalArgument returns args[index], or "".
func optionalArgument(args []string, index int) string {
	if index < len(args) {
		return args[index]
	}
	return ""
}
