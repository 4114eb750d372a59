package web

import (
	"context"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/portyard/portyard/internal/port"
	"github.com/portyard/portyard/internal/testing/browser"
	"github.com/portyard/portyard/internal/testing/fleettest"
	"github.com/portyard/portyard/protocol"
)

// search uses the shortcut. The driver types its slash even though the page has taken the key.
func search(b browser.Tab, text string) {
	b.Type("/")
	b.Await(`document.activeElement.id === "search" && ($("#search").value = "", true)`)
	b.Type(text)
}

func TestTheMorningAfterInABrowser(t *testing.T) {
	b := browser.Start(t)
	d := startDashboard(t, false)
	const staysText = `!$("#planted") && document.title !== "owned"`

	b.Open(d.URL)
	b.Await(`text("#newly-failing").includes("breaks") && text("#newly-failing").includes("source") && text("#newly-fixed").includes("mends") &&
		text("#causes").includes("compile-error") && document.querySelectorAll("#chart rect").length === 2 && ` + staysText)
	b.Await(`performance.getEntriesByType("resource").every(entry => entry.name.startsWith(location.origin))`)

	b.Press("#newly-failing th a")
	b.Await(`text("#first-error").includes("<img") && text(".diff .added").includes("<img") && ` + staysText)
	b.Await(`Math.abs($("#first-error").offsetTop - $("#log").scrollTop) < $("#log").clientHeight && $("#log").scrollTop > 0`)

	d.failing.Store("")
	b.Press("#retry")
	b.Await(`location.pathname === "/login" && document.activeElement.id === "token" && text("main").includes("Nothing was changed")`)
	b.Type(testToken + "\r")
	b.Await(`text("nav").includes("Sign out")`)
	b.Press("#retry")
	b.Await(`text("#summary .badge").includes("PASS") && text("main").includes("Earlier tries") && $(".interval circle")`)

	b.Open(d.URL + "/runs/" + d.Run.ID)
	b.Await(`text("#grid").includes("breaks")`)
	search(b, "stea")
	b.Await(`text("#grid").includes("steady") && !text("#grid").includes("breaks")`)

	hanging := d.Submit(protocol.RunSettings{Name: "slow"}, d.Packages("hangs")...)
	job := d.AwaitJob(hanging, func(job protocol.JobRecord) bool { return job.State == protocol.JobRunning })
	b.Open(d.URL + "/jobs/" + job.ID)
	b.Await(`text("#log").includes("building hangs")`)

	b.Open(d.URL + "/fleet")
	b.Await(`text("#nodes").includes("hangs")`)
	b.Press("#node-builder")
	b.Await(`text("#nodes").includes("draining")`)

	b.Open(d.URL + "/runs/" + hanging.ID)
	b.Await(`text("#grid").includes("RUNNING") && (window.confirm = () => true)`)
	b.Press("#cancel")
	b.Await(`text("#grid").includes("SKIPPED")`)

	site := t.TempDir()
	d.Must(Export(d.Ctx, d.Client, site, 2))
	b.Open("file://" + filepath.Join(site, "runs.html"))
	b.Await(`document.querySelectorAll("tbody th a[href]").length === 2 && !$("form")`)
	b.Press("tbody tr:nth-child(2) th a")
	b.Await(`text("#grid").includes("mends")`)
	search(b, "mend")
	b.Press("#grid tbody tr:not([hidden]) a")
	b.Await(`text("h1") === "mends" && text("#log").includes("built mends") && getComputedStyle($("dl")).display === "grid"`)
}

func TestOpenPagesStayCurrent(t *testing.T) {
	b := browser.Start(t)
	d := startDashboard(t, false)

	t.Run("the front page moves on to a new run", func(t *testing.T) {
		b := b.In(t)
		b.Open(d.URL)
		b.Await(`text("h1") === "nightly"`)
		d.Port(protocol.RunSettings{Name: "later"}, d.Packages("other")...)
		b.Await(`text("h1") === "later"`)
	})

	lines := make(chan string)
	d.Node(protocol.NodeInfo{Name: "slow"}, func(ctx context.Context, job protocol.Job, session port.Session) port.Outcome {
		for {
			select {
			case line, more := <-lines:
				if !more {
					return fleettest.Failure(protocol.CauseLink)
				}
				fmt.Fprintln(session.Log(), line)
			case <-ctx.Done():
				return fleettest.Hang(ctx, job, session)
			}
		}
	})
	run := d.Submit(protocol.RunSettings{Options: protocol.Options{Node: "slow"}}, d.Packages("long")...)
	jobPage := d.URL + "/jobs/" + protocol.JobID(run.ID, 0)
	lines <- "before"

	t.Run("live logs hold no connection", func(t *testing.T) {
		// A browser opens at most six connections to one server.
		b := b.In(t)
		b.Open(jobPage)
		b.Await(`text("#log") === "before\n" && Array.from({length: 7}, () => follow(log.dataset.follow))`)
		b.Await(`text("#log") === "before\n".repeat(8)`)
	})
	t.Run("a live log goes on after the server was away", func(t *testing.T) {
		b := b.In(t)
		b.Open(jobPage)
		b.Await(`text("#log") === "before\n"`)
		d.away.Store(true)
		d.Down()
		b.Await(`!$("#offline").hidden`)
		d.Up()
		d.away.Store(false)
		lines <- "after"
		b.Await(`text("#log") === "before\nafter\n" && $("#offline").hidden && text("#history").includes("RUNNING")`)
	})
	t.Run("the filter gains a cause", func(t *testing.T) {
		b := b.In(t)
		b.Open(d.URL + "/runs/" + run.ID)
		b.Await(`text("#cause") === "all"`)
		close(lines)
		b.Await(`text("#cause").includes("link-error")`)
	})
}
