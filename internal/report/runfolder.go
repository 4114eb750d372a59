package report

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/portyard/portyard/protocol"
)

// The fixed names in a run's folder.
const (
	traceName        = "trace.jsonl"
	trajectoriesName = "trajectories"
	workspaceName    = "workspace"
)

// EngineLog is the run's log of warnings and failures.
func (w *Writer) EngineLog() string { return filepath.Join(w.Home.Run(w.Run), "engine.log") }

// Begin lays out the run's folder.
func (w *Writer) Begin() error {
	if err := protocol.CheckRunID(w.Run); err != nil {
		return err
	}
	folder := w.Home.Run(w.Run)
	for _, name := range []string{trajectoriesName, workspaceName, "outputs"} {
		if err := os.MkdirAll(filepath.Join(folder, name), 0o755); err != nil {
			return err
		}
	}
	return errors.Join(appendFile(w.EngineLog(), "", nil), appendFile(filepath.Join(folder, traceName), "", nil))
}

// Checkpoint writes session.json: the run and its jobs as the store has them.
func (w *Writer) Checkpoint(run protocol.Run, jobs []protocol.JobRecord) error {
	session := struct {
		protocol.Run
		SessionID string               `json:"session_id"`
		Jobs      []protocol.JobRecord `json:"jobs"`
	}{run, run.ID, []protocol.JobRecord{}}
	return replaceFile(filepath.Join(w.Home.Run(w.Run), "session.json"), 0o644, func(out io.Writer) error {
		return WriteLong(out, session, "jobs", jobs)
	})
}

// Finish writes the checkpoint and the summaries, and puts the trace in order.
func (w *Writer) Finish(run protocol.Run, jobs []protocol.JobRecord, rows []Row) error {
	folder, summary := w.Home.Run(w.Run), NewSummary(run, rows)
	asXML, err := summary.junit()
	if err != nil {
		return err
	}
	return errors.Join(
		w.Checkpoint(run, jobs),
		document{name: "summary.md", content: summary.markdown()}.writeIn(folder),
		replaceFile(filepath.Join(folder, "summary.json"), 0o644, summary.WriteJSON),
		document{name: "junit.xml", content: asXML}.writeIn(folder),
		sortTrace(filepath.Join(folder, traceName)))
}

// trajectory is the port's trace, each line naming its job, and ending with the verdict.
func trajectory(port Port, trace []protocol.Event) []byte {
	verdict := protocol.Event{
		Version: protocol.Version, Time: port.ended().UTC(), Kind: "verdict",
		Name: string(port.Result.Status), Text: port.message(), Seconds: port.Job.DurationSeconds,
	}
	// The node's clock wrote the trace, and may be ahead of the coordinator's.
	if len(trace) > 0 && trace[len(trace)-1].Time.After(verdict.Time) {
		verdict.Time = trace[len(trace)-1].Time
	}
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	encoder.SetEscapeHTML(false)
	for _, event := range append(slices.Clip(trace), verdict) {
		_ = encoder.Encode(struct { // Its values were themselves read from JSON.
			protocol.Event
			Job      string            `json:"job"`
			Package  string            `json:"package"`
			Platform protocol.Platform `json:"platform"`
			Target   protocol.Target   `json:"target"`
		}{event, port.Job.ID, port.Job.Name, port.Job.Platform, port.Job.Target})
	}
	return lines.Bytes()
}

// sortTrace orders the lines that jobs added as they ended. Only their places are held in memory.
func sortTrace(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	type place struct {
		Time         time.Time `json:"time"`
		Job          string    `json:"job"`
		offset, size int64
	}
	var places []place
	var offset int64
	for lines := bufio.NewReader(file); ; {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		if found := (place{offset: offset, size: int64(len(line))}); json.Unmarshal(line, &found) == nil {
			places = append(places, found)
		}
		offset += int64(len(line))
	}
	slices.SortStableFunc(places, func(a, b place) int { return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.Job, b.Job)) })
	return replaceFile(path, 0o644, func(w io.Writer) error {
		out := bufio.NewWriter(w)
		for _, line := range places {
			if _, err := io.Copy(out, io.NewSectionReader(file, line.offset, line.size)); err != nil {
				return err
			}
		}
		return out.Flush()
	})
}
