package web

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/portyard/portyard/protocol"
)

// browser is a headless Chromium: the one on PATH, or PORTYARD_TEST_BROWSER.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func startBrowser(t *testing.T) browser {
	t.Helper()
	if testing.Short() {
		t.Skip("needs a browser")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.Flag("disable-gpu", true), chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.WSURLReadTimeout(3*time.Minute))
	if path := os.Getenv("PORTYARD_TEST_BROWSER"); path != "" {
		options = append(options, chromedp.ExecPath(path))
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	return browser{t, ctx}
}

func (b browser) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, actions...); err != nil {
		b.t.Fatal(err)
	}
}

// await asks again and again, as a page that is being replaced can give no signal.
func (b browser) await(condition string) {
	b.t.Helper()
	script := `(() => { const $ = s => document.querySelector(s), text = s => $(s)?.textContent ?? ""; ` +
		`return document.readyState === "complete" && Boolean(` + condition + `) })()`
	giveUp := time.After(90 * time.Second)
	for tick := time.Tick(50 * time.Millisecond); ; {
		if holds, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](script)); err == nil && holds {
			return
		}
		select {
		case <-tick:
		case <-giveUp:
			shown, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string]("document.body.innerText"))
			b.t.Fatalf("never saw %s in:\n%.2000s", condition, shown)
		}
	}
}

// press works a link or a button from the keyboard.
func (b browser) press(selector string) {
	b.t.Helper()
	b.await(`$("` + selector + `") && ($("` + selector + `").focus(), document.activeElement === $("` + selector + `"))`)
	b.do(chromedp.KeyEvent("\r"))
}

// search uses the shortcut. The driver types its slash even though the page has taken the key.
func (b browser) search(text string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent("/"))
	b.await(`document.activeElement.id === "search" && ($("#search").value = "", true)`)
	b.do(chromedp.KeyEvent(text))
}

func TestTheMorningAfterInABrowser(t *testing.T) {
	b := startBrowser(t)
	d := startDashboard(t, false)
	const staysText = `!$("#planted") && document.title !== "owned"`

	b.do(chromedp.Navigate(d.URL))
	b.await(`text("#newly-failing").includes("breaks") && text("#newly-failing").includes("source") && text("#newly-fixed").includes("mends") &&
		text("#causes").includes("compile-error") && document.querySelectorAll("#chart rect").length === 2 && ` + staysText)
	b.await(`performance.getEntriesByType("resource").every(entry => entry.name.startsWith(location.origin))`)

	b.press("#newly-failing th a")
	b.await(`text("#first-error").includes("<img") && text(".diff .added").includes("<img") && ` + staysText)
	b.await(`Math.abs($("#first-error").offsetTop - $("#log").scrollTop) < $("#log").clientHeight && $("#log").scrollTop > 0`)

	d.failing.Store("")
	b.press("#retry")
	b.await(`location.pathname === "/login" && document.activeElement.id === "token"`)
	b.do(chromedp.KeyEvent(testToken + "\r"))
	b.await(`text("nav").includes("Sign out")`)
	b.press("#retry")
	b.await(`text("#summary .badge").includes("PASS") && text("main").includes("Earlier tries") && $(".interval circle")`)

	b.do(chromedp.Navigate(d.URL + "/runs/" + d.Run.ID))
	b.await(`text("#grid").includes("breaks")`)
	b.search("stea")
	b.await(`text("#grid").includes("steady") && !text("#grid").includes("breaks")`)

	hanging := d.Submit(protocol.RunSettings{Name: "slow"}, d.Packages("hangs")...)
	job := d.AwaitJob(hanging, func(job protocol.JobRecord) bool { return job.State == protocol.JobRunning })
	b.do(chromedp.Navigate(d.URL + "/jobs/" + job.ID))
	b.await(`text("#log").includes("building hangs")`)

	b.do(chromedp.Navigate(d.URL + "/fleet"))
	b.await(`text("#nodes").includes("hangs")`)
	b.press("#node-builder")
	b.await(`text("#nodes").includes("draining")`)

	b.do(chromedp.Navigate(d.URL + "/runs/" + hanging.ID))
	b.await(`text("#grid").includes("RUNNING") && (window.confirm = () => true)`)
	b.press("#cancel")
	b.await(`text("#grid").includes("SKIPPED")`)

	site := t.TempDir()
	d.Must(Export(d.Ctx, d.Client, site, 2))
	b.do(chromedp.Navigate("file://" + filepath.Join(site, "runs.html")))
	b.await(`document.querySelectorAll("tbody th a[href]").length === 2 && !$("form")`)
	b.press("tbody tr:nth-child(2) th a")
	b.await(`text("#grid").includes("mends")`)
	b.search("mend")
	b.press("#grid tbody tr:not([hidden]) a")
	b.await(`text("h1") === "mends" && text("#log").includes("built mends") && getComputedStyle($("dl")).display === "grid"`)
}
