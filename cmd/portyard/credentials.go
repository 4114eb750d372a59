package main

import (
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/portyard/portyard/internal/home"
	"github.com/portyard/portyard/jetstream"
)

// remoteDialConfig says how a client reaches the fleet that --server or --credentials names.
// With neither, remote is false.
func remoteDialConfig(cmd *cobra.Command) (config jetstream.DialConfig, remote bool, err error) {
	file, remote, err := chosenJoinFile(cmd)
	if err != nil || !remote {
		return jetstream.DialConfig{}, false, err
	}
	if file.Role != jetstream.RoleOperator {
		return jetstream.DialConfig{}, true, usageError("the join file of %s %s does not allow this command: make an operator's with `portyard node add NAME --role operator`", file.Role, file.Name)
	}
	config, err = dialConfigOf(cmd, file)
	return config, true, err
}

func dialConfigOf(cmd *cobra.Command, file jetstream.JoinFile) (jetstream.DialConfig, error) {
	config, err := file.DialConfig(flagText(cmd, "server"))
	if err != nil {
		return config, usageError("%w", err)
	}
	config.Logger = slog.Default()
	return config, nil
}

// chosenJoinFile reads --credentials. For --server alone, or a home whose store is external, it reads
// the file that the home's coordinator keeps for its operator.
func chosenJoinFile(cmd *cobra.Command) (file jetstream.JoinFile, found bool, err error) {
	path := flagText(cmd, "credentials")
	named := path != ""
	if !named {
		state, err := stateHome(cmd)
		if err != nil || (flagText(cmd, "server") == "" && !storeIsExternal(state)) {
			return file, false, err
		}
		path = filepath.Join(state.Credentials(), jetstream.OperatorFile)
	}
	file, err = jetstream.ReadJoinFile(path)
	if !named && errors.Is(err, fs.ErrNotExist) {
		return file, false, usageError("--server needs --credentials: pass credentials/%s from the coordinator's home, or a file from `portyard node add`", jetstream.OperatorFile)
	}
	if err != nil {
		return file, false, usageError("%w", err)
	}
	return file, true, nil
}

func storeIsExternal(state home.Home) bool {
	_, err := os.Stat(filepath.Join(state.Credentials(), jetstream.CoordinatorFile))
	return err == nil
}
