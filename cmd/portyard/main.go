// Command portyard ports lists of packages to RISC-V.
package main

import (
	"os"

	"github.com/spf13/cobra"
)

// commands holds each subcommand's constructor; its file adds it with register.
var commands []func() *cobra.Command

func register(constructor func() *cobra.Command) {
	commands = append(commands, constructor)
}

func main() {
	root := &cobra.Command{Use: "portyard"}
	for _, constructor := range commands {
		root.AddCommand(constructor())
	}
	if err := root.Execute(); err != nil {
		os.Exit(1)
	}
}
