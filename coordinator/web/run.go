package web

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/portyard/portyard/coordinator/internal/kv"
	"github.com/portyard/portyard/protocol"
)

// rowsPerPage keeps a page of a run of any size quick to send and to draw.
const rowsPerPage = 200

// filter narrows a run's jobs. Status is a verdict, RUNNING, WAITING or "failing", and Trait a trait's key.
type filter struct{ Search, Status, Cause, Trait string }

func (f filter) admits(job protocol.JobRecord) bool {
	state := stateOf(job)
	failing := job.State == protocol.JobDone && job.Status != protocol.StatusPass && job.Status != protocol.StatusSkipped
	search := strings.ToLower(strings.TrimSpace(f.Search))
	return (f.Status == "" || strings.EqualFold(f.Status, state) || f.Status == "failing" && failing) &&
		(f.Cause == "" || f.Cause == string(job.Cause)) && (f.Trait == "" || slices.Contains(traitsOf(job), f.Trait)) &&
		(search == "" || strings.Contains(strings.ToLower(job.Name+" "+string(job.Cause)+" "+job.Message), search))
}

type runView struct {
	Run     protocol.Run
	Filter  filter
	Columns []string
	Rows    []gridRow
	// Matching counts the rows of all pages, and Previous and Next are queries.
	Matching, First, Last int
	Previous, Next        string
	Causes                []protocol.Cause
	Waits                 map[string]int
	// Counts gives the number of jobs with each trait.
	Counts      map[string]int
	SecondsLeft float64
}

// gridRow is a package, with a job or nil for each column.
type gridRow struct {
	Name  string
	Cells []*protocol.JobRecord
}

// Lead is the id of the job that the package's name links to: its first that did not pass, or else its first.
func (row gridRow) Lead() (id string) {
	for _, job := range row.Cells {
		if job != nil && job.Status != protocol.StatusPass {
			return job.ID
		} else if job != nil && id == "" {
			id = job.ID
		}
	}
	return id
}

func (runView) Traits() []trait { return traits }

func (runView) Statuses() []string {
	return []string{"failing", "PASS", "FAIL", "TIMEOUT", "UNVERIFIED", "SKIPPED", "RUNNING", "WAITING"}
}

func (s *site) runPage(ctx context.Context, id string, wanted filter, number int) (page, error) {
	run, err := s.client.Run(ctx, id)
	if err != nil {
		return page{}, err
	}
	jobs, err := s.client.Jobs(ctx, run.ID)
	if err != nil {
		return page{}, err
	}
	view := newRunView(run, jobs, wanted)
	if s.exported == nil {
		view.turnTo(number)
	}
	return page{Name: "run", Title: "Run " + run.ID, View: view, Live: !run.Ended()}, nil
}

func columnOf(job protocol.JobRecord) string {
	id := kv.IdentityOf(job)
	return strings.TrimSpace(string(id.Platform) + " / " + string(id.Target) + " " + id.Core)
}

func newRunView(run protocol.Run, jobs []protocol.JobRecord, wanted filter) *runView {
	view := &runView{Run: run, Filter: wanted, Waits: map[string]int{}, Counts: map[string]int{}, SecondsLeft: secondsLeft(jobs)}
	columns, causes, shown := map[string]bool{}, map[protocol.Cause]bool{}, map[string]bool{}
	for _, job := range jobs {
		columns[columnOf(job)] = true
		shown[job.Name] = shown[job.Name] || wanted.admits(job)
		if job.State == protocol.JobDone && job.Cause != "" {
			causes[job.Cause] = true
		}
		for _, key := range traitsOf(job) {
			view.Counts[key]++
		}
		if job.Waiting != "" {
			view.Waits[job.Waiting]++
		}
	}
	view.Columns, view.Causes = slices.Sorted(maps.Keys(columns)), slices.Sorted(maps.Keys(causes))
	rows := map[string]gridRow{}
	for i, job := range jobs {
		if !shown[job.Name] {
			continue
		}
		if rows[job.Name].Cells == nil {
			rows[job.Name] = gridRow{job.Name, make([]*protocol.JobRecord, len(view.Columns))}
		}
		rows[job.Name].Cells[slices.Index(view.Columns, columnOf(job))] = &jobs[i]
	}
	view.Rows = slices.SortedFunc(maps.Values(rows), func(a, b gridRow) int { return cmp.Compare(a.Name, b.Name) })
	view.Matching = len(view.Rows)
	return view
}

// turnTo keeps one page of rows, counted from 1.
func (v *runView) turnTo(number int) {
	pages := max(1, (v.Matching+rowsPerPage-1)/rowsPerPage)
	number = min(max(number, 1), pages)
	v.First, v.Last = (number-1)*rowsPerPage+1, min(number*rowsPerPage, v.Matching)
	v.Rows = v.Rows[v.First-1 : v.Last]
	query := func(number int) string {
		f := v.Filter
		return "?" + url.Values{
			"q": {f.Search}, "status": {f.Status}, "cause": {f.Cause}, "trait": {f.Trait}, "page": {strconv.Itoa(number)},
		}.Encode()
	}
	if number > 1 {
		v.Previous = query(number - 1)
	}
	if number < pages {
		v.Next = query(number + 1)
	}
}

// secondsLeft assumes that the jobs to come take as long as those built so far, as many at a time
// as now. It is zero when there is nothing to go by.
func secondsLeft(jobs []protocol.JobRecord) float64 {
	var built, running, waiting, seconds float64
	for _, job := range jobs {
		switch {
		case job.State == protocol.JobRunning:
			running++
		case job.State != protocol.JobDone:
			waiting++
		case job.DurationSeconds > 0:
			built, seconds = built+1, seconds+job.DurationSeconds
		}
	}
	if built == 0 || running == 0 {
		return 0
	}
	return seconds / built * (waiting + running/2) / running
}
