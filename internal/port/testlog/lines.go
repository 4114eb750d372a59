package testlog

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/portyard/portyard/protocol"
)

// lineFormat is a runner that prints each result on one line. Its pattern has the groups name and
// result, and may have seconds. A result that is in neither list is a failure.
type lineFormat struct {
	// hint is a piece of every result line, which spares most lines the pattern.
	hint            string
	pattern         *regexp.Regexp
	passed, skipped []string
	// summary is a line after which the runner repeats its failures.
	summary string
}

var (
	ctest = lineFormat{
		hint: " Test ",
		pattern: regexp.MustCompile(`^ *\d+/\d+ Test +#\d+: (?P<name>.+?) \.*(?: +|\*\*\*)` +
			`(?P<result>Passed|Failed|Skipped|Timeout|Exception|Not Run \(Disabled\)|Not Run)(?:.*?(?P<seconds>[\d.]+) sec$)?`),
		passed: []string{"Passed"}, skipped: []string{"Skipped", "Not Run (Disabled)"},
	}
	meson = lineFormat{
		hint: "/",
		pattern: regexp.MustCompile(`^ *\d+/\d+ (?P<name>.+?) +` +
			`(?P<result>OK|FAIL|SKIP|EXPECTEDFAIL|UNEXPECTEDPASS|TIMEOUT|ERROR|IGNORED) +(?P<seconds>[\d.]+) ?s\b`),
		passed: []string{"OK"}, skipped: []string{"SKIP", "EXPECTEDFAIL", "IGNORED"},
		summary: "Summary of Failures:",
	}
	automake = lineFormat{
		hint:    ": ",
		pattern: regexp.MustCompile(`^(?P<result>X?PASS|X?FAIL|SKIP): (?P<name>\S.*)$`),
		passed:  []string{"PASS"}, skipped: []string{"SKIP", "XFAIL"},
	}
	autotest = lineFormat{
		hint:    ": ",
		pattern: regexp.MustCompile(`^ *(?P<name>\d+: .+?) +(?P<result>ok|FAILED|skipped|expected failure|UNEXPECTED PASS)(?: \(.*\))?$`),
		passed:  []string{"ok"}, skipped: []string{"skipped", "expected failure"},
	}
	pytest = lineFormat{
		hint:    "::",
		pattern: regexp.MustCompile(`^(?P<name>\S+::.+?) (?P<result>PASSED|FAILED|ERROR|SKIPPED|XFAIL|XPASS)\b`),
		passed:  []string{"PASSED", "XPASS"}, skipped: []string{"SKIPPED", "XFAIL"},
	}
	// pytestCollection is a test file that cannot be imported.
	pytestCollection = lineFormat{hint: "ERROR collecting", pattern: regexp.MustCompile(`^_+ (?P<result>ERROR) collecting (?P<name>\S+) _+$`)}
)

func (f lineFormat) read(r *Reader, line string) bool {
	if line == f.summary && line != "" {
		r.repeating, r.open = true, -1
	}
	c, found := f.parse(line)
	if found && (!r.repeating || r.seen[c.Name] == 0) {
		r.add(c)
	}
	return found
}

func (f lineFormat) parse(line string) (c protocol.TestCase, found bool) {
	if !strings.Contains(line, f.hint) {
		return c, false
	}
	match := f.pattern.FindStringSubmatch(line)
	if match == nil {
		return c, false
	}
	c = protocol.TestCase{Name: match[f.pattern.SubexpIndex("name")], Status: protocol.TestsFailed}
	if result := match[f.pattern.SubexpIndex("result")]; slices.Contains(f.passed, result) {
		c.Status = protocol.TestsPassed
	} else if slices.Contains(f.skipped, result) {
		c.Status = protocol.TestsSkipped
	}
	if group := f.pattern.SubexpIndex("seconds"); group >= 0 {
		c.Seconds = parseSeconds(match[group])
	}
	return c, true
}

func parseSeconds(text string) float64 {
	seconds, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return 0
	}
	return seconds
}
