package testlog

import (
	"regexp"
	"slices"

	"github.com/portyard/portyard/protocol"
)

// cargo reads `cargo test`, which names each test program before its cases and prints the output
// of failed cases after them all.
type cargo struct{ program string }

var (
	// The hash in a test program's name differs between machines, so it is left out.
	cargoProgram = regexp.MustCompile(`^ +(?:Running .*/deps/([\w-]+)-[0-9a-f]+\)?|(Doc-tests [\w-]+))$`)
	cargoOutput  = regexp.MustCompile(`^---- (.+) stdout ----$`)
	cargoCase    = lineFormat{
		hint:    " ... ",
		pattern: regexp.MustCompile(`^test (?P<name>.+?)(?: - should panic)? \.\.\. (?P<result>ok|FAILED|ignored)\b`),
		passed:  []string{"ok"}, skipped: []string{"ignored"},
	}
)

func (f *cargo) read(r *Reader, line string) bool {
	if match := cargoProgram.FindStringSubmatch(line); match != nil {
		f.program, r.open = match[1]+match[2]+": ", -1
		return true
	}
	if match := cargoOutput.FindStringSubmatch(line); match != nil {
		r.open = slices.IndexFunc(r.cases, func(c protocol.TestCase) bool { return c.Name == f.program+match[1] })
		return true
	}
	c, found := cargoCase.parse(line)
	if found {
		c.Name = f.program + c.Name
		r.add(c)
	}
	if found || line == "failures:" {
		r.open = -1
	}
	return found
}
