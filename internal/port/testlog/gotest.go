package testlog

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/portyard/portyard/protocol"
)

// goTest reads `go test -json`.
type goTest struct {
	// running holds the output of what has not ended, by package and then test. A package's own is under "".
	running map[string]map[string]string
	// failed holds the packages in which a test has failed.
	failed map[string]bool
}

// goEvent is a line of `go test -json`; `go doc test2json` describes it.
type goEvent struct {
	Action, Package, Test, Output string
	Elapsed                       float64
}

var goStatuses = map[string]string{"pass": protocol.TestsPassed, "fail": protocol.TestsFailed, "skip": protocol.TestsSkipped}

func (f *goTest) read(r *Reader, line string) bool {
	var event goEvent
	if !strings.HasPrefix(line, "{") || json.Unmarshal([]byte(line), &event) != nil || event.Action == "" {
		return false
	}
	if f.running == nil {
		f.running, f.failed = map[string]map[string]string{}, map[string]bool{}
	}
	if f.running[event.Package] == nil {
		f.running[event.Package] = map[string]string{}
	}
	running := f.running[event.Package]
	r.shown = event.Output
	status, ended := goStatuses[event.Action]
	switch {
	case !ended:
		if len(running) < maxCases {
			running[event.Test] = keepEnd(running[event.Test] + event.Output)
		}
	case event.Test != "":
		f.end(r, event, status)
	case status == protocol.TestsFailed:
		f.failPackage(r, event)
	default:
		delete(f.running, event.Package)
	}
	r.open = -1
	return true
}

func (f *goTest) end(r *Reader, event goEvent, status string) {
	c := protocol.TestCase{Name: strings.TrimSpace(event.Package + " " + event.Test), Status: status, Seconds: event.Elapsed}
	if status == protocol.TestsFailed {
		c.Output, f.failed[event.Package] = f.running[event.Package][event.Test], true
	}
	delete(f.running[event.Package], event.Test)
	r.add(c)
}

// failPackage fails the tests that a crash left running. If no test failed, the package itself is
// the case, as when its tests do not compile.
func (f *goTest) failPackage(r *Reader, event goEvent) {
	for _, test := range slices.Sorted(maps.Keys(f.running[event.Package])) {
		if test != "" {
			f.end(r, goEvent{Package: event.Package, Test: test}, protocol.TestsFailed)
		}
	}
	if !f.failed[event.Package] {
		f.end(r, event, protocol.TestsFailed)
	}
	delete(f.running, event.Package)
}
