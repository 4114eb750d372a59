package main

import (
	"errors"
	"io/fs"
	"log/slog"
	"path/filepath"

	"github.com/spf13/cobra"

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

// chosenJoinFile reads --credentials. For --server alone, it reads the file that a coordinator on
// this home keeps for its operator.
func chosenJoinFile(cmd *cobra.Command) (file jetstream.JoinFile, found bool, err error) {
	path := flagText(cmd, "credentials")
	named := path != ""
	if !named {
		if flagText(cmd, "server") == "" {
			return file, false, nil
		}
		state, err := stateHome(cmd)
		if err != nil {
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
