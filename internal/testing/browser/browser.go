// Package browser drives a headless Chromium in tests: the one on PATH, or PORTYARD_TEST_BROWSER.
package browser

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

// Tab is one tab of a browser that can reach only loopback.
type Tab struct {
	t   *testing.T
	ctx context.Context
}

// Start starts a browser, which ends with the test.
func Start(t *testing.T) Tab {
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
	ctx, cancel := context.WithTimeout(context.Background(), 8*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	tab := Tab{t, ctx}.NewTab()
	tab.Resize(1100, 900)
	return tab
}

// NewTab opens another tab, which closes with the test.
func (b Tab) NewTab() Tab {
	ctx, cancel := chromedp.NewContext(b.ctx)
	b.t.Cleanup(cancel)
	return Tab{b.t, ctx}
}

// In returns the same tab for use in a subtest.
func (b Tab) In(t *testing.T) Tab { return Tab{t, b.ctx} }

func (b Tab) do(action chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, action); err != nil {
		b.t.Fatal(err)
	}
}

// Open loads a page.
func (b Tab) Open(url string) { b.t.Helper(); b.do(chromedp.Navigate(url)) }

// Type presses keys.
func (b Tab) Type(keys string) { b.t.Helper(); b.do(chromedp.KeyEvent(keys)) }

// Resize sets the size of the window's content.
func (b Tab) Resize(width, height int64) { b.t.Helper(); b.do(chromedp.EmulateViewport(width, height)) }

// Await asks again and again until a JavaScript condition holds, as a page that is being replaced can give no
// signal. The condition may use $(selector), all(selector) and text(selector).
func (b Tab) Await(condition string) {
	b.t.Helper()
	script := `(() => { const $ = s => document.querySelector(s), all = s => [...document.querySelectorAll(s)], ` +
		`text = s => $(s)?.textContent ?? ""; return document.readyState === "complete" && Boolean(` + condition + `) })()`
	giveUp := time.After(3 * time.Minute)
	for tick := time.Tick(50 * time.Millisecond); ; {
		if holds, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](script)); err == nil && holds {
			return
		}
		select {
		case <-tick:
		case <-giveUp:
			b.t.Fatalf("never saw %s in:\n%.2000s", condition, b.Evaluate("document.body.innerText"))
		}
	}
}

// Evaluate returns the string that a JavaScript expression gives.
func (b Tab) Evaluate(expression string) string {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](expression))
	if err != nil {
		b.t.Fatal(err)
	}
	return value
}

// Press works a link or a button from the keyboard.
func (b Tab) Press(selector string) {
	b.t.Helper()
	b.Await(`$("` + selector + `") && ($("` + selector + `").focus(), document.activeElement === $("` + selector + `"))`)
	b.Type("\r")
}

// Screenshot saves the whole page as NAME.png, if PORTYARD_TEST_SCREENSHOTS names a folder.
func (b Tab) Screenshot(name string) {
	b.t.Helper()
	dir := os.Getenv("PORTYARD_TEST_SCREENSHOTS")
	if dir == "" {
		return
	}
	const asPNG = 100
	image, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(asPNG))
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, name+".png"), image, 0o644)
	}
	if err != nil {
		b.t.Fatal(err)
	}
}
