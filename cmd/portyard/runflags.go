package main

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/portyard/portyard/internal/base/usage"
	"github.com/portyard/portyard/internal/sandbox/platform"
	"github.com/portyard/portyard/packagelists"
	"github.com/portyard/portyard/protocol"
)

// runFlags are the flags that say what a run ports, and how.
type runFlags struct {
	platforms, targets []string
	filter             packagelists.Filter
	options            protocol.Options
	deadline           moment
	boardsAfterQEMU    bool
	everyCore          bool
}

func addRunFlags(cmd *cobra.Command) *runFlags {
	var f runFlags
	flags, options := cmd.Flags(), &f.options
	flags.StringSliceVar(&f.platforms, "platform", nil, "`distributions` to port to: debian (the default; also ubuntu), alpine")
	flags.StringSliceVar(&f.targets, "target", nil, "`machines` to build on: qemu (the default), native")
	flags.StringSliceVar(&f.filter.Only, "only", nil, "port only the packages of these `names`")
	flags.StringSliceVar(&f.filter.Groups, "group", nil, "port only these `groups` of the list")
	flags.StringSliceVar(&f.filter.Tags, "tag", nil, "port only packages with one of these `tags`")
	flags.StringSliceVar(&f.filter.Langs, "lang", nil, "port only packages in these `languages`")
	flags.IntVarP(&options.MaxAttempts, "max-attempts", "m", 0, "most LLM repairs for one job (default: the list's, else 5)")
	flags.Var((*seconds)(&options.TimeoutSeconds), "timeout", "time limit of one job (default: the list's, else 1h)")
	flags.Var((*seconds)(&options.TestTimeoutSeconds), "test-timeout", "time limit of a package's own tests (default: 10m)")
	flags.Var(&f.deadline, "deadline", "stop the jobs that have not ended by then: 6h, an RFC 3339 time or seconds since 1970")
	flags.StringVar(&options.ISA, "isa", "", "baseline `ISA` that programs must load on (default: rv64gc)")
	flags.StringVar(&options.Image, "image", "", "build in this riscv64 `image` of your own")
	flags.BoolVar(&options.RefreshImage, "refresh-image", false, "build the sandbox image anew first")
	flags.StringVar(&options.Node, "node", "", "build only on the node of this `name`")
	flags.StringVar(&options.Core, "core", "", "build only on boards with this `core`, such as sifive-u74")
	flags.BoolVar(&f.everyCore, "every-core", false, "make one native job for each kind of core in the fleet")
	flags.BoolVar(&f.boardsAfterQEMU, "boards-after-qemu", false, "give boards only the packages that pass on QEMU in this run")
	flags.StringVar((*string)(&options.TestOn), "test-on", "", "with native, a QEMU node builds and a board runs the tests (`target`)")
	flags.BoolVar(&options.Force, "force", false, "ignore results and recipes in the cache")
	flags.BoolVar(&options.Package, "package", false, "write a zip of each build")
	flags.BoolVar(&options.Optimize, "optimize", false, "look for a faster build after a port passes")
	flags.Var((*seconds)(&options.OptimizeBudgetSeconds), "optimize-budget", "time limit of --optimize for one job (default: 1h)")
	flags.StringVar(&options.EmulateCPU, "emulate-cpu", "", "QEMU CPU `model` for --optimize")
	flags.BoolVar(&options.RequireTests, "require-tests", false, "fail a port whose own tests fail")
	flags.BoolVar(&options.NoTests, "no-tests", false, "do not run packages' own tests")
	flags.StringVar(&options.Compare, "compare", "", "`when` to compare with an amd64 build: auto (the default), always, never")
	flags.BoolVar(&options.NoLLM, "no-llm", false, "repair with rules alone")
	flags.BoolVar(&options.NoRepair, "no-repair", false, "build with the known recipe, and fail if that needs a new repair")
	flags.BoolVar(&options.NoAccel, "no-accel", false, "emulate everything, compilers too")
	flags.StringVar(&options.Model, "model", "", "`model` that repairs (default: the node's)")
	flags.Float64Var(&options.JobBudgetUSD, "job-budget", 0, "most `USD` that one job may spend on models")
	flags.Float64Var(&options.RunBudgetUSD, "run-budget", 0, "most `USD` that the run may spend on models")
	flags.IntVar(&options.JobBudgetTokens, "job-tokens", 0, "most tokens that one job may spend")
	flags.IntVar(&options.RunBudgetTokens, "run-tokens", 0, "most tokens that the run may spend")
	// A submitter's environment must not override the node's own choice of model.
	commandLineOnly(flags, "model")
	return &f
}

// settings checks the flags and returns them as a run's settings, without its name and list.
func (f *runFlags) settings() (protocol.RunSettings, error) {
	settings := protocol.RunSettings{Options: f.options, Deadline: f.deadline.Time, BoardsAfterQEMU: f.boardsAfterQEMU, EveryCore: f.everyCore}
	settings.Options.NoLLM = f.options.NoLLM || f.options.NoRepair
	settings.Options.ISA = strings.ToLower(settings.Options.ISA)
	settings.Options.Compare = strings.ToLower(settings.Options.Compare)
	settings.Options.TestOn = protocol.Target(strings.ToLower(string(settings.Options.TestOn)))
	var err error
	if settings.Platforms, err = parsePlatforms(f.platforms); err != nil {
		return settings, err
	}
	if settings.Targets, err = parseTargets(f.targets); err != nil {
		return settings, err
	}
	return settings, usage.Mark(settings.Options.Check())
}

func parsePlatforms(names []string) ([]protocol.Platform, error) {
	var platforms []protocol.Platform
	for _, name := range names {
		name = strings.ToLower(strings.TrimSpace(name))
		if name == "" || name == "auto" {
			continue
		}
		profile, err := platform.Lookup(name)
		if err != nil {
			return nil, usage.Mark(err)
		}
		if !slices.Contains(platforms, profile.Name) {
			platforms = append(platforms, profile.Name)
		}
	}
	return platforms, nil
}

func parseTargets(names []string) ([]protocol.Target, error) {
	var targets []protocol.Target
	for _, name := range names {
		switch target := protocol.Target(strings.ToLower(strings.TrimSpace(name))); {
		case target == "" || slices.Contains(targets, target):
		case target == protocol.TargetQEMU || target == protocol.TargetNative:
			targets = append(targets, target)
		default:
			return nil, usage.Errorf("unknown target %q: choose qemu or native", name)
		}
	}
	return targets, nil
}

// placeMatcher returns a test for being among some platforms and targets. An empty list allows all.
func placeMatcher(platformNames, targetNames []string) (func(protocol.Platform, protocol.Target) bool, error) {
	platforms, platformErr := parsePlatforms(platformNames)
	targets, targetErr := parseTargets(targetNames)
	return func(distribution protocol.Platform, target protocol.Target) bool {
		return (len(platforms) == 0 || slices.Contains(platforms, distribution)) &&
			(len(targets) == 0 || slices.Contains(targets, target))
	}, cmp.Or(platformErr, targetErr)
}
