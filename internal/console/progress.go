package console

import (
	"cmp"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/internal/report"
	"github.com/portyard/portyard/protocol"
)

// Progress shows a run on stderr: a line for each job that ends, and on a terminal a live line for
// each that runs.
type Progress struct {
	out Screen
	// live is nil without a terminal.
	live *mpb.Progress
	// explain is off for an attached run, whose jobs wait only for its own node to start.
	explain bool
	started time.Time

	// These belong to the goroutine that calls Update and Close.
	bars  map[string]*mpb.Bar
	ended map[string]bool
	// explained holds the reasons for waiting that were printed, each once.
	explained map[string]bool

	mu    sync.Mutex
	jobs  map[string]shownJob
	since map[string]time.Time
	tally protocol.Tally
}

// shownJob is what is remembered of a job, to tell what has changed.
type shownJob struct {
	state        protocol.JobState
	phase        string
	fence, tries int
	built        bool
}

// NewProgress starts to show a run. The caller closes it.
func NewProgress(out Screen, run protocol.Run) *Progress {
	p := &Progress{
		out: out, explain: !run.Attached, started: time.Now(), tally: run.Tally,
		bars: map[string]*mpb.Bar{}, ended: map[string]bool{}, explained: map[string]bool{},
		jobs: map[string]shownJob{}, since: map[string]time.Time{},
	}
	if out.Terminal {
		p.live = mpb.New(mpb.WithOutput(out.Writer), mpb.WithRefreshRate(200*time.Millisecond))
		p.addBar("", 1<<30, p.footerLocked)
	}
	return p
}

func (p *Progress) addBar(id string, position int, text func() string) {
	p.bars[id] = p.live.New(0, mpb.NopStyle(), mpb.BarPriority(position), mpb.BarFillerTrim(),
		mpb.PrependDecorators(decor.Any(func(decor.Statistics) string {
			p.mu.Lock()
			defer p.mu.Unlock()
			return plain.Text(text())
		})))
}

func (p *Progress) footerLocked() string {
	return fmt.Sprintf("%s: %s", plain.Seconds(time.Since(p.started).Seconds()), report.Tally(p.tally))
}

func (p *Progress) liveLineLocked(id, title string) string {
	const frames = `|/-\`
	job, elapsed := p.jobs[id], time.Since(p.since[id])
	return fmt.Sprintf("  %c %-32s %7s  %s", frames[int(elapsed/(200*time.Millisecond))%len(frames)],
		title, plain.Seconds(elapsed.Seconds()), plain.Line(cmp.Or(job.phase, "starting")))
}

func jobTitle(job protocol.JobRecord) string {
	return fmt.Sprintf("%s (%s)", job.Name, report.Where(job))
}

// Line prints above the live lines. Any goroutine may call it.
func (p *Progress) Line(text string) {
	if p.live != nil {
		// The echo of a key, such as ^C, has moved the cursor.
		if _, err := io.WriteString(p.live, "\r"+text+"\n"); err == nil {
			return
		}
	}
	_, _ = io.WriteString(p.out, text+"\n") // A closed stderr must not stop the run.
}

// Update shows what has changed.
func (p *Progress) Update(run protocol.Run, changed []protocol.JobRecord) {
	for _, job := range changed {
		p.mu.Lock()
		before := p.jobs[job.ID]
		starts := job.State == protocol.JobRunning && (before.state != protocol.JobRunning || before.fence != job.Fence)
		if starts {
			p.since[job.ID] = time.Now()
		}
		p.jobs[job.ID] = shownJob{job.State, job.Phase, job.Fence, len(job.Earlier), job.Built != nil}
		p.mu.Unlock()
		p.show(before, job, starts, run.Tally.Total)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.tally = run.Tally
}

func (p *Progress) show(before shownJob, job protocol.JobRecord, starts bool, total int) {
	if bar := p.bars[job.ID]; bar != nil && job.State != protocol.JobRunning {
		bar.Abort(true)
		delete(p.bars, job.ID)
	}
	if job.State != protocol.JobDone {
		delete(p.ended, job.ID)
	}
	switch {
	case job.State == protocol.JobDone && !p.ended[job.ID]:
		p.ended[job.ID] = true
		row := report.NewRow(job, nil)
		line := fmt.Sprintf("[%d/%d] %s %s", len(p.ended), total, row.Status, jobTitle(job))
		if job.DurationSeconds > 0 {
			line += " " + plain.Seconds(job.DurationSeconds)
		}
		p.Line(p.out.statusLine(plain.Line(line+" "+plain.Cut(row.Detail(), 160)), row.Status))
	case job.State == protocol.JobDone:
	case job.State == protocol.JobRunning && p.live != nil:
		if p.bars[job.ID] == nil {
			id, title := job.ID, jobTitle(job)
			p.addBar(id, job.Index, func() string { return p.liveLineLocked(id, title) })
		}
	case starts:
		p.Line(plain.Line(fmt.Sprintf("%s: started on %s", jobTitle(job), job.Node)))
	case job.State == protocol.JobRunning:
		if job.Phase != before.phase && job.Phase != "" {
			p.Line(plain.Line(fmt.Sprintf("%s: %s", jobTitle(job), job.Phase)))
		}
	case job.Built != nil && !before.built:
		p.Line(plain.Line(fmt.Sprintf("%s: built on %s, and waits for a board", jobTitle(job), job.Built.Node)))
	case before.state != "" && len(job.Earlier) > before.tries:
		try := job.Earlier[len(job.Earlier)-1]
		p.Line(plain.Line(fmt.Sprintf("%s: will be tried again after %s: %s", jobTitle(job), try.Cause, plain.Cut(try.Message, 160))))
	case p.explain && job.Waiting != "" && !p.explained[job.Waiting]:
		p.explained[job.Waiting] = true
		p.Line(plain.Line(fmt.Sprintf("%s waits: %s", jobTitle(job), job.Waiting)))
	}
}

// Close removes the live lines.
func (p *Progress) Close() {
	if p.live == nil {
		return
	}
	for _, bar := range p.bars {
		bar.Abort(true)
	}
	p.live.Wait()
}
