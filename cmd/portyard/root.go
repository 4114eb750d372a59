package main

import (
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/portyard/portyard/internal/home"
)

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
	flags.String("home", "", "state `folder` (default: $PORTYARD_HOME, else the XDG data folder)")
	flags.String("server", "", "`URL` of a fleet's coordinator (default: work in this process)")
	flags.String("credentials", "", "credentials `file` for --server")
	flags.Bool("json", false, "print one JSON document on stdout")
	flags.BoolP("verbose", "v", false, "log what happens in detail")
	for _, constructor := range commands {
		root.AddCommand(constructor())
	}
	root.InitDefaultHelpCmd()
	if help, _, err := root.Find([]string{"help"}); err == nil {
		help.Example = "  portyard help board add"
	}
	groupCommands(root)
	return root
}

// groupCommands sorts the help by task. Cobra lists any other command under a heading of its own.
func groupCommands(root *cobra.Command) {
	for _, group := range []struct{ title, commands string }{
		{"Port", "run retry replay shell cancel list cache"},
		{"Read results", "runs status diff history logs fetch patches web"},
		{"This machine", "setup doctor probe clean"},
		{"Fleet", "coordinator agent-node board-node nodes node board schedule prune backup restore"},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title + ":"})
		for _, cmd := range root.Commands() {
			if slices.Contains(strings.Fields(group.commands), cmd.Name()) {
				cmd.GroupID = group.title
			}
		}
	}
}

// prepare runs before every command: it settles the settings, the time zone and the logger.
func prepare(cmd *cobra.Command, _ []string) error {
	files, err := home.LoadEnv(flagText(cmd, "home"))
	if err != nil {
		return usageError("%w", err)
	}
	if err := setFlagsFromEnvironment(cmd.Flags()); err != nil {
		return err
	}
	zone, err := home.Zone()
	if err != nil {
		return usageError("%w", err)
	}
	if zone != time.Local {
		time.Local = zone
	}
	slog.SetDefault(slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: logLevel(cmd)})))
	slog.Debug("read settings", "files", files)
	return nil
}

// stateHome finds the state home and creates it.
func stateHome(cmd *cobra.Command) (home.Home, error) {
	found, err := home.Find(flagText(cmd, "home"))
	if err != nil {
		return home.Home{}, err
	}
	return found, found.Create()
}

// flagText returns the value of a flag, or "" if the command has no such flag.
func flagText(cmd *cobra.Command, name string) string {
	if flag := cmd.Flag(name); flag != nil {
		return flag.Value.String()
	}
	return ""
}

func flagIsOn(cmd *cobra.Command, name string) bool { return flagText(cmd, name) == "true" }
