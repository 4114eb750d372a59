package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/internal/evidence"
	"github.com/portyard/portyard/protocol"
)

// Row is one job as `--json` and summary.json give it. Its fields are a contract.
type Row struct {
	Name     string            `json:"name"`
	Platform protocol.Platform `json:"platform"`
	Target   protocol.Target   `json:"target"`
	// Status is a verdict, or for a job that has none yet PENDING, QUEUED or RUNNING.
	Status          protocol.Status `json:"status"`
	Cause           protocol.Cause  `json:"cause"`
	Cached          bool            `json:"cached"`
	Attempts        int             `json:"attempts"`
	Node            string          `json:"node"`
	DurationSeconds float64         `json:"duration_seconds"`
	CostUSD         float64         `json:"cost_usd"`
	Zip             string          `json:"zip"`

	Job           string               `json:"job"`
	State         protocol.JobState    `json:"state"`
	URL           string               `json:"url"`
	Revision      string               `json:"revision"`
	Commit        string               `json:"commit,omitempty"`
	Message       string               `json:"message"`
	Blame         protocol.Blame       `json:"blame"`
	Excerpt       string               `json:"excerpt,omitempty"`
	LogLine       int                  `json:"log_line,omitempty"`
	Carried       bool                 `json:"carried"`
	Core          string               `json:"core,omitempty"`
	EmulatedBoard bool                 `json:"emulated_board,omitempty"`
	BuiltOn       string               `json:"built_on,omitempty"`
	TestedOn      string               `json:"tested_on,omitempty"`
	BoardSeconds  float64              `json:"board_seconds,omitempty"`
	Waiting       string               `json:"waiting,omitempty"`
	WaitsFor      []string             `json:"waits_for,omitempty"`
	BlockedBy     []string             `json:"blocked_by,omitempty"`
	Unshippable   string               `json:"unshippable,omitempty"`
	Phase         string               `json:"phase,omitempty"`
	Phases        []protocol.PhaseTime `json:"phases"`
	Repairs       []string             `json:"repairs"`
	Concessions   []string             `json:"concessions"`
	Dropped       []string             `json:"dropped_patches,omitempty"`
	PatchList     []PatchRow           `json:"patch_list,omitempty"`
	Warnings      []string             `json:"warnings,omitempty"`
	Tests         string               `json:"tests,omitempty"`
	// Evidence is empty but for a PASS, and for one that a node of the first release built.
	Evidence      protocol.Evidence     `json:"evidence"`
	TestCounts    protocol.TestCounts   `json:"test_counts"`
	RISCVFailures []string              `json:"riscv_failures,omitempty"`
	Differences   []protocol.Difference `json:"differences,omitempty"`
	Patches       int                   `json:"patches"`
	Optimization  string                `json:"optimization,omitempty"`
	Optimized     string                `json:"optimized,omitempty"`
	EarlierTries  int                   `json:"earlier_tries,omitempty"`
	Files         Files                 `json:"files,omitzero"`
	// Brief is set when the job's stored result was left unread, so what NewRow takes from that is missing.
	Brief bool `json:"brief,omitempty"`

	// Where is the platform, with the target and core unless they are the usual ones.
	Where string `json:"-"`
	cases []protocol.TestCase
}

// NewRow describes a job. The result, which may be nil, adds its phase times, repairs and log lines.
func NewRow(job protocol.JobRecord, result *protocol.Result) Row {
	row := Row{
		Name: job.Name, Platform: job.Platform, Target: job.Target, Status: job.Status, Cause: job.Cause, Cached: job.Cached,
		Attempts: job.Attempts, Node: job.Node, DurationSeconds: job.DurationSeconds, CostUSD: job.Usage.CostUSD,
		Job: job.ID, State: job.State, URL: job.URL, Revision: job.Source.Revision, Commit: job.Source.GitCommit(),
		Message: job.Message, Blame: job.Cause.Blame(),
		Carried: job.Carried, Core: cmp.Or(job.Core, job.WantCore), EmulatedBoard: job.EmulatedBoard, Waiting: job.Waiting, Phase: job.Phase,
		BuiltOn: job.BuiltOn, TestedOn: job.TestedOn,
		Phases: []protocol.PhaseTime{}, Repairs: []string{}, Concessions: list(job.Concessions),
		Tests: job.Tests, Optimization: job.Optimization, EarlierTries: len(job.Earlier), Where: Where(job),
		Evidence: job.Evidence, TestCounts: job.TestCounts, RISCVFailures: job.RISCVFailures, Patches: job.Patches,
		WaitsFor: job.WaitsFor, BlockedBy: job.BlockedBy, Unshippable: job.Unshippable,
	}
	if job.State != protocol.JobDone {
		row.Status = protocol.Status(strings.ToUpper(string(job.State)))
		return row
	}
	if result == nil {
		return row
	}
	row.Warnings, row.PatchList = result.Warnings, patchRows(result.Recipe)
	if result.Failure != nil {
		row.Excerpt, row.LogLine = result.Failure.Excerpt, result.Failure.LogLine
	}
	if result.Tests != nil {
		row.cases = result.Tests.Cases()
	}
	if result.Twin != nil {
		row.Differences = result.Twin.Differences
	}
	if result.Optimization != nil {
		row.Optimized = result.Optimization.Headline
	}
	if !job.Cached && !job.Carried {
		row.Phases, row.Dropped, row.BoardSeconds = list(result.Phases), result.DroppedPatches, result.BoardSeconds
		for _, repair := range result.Repairs {
			if repair.Kept {
				row.Repairs = append(row.Repairs, repair.Summary)
			}
		}
	}
	return row
}

// Failed reports whether the job ran to a verdict other than PASS.
func (r Row) Failed() bool {
	return r.Status == protocol.StatusFail || r.Status == protocol.StatusTimeout || r.Status == protocol.StatusUnverified
}

// proof gives the evidence of a PASS, and how the tests went.
func (r Row) proof() string {
	return evidence.Join(evidence.Label(evidence.Of(r.Status, r.Evidence)), evidence.Tests(r.Tests, r.TestCounts))
}

// Detail is the one line that says most about the job.
func (r Row) Detail() string {
	var notes []string
	note := func(when bool, text string) {
		if when {
			notes = append(notes, text)
		}
	}
	note(r.State == protocol.JobRunning, cmp.Or(r.Phase, "starting")+" on "+r.Node)
	note(r.Waiting != "" && r.WaitsFor == nil, r.Waiting)
	note(r.WaitsFor != nil, "waiting for "+strings.Join(r.WaitsFor, ", "))
	note(r.Cached, "cached")
	note(r.Carried, "carried over")
	note(r.Cause != "", strings.TrimSuffix(string(r.Cause)+": "+plain.Line(r.Message), ": "))
	note(r.Cause == "" && r.proof() != "", r.proof())
	note(r.Cause == "" && len(r.Repairs) > 0, plain.Count(len(r.Repairs), "repair"))
	note(r.Cause == "" && r.Patches > 0, plain.Count(r.Patches, "patch"))
	note(len(r.Concessions) > 0, plain.Count(len(r.Concessions), "concession"))
	note(len(r.Dropped) > 0, plain.Count(len(r.Dropped), "stored repair")+" dropped")
	for _, patch := range r.PatchList {
		note(r.Cause == "" && patch.Fit != "", fmt.Sprintf("patch %q %s", plain.Line(patch.Title), patch.Fit.Phrase()))
	}
	note(r.Optimization != "", "optimized: "+cmp.Or(r.Optimized, r.Optimization))
	note(r.Unshippable != "", "cannot be packaged")
	note(r.BuiltOn != "", "built on "+r.BuiltOn)
	note(r.TestedOn != "", "tested on "+r.TestedOn)
	note(r.EmulatedBoard, "emulated board")
	return strings.Join(notes, ", ")
}

// Failures are the jobs that share a cause.
type Failures struct {
	Cause protocol.Cause
	Rows  []Row
}

// GroupFailures groups the jobs that did not pass by cause, the commonest first.
func GroupFailures(rows []Row) []Failures {
	var groups []Failures
	for _, row := range rows {
		if !row.Failed() {
			continue
		}
		index := slices.IndexFunc(groups, func(group Failures) bool { return group.Cause == row.Cause })
		if index < 0 {
			index, groups = len(groups), append(groups, Failures{Cause: row.Cause})
		}
		groups[index].Rows = append(groups[index].Rows, row)
	}
	slices.SortStableFunc(groups, func(a, b Failures) int { return len(b.Rows) - len(a.Rows) })
	return groups
}

// Summary is a run as `--json` and summary.json give it.
type Summary struct {
	Version         int                `json:"version"`
	Run             string             `json:"run"`
	State           protocol.RunState  `json:"state"`
	List            string             `json:"list"`
	CreatedAt       time.Time          `json:"created_at"`
	FinishedAt      time.Time          `json:"finished_at,omitzero"`
	DurationSeconds float64            `json:"duration_seconds"`
	Tally           protocol.Tally     `json:"tally"`
	Usage           protocol.Usage     `json:"usage"`
	Blockers        []protocol.Blocker `json:"blockers,omitempty"`
	// Folder is the run's folder on the caller's machine, when it has been written.
	Folder  string `json:"folder,omitempty"`
	Results []Row  `json:"results"`
}

// NewSummary describes a run whose jobs are rows.
func NewSummary(run protocol.Run, rows []Row) Summary {
	summary := Summary{
		Version: protocol.Version, Run: run.ID, State: run.State, List: cmp.Or(run.List, run.Name),
		CreatedAt: run.CreatedAt.UTC(), FinishedAt: run.FinishedAt.UTC(), Tally: run.Tally, Usage: run.Usage, Results: rows,
		Blockers: run.Blockers,
	}
	if rows == nil {
		summary.Results = []Row{}
	}
	if !run.FinishedAt.IsZero() {
		summary.DurationSeconds = run.FinishedAt.Sub(run.CreatedAt).Seconds()
	}
	return summary
}

// Tally counts a run's jobs in words, such as "5 passed (2 cached), 1 failed".
func Tally(tally protocol.Tally) string {
	parts := []string{fmt.Sprintf("%d passed", tally.Passed)}
	if tally.Cached > 0 {
		parts[0] += fmt.Sprintf(" (%d cached)", tally.Cached)
	}
	for _, kind := range []struct {
		count int
		word  string
	}{
		{tally.Failed, "failed"}, {tally.Unverified, "unverified"}, {tally.TimedOut, "timed out"}, {tally.Skipped, "skipped"},
		{tally.Parked, "parked"}, {tally.Running, "running"}, {tally.Waiting, "waiting"},
	} {
		if kind.count > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", kind.count, kind.word))
		}
	}
	return strings.Join(parts, ", ")
}

// Proof counts the passes by their evidence, and those with failing tests. It counts no evidence unless every pass has a row.
func (s Summary) Proof() string {
	levels, passes, failing := map[protocol.Evidence]int{}, 0, 0
	for _, row := range s.Results {
		if row.Status == protocol.StatusPass {
			passes++
			levels[evidence.Of(row.Status, row.Evidence)]++
			if evidence.TestsFail(row.Tests) {
				failing++
			}
		}
	}
	var counts, parts []string
	for _, level := range evidence.Levels {
		if levels[level] > 0 {
			counts = append(counts, fmt.Sprintf("%s %d", level, levels[level]))
		}
	}
	if passes > 0 && passes == s.Tally.Passed {
		parts = append(parts, "evidence: "+strings.Join(counts, ", "))
	}
	if failing > 0 {
		parts = append(parts, fmt.Sprintf("%d passed with failing tests", failing))
	}
	return strings.Join(parts, "; ")
}

// markdown returns summary.md.
func (s Summary) markdown() []byte {
	var summary page
	summary.para("# Run %s", text(s.Run))
	items := []string{
		field("List", code(s.List)), field("State", text(string(s.State))),
		field("Started", s.CreatedAt.In(runZone(s.Run)).Format(time.RFC3339)), field("Jobs", Tally(s.Tally)),
	}
	if ran := s.Tally.Passed + s.Tally.Failed + s.Tally.Unverified + s.Tally.TimedOut; ran > 0 {
		items = append(items, field("Pass rate", fmt.Sprintf("%d of %d (%.1f%%)", s.Tally.Passed, ran, 100*float64(s.Tally.Passed)/float64(ran))))
	}
	if proof := s.Proof(); proof != "" {
		items = append(items, field("Passes", text(proof)))
	}
	if !s.FinishedAt.IsZero() {
		items = append(items, field("Duration", plain.Seconds(s.DurationSeconds)))
	}
	summary.bullets(append(items, field("LLM cost", fmt.Sprintf("$%.4f in %s", s.Usage.CostUSD, plain.Count(s.Usage.Calls, "call"))))...)
	for index, group := range GroupFailures(s.Results) {
		if index == 0 {
			summary.para("## Failures by cause")
		}
		summary.para("### %s (%d)", text(string(group.Cause)), len(group.Rows))
		summary.bullets(each(group.Rows, func(row Row) string {
			return fmt.Sprintf("%s on %s: %s", text(row.Name), row.Where, code(plain.Cut(row.Message, 300)))
		})...)
	}
	summary.para("## Jobs")
	summary.table([]string{"Package", "Platform", "Status", "Time", "Details"}, each(s.Results, func(row Row) []string {
		return []string{text(row.Name), row.Where, text(string(row.Status)), plain.Seconds(row.DurationSeconds), text(plain.Cut(row.Detail(), 160))}
	}))
	return summary.bytes()
}

// BriefRows returns a row for each job, without reading its result.
func BriefRows(jobs []protocol.JobRecord) []Row {
	return each(jobs, func(job protocol.JobRecord) Row { return NewRow(job, nil) })
}
