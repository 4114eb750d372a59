package web

import (
	"context"
	"net/url"
	"strconv"

	"github.com/portyard/portyard/coordinator/internal/summary"
	"github.com/portyard/portyard/protocol"
)

type runView struct {
	Run    protocol.Run
	Filter summary.Filter
	summary.Grid
}

func (runView) Traits() []summary.Trait { return summary.Traits }

func (runView) Statuses() []string {
	return []string{"failing", "PASS", "FAIL", "TIMEOUT", "UNVERIFIED", "SKIPPED", "RUNNING", "WAITING"}
}

// Previous is the query of the page before, if there is one.
func (v runView) Previous() string { return v.query(v.Page-1, v.Page > 1) }

// Next is the query of the page after, if there is one.
func (v runView) Next() string { return v.query(v.Page+1, v.Last < v.Matching) }

func (v runView) query(number int, exists bool) string {
	if !exists {
		return ""
	}
	f := v.Filter
	return "?" + url.Values{
		"q": {f.Search}, "status": {f.Status}, "cause": {f.Cause}, "trait": {f.Trait}, "page": {strconv.Itoa(number)},
	}.Encode()
}

func (v runView) page() page {
	return page{Name: "run", Title: "Run " + v.Run.ID, View: v, Live: !v.Run.Ended()}
}

func (s *site) runPage(ctx context.Context, id string, wanted summary.Filter, number int) (page, error) {
	run, err := s.client.Run(ctx, id)
	if err != nil {
		return page{}, err
	}
	grid, err := s.client.Grid(ctx, summary.GridRequest{Run: run.ID, Filter: wanted, Page: number})
	return runView{run, wanted, grid}.page(), err
}

// wholeRunPage has every row, since an export has no server to ask for more.
func wholeRunPage(run protocol.Run, jobs []protocol.JobRecord) (page, error) {
	byNumber := make(map[int]*protocol.JobRecord, len(jobs))
	for at := range jobs {
		byNumber[jobs[at].Index] = &jobs[at]
	}
	read := func(number int, _ string) (*protocol.JobRecord, error) { return byNumber[number], nil }
	grid, err := summary.IndexOf(run, jobs).Grid(summary.Filter{}, 1, len(jobs)+1, read)
	return runView{Run: run, Grid: grid}.page(), err
}
