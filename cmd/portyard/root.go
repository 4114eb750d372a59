package main

import (
	"log/slog"
	"time"

	"github.com/spf13/cobra"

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
	group("Port", newRunCommand(), newRetryCommand(), newReplayCommand(), newShellCommand(), newBisectCommand(),
		newCancelCommand(),
		newListCommand(), newCacheCommand())
	group("Read results", newRunsCommand(), newStatusCommand(), newDiffCommand(), newHistoryCommand(), newLogsCommand(),
		newFetchCommand(), newPatchesCommand(), newPublishCommand(), newReportCommand(), newWebCommand())
	group("This machine", newSetupCommand(), newDoctorCommand(), newProbeCommand(), newCleanCommand())
	group("Fleet", newCoordinatorCommand(), newAgentNodeCommand(), newBoardNodeCommand(), newNodesCommand(),
		newNodeCommand(), newBoardCommand(), newScheduleCommand(), newPruneCommand(), newBackupCommand(),
		newRestoreCommand(), newFsckCommand())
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
