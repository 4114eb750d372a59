package report

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/protocol"
)

const (
	maxLoggedCall = 10000
	// maxTraceBytes bounds what is held in memory. A long repair's trace is a few megabytes.
	maxTraceBytes = 64 << 20
)

var callRule = strings.Repeat("=", 80)

// readTrace returns the port's events. It passes over a line that a dying node left unfinished.
func readTrace(ctx context.Context, store Store, port Port) ([]protocol.Event, error) {
	stored, ok := port.object(protocol.ObjectTrace)
	if !ok {
		return nil, nil
	}
	content, err := store.Open(ctx, stored)
	if err != nil {
		return nil, err
	}
	defer func() { _ = content.Close() }()
	lines, err := io.ReadAll(io.LimitReader(content, maxTraceBytes))
	if err != nil {
		return nil, err
	}
	var trace []protocol.Event
	for line := range bytes.Lines(lines) {
		if event := (protocol.Event{}); json.Unmarshal(line, &event) == nil {
			trace = append(trace, event)
		}
	}
	return trace, nil
}

// agentLog writes the trace as lines of the form `HH:MM:SS [LEVEL] logger.name: message`.
func agentLog(port Port, trace []protocol.Event) []byte {
	var log bytes.Buffer
	write := func(at time.Time, level, logger, format string, args ...any) {
		for line := range strings.Lines(plain.Text(fmt.Sprintf(format, args...))) {
			fmt.Fprintf(&log, "%s [%s] portyard.%s: %s\n", port.local(at).Format(time.TimeOnly), level, logger, strings.TrimRight(line, "\n"))
		}
	}
	job := port.Job
	write(cmp.Or(job.StartedAt, port.ended()), "INFO", "port", "porting %s to %s in run %s", port.url(), Where(job), job.Run)
	if port.reused() {
		write(port.ended(), "INFO", "cache", "nothing has changed, so the result of job %s stands", job.From)
	}
	for _, event := range trace {
		switch event.Kind {
		case protocol.EventPhase:
			write(event.Time, "INFO", "port", "phase: %s", event.Name)
		case protocol.EventCommand:
			level := "DEBUG"
			if event.ExitCode != 0 {
				level = "ERROR"
			}
			write(event.Time, level, "build", "exit %d after %s: %s", event.ExitCode, plain.Seconds(event.Seconds), event.Text)
		case protocol.EventRepair:
			write(event.Time, "INFO", "repair", "%s: %s", event.Name, event.Text)
		case protocol.EventWarning:
			write(event.Time, "WARNING", "port", "%s", event.Text)
		case protocol.EventLLM:
			if call := event.LLM; call != nil {
				write(event.Time, "DEBUG", "llm", "%s: %s asked %s: %s", call.ID, call.Role, call.Model, cmp.Or(call.Error, "answered"))
			}
		}
	}
	if port.Result.Status == protocol.StatusPass {
		write(port.ended(), "INFO", "port", "%s", statusText(port))
	} else {
		write(port.ended(), "ERROR", "port", "%s: %s: %s", statusText(port), port.Result.Cause, port.message())
	}
	return log.Bytes()
}

const callLogHeader = "PORTYARD - LLM CALL LOG\n\n"

// callLog writes one block for each LLM call.
func callLog(port Port, trace []protocol.Event) []byte {
	var log bytes.Buffer
	for _, event := range trace {
		call := event.LLM
		if call == nil {
			continue
		}
		metadata := object{"run": port.Job.Run, "platform": port.Job.Platform, "seconds": event.Seconds}
		if event.Name != "" {
			metadata["phase"] = event.Name
		}
		if call.Error != "" {
			metadata["error"] = call.Error
		}
		encoded, _ := json.Marshal(metadata) // Its values were themselves read from JSON.
		fmt.Fprintf(&log, "%s\nCALL: %s\nTIMESTAMP: %s\nAGENT: %s\nMODEL: %s\nCOST: $%.6f\nTOKENS: in=%d out=%d\nMETADATA: %s\n",
			callRule, plain.Line(call.ID), port.local(event.Time).Format(time.RFC3339), plain.Line(call.Role), plain.Line(call.Model),
			call.Usage.CostUSD, call.Usage.TokensIn, call.Usage.TokensOut, encoded)
		fmt.Fprintf(&log, "\n--- PROMPT ---\n%s\n\n--- RESPONSE ---\n%s\n%s\n\n", loggedText(call.Prompt), loggedText(call.Response), callRule)
	}
	return log.Bytes()
}

func loggedText(whole string) string {
	head, omitted := plain.Head(whole, maxLoggedCall)
	// Indenting a rule in the text keeps it from ending the block.
	head = strings.ReplaceAll(plain.Text(head), callRule, " "+callRule)
	if omitted > 0 {
		return fmt.Sprintf("%s\n[%d more characters were cut]", head, omitted)
	}
	return head
}

// copyBatchLog writes the output of every command as it was stored, so that a failure's line number
// holds. A job that ran no command gets one line that says why.
func copyBatchLog(ctx context.Context, w io.Writer, store Store, port Port) error {
	stored, ok := port.object(protocol.ObjectLog)
	if !ok {
		_, err := fmt.Fprintf(w, "%s: %s: %s\n", statusText(port), port.Result.Cause, plain.Text(port.message()))
		return err
	}
	content, err := store.Open(ctx, stored)
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }()
	_, err = io.Copy(w, content)
	return err
}

func reusedLog(port Port) []byte {
	return fmt.Appendf(nil, "%s: nothing has changed since job %s, so nothing was built.\n`portyard logs %s %s` prints that job's log.\n",
		statusText(port), port.Job.From, port.Job.Run, port.name())
}

// diagnostics are the port's lines of the run's engine.log: its warnings, and why it failed.
func diagnostics(port Port) []byte {
	var log bytes.Buffer
	write := func(level, message string) {
		fmt.Fprintf(&log, "%s %s %s: %s\n", port.ended().UTC().Format(time.RFC3339), level, slug(port.Job), plain.Line(message))
	}
	for _, try := range port.Job.Earlier {
		if try.Round == port.Job.Round && try.Cause != "" && port.Job.State == protocol.JobDone {
			write("WARNING", fmt.Sprintf("an earlier try on %s ended: %s: %s", try.Node, try.Cause, try.Message))
		}
	}
	for _, warning := range port.Result.Warnings {
		write("WARNING", warning)
	}
	if port.Result.Status != protocol.StatusPass {
		write("ERROR", fmt.Sprintf("%s %s: %s", port.Result.Status, port.Result.Cause, port.message()))
		if failure := port.Result.Failure; failure != nil {
			for line := range strings.Lines(plain.Text(failure.Excerpt)) {
				log.WriteString("    " + strings.TrimRight(line, "\n") + "\n")
			}
		}
	}
	return log.Bytes()
}
