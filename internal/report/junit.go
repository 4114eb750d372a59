package report

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"slices"

	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/protocol"
)

type junitCounts struct {
	Name     string  `xml:"name,attr"`
	Tests    int     `xml:"tests,attr"`
	Failures int     `xml:"failures,attr"`
	Errors   int     `xml:"errors,attr"`
	Skipped  int     `xml:"skipped,attr"`
	Time     seconds `xml:"time,attr"`
}

type junitSuites struct {
	XMLName xml.Name `xml:"testsuites"`
	junitCounts
	Suites []junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	junitCounts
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
}

type junitProblem struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr,omitempty"`
	Excerpt string `xml:",chardata"`
}

// seconds is written without an exponent, which JUnit's schema forbids.
type seconds float64

func (s seconds) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "%.3f", float64(s)), nil }

// junit returns the run as one suite per platform and target. A package's own failure is a failure,
// and the emulator's or the infrastructure's is an error.
func (s Summary) junit() ([]byte, error) {
	all := junitSuites{junitCounts: junitCounts{Name: s.Run}}
	for _, row := range s.Results {
		index := slices.IndexFunc(all.Suites, func(suite junitSuite) bool { return suite.Name == row.Where })
		if index < 0 {
			index = len(all.Suites)
			all.Suites = append(all.Suites, junitSuite{junitCounts: junitCounts{Name: row.Where}, Timestamp: s.CreatedAt.Format("2006-01-02T15:04:05")})
		}
		test, suite := newJUnitCase(row), &all.Suites[index]
		suite.Cases = append(suite.Cases, test)
		suite.count(test)
		all.count(test)
	}
	document, err := xml.MarshalIndent(all, "", "  ")
	return slices.Concat([]byte(xml.Header), document, []byte("\n")), err
}

func newJUnitCase(row Row) junitCase {
	test := junitCase{Name: row.Name, ClassName: row.Where, Time: seconds(row.DurationSeconds)}
	problem := &junitProblem{Message: cmp.Or(plain.Line(row.Message), string(row.Status)), Type: string(row.Cause), Excerpt: plain.Text(row.Excerpt)}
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

func (c *junitCounts) count(test junitCase) {
	c.Tests++
	c.Time += test.Time
	switch {
	case test.Failure != nil:
		c.Failures++
	case test.Error != nil:
		c.Errors++
	case test.Skipped != nil:
		c.Skipped++
	}
}
