package daemon

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/base/usage"
	"github.com/portyard/portyard/internal/home"
	"github.com/portyard/portyard/internal/local"
	"github.com/portyard/portyard/jetstream"
)

// Backup describes a backup of a home's store and credentials.
type Backup struct {
	Home home.Home
	Path string
	// Force replaces a file at Path. NoOutputs leaves out what can be built again.
	Force, NoOutputs bool
}

// BackupReport is what a backup holds, and what it does not.
type BackupReport struct {
	jetstream.BackupSummary
	// Damaged is what was left out. StoreDamage is what the store had met before, and may have lost.
	Damaged     []jetstream.Damage `json:"damaged,omitempty"`
	StoreDamage []jetstream.Damage `json:"store_damage,omitempty"`
}

// Write saves the backup, and reads it back. The coordinator may be running.
func (b Backup) Write(ctx context.Context) (report BackupReport, err error) {
	if _, err := os.Stat(b.Home.Store()); errors.Is(err, fs.ErrNotExist) && !StoreIsExternal(b.Home) {
		return report, usage.Errorf("%s has no store to back up: run this on the coordinator's host, with its --home", b.Home.Root)
	}
	if info, err := os.Lstat(b.Path); err == nil && (!b.Force || !info.Mode().IsRegular()) {
		return report, usage.Errorf("%s exists: choose another name, or pass --force to replace a file", b.Path)
	}
	conn, disconnect, err := connectAsOwner(ctx, b.Home)
	if err != nil {
		return report, err
	}
	defer disconnect()
	store, err := jetstream.OpenStore(ctx, conn, jetstream.StoreConfig{})
	if err != nil {
		return report, err
	}
	// Runs are saved before jobs, so that a run saved as ended has only ended jobs.
	config := jetstream.BackupConfig{Credentials: b.Home.Credentials(), First: []string{"runs"}}
	if b.NoOutputs {
		config.Omit = func() (map[string]bool, error) { return coordinator.Outputs(ctx, store) }
	}
	config.OnLeftOut = func(damage jetstream.Damage) { report.Damaged = append(report.Damaged, damage) }
	report.BackupSummary, err = writeVerified(b.Path, func(file io.Writer) (jetstream.BackupSummary, error) {
		return store.Backup(ctx, file, config)
	})
	if err != nil {
		return report, fmt.Errorf("write the backup: %w", err)
	}
	report.StoreDamage, err = jetstream.LoggedDamage(b.Home.Store())
	return report, err
}

// connectAsOwner reaches a home's store with every right, whether or not a process has it open.
func connectAsOwner(ctx context.Context, state home.Home) (*jetstream.Conn, func(), error) {
	config := jetstream.DialConfig{Socket: state.Socket()}
	if StoreIsExternal(state) {
		file, err := jetstream.ReadJoinFile(filepath.Join(state.Credentials(), jetstream.CoordinatorFile))
		if err == nil {
			config, err = file.DialConfig("")
		}
		if err != nil {
			return nil, nil, err
		}
	} else if conn, disconnect, err := local.StartServer(ctx, jetstream.ServerConfig{Dir: state.Store()}); !errors.Is(err, jetstream.ErrBusy) {
		return conn, disconnect, err
	}
	conn, err := jetstream.Dial(ctx, config)
	if err != nil {
		return nil, nil, err
	}
	return conn, conn.Close, nil
}

// Restore describes the filling of an empty store from a backup that jetstream.CheckBackup has passed.
type Restore struct {
	Home home.Home
	NATS ExternalNATS
	File io.ReaderAt
	Say  func(format string, args ...any)
}

// Run restores the store, and the credentials unless the home has its own.
func (r Restore) Run(ctx context.Context) error {
	if r.NATS.URL == "" {
		return r.embedded(ctx)
	}
	if err := r.credentials(); err != nil {
		return err
	}
	service := &Coordinator{Home: r.Home, NATS: r.NATS}
	link, err := service.openLink(ctx, func(error) {})
	if err != nil {
		return err
	}
	defer link.close()
	store, err := jetstream.OpenStore(ctx, link.conn, jetstream.StoreConfig{Replicas: r.NATS.Replicas})
	if err != nil {
		return err
	}
	return store.Restore(ctx, r.reader())
}

func (r Restore) reader() io.Reader { return io.NewSectionReader(r.File, 0, 1<<62) }

// embedded builds the store beside its place, so that a failure leaves no partial store.
func (r Restore) embedded(ctx context.Context) error {
	checkEmpty := func() error {
		if err := withPrivateStore(ctx, r.Home.Store(), func(store *jetstream.Store) error { return store.CheckEmpty(ctx) }); err != nil {
			return fmt.Errorf("cannot restore to %s: %w", r.Home.Root, err)
		}
		return nil
	}
	if err := checkEmpty(); err != nil {
		return err
	}
	fresh := r.Home.Store() + ".restoring"
	if err := os.RemoveAll(fresh); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(fresh) }() // The next restore removes what this misses.
	if err := withPrivateStore(ctx, fresh, func(store *jetstream.Store) error { return store.Restore(ctx, r.reader()) }); err != nil {
		return err
	}
	if err := r.credentials(); err != nil {
		return err
	}
	// The backup may be of a fleet on an external server.
	if err := os.Remove(filepath.Join(r.Home.Credentials(), jetstream.CoordinatorFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// A command may have used the home in the meantime.
	if err := checkEmpty(); err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(r.Home.Store()), os.Rename(fresh, r.Home.Store()))
}

func withPrivateStore(ctx context.Context, dir string, use func(*jetstream.Store) error) error {
	conn, disconnect, err := local.StartServer(ctx, jetstream.ServerConfig{Dir: dir})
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

// credentials keeps those that the home has, as the backup's older ones could let a revoked node back in.
func (r Restore) credentials() error {
	if jetstream.HasAuthority(r.Home.Credentials()) {
		r.Say("Keeping the credentials that are in %s.", r.Home.Credentials())
		return nil
	}
	return jetstream.RestoreCredentials(r.reader(), r.Home.Credentials())
}
