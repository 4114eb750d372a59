package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/portyard/portyard/protocol"
)

// version is set with -ldflags "-X main.version=...".
var version string

// release returns this build's version.
func release() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the release and its protocol version",
		Example: "  portyard version --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			system := runtime.GOOS + "/" + runtime.GOARCH
			return printResult(cmd,
				map[string]any{"version": release(), "protocol": protocol.Version, "go": runtime.Version(), "system": system},
				fmt.Sprintf("portyard %s (protocol %d, %s, %s)\n", release(), protocol.Version, runtime.Version(), system))
		},
	}
}
