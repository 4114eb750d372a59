package web

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/internal/report"
	"github.com/portyard/portyard/protocol"
)

type jobView struct {
	report.Port
	History   []protocol.JobRecord
	Timeline  []moment
	Log       logWindow
	Downloads []download
	Plots     []plot
}

// moment is one event of a job's trace.
type moment struct {
	protocol.Event
	// At is the seconds from the job's start to the event's.
	At float64
}

// loadPort leaves out the job's spec, which only downloads need. It takes the whole of a run's manifest to read.
func (s *site) loadPort(ctx context.Context, id string) (report.Port, error) {
	job, err := s.client.Job(ctx, id)
	if err != nil {
		return report.Port{}, err
	}
	return s.portOf(ctx, job, protocol.JobSpec{})
}

func (s *site) portOf(ctx context.Context, job protocol.JobRecord, spec protocol.JobSpec) (report.Port, error) {
	if job.State != protocol.JobDone {
		return report.Port{Job: job}, nil
	}
	return report.Load(ctx, s.client, job, spec)
}

func specOf(manifest protocol.Manifest, job protocol.JobRecord) (spec protocol.JobSpec) {
	if job.Index < len(manifest.Jobs) {
		spec = manifest.Jobs[job.Index]
	}
	return spec
}

func (s *site) jobPage(ctx context.Context, id string) (page, error) {
	port, err := s.loadPort(ctx, id)
	if err != nil {
		return page{}, err
	}
	return s.portPage(ctx, port)
}

func (s *site) portPage(ctx context.Context, port report.Port) (page, error) {
	const historyShown = 30
	history, err := s.client.History(ctx, port.Job.Name)
	if err != nil {
		return page{}, err
	}
	view := jobView{
		Port: port, History: history[:min(len(history), historyShown)], Downloads: downloadsOf(port),
		Timeline: timelineOf(s.loadTrace(ctx, port.Job)), Log: s.loadLog(ctx, port), Plots: s.plots(ctx, port, history),
	}
	return page{Name: "job", Title: port.Job.Name, View: view, Live: port.Job.State != protocol.JobDone}, nil
}

// open returns one of a job's objects, or nil if it has none or it has been evicted.
func (s *site) open(ctx context.Context, job protocol.JobRecord, kind string) io.ReadCloser {
	object, stored := job.Objects[kind]
	if !stored {
		return nil
	}
	content, err := s.client.Open(ctx, object)
	if err != nil {
		return nil
	}
	return content
}

func (s *site) loadTrace(ctx context.Context, job protocol.JobRecord) []protocol.Event {
	const most = 2000
	content := s.open(ctx, job, protocol.ObjectTrace)
	if content == nil {
		return nil
	}
	defer content.Close()
	var events []protocol.Event
	for decoder := json.NewDecoder(content); len(events) < most; {
		var event protocol.Event
		if decoder.Decode(&event) != nil {
			break
		}
		events = append(events, event)
	}
	return events
}

// timelineOf puts a repair before the fresh build that tried it. The trace has it after, with its fate.
func timelineOf(events []protocol.Event) []moment {
	var moments []moment
	trial := 0
	for _, event := range events {
		event.Text = plain.Cut(plain.Text(event.Text), 300)
		at := max(0, event.Time.Sub(events[0].Time).Seconds()-event.Seconds)
		switch {
		case event.Kind == protocol.EventPhase:
			if event.Name == "sandbox" {
				trial = len(moments)
			}
		case event.Kind == protocol.EventRepair && 0 < trial && trial < len(moments):
			moments, trial = slices.Insert(moments, trial, moment{event, moments[trial].At}), 0
		default:
			moments = append(moments, moment{event, at})
		}
	}
	return moments
}

// logWindow is the part of a log around its first error, or else its end.
type logWindow struct {
	Lines []logLine
	Cut   bool
}

type logLine struct {
	Number int
	Text   string
	Error  bool
}

func (s *site) loadLog(ctx context.Context, port report.Port) logWindow {
	content := s.open(ctx, port.Job, protocol.ObjectLog)
	if content == nil {
		return logWindow{}
	}
	defer content.Close()
	return windowOf(content, cmp.Or(port.Result.Failure, &protocol.Failure{}).LogLine)
}

func windowOf(log io.Reader, errorLine int) logWindow {
	const shown, afterError, longest = 400, 100, 4096
	var window logWindow
	reader := bufio.NewReaderSize(log, longest)
	for number := 1; ; number++ {
		start, more, err := reader.ReadLine()
		if err != nil {
			return window
		}
		if errorLine > 0 && number > errorLine+afterError {
			window.Cut = true
			return window
		}
		text := string(start)
		for more && err == nil {
			_, more, err = reader.ReadLine()
		}
		if len(window.Lines) == shown {
			window.Lines, window.Cut = window.Lines[1:], true
		}
		window.Lines = append(window.Lines, logLine{number, plain.Text(strings.ToValidUTF8(text, "�")), number == errorLine})
	}
}
