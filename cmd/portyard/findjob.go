package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/base/usage"
	"github.com/portyard/portyard/internal/report"
	"github.com/portyard/portyard/protocol"
)

const latestRun = "latest"

// runID turns a RUN argument into what the coordinator takes: an id, a unique start or end of one, or "" for the newest.
func runID(argument string) string {
	if argument == latestRun {
		return ""
	}
	return argument
}

// meantRun returns the run that a RUN argument names. Without one it takes the latest that is no proof of a
// shell's edits, and says which that is.
func meantRun(cmd *cobra.Command, client *coordinator.Client, argument string) (protocol.Run, error) {
	run, err := client.Run(cmd.Context(), runID(argument))
	if err != nil || argument != "" {
		return run, err
	}
	if run.Kind == protocol.KindShell {
		runs, err := client.Runs(cmd.Context())
		if err != nil {
			return run, err
		}
		if at := slices.IndexFunc(runs, func(other protocol.Run) bool { return other.Kind == "" && !other.Health }); at >= 0 {
			say(cmd, "Taking run %s, the latest before `shell --save`. Its own run is %s.", runs[at].ID, run.ID)
			return runs[at], nil
		}
	}
	say(cmd, "Taking run %s, the latest.", run.ID)
	return run, nil
}

// jobFlags choose among a package's jobs in one run.
type jobFlags struct{ platform, target, core string }

func (f *jobFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.platform, "platform", "", "the job on this `distribution`, if the package has several")
	flags.StringVar(&f.target, "target", "", "the job on this `machine`, qemu or native, if the package has several")
	flags.StringVar(&f.core, "core", "", "the job on this `core`, if the package has several")
	commandLineOnly(flags, "platform", "target", "core")
}

// findJobs returns the jobs that the flags choose: a package's, or all for an empty name.
func (f *jobFlags) findJobs(cmd *cobra.Command, client *coordinator.Client, run protocol.Run, name string) ([]protocol.JobRecord, error) {
	matches, err := placeMatcher([]string{f.platform}, []string{f.target})
	if err != nil {
		return nil, err
	}
	jobs, err := client.Jobs(cmd.Context(), run.ID)
	if err != nil {
		return nil, err
	}
	exact := slices.ContainsFunc(jobs, func(job protocol.JobRecord) bool { return job.Name == name })
	named := slices.DeleteFunc(jobs, func(job protocol.JobRecord) bool {
		return name != "" && job.Name != name && (exact || !strings.EqualFold(job.Name, name))
	})
	if len(named) == 0 {
		return nil, usage.Errorf("run %s has no package %q; `portyard status %[1]s` lists its packages", run.ID, name)
	}
	chosen := slices.DeleteFunc(slices.Clone(named), func(job protocol.JobRecord) bool {
		return !matches(job.Platform, job.Target) || (f.core != "" && job.Core != f.core && job.WantCore != f.core)
	})
	if len(chosen) == 0 {
		return nil, usage.Errorf("no job matches; there are jobs on %s", jobPlaces(named))
	}
	return chosen, nil
}

func jobPlaces(jobs []protocol.JobRecord) string {
	var all []string
	for _, job := range jobs {
		all = append(all, report.Where(job))
	}
	slices.Sort(all)
	return strings.Join(slices.Compact(all), ", ")
}

// findJob returns the one job that RUN PKG and the flags name.
func (f *jobFlags) findJob(cmd *cobra.Command, client *coordinator.Client, id, name string) (protocol.JobRecord, error) {
	run, err := client.Run(cmd.Context(), runID(id))
	if err != nil {
		return protocol.JobRecord{}, err
	}
	jobs, err := f.findJobs(cmd, client, run, name)
	if err != nil {
		return protocol.JobRecord{}, err
	}
	if len(jobs) > 1 {
		return protocol.JobRecord{}, usage.Errorf("%s has jobs on %s: choose one with --platform, --target or --core", name, jobPlaces(jobs))
	}
	return jobs[0], nil
}
