package web

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/testing/fleettest"
	"github.com/portyard/portyard/protocol"
)

func TestAPI(t *testing.T) {
	t.Parallel()
	d := startDashboard(t, false)
	broken := "/jobs/" + d.Jobs["breaks"].ID
	for path, want := range map[string]string{
		"/runs":                            `"runs":[{"version":1,"id":"` + d.Run.ID,
		"/runs/latest":                     `"failed":1`,
		"/runs/latest/jobs?status=failing": `"jobs":[{"version":1,"id":"` + d.Jobs["breaks"].ID,
		"/runs/latest/jobs?q=absent":       `"jobs":[]`,
		"/runs/latest/jobs?trait=patched":  `"jobs":[]`,
		"/runs/latest/diff":                `"newly_fixed":[{"name":"mends"`,
		broken:                             `"log_line":1000`,
		broken + "/trace":                  `"events":[`,
		broken + "/log":                    "error: " + markup,
		broken + "/files/patches.mbox":     "+" + markup,
		"/packages/steady":                 `"cached":true`,
		"/nodes":                           `"name":"builder"`,
		"/stats":                           `"cache_hits":1`,
	} {
		if status, body := d.request("GET", apiRoot+path); status != http.StatusOK || !strings.Contains(body, want) {
			t.Errorf("%s: got %d %.300s, want %s", path, status, body, want)
		}
	}
	for _, path := range []string{"/runs/none", "/runs/2", broken + "/log?earlier=0", "/jobs/none.0", broken + "/files/package.zip", "/other"} {
		if status, body := d.request("GET", apiRoot+path); status != http.StatusNotFound || !strings.HasPrefix(body, `{"error":`) {
			t.Errorf("%s: got %d %s", path, status, body)
		}
	}
}

func TestWhoMayDoWhat(t *testing.T) {
	t.Parallel()
	private, public := startDashboard(t, false), startDashboard(t, true)
	const drain, auth, bearer = apiRoot + "/nodes/builder/drain", "Authorization", "Bearer " + testToken
	tests := []struct {
		name         string
		on           *dashboard
		method, path string
		headers      []string
		want         int
	}{
		{"read from loopback", private, "GET", "/", nil, http.StatusOK},
		{"read under another name", private, "GET", apiRoot + "/runs", []string{"Host", "farm.test"}, http.StatusUnauthorized},
		{"read through a proxy", private, "GET", "/fleet", []string{"X-Forwarded-For", "192.0.2.1"}, http.StatusSeeOther},
		{"read with the token", private, "GET", "/", []string{"Host", "farm.test", auth, bearer}, http.StatusOK},
		{"read a public one", public, "GET", "/", []string{"Host", "farm.test"}, http.StatusOK},
		{"change a public one", public, "POST", drain, nil, http.StatusUnauthorized},
		{"change with a wrong token", private, "POST", drain, []string{auth, bearer + "0"}, http.StatusUnauthorized},
		{"change from another site", private, "POST", drain, []string{auth, bearer, "Sec-Fetch-Site", "cross-site"}, http.StatusForbidden},
		{"change from another port", private, "POST", drain, []string{auth, bearer, "Origin", "http://127.0.0.1:1"}, http.StatusForbidden},
		{"change with the token", private, "POST", drain, []string{auth, bearer}, http.StatusOK},
	}
	for _, test := range tests {
		if status, body := test.on.request(test.method, test.path, test.headers...); status != test.want {
			t.Errorf("%s: got %d %.200s, want %d", test.name, status, body, test.want)
		}
	}
	for _, target := range []string{"//other.test", "https://other.test", `/\other.test`, ""} {
		if got := localPath(target); got != "/" {
			t.Errorf("signing in would lead to %s", got)
		}
	}
}

func TestASessionEndsAtSignOutAndOutlastsARestart(t *testing.T) {
	d := &dashboard{Fleet: fleettest.Start(t, coordinator.Config{})}
	config := Config{SignOuts: t.TempDir()}
	d.serve(t, config)
	begin := func(at time.Time) string { return (&sessions{token: testToken}).begin(at) }
	left, staying := begin(time.Now()), begin(time.Now())
	if status, _ := d.request("POST", "/logout", "Cookie", cookieName+"="+left); status != http.StatusSeeOther {
		t.Fatalf("signing out gave %d", status)
	}
	for _, when := range []string{"at once", "after a restart"} {
		for cookie, want := range map[string]int{
			left: http.StatusUnauthorized, staying: http.StatusOK, "9" + staying: http.StatusUnauthorized,
			begin(time.Now().Add(-sessionLength - time.Minute)): http.StatusUnauthorized,
		} {
			if status, _ := d.request("GET", apiRoot+"/runs", "Host", "farm.test", "Cookie", cookieName+"="+cookie); status != want {
				t.Errorf("%s, the cookie %s gave %d, want %d", when, cookie, status, want)
			}
		}
		d.serve(t, config)
	}
}

func TestAStoppedRetryHidesNoFailure(t *testing.T) {
	t.Parallel()
	d := startDashboard(t, false)
	_, _, err := d.Client.Retry(d.Ctx, protocol.Retry{Run: d.Run.ID, Options: protocol.Options{Node: "absent"}})
	d.Must(err)
	wantPage := func(path string, parts ...string) {
		_, body := d.request("GET", path)
		for _, part := range parts {
			if !strings.Contains(body, part) || strings.Contains(body, "Nothing broke") {
				t.Errorf("%s lacks %q, or says that nothing broke:\n%s", path, part, body)
			}
		}
	}
	wantPage("/", "<b>1</b> newly failing", "<b>66%</b>", `title="debian">breaks</a>`)
	wantPage(apiRoot+"/jobs/"+d.Jobs["breaks"].ID+"/log?earlier=0", "error: "+markup)
	_, err = d.Client.Cancel(d.Ctx, d.Run.ID)
	d.Must(err)
	d.Finish(d.Run)
	wantPage("/", "<b>1</b> newly failing", "<b>66%</b>")
	wantPage("/jobs/"+d.Jobs["breaks"].ID, "this one stands", "The whole log")
	d.Submit(protocol.RunSettings{Options: protocol.Options{Node: "absent"}}, d.Packages("waits")...)
	wantPage("/", "No verdict yet", "<b>0%</b>")
}

func TestThePassRateIsExactAndRoundsDown(t *testing.T) {
	for want, tally := range map[string]protocol.Tally{
		"58%": {Total: 50, Passed: 29}, "99%": {Total: 1000, Passed: 999}, "100%": {Total: 2, Passed: 1, Parked: 1}, "0%": {},
	} {
		if got := passRate(tally); got != want {
			t.Errorf("%+v gives %s, want %s", tally, got, want)
		}
	}
}

func TestAnExportHasThePagesOfItsFrontRun(t *testing.T) {
	t.Parallel()
	d := startDashboard(t, false)
	night := d.Port(protocol.RunSettings{Name: "night", Schedule: "night"}, d.Packages("steady")...)[0]
	d.Port(nightly, d.Packages("mends")...)
	dir := t.TempDir()
	d.Must(Export(d.Ctx, d.Client, dir, 1))
	if pages, _ := filepath.Glob(filepath.Join(dir, "*-night-*.html")); len(pages) != 3 {
		t.Errorf("run %s has the pages %q, want those of its changes, itself and its job", night.Run, pages)
	}
}
