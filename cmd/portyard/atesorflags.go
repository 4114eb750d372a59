package main

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/portyard/portyard/internal/source"
	"github.com/portyard/portyard/packagelists"
	"github.com/portyard/portyard/protocol"
)

// atesorActions are the flags of Atesor's that do something other than port.
var atesorActions = []string{"probe", "preflight", "setup-only", "cleanup", "clean-image", "clean-workspace"}

// sharedWithAtesor are the flags of run that Atesor has too. The others work with --repo, unlisted.
var sharedWithAtesor = []string{"platform", "target", "max-attempts", "force", "package", "optimize", "emulate-cpu"}

// atesorCommand maps Atesor's command line onto Portyard's commands.
type atesorCommand struct {
	run  *runFlags
	wait *waitFlags
}

func addAtesorFlags(root *cobra.Command) {
	atesor := atesorCommand{addRunFlags(root), addWaitFlags(root)}
	flags := root.Flags()
	flags.VisitAll(func(flag *pflag.Flag) { flag.Hidden = !slices.Contains(sharedWithAtesor, flag.Name) })
	flags.StringP("repo", "r", "", "port one repository by its `URL`, as Atesor does")
	flags.String("container", "", "has no effect: each job gets a fresh container")
	flags.Bool("rebuild", false, "build the sandbox image anew first")
	flags.Bool("setup-only", false, "same as portyard setup")
	flags.Bool("probe", false, "same as portyard probe")
	flags.Bool("preflight", false, "check the board of the SSH settings")
	flags.Bool("cleanup", false, "same as portyard clean")
	flags.Bool("clean-image", false, "same as portyard clean --images")
	flags.Bool("clean-workspace", false, "ask, then delete the workspace's per-package files")
	commandLineOnly(flags, append([]string{"repo", "container", "rebuild"}, atesorActions...)...)
	root.RunE = atesor.execute
}

func (a atesorCommand) execute(cmd *cobra.Command, _ []string) error {
	a.run.options.RefreshImage = a.run.options.RefreshImage || flagIsOn(cmd, "rebuild")
	settings, err := a.run.settings()
	if err != nil {
		return err
	}
	if flagText(cmd, "container") != "" || os.Getenv("ATESOR_CONTAINER") != "" {
		say(cmd, "The container's name has no effect: each job gets a fresh one. --image chooses what it starts from.")
	}
	on := func(name string) bool { return flagIsOn(cmd, name) }
	hasRepo, native := cmd.Flags().Changed("repo"), slices.Contains(settings.Targets, protocol.TargetNative)
	switch {
	case on("probe") && hasRepo:
		return usageError("--probe ports nothing: leave out --repo, or use --optimize")
	case on("cleanup") || on("clean-image") || on("clean-workspace"):
		return cleanAsAtesor(cmd, settings)
	case on("preflight") || (on("setup-only") && native):
		return setupFailure(boardPreflight(cmd))
	case on("probe"):
		return setupFailure(probeMachine(cmd, probeOptions{firstOf(settings.Targets), firstOf(settings.Platforms), settings.Options.EmulateCPU}))
	case on("setup-only") || (on("rebuild") && !hasRepo):
		args := []string{fmt.Sprintf("--refresh-image=%t", settings.Options.RefreshImage), "--image=" + settings.Options.Image}
		for _, name := range settings.Platforms {
			args = append(args, "--platform="+string(name))
		}
		return setupFailure(runCommand(cmd, "setup", args...))
	case hasRepo:
		return a.port(cmd, settings)
	case len(os.Args) == 1:
		return cmd.Help()
	default:
		return usageError("there is nothing to do: give a command such as `portyard run smoke`, or --repo URL")
	}
}

// atesorWebURL is what Atesor accepts.
var atesorWebURL = regexp.MustCompile(`^[A-Za-z0-9._~:/?#@!+,=%-]+$`)

func (a atesorCommand) port(cmd *cobra.Command, settings protocol.RunSettings) error {
	url := strings.TrimSpace(flagText(cmd, "repo"))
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
	if slices.Contains(settings.Targets, protocol.TargetNative) && flagText(cmd, "server") == "" {
		if _, err := boardConfig(cmd, ""); err != nil {
			return setupFailure(err)
		}
	}
	settings.Name = pkg.Name
	return startRun(cmd, a.wait, protocol.Submission{RunSettings: settings, Packages: []protocol.Package{pkg}})
}

// setupFailure gives bad settings the exit code that they have in Atesor.
func setupFailure(err error) error {
	if exit, coded := errors.AsType[*exitError](err); coded && exit.code == exitUsage {
		return &exitError{exitFailed, exit.err}
	}
	return err
}

func firstOf[T ~string](values []T) string {
	if len(values) == 0 {
		return ""
	}
	return string(values[0])
}

// runCommand runs one of root's commands with the given flags. The persistent flags carry over.
func runCommand(root *cobra.Command, name string, args ...string) error {
	cmd, _, err := root.Find([]string{name})
	if err != nil {
		return err
	}
	if err := cmd.ParseFlags(args); err != nil {
		return err
	}
	cmd.SetContext(root.Context())
	return cmd.RunE(cmd, nil)
}
