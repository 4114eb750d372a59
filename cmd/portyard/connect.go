package main

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/base/usage"
	"github.com/portyard/portyard/internal/console"
	"github.com/portyard/portyard/internal/daemon"
	"github.com/portyard/portyard/internal/home"
	"github.com/portyard/portyard/internal/local"
	"github.com/portyard/portyard/internal/source"
	"github.com/portyard/portyard/jetstream"
)

// withClient gives a command a client for as long as it runs.
func withClient(run func(*cobra.Command, *coordinator.Client, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		return useClient(cmd, func(client *coordinator.Client) error { return run(cmd, client, args) })
	}
}

// useClient keeps the fleet open while use runs.
func useClient(cmd *cobra.Command, use func(*coordinator.Client) error) error {
	fleet, err := openFleet(cmd)
	if err != nil {
		return err
	}
	defer fleet.Close()
	return use(fleet.Client)
}

// openFleet dials the fleet that --server or --credentials names, and else works in the state home.
func openFleet(cmd *cobra.Command) (*local.Fleet, error) {
	file, err := chosenJoinFile()
	if err != nil {
		return nil, err
	}
	if file == nil {
		state, err := stateHome()
		if err != nil {
			return nil, err
		}
		return local.Open(cmd.Context(), local.Config{
			Home: state, Sources: sourceSettings(state), Logger: console.QuietLogger(), Say: sayer(cmd),
		})
	}
	if file.Role != jetstream.RoleOperator && file.Role != jetstream.RoleSubmitter {
		return nil, usage.Errorf("the join file of %s %s does not allow this command: "+
			"make an operator's with `portyard node add NAME --role operator`", file.Role, file.Name)
	}
	dial, err := daemon.DialConfig(*file, global.server)
	if err != nil {
		return nil, err
	}
	return local.Dial(cmd.Context(), dial, global.env.Sources)
}

// sourceSettings keeps a home that lies inside a source folder out of that source.
func sourceSettings(state home.Home) source.Config {
	sources := global.env.Sources
	sources.Exclude = append(slices.Clip(sources.Exclude), state.Root)
	return sources
}

// chosenJoinFile reads --credentials. For --server alone, or a home whose store is external, it reads
// the file that the home's coordinator keeps for its operator. Otherwise it returns nil.
func chosenJoinFile() (*jetstream.JoinFile, error) {
	path := global.credentials
	if path == "" {
		state, err := stateHome()
		if err != nil || (global.server == "" && !daemon.StoreIsExternal(state)) {
			return nil, err
		}
		path = filepath.Join(state.Credentials(), jetstream.OperatorFile)
	}
	file, err := jetstream.ReadJoinFile(path)
	if global.credentials == "" && errors.Is(err, fs.ErrNotExist) {
		return nil, usage.Errorf("--server needs --credentials: pass credentials/%s from the coordinator's home, "+
			"or a file from `portyard node add`", jetstream.OperatorFile)
	}
	return &file, usage.Mark(err)
}

// serverIsRemote reports whether --server is beyond loopback. A join file then gets that address, which has
// just worked from another machine, in place of the one that the coordinator advertises.
func serverIsRemote() bool {
	return global.server != "" && jetstream.CheckLoopback(global.server) != nil
}
