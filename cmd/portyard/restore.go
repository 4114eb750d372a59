package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/portyard/portyard/internal/home"
	"github.com/portyard/portyard/jetstream"
)

func init() { register(newRestoreCommand) }

func newRestoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Fill an empty home or NATS cluster from a backup",
		Long: "Fill an empty home or NATS cluster from a backup, before the coordinator starts. The whole file is checked\n" +
			"first, and no record is ever overwritten. A home that has credentials keeps them.",
		Example: `  portyard restore portyard.backup --home /var/lib/portyard
  portyard restore portyard.backup --nats tls://nats1:4222 --replicas 3`,
		Args: cobra.ExactArgs(1),
		RunE: runRestore,
	}
	cmd.Flags().String("nats", "", "restore to the external NATS servers at these `URLs`")
	cmd.Flags().String("nats-ca", "", "PEM `file` of the CA of the external servers' own certificates")
	cmd.Flags().Int("replicas", 0, "`number` of the cluster's servers that hold each record (default: 1)")
	return cmd
}

func runRestore(cmd *cobra.Command, args []string) error {
	file, err := os.Open(args[0])
	if err != nil {
		return usageError("%w", err)
	}
	defer func() { _ = file.Close() }()
	fromStart := func() io.Reader { return io.NewSectionReader(file, 0, 1<<62) }
	summary, err := jetstream.CheckBackup(fromStart())
	if err != nil {
		return fmt.Errorf("%s: %w", args[0], err)
	}
	state, err := stateHome(cmd)
	if err != nil {
		return err
	}
	if flagText(cmd, "nats") == "" {
		err = restoreEmbedded(cmd, state, fromStart)
	} else {
		err = restoreExternal(cmd, state, fromStart)
	}
	if err != nil {
		return err
	}
	say(cmd, "Restored %s, as of %s.", describeBackup(summary), summary.CreatedAt.Local().Format("2006-01-02 15:04 MST"))
	return printIfJSON(cmd, summary)
}

// restoreEmbedded builds the store beside its place, so that a failure leaves no half of one.
func restoreEmbedded(cmd *cobra.Command, state home.Home, backup func() io.Reader) error {
	ctx := cmd.Context()
	checkEmpty := func() error {
		if err := withStoreAlone(ctx, state.Store(), func(store *jetstream.Store) error { return store.CheckEmpty(ctx) }); err != nil {
			return fmt.Errorf("cannot restore to %s: %w", state.Root, err)
		}
		return nil
	}
	if err := checkEmpty(); err != nil {
		return err
	}
	fresh := state.Store() + ".restoring"
	if err := os.RemoveAll(fresh); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(fresh) }() // The next restore removes what this misses.
	if err := withStoreAlone(ctx, fresh, func(store *jetstream.Store) error { return store.Restore(ctx, backup()) }); err != nil {
		return err
	}
	if err := restoreCredentials(cmd, state, backup()); err != nil {
		return err
	}
	// The backup may be of a fleet on an external server.
	if err := os.Remove(filepath.Join(state.Credentials(), jetstream.CoordinatorFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// A command may have used the home in the meantime.
	if err := checkEmpty(); err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(state.Store()), os.Rename(fresh, state.Store()))
}

func withStoreAlone(ctx context.Context, dir string, use func(*jetstream.Store) error) error {
	conn, disconnect, err := openStoreAlone(ctx, dir)
	if err != nil {
		return err
	}
	defer disconnect()
	store, err := jetstream.OpenStore(ctx, conn, jetstream.StoreConfig{})
	if err != nil {
		return err
	}
	return use(store)
}

func restoreExternal(cmd *cobra.Command, state home.Home, backup func() io.Reader) error {
	if err := restoreCredentials(cmd, state, backup()); err != nil {
		return err
	}
	service := &coordinatorService{home: state, natsURL: flagText(cmd, "nats"), natsCA: flagText(cmd, "nats-ca")}
	link, err := service.openLink(cmd.Context(), func(error) {})
	if err != nil {
		return err
	}
	defer link.close()
	replicas, _ := cmd.Flags().GetInt("replicas") // The flag exists.
	store, err := jetstream.OpenStore(cmd.Context(), link.conn, jetstream.StoreConfig{Replicas: replicas})
	if err != nil {
		return err
	}
	return store.Restore(cmd.Context(), backup())
}

// restoreCredentials leaves a fleet's own alone, as older ones could let a revoked node back in.
func restoreCredentials(cmd *cobra.Command, state home.Home, backup io.Reader) error {
	if jetstream.HasAuthority(state.Credentials()) {
		say(cmd, "Keeping the credentials that are in %s.", state.Credentials())
		return nil
	}
	return jetstream.RestoreCredentials(backup, state.Credentials())
}
