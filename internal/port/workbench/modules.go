package workbench

import (
	"context"
	"io"
	"regexp"
	"strings"

	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/internal/port/verify"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/protocol"
)

// ImportCommand returns the command that loads the build's modules into their interpreter, or nothing.
func (b *Build) ImportCommand() string { return buildsys.ImportCommand(b.Tree().Local, b.Recipe) }

// load checks, in one bare box, that the programs, libraries and modules load.
func (b *Build) load(ctx context.Context) error {
	command := b.ImportCommand()
	if command == "" {
		return b.Outputs.Load(ctx, func() (sandbox.Box, error) { return b.Box.Bare(ctx, b.ISA) }, b.ISA, b.Journal)
	}
	bare, err := b.Box.Bare(ctx, b.ISA)
	if err != nil {
		return err
	}
	defer bare.Close()
	if err := b.Outputs.Load(ctx, func() (sandbox.Box, error) { return lentBox{bare}, nil }, b.ISA, b.Journal); err != nil || b.Outputs.Cause != "" {
		return err
	}
	return b.importModules(ctx, bare, command)
}

// lentBox is a box that its owner closes.
type lentBox struct{ sandbox.Box }

// Close implements sandbox.Box.
func (lentBox) Close() error { return nil }

var importError = regexp.MustCompile(`(?m)^(?:\w*(?:Error|Exception): .*|.*symbol lookup error.*)$`)

// importModules is the load check of modules, whose symbols resolve only in their interpreter.
func (b *Build) importModules(ctx context.Context, bare sandbox.Box, command string) error {
	runner := b.Runner()
	runner.Box, runner.Recipe.Compiler = bare, protocol.CompilerFlags{}
	done, err := b.Journal.Run("import", command, func(output io.Writer) (sandbox.Exit, error) {
		return bare.Exec(ctx, runner.Command("ulimit -c 0\n"+command, output))
	})
	if err != nil || !done.Failed() {
		return err
	}
	cause, reason := protocol.CauseMissingLibrary, plain.TailBytes(strings.TrimSpace(done.Output()), 300)
	if errors := importError.FindAllString(done.Output(), -1); len(errors) > 0 {
		reason = errors[len(errors)-1]
	}
	if signal := verify.CrashSignal(done.Code); signal != "" {
		if reason = signal; signal == "SIGILL" {
			cause = protocol.CauseIllegalInstr
		}
	}
	b.Outputs.RefuseFor(cause, plain.Cut("its modules do not load on "+b.ISA+": "+plain.Line(reason), 500))
	return nil
}
