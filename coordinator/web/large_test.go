package web

import (
	"fmt"
	"strings"
	"testing"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/testing/fleettest"
	"github.com/portyard/portyard/protocol"
)

func TestThePagesOfALargeRunStaySmallAndTrue(t *testing.T) {
	t.Parallel()
	d := &dashboard{Fleet: fleettest.Start(t, coordinator.Config{})}
	d.failing.Store("breaks")
	d.Node(protocol.NodeInfo{Name: "builder"}, d.port)
	d.serve(t, Config{})
	// Of 1,100 packages, the first 250 fail for a missing source, and one for its code.
	packages := d.Packages("breaks")
	for i := range 1099 {
		pkg := protocol.Package{Name: fmt.Sprintf("p%04d", i), URL: packages[0].URL + "-missing"}
		if i >= 250 {
			pkg.Skip = "parked"
		}
		packages = append(packages, pkg)
	}
	wantPage := func(path string, parts ...string) {
		t.Helper()
		_, body := d.request("GET", path)
		for _, part := range parts {
			if !strings.Contains(body, part) || len(body) > 300_000 {
				t.Errorf("%s has %d bytes, and should have %q:\n%.3000s", path, len(body), part, body)
			}
		}
	}
	first := d.Port(nightly, packages...)[0].Run
	wantPage("/", "<b>251</b> newly failing", "And 51 more", "210 more</a>")
	second := d.Port(nightly, packages...)[0].Run
	for range 2 {
		wantPage("/", "<b>0</b> newly failing", "<b>251</b> still failing")
		wantPage("/runs/latest?page=99", "Packages 1001 to 1100 of 1100", ">p1098<", `<b class="bad">251</b> did not pass`)
		wantPage("/runs/latest?status=failing&page=2", "Packages 201 to 251 of 251", ">p0249<")
		wantPage("/runs/latest?q=ONERROR", "Packages 1 to 1 of 1", ">breaks<")
		// The second time, they come from the stored summary.
		d.Down()
		d.Up()
	}

	d.failing.Store("")
	retry := func(run string) {
		retried, _, err := d.Client.Retry(d.Ctx, protocol.Retry{Run: run, Names: []string{"breaks"}})
		d.Must(err)
		d.Finish(retried)
	}
	retry(first)
	wantPage("/", "<b>1</b> newly failing", "<b>250</b> still failing")
	retry(second)
	wantPage("/", "<b>0</b> newly failing", "Fixed by a retry")
	wantPage("/runs/latest?status=PASS", "Packages 1 to 1 of 1", `<b class="bad">250</b> did not pass`)
}
