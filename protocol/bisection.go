package protocol

import (
	"fmt"
	"slices"
	"time"
)

// The values of Bisection.Outcome.
const (
	// BisectFound names the first commit that fails as the job did.
	BisectFound = "found"
	// BisectNotSource means that the last good revision fails alike today, or is the one that failed.
	BisectNotSource = "not-source"
	// BisectAmbiguous means that the commits just before the first bad one fail in another way.
	BisectAmbiguous = "ambiguous"
	// BisectInconclusive is any other end. Note says why.
	BisectInconclusive = "inconclusive"
)

// Bisection is the search for the commit that made a job fail.
type Bisection struct {
	Version int    `json:"version"`
	Job     string `json:"job"`
	Name    string `json:"name"`
	// Good and Bad are the revisions between which it searched.
	Good    string `json:"good"`
	Bad     string `json:"bad"`
	Outcome string `json:"outcome"`
	// FirstBad, Author and Subject are empty unless the commit was found.
	FirstBad string `json:"first_bad"`
	Author   string `json:"author,omitempty"`
	Subject  string `json:"subject,omitempty"`
	// Candidates are the first of the commits that could be to blame, oldest first.
	Candidates []string `json:"candidates,omitempty"`
	Note       string   `json:"note,omitempty"`
	// Changes say in words what differs between the two builds, besides the source.
	Changes []string `json:"changes,omitempty"`
	// Builds counts the revisions that were tried, and Skipped those of them that failed in another way.
	Builds  int `json:"builds"`
	Skipped int `json:"skipped"`
}

// Headline gives the outcome in one line.
func (b Bisection) Headline() string {
	switch b.Outcome {
	case BisectFound:
		return fmt.Sprintf("first bad commit %.12s by %s: %s", b.FirstBad, b.Author, b.Subject)
	case BisectNotSource:
		return "the source is not the cause: " + b.Note
	}
	return "no commit was named: " + b.Note
}

// AwaitsBisection reports whether the coordinator has yet to bisect an ended run's new failures.
func (r Run) AwaitsBisection() bool {
	return r.State == RunFinished && r.BisectSeconds > 0 && !r.Bisected
}

// BisectionDeadline is when an ended run's budget for bisecting is spent.
func (r Run) BisectionDeadline() time.Time {
	return r.FinishedAt.Add(time.Duration(r.BisectSeconds) * time.Second)
}

// BisectionOf returns what is known of the commit that broke a job of the run, or nil.
func (r Run) BisectionOf(job JobRecord) *Bisection {
	at := slices.IndexFunc(r.Bisections, func(b Bisection) bool { return b.Job == job.ID && b.Bad == job.Source.CommitOrRevision() })
	if at < 0 {
		return nil
	}
	return &r.Bisections[at]
}
