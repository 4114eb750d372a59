package main

import (
	"cmp"
	"errors"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/portyard/portyard/internal/base/usage"
	"github.com/portyard/portyard/internal/home"
	"github.com/portyard/portyard/internal/settings"
)

// global holds the flags that every command takes, and the settings that prepare reads from the environment.
var global struct {
	home, server, credentials string
	json, verbose             bool
	env                       *settings.Settings
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "portyard",
		Short: "Port software to RISC-V in bulk",
		Long: "Portyard builds each package of a list for riscv64, repairs what breaks, proves the result,\n" +
			"and keeps a recipe that anyone can replay. The flags before a command, such as --repo, are Atesor's.",
		Example: `  portyard run smoke
  portyard run ./my-project --package
  portyard status
  portyard --repo https://github.com/madler/zlib`,
		Version:           release(),
		SilenceUsage:      true,
		SilenceErrors:     true,
		PersistentPreRunE: prepare,
	}
	root.SetVersionTemplate("portyard {{.Version}}\n")
	addAtesorFlags(root)
	flags := root.PersistentFlags()
	flags.StringVar(&global.home, "home", "", "state `folder` (default: $PORTYARD_HOME, else the XDG data folder)")
	flags.StringVar(&global.server, "server", "", "`URL` of a fleet's coordinator (default: work in this process)")
	flags.StringVar(&global.credentials, "credentials", "", "credentials `file` for --server")
	flags.BoolVar(&global.json, "json", false, "print one JSON document on stdout")
	flags.BoolVarP(&global.verbose, "verbose", "v", false, "log what happens in detail")
	addCommands(root)
	root.InitDefaultHelpCmd()
	if help, _, err := root.Find([]string{"help"}); err == nil {
		help.Example = "  portyard help board add"
	}
	return root
}

// addCommands adds every subcommand, grouped by task for the help.
func addCommands(root *cobra.Command) {
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
		}
		root.AddCommand(commands...)
	}
	group("Port", newRunCommand(), newRetryCommand(), newReplayCommand(), newShellCommand(), newCancelCommand(),
		newListCommand(), newCacheCommand())
	group("Read results", newRunsCommand(), newStatusCommand(), newDiffCommand(), newHistoryCommand(), newLogsCommand(),
		newFetchCommand(), newPatchesCommand(), newWebCommand())
	group("This machine", newSetupCommand(), newDoctorCommand(), newProbeCommand(), newCleanCommand())
	group("Fleet", newCoordinatorCommand(), newAgentNodeCommand(), newBoardNodeCommand(), newNodesCommand(),
		newNodeCommand(), newBoardCommand(), newScheduleCommand(), newPruneCommand(), newBackupCommand(),
		newRestoreCommand())
	root.AddCommand(newCompletionCommand(), newReferenceCommand(), newVersionCommand())
}

// prepare runs before every command: it reads the .env files and the environment, and sets the time zone and logger.
func prepare(cmd *cobra.Command, _ []string) error {
	files, err := home.LoadEnv(global.home)
	if err != nil {
		return usage.Mark(err)
	}
	if err := setFlagsFromEnvironment(cmd.Flags()); err != nil {
		return err
	}
	global.env = settings.FromEnv()
	zone, err := home.Zone()
	if err != nil {
		return usage.Mark(err)
	}
	if zone != time.Local {
		time.Local = zone
	}
	slog.SetDefault(slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: logLevel()})))
	slog.Debug("read settings", "files", files)
	return nil
}

// stateHome finds the state home and creates it.
func stateHome() (home.Home, error) {
	found, err := home.Find(global.home)
	if err != nil {
		return home.Home{}, err
	}
	return found, found.Create()
}

func logLevel() slog.Level {
	if global.verbose {
		return slog.LevelDebug
	}
	return slog.LevelInfo
}

// neverFromEnvironment are flags that choose an action or destroy something, in any command.
var neverFromEnvironment = []string{"help", "version", "resume", "force", "yes", "all", "save", "home"}

const commandLineOnlyKey = "portyard-command-line-only"

// commandLineOnly keeps flags from being set by their PORTYARD_* variables.
func commandLineOnly(flags *pflag.FlagSet, names ...string) {
	for _, name := range names {
		_ = flags.SetAnnotation(name, commandLineOnlyKey, []string{"true"}) // It fails only for an unknown flag.
	}
}

// variableOf returns the variable that sets a flag, or "" if none does.
func variableOf(flag *pflag.Flag) string {
	if flag.Annotations[commandLineOnlyKey] != nil || slices.Contains(neverFromEnvironment, flag.Name) {
		return ""
	}
	return "PORTYARD_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
}

// setFlagsFromEnvironment gives each flag that the command line left out the value of its variable:
// PORTYARD_MAX_ATTEMPTS for --max-attempts, else Atesor's variable of the same meaning.
func setFlagsFromEnvironment(flags *pflag.FlagSet) error {
	var problems []error
	flags.VisitAll(func(flag *pflag.Flag) {
		own := variableOf(flag)
		if flag.Changed || own == "" {
			return
		}
		for _, variable := range append([]string{own}, home.AtesorVariables[own]...) {
			value := strings.TrimSpace(os.Getenv(variable))
			if value == "" || (flag.Name == "platform" && value == "auto") {
				continue
			}
			if flag.Value.Type() == "bool" {
				value = cmp.Or(boolWords[strings.ToLower(value)], strings.ToLower(value))
			}
			if err := flags.Set(flag.Name, value); err != nil {
				problems = append(problems, usage.Errorf("%s: %w", variable, err))
			}
			return
		}
	})
	return errors.Join(problems...)
}

// boolWords are the spellings of a boolean that a variable may have beyond those of a flag.
var boolWords = map[string]string{"yes": "true", "on": "true", "no": "false", "off": "false"}
