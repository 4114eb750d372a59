package behaviour

import (
	"context"
	"fmt"
	"io"

	"github.com/portyard/portyard/internal/base/archive"
	"github.com/portyard/portyard/internal/base/awake"
	"github.com/portyard/portyard/internal/port/workbench"
	"github.com/portyard/portyard/internal/sandbox"
)

// maxCompiledTestsKiB bounds what is sent to a board. Past it, the board compiles.
const maxCompiledTestsKiB = 1 << 20

// CompileTests compiles the tests that are left to a board, where their build system can run them
// without a compiler. If it returns no root, the board compiles them, and reports any that do not.
func (c *Checker) CompileTests(ctx context.Context, built *workbench.Build) ([]archive.Root, error) {
	if !c.cfg.Job.BuildsForBoard() || !c.wantsTests() {
		return nil, nil
	}
	suite, found := (&machine{checker: c, build: built}).suite()
	if !found || suite.Compile == "" {
		return nil, nil
	}
	c.Journal.Enter("test")
	limited, cancel := awake.WithTimeout(ctx, min(c.testLimit(), c.Journal.Clock.Left()-packingReserve))
	defer cancel()
	script := fmt.Sprintf("%smkdir \"$COMPILED_TESTS\"\n%s\n[ \"$(du -sk \"$COMPILED_TESTS\" | cut -f 1)\" -le %d ]", compiledTestsSetting(built), suite.Compile, maxCompiledTestsKiB)
	done, err := c.Journal.Run("compile the tests", suite.Command, func(output io.Writer) (sandbox.Exit, error) {
		return built.Runner().Run(limited, script, output)
	})
	if err != nil || done.Failed() {
		c.Journal.Printf("==> the board will compile the tests itself")
		return nil, ctx.Err()
	}
	return built.CompiledTestsRoot(ctx)
}

func compiledTestsSetting(built *workbench.Build) string {
	return "export COMPILED_TESTS=" + built.CompiledTests().InBox + "\n"
}
