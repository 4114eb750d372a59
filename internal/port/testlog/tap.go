package testlog

import (
	"regexp"
	"strings"

	"github.com/portyard/portyard/protocol"
)

// tapFormat is the Test Anything Protocol.
type tapFormat struct{}

var (
	tap     tapFormat
	tapLine = regexp.MustCompile(`^(not )?ok (\d+(?: .*?)??)(?: +# *((?i:skip|todo)).*)?$`)
)

func (tapFormat) read(r *Reader, line string) bool {
	match := tapLine.FindStringSubmatch(line)
	if match == nil {
		return false
	}
	c := protocol.TestCase{Name: strings.TrimSpace(match[2]), Status: protocol.TestsPassed}
	if match[3] != "" {
		c.Status = protocol.TestsSkipped
	} else if match[1] != "" {
		c.Status = protocol.TestsFailed
	}
	r.add(c)
	return true
}
