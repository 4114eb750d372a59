package notify

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/portyard/portyard/coordinator/internal/compare"
	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/internal/evidence"
	"github.com/portyard/portyard/protocol"
)

const (
	maxRegressions = 10
	maxErrorLength = 200
)

// message is a chat message before it has a service's form. All of its text is untrusted.
type message struct {
	heading     entry
	regressions []entry
}

// entry is a subject, which links to a path of the dashboard, with what happened and the error.
type entry struct{ subject, path, news, failure string }

func runMessage(run protocol.Run, jobs []protocol.JobRecord, comparison compare.Comparison) message {
	passed := fmt.Sprintf("%d of %d passed", run.Tally.Passed, run.Tally.Total-run.Tally.Parked)
	failing := 0
	for _, job := range jobs {
		if job.Status == protocol.StatusPass && evidence.TestsFail(job.Tests) {
			failing++
		}
	}
	if failing > 0 {
		passed += fmt.Sprintf(", %d of them with failing tests", failing)
	}
	m := message{heading: entry{
		subject: "Run " + run.ID, path: "/?run=" + url.QueryEscape(run.ID),
		news: fmt.Sprintf("%s: %s. %s.", run.State, passed, comparison.Headline()),
	}}
	listed := map[string]bool{}
	for _, d := range slices.Concat(comparison.NewlyFailing, comparison.NewlyFailingTests) {
		if !listed[d.After.Job] {
			listed[d.After.Job] = true
			m.regressions = append(m.regressions, regressionEntry(d))
		}
	}
	return m
}

func regressionEntry(d compare.Difference) entry {
	now := d.After
	news := evidence.Join(strings.TrimSpace(string(now.Status)+" "+string(now.Cause)), evidence.Tests(now.Tests, now.TestCounts))
	for _, change := range d.Changes {
		if change.Kind == compare.ChangeSource {
			news += fmt.Sprintf(", source %.12s → %.12s", change.Before, change.After)
		}
	}
	if d.Bisection != nil {
		news += "; " + plain.Cut(d.Bisection.Headline(), maxErrorLength)
	}
	return entry{
		subject: d.Name, path: "/jobs/" + url.PathEscape(now.Job),
		news:    fmt.Sprintf("(%s/%s): %s", d.Platform, strings.TrimSuffix(string(d.Target)+"/"+d.Core, "/"), news),
		failure: cmp.Or(strings.Join(d.Notes, "; "), now.Error),
	}
}

// text writes as many whole regressions as fit, and counts the rest. Without a dashboard's URL it has no links.
func (m message) text(k kind, dashboard string) string {
	const rest = "\n… and %d more"
	room := k.maxText - len(rest) - 10
	text := plain.CutBytes(m.heading.text(k, dashboard), room, "")
	for index, regression := range m.regressions {
		line := "\n" + regression.text(k, dashboard)
		if index == maxRegressions || len(text)+len(line) > room {
			return text + fmt.Sprintf(rest, len(m.regressions)-index)
		}
		text += line
	}
	return text
}

func (e entry) text(k kind, dashboard string) string {
	// Without backticks, an error cannot end the code span that keeps it from being read as markup.
	safe := func(text string) string { return k.escape.Replace(strings.ReplaceAll(plain.Line(text), "`", "'")) }
	text := safe(e.subject)
	if dashboard != "" && e.path != "" {
		text = fmt.Sprintf(k.link, text, strings.TrimRight(dashboard, "/")+e.path)
	}
	text += " " + safe(e.news)
	if failure := safe(plain.Cut(e.failure, maxErrorLength)); failure != "" {
		text += "\n`" + failure + "`"
	}
	return text
}
