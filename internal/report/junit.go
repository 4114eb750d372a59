package report

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"slices"

	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/internal/evidence"
	"github.com/portyard/portyard/protocol"
)

type junitCounts struct {
	Name     string  `xml:"name,attr"`
	Tests    int     `xml:"tests,attr"`
	Failures int     `xml:"failures,attr"`
	Errors   int     `xml:"errors,attr"`
	Time     seconds `xml:"time,attr"`
}

// junitSuites has no count of skipped cases, which junit-10.xsd allows only on a suite.
type junitSuites struct {
	XMLName xml.Name `xml:"testsuites"`
	junitCounts
	Suites []junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	junitCounts
	Skipped   int         `xml:"skipped,attr"`
	Timestamp string      `xml:"timestamp,attr"`
	Cases     []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name      string        `xml:"name,attr"`
	ClassName string        `xml:"classname,attr"`
	Time      seconds       `xml:"time,attr"`
	Failure   *junitProblem `xml:"failure"`
	Error     *junitProblem `xml:"error"`
	Skipped   *junitProblem `xml:"skipped"`
	Output    string        `xml:"system-out,omitempty"`
}

type junitProblem struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr,omitempty"`
	Excerpt string `xml:",chardata"`
}

// seconds is written without an exponent, which JUnit's schema forbids.
type seconds float64

func (s seconds) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "%.3f", float64(s)), nil }

// junit returns the run as one suite of ports for each platform and target, and then a suite of each port's own tests.
func (s Summary) junit() ([]byte, error) {
	all := junitSuites{junitCounts: junitCounts{Name: s.Run}}
	suites := map[string]int{}
	add := func(test junitCase) {
		if _, found := suites[test.ClassName]; !found {
			suites[test.ClassName] = len(all.Suites)
			all.Suites = append(all.Suites, junitSuite{
				junitCounts: junitCounts{Name: test.ClassName}, Timestamp: s.CreatedAt.Format("2006-01-02T15:04:05"),
			})
		}
		suite := &all.Suites[suites[test.ClassName]]
		suite.Cases = append(suite.Cases, test)
		suite.count(test)
		all.count(test)
		if test.Skipped != nil {
			suite.Skipped++
		}
	}
	for _, row := range s.Results {
		add(portCase(row))
	}
	portsTime := all.Time // A port's time includes its tests'.
	for _, row := range s.Results {
		for _, test := range row.cases {
			add(testCase(row, test))
		}
	}
	all.Time = portsTime
	document, err := xml.MarshalIndent(all, "", "  ")
	return slices.Concat([]byte(xml.Header), document, []byte("\n")), err
}

// portCase makes a failure of the package's own fault, and an error of the emulator's or the infrastructure's.
func portCase(row Row) junitCase {
	test := junitCase{Name: row.Name, ClassName: row.Where, Time: seconds(row.DurationSeconds), Output: row.proof()}
	problem := &junitProblem{
		Message: cmp.Or(plain.Line(row.Message), string(row.Status)), Type: string(row.Cause), Excerpt: plain.Text(row.Excerpt),
	}
	switch {
	case row.Status == protocol.StatusPass:
	case !row.Failed():
		test.Skipped = &junitProblem{Message: problem.Message}
	case row.Blame == protocol.BlameInfrastructure || row.Blame == protocol.BlameEmulator:
		test.Error = problem
	default:
		test.Failure = problem
	}
	return test
}

// testCase gives a failure's kind as its type. One that was accepted, or passed at its second try, counts as skipped.
func testCase(row Row, c protocol.TestCase) junitCase {
	test := junitCase{Name: plain.Line(c.Name), ClassName: row.Where + "." + row.Name, Time: seconds(c.Seconds)}
	problem := &junitProblem{Message: evidence.Fails(c.Fails), Type: c.Fails, Excerpt: plain.Text(c.Output)}
	switch {
	case c.Status == protocol.TestsPassed:
	case c.Status != protocol.TestsFailed:
		test.Skipped = &junitProblem{Message: "skipped by the suite"}
	case c.Fails == protocol.FailsKnown || c.Fails == protocol.FailsSometimes:
		test.Skipped = problem
	case c.Fails == protocol.FailsEmulated:
		test.Error = problem
	default:
		test.Failure = problem
	}
	return test
}

func (c *junitCounts) count(test junitCase) {
	c.Tests++
	c.Time += test.Time
	if test.Failure != nil {
		c.Failures++
	} else if test.Error != nil {
		c.Errors++
	}
}
