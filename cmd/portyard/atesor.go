package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/portyard/portyard/internal/base/fileutil"
	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/internal/base/usage"
	"github.com/portyard/portyard/internal/console"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/internal/sandbox/platform"
	"github.com/portyard/portyard/internal/source"
	"github.com/portyard/portyard/packagelists"
	"github.com/portyard/portyard/protocol"
)

// sharedWithAtesor are the flags of run that Atesor has too. The others work with --repo, unlisted.
var sharedWithAtesor = []string{"platform", "target", "max-attempts", "force", "package", "optimize", "emulate-cpu"}

// atesorCommand maps Atesor's command line onto Portyard's commands.
type atesorCommand struct {
	run  *runFlags
	wait *waitFlags

	repo, container                      string
	rebuild, setupOnly, probe, preflight bool
	cleanup, cleanImage, cleanWorkspace  bool
}

func addAtesorFlags(root *cobra.Command) {
	a := &atesorCommand{run: addRunFlags(root), wait: addWaitFlags(root)}
	flags := root.Flags()
	flags.VisitAll(func(flag *pflag.Flag) { flag.Hidden = !slices.Contains(sharedWithAtesor, flag.Name) })
	flags.StringVarP(&a.repo, "repo", "r", "", "port one repository by its `URL`, as Atesor does")
	flags.StringVar(&a.container, "container", "", "has no effect: each job gets a fresh container")
	flags.BoolVar(&a.rebuild, "rebuild", false, "build the sandbox image anew first")
	flags.BoolVar(&a.setupOnly, "setup-only", false, "same as portyard setup")
	flags.BoolVar(&a.probe, "probe", false, "same as portyard probe")
	flags.BoolVar(&a.preflight, "preflight", false, "check the board of the SSH settings")
	flags.BoolVar(&a.cleanup, "cleanup", false, "same as portyard clean")
	flags.BoolVar(&a.cleanImage, "clean-image", false, "same as portyard clean --images")
	flags.BoolVar(&a.cleanWorkspace, "clean-workspace", false, "ask, then delete the workspace's per-package files")
	commandLineOnly(flags, "repo", "container", "rebuild",
		"probe", "preflight", "setup-only", "cleanup", "clean-image", "clean-workspace")
	root.RunE = a.execute
}

func (a *atesorCommand) execute(cmd *cobra.Command, _ []string) error {
	a.run.options.RefreshImage = a.run.options.RefreshImage || a.rebuild
	settings, err := a.run.settings()
	if err != nil {
		return err
	}
	if a.container != "" || os.Getenv("ATESOR_CONTAINER") != "" {
		say(cmd, "The container's name has no effect: each job gets a fresh one. --image chooses what it starts from.")
	}
	hasRepo, native := cmd.Flags().Changed("repo"), slices.Contains(settings.Targets, protocol.TargetNative)
	switch {
	case a.probe && hasRepo:
		return usage.Errorf("--probe ports nothing: leave out --repo, or use --optimize")
	case a.cleanup || a.cleanImage || a.cleanWorkspace:
		return a.clean(cmd, settings)
	case a.preflight || (a.setupOnly && native):
		return setupFailure(a.wait.board.preflight(cmd, ""))
	case a.probe:
		probe := probeFlags{
			target: string(cmp.Or(settings.Targets...)), cpu: settings.Options.EmulateCPU,
			image: &imageFlags{platform: string(cmp.Or(settings.Platforms...))}, board: &a.wait.board,
		}
		return setupFailure(probe.run(cmd, nil))
	case a.setupOnly || (a.rebuild && !hasRepo):
		setup := setupFlags{image: settings.Options.Image, refresh: settings.Options.RefreshImage}
		for _, name := range settings.Platforms {
			setup.platforms = append(setup.platforms, string(name))
		}
		if len(setup.platforms) == 0 {
			setup.platforms = []string{string(platform.Default)}
		}
		return setupFailure(setup.run(cmd, nil))
	case hasRepo:
		return a.port(cmd, settings)
	case len(os.Args) == 1:
		return cmd.Help()
	default:
		return usage.Errorf("there is nothing to do: give a command such as `portyard run smoke`, or --repo URL")
	}
}

// atesorWebURL is what Atesor accepts.
var atesorWebURL = regexp.MustCompile(`^[A-Za-z0-9._~:/?#@!+,=%-]+$`)

func (a *atesorCommand) port(cmd *cobra.Command, settings protocol.RunSettings) error {
	url := strings.TrimSpace(a.repo)
	if strings.HasPrefix(strings.ToLower(url), "http") && !source.IsLocal(url) && !atesorWebURL.MatchString(url) {
		return errors.New("--repo: a URL may hold only letters, digits and ._~:/?#@!+,=%-")
	}
	pkg, err := packagelists.FromSource(url)
	if err == nil {
		err = source.Validate(pkg)
	}
	if err == nil && source.IsLocal(pkg.URL) {
		if _, missing := os.Stat(source.LocalPath(pkg.URL)); missing != nil {
			err = fmt.Errorf("%q is neither a URL nor a path that exists", url)
		}
	}
	if err != nil {
		return fmt.Errorf("--repo: %w", err)
	}
	if slices.Contains(settings.Targets, protocol.TargetNative) && global.server == "" {
		if _, err := a.wait.board.config(cmd, ""); err != nil {
			return setupFailure(err)
		}
	}
	settings.Name = pkg.Name
	return startRun(cmd, a.wait, protocol.Submission{RunSettings: settings, Packages: []protocol.Package{pkg}})
}

// setupFailure gives bad settings the exit code that they have in Atesor.
func setupFailure(err error) error {
	if usage.Is(err) {
		return &exitError{exitFailed, err}
	}
	return err
}

func (a *atesorCommand) clean(cmd *cobra.Command, settings protocol.RunSettings) (err error) {
	if a.cleanImage {
		chosen := cmp.Or(cmp.Or(settings.Platforms...), platform.Default)
		err = cleanSandboxes(cmd, sandbox.Cleaning{Images: true, Platform: chosen})
	} else if a.cleanup {
		err = cleanSandboxes(cmd, sandbox.Cleaning{})
	}
	if err == nil && a.cleanWorkspace {
		err = cleanWorkspace(cmd, cmp.Or(settings.Targets...))
	}
	return setupFailure(err)
}

func cleanWorkspace(cmd *cobra.Command, target protocol.Target) error {
	state, err := stateHome()
	if err != nil {
		return err
	}
	var folders []string
	for _, name := range []string{"repos", "output", "logs", "packages"} {
		folder := filepath.Join(state.Workspace(target), name)
		if files, bytes := fileutil.Size(folder); files > 0 {
			say(cmd, "%s: %s, %.1f MiB", folder, plain.Count(files, "file"), float64(bytes)/(1<<20))
			folders = append(folders, folder)
		}
	}
	if len(folders) == 0 {
		say(cmd, "The workspace is empty.")
		return nil
	}
	say(cmd, "Delete these? Runs and recipes stay, and `portyard fetch` writes a run's files again. [y/N]")
	answer, err := console.ReadAnswer(cmd.Context(), cmd.InOrStdin())
	if err != nil {
		return err
	}
	if !slices.Contains([]string{"y", "yes"}, strings.ToLower(answer)) {
		say(cmd, "Nothing was deleted.")
		return nil
	}
	for _, folder := range folders {
		err = errors.Join(err, os.RemoveAll(folder))
	}
	return err
}
