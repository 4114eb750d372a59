package web

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/port"
	"github.com/portyard/portyard/internal/port/patch"
	"github.com/portyard/portyard/internal/testing/fleettest"
	"github.com/portyard/portyard/protocol"
)

const (
	testToken = "0123456789abcdef"
	markup    = `<img id="planted" src="x" onerror="document.title='owned'">`
)

// dashboard is a real coordinator after two nights: "breaks" newly fails, and "mends" newly passes.
type dashboard struct {
	*fleettest.Fleet
	URL     string
	Run     protocol.Run
	Jobs    map[string]protocol.JobRecord
	failing atomic.Value
	// away makes the server drop every connection.
	away atomic.Bool
}

var nightly = protocol.RunSettings{Name: "nightly", List: "nightly.json"}

func startDashboard(t *testing.T, public bool) *dashboard {
	t.Helper()
	d := &dashboard{Fleet: fleettest.Start(t, coordinator.Config{}), Jobs: map[string]protocol.JobRecord{}}
	d.Node(protocol.NodeInfo{Name: "builder"}, d.port)
	packages := d.Packages("breaks", "mends", "steady")
	d.failing.Store("mends")
	d.Port(nightly, packages...)
	d.failing.Store("breaks")
	d.Edit("breaks", "a new revision")
	d.Run = d.Submit(nightly, packages...)
	for _, job := range d.Finish(d.Run) {
		d.Jobs[job.Name] = job
	}
	d.serve(t, Config{Public: public})
	return d
}

func (d *dashboard) serve(t *testing.T, config Config) {
	config.Client, config.Token = d.Client, testToken
	handler, err := New(config)
	d.Must(err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if d.away.Load() {
			panic(http.ErrAbortHandler)
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	d.URL = server.URL
}

func (d *dashboard) port(ctx context.Context, job protocol.Job, session port.Session) port.Outcome {
	switch job.Package.Name {
	case "hangs":
		return fleettest.Hang(ctx, job, session)
	case d.failing.Load():
		fmt.Fprint(session.Log(), strings.Repeat("compiling\n", 999)+"error: "+markup+"\n"+strings.Repeat("more\n", 500))
		outcome := fleettest.Failure(protocol.CauseCompile)
		outcome.Result.Failure.Message, outcome.Result.Failure.LogLine = "error: "+markup, 1000
		outcome.Result.Recipe = &protocol.Recipe{Patches: []protocol.Patch{{Title: markup, Diff: patch.FileDiff("a.c", "old\n", markup+"\n")}}}
		return outcome
	}
	outcome := fleettest.Pass(ctx, job, session)
	outcome.Result.Optimization = &protocol.Optimization{Status: protocol.OptimizationNoGain, Core: "sifive-u74", Variants: []protocol.VariantResult{{
		Variant: protocol.Variant{Label: "-O3"}, Verdict: protocol.VerdictNoChange, Measurement: &protocol.Measurement{Ratio: 0.99, Low: 0.97, High: 1.01},
	}}}
	return outcome
}

// request returns the status and body, following no redirect. Headers are names and values in turn.
func (d *dashboard) request(method, path string, headers ...string) (int, string) {
	request, err := http.NewRequestWithContext(d.Ctx, method, d.URL+path, nil)
	d.Must(err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultTransport.RoundTrip(request)
	d.Must(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	d.Must(err)
	return response.StatusCode, string(body)
}
