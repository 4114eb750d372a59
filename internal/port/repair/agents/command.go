package agents

import (
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/portyard/portyard/internal/base/shellword"
	"github.com/portyard/portyard/internal/port/repair/guard"
)

const (
	// maxCommands bounds one job's look-ups in the sandbox, each of which copies the source.
	maxCommands    = 12
	commandSeconds = 30
	// maxCommandBytes leaves room in a section for the notice that output was cut.
	maxCommandBytes = maxSectionBytes - 1000
)

// systemPath matches where the sandbox keeps headers, libraries and the sources of dependencies.
var systemPath = regexp.MustCompile(`^/usr(/|$)|^/.*/(pkg/mod|registry)(/|$)`)

func inSandbox(name string) bool { return systemPath.MatchString(path.Clean(name)) }

// run runs a model's own command.
func (d *desk) run(ctx context.Context, command string) (string, error) {
	if violation, ok := errors.AsType[guard.Violation](guard.CheckCommand(command, false)); ok {
		return "", fmt.Errorf("the command %s: %s", violation.Kind, violation.Evidence)
	}
	return d.execute(ctx, command)
}

func (d *desk) readInSandbox(ctx context.Context, name string, from int) (string, error) {
	const script = `if [ -d %[1]s ]; then ls -p %[1]s; else awk -v from=%d -v to=%d '
NR >= from && NR < to { print NR "|" $0 }
END { if (NR >= to) print "(goes on at line " to " of " NR ")" }' %[1]s; fi`
	from = max(from, 1)
	return d.execute(ctx, fmt.Sprintf(script, shellword.Quote(path.Clean(name)), from, from+maxReadLines/2))
}

func (d *desk) searchInSandbox(ctx context.Context, expression, dir string) (string, error) {
	const script = `grep -rnE -e %s %s | awk 'NR > %d { print "%s"; exit } { print substr($0, 1, 240) }'`
	return d.execute(ctx, fmt.Sprintf(script, shellword.Quote(expression), shellword.Quote(path.Clean(dir)), maxMatches, stoppedEarly))
}

// execute runs a script in a throwaway copy of the source. A build that passes starts afresh, so
// nothing that the script does can be part of a port.
func (d *desk) execute(ctx context.Context, script string) (string, error) {
	switch {
	case d.bench == nil:
		return "", errors.New("there is no sandbox yet")
	case d.team.commands == maxCommands:
		return "", fmt.Errorf("the job's %d look-ups in the sandbox are spent", maxCommands)
	}
	d.team.commands++
	// Output goes by way of a file, so that a process left in the background holds nothing open.
	const bounded = `out=$(mktemp); code=0
(ulimit -f 131072; exec timeout -s KILL %d sh -c %s) </dev/null >"$out" 2>&1 || code=$?
head -c %d "$out"; rm -f "$out"; exit $code`
	scratch, err := d.bench.Try(ctx, d.recipe, fmt.Sprintf(bounded, commandSeconds, shellword.Quote(script), maxCommandBytes+1))
	if err != nil {
		return "", errors.New("the sandbox could not run it")
	}
	output := strings.TrimRight(clip(scratch.Output, maxCommandBytes), "\n")
	switch scratch.Code {
	case 0:
		return output, nil
	case 128 + 9:
		return fmt.Sprintf("%s\n(killed; the limit is %d seconds)", output, commandSeconds), nil
	default:
		return fmt.Sprintf("%s\n(exit status %d)", output, scratch.Code), nil
	}
}
