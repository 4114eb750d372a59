package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/internal/base/usage"
	"github.com/portyard/portyard/internal/console"
	"github.com/portyard/portyard/internal/evidence"
	"github.com/portyard/portyard/protocol"
)

// pastTry is one try at a package, numbered from the newest.
type pastTry struct {
	Number   int               `json:"number"`
	Run      string            `json:"run"`
	Platform protocol.Platform `json:"platform"`
	protocol.Attempt
}

func newHistoryCommand() *cobra.Command {
	var logOf int
	cmd := &cobra.Command{
		Use:   "history PKG",
		Short: "List every try at a package, newest first, those before a retry too",
		Example: `  portyard history zlib
  portyard history zlib --log 2`,
		Args: cobra.ExactArgs(1),
		RunE: withClient(func(cmd *cobra.Command, client *coordinator.Client, args []string) error {
			jobs, err := client.History(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			tries := triesOf(jobs)
			switch {
			case len(tries) == 0:
				return fmt.Errorf("no stored run has tried a package named %q", args[0])
			case !cmd.Flags().Changed("log"):
				return printTries(cmd, tries)
			case logOf < 1 || logOf > len(tries):
				return usage.Errorf("--log takes a number from 1 to %d", len(tries))
			}
			try := tries[logOf-1]
			object, logged := try.Objects[protocol.ObjectLog]
			if !logged {
				return fmt.Errorf("try %d left no log", try.Number)
			}
			write := func(w io.Writer) error { return copyObject(cmd.Context(), client, object, w) }
			return printLog(cmd, map[string]any{"run": try.Run}, write)
		}),
	}
	cmd.Flags().IntVar(&logOf, "log", 0, "print the log of the try with this `number`")
	commandLineOnly(cmd.Flags(), "log")
	return cmd
}

func triesOf(jobs []protocol.JobRecord) []pastTry {
	var tries []pastTry
	for _, job := range jobs {
		for _, try := range slices.Backward(append(job.Earlier, job.Attempt)) {
			if try.Status != "" {
				tries = append(tries, pastTry{len(tries) + 1, job.Run, job.Platform, try})
			}
		}
	}
	return tries
}

func printTries(cmd *cobra.Command, tries []pastTry) error {
	var rows [][]string
	for _, try := range tries {
		by := try.Node
		if try.Cached {
			by = "cached"
		} else if try.Carried {
			by = "carried"
		}
		rows = append(rows, []string{
			strconv.Itoa(try.Number), try.Run, string(try.Platform) + "/" + string(try.Target), console.ShortDigest(try.Source.Revision),
			string(try.Status), cmp.Or(string(try.Cause), "-"), by,
			cmp.Or(string(evidence.Of(try.Status, try.Evidence)), "-"), cmp.Or(evidence.Tests(try.Tests, try.TestCounts), "-"),
			plain.Cut(try.Message, 80),
		})
	}
	header := []string{"TRY", "RUN", "WHERE", "REVISION", "STATUS", "CAUSE", "BY", "EVIDENCE", "TESTS", "ERROR"}
	return printResult(cmd, map[string]any{"tries": tries}, console.Table(header, rows))
}
