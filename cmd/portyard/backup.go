package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/home"
	"github.com/portyard/portyard/internal/plain"
	"github.com/portyard/portyard/jetstream"
)

func init() { register(newBackupCommand) }

func newBackupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Save the recipes, runs, schedules and credentials to one file",
		Long: "Save the recipes, runs, schedules and credentials to one file. Run it on the coordinator's host, with its\n" +
			"home; the coordinator may keep running. The file holds the fleet's keys.",
		Example: `  portyard backup portyard.backup
  portyard backup small.backup --no-outputs`,
		Args: cobra.ExactArgs(1),
		RunE: runBackup,
	}
	cmd.Flags().Bool("no-outputs", false, "leave out build outputs and sandbox images, which can be built again")
	cmd.Flags().Bool("force", false, "replace FILE, once the new backup is whole")
	return cmd
}

func runBackup(cmd *cobra.Command, args []string) error {
	ctx, path := cmd.Context(), args[0]
	state, err := stateHome(cmd)
	if err != nil {
		return err
	}
	if _, err := os.Stat(state.Store()); errors.Is(err, fs.ErrNotExist) && !storeIsExternal(state) {
		return usageError("%s has no store to back up: run this on the coordinator's host, with its --home", state.Root)
	}
	if info, err := os.Lstat(path); err == nil && (!flagIsOn(cmd, "force") || !info.Mode().IsRegular()) {
		return usageError("%s exists: choose another name, or pass --force to replace a file", path)
	}
	conn, disconnect, err := connectAsOwner(ctx, state)
	if err != nil {
		return err
	}
	defer disconnect()
	store, err := jetstream.OpenStore(ctx, conn, jetstream.StoreConfig{})
	if err != nil {
		return err
	}
	// A run that is saved as ended then has all its jobs saved as ended too.
	config := jetstream.BackupConfig{Credentials: state.Credentials(), First: []string{"runs"}}
	if flagIsOn(cmd, "no-outputs") {
		config.Omit = func() (map[string]bool, error) { return coordinator.Outputs(ctx, store) }
	}
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return fmt.Errorf("write the backup: %w", err)
	}
	summary, err := store.Backup(ctx, file, config)
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(fmt.Errorf("write the backup: %w", err), os.Remove(file.Name()))
	}
	say(cmd, "Saved %s to %s.", describeBackup(summary), path)
	return printIfJSON(cmd, summary)
}

func describeBackup(summary jetstream.BackupSummary) string {
	return fmt.Sprintf("%s, %s (%s) and %s", plain.Count(summary.Records, "record"), plain.Count(summary.Objects, "object"),
		humanize.IBytes(uint64(summary.ObjectBytes)), plain.Count(summary.Credentials, "credentials file"))
}

// connectAsOwner reaches a home's store with every right, whether or not a process has it open.
func connectAsOwner(ctx context.Context, state home.Home) (*jetstream.Conn, func(), error) {
	config := jetstream.DialConfig{Socket: state.Socket()}
	if storeIsExternal(state) {
		file, err := jetstream.ReadJoinFile(filepath.Join(state.Credentials(), jetstream.CoordinatorFile))
		if err == nil {
			config, err = file.DialConfig("")
		}
		if err != nil {
			return nil, nil, err
		}
	} else if conn, disconnect, err := openStoreAlone(ctx, state.Store()); !errors.Is(err, jetstream.ErrBusy) {
		return conn, disconnect, err
	}
	conn, err := jetstream.Dial(ctx, config)
	if err != nil {
		return nil, nil, err
	}
	return conn, conn.Close, nil
}

// openStoreAlone starts a server that no other process can join.
func openStoreAlone(ctx context.Context, dir string) (*jetstream.Conn, func(), error) {
	server, err := jetstream.StartServer(ctx, jetstream.ServerConfig{Dir: dir})
	if err != nil {
		return nil, nil, err
	}
	conn, err := server.Connect(ctx, "")
	if err != nil {
		server.Close()
		return nil, nil, err
	}
	return conn, func() { conn.Close(); server.Close() }, nil
}
