package web

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"testing"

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
	for _, path := range []string{"/runs/none", "/jobs/none.0", broken + "/files/package.zip", "/other"} {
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

func TestAPageOfALargeRunStaysSmall(t *testing.T) {
	var jobs []protocol.JobRecord
	for i := range 10_000 {
		jobs = append(jobs, protocol.JobRecord{
			ID: protocol.JobID("run", i), Name: fmt.Sprintf("p%04d", i/2), Platform: []protocol.Platform{"debian", "alpine"}[i%2],
			State: protocol.JobDone, Attempt: protocol.Attempt{Target: protocol.TargetQEMU, Status: protocol.StatusPass},
		})
	}
	view := newRunView(protocol.Run{ID: "run"}, jobs, filter{})
	view.turnTo(999)
	var body bytes.Buffer
	if err := newSite(nil, nil).render(&body, page{Name: "run", View: view}); err != nil {
		t.Fatal(err)
	}
	if body.Len() > 200_000 || !strings.Contains(body.String(), "Packages 4801 to 5000 of 5000") || len(view.Columns) != 2 {
		t.Errorf("the last page has %d bytes, rows %d to %d, and the columns %q", body.Len(), view.First, view.Last, view.Columns)
	}
}
