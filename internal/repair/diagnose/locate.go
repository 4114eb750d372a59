package diagnose

import (
	"regexp"
	"slices"
	"strings"
)

func anyOf(patterns ...string) *regexp.Regexp { return regexp.MustCompile(strings.Join(patterns, "|")) }

var (
	// verdict is a configure tool's last word. Probes before it may print errors and do no harm.
	verdict = anyOf(`(?:^|\.\.\. )configure: error:`, `^CMake Error`, `meson\.build:\d+:\d+: ERROR:`)
	// stated is an error from the tool that met it.
	stated = anyOf(
		`^\S+: (?:fatal |internal compiler )?(?:[Ee]rror|ERROR):`, `^(?:error(?:\[E\d+\])?|ERROR|Error): `, `^\S+\.go:\d+(?::\d+)?: `,
		`undefined reference to`, `multiple definition of`, `relocation truncated to fit`, `relocation R_\w+ against`, `\bld(?:\.\w+)?: (?:cannot|unrecognized|.*error adding symbols|.*Relocations in generic ELF)`,
		`^go: (?:.*(?:requires|not found|cannot|inconsistent|missing|invalid|unknown|errors? |needed|: reading |: Get |parsing|already exists|does not|no such))`,
		`^package \S+: build constraints`, `^\s+imports \S+: `, `^error obtaining VCS`, `^E: `, `^Can't (?:locate|exec) `, `^\w*(?:Error|Exception): `,
		`: [Ss]yntax error`, `error while loading shared libraries`, `^Assembler messages`, `^(?:panic|fatal error): `,
	)
	// hinted explains a failure if nothing is stated. Builds also print these and go on.
	hinted = anyOf(
		`: (?:command )?not found$`, `: No such file or directory$`, `: Permission denied$`, `is missing on your system`, `[Ee]xec format error`,
		`bad interpreter`, `^[mg]?awk: `, `Segmentation fault|Illegal instruction|Killed`, `(?i)^\W*(?:fatal|error)\b`, `(?i)\b(?:you must have|please install|is required|unsupported|cannot find|could not find)\b`,
	)
	// gaveUp is a build driver's report that something below it failed.
	gaveUp  = anyOf(`^\S*make(?:\[\d+\])?: \*\*\* `, `^\S+:\d+: \*\*\* `, `^ninja: (?:build stopped|error)`, `^autoreconf: .*failed`)
	ignored = regexp.MustCompile(`Error \d+ \(ignored\)$`)
	noise   = anyOf(`: (?:warning|note):`, `^\s*\d* +\| `, `^checking .*\.\.\. [^:]*$`, `^go: (?:downloading|finding|found|creating|to add|added|upgraded)`, `^Assembler messages`)
	// clue spares most lines of a long log the patterns above.
	clues = []string{"rror", "RROR", "go:", "ld", "***", "undefined", "multiple", "relocation", "imports ", "package ", "E: ", "Can't", "Exception", "panic", "ninja:", "failed"}
)

// firstError returns the index of the line that best explains the failure, or -1 for an empty log.
func firstError(lines []string) int {
	first, stop := -1, -1
	for i, line := range lines {
		if !slices.ContainsFunc(clues, func(clue string) bool { return strings.Contains(line, clue) }) || noise.MatchString(line) {
			continue
		}
		switch {
		case verdict.MatchString(line) && stop < 0:
			return i
		case ignored.MatchString(line) && stop < 0:
			first = -1
		case gaveUp.MatchString(line):
			if stop < 0 {
				stop = i
			}
		case first < 0 && stated.MatchString(line):
			first = i
		}
	}
	if first >= 0 && (stop < 0 || first < stop) {
		return first
	}
	if stop >= 0 && !strings.Contains(lines[stop], "] Error ") && strings.Contains(lines[stop], "***") {
		return stop
	}
	return lastHint(lines, stop)
}

// lastHint looks just above the driver's report, or at the end of the log.
func lastHint(lines []string, stop int) int {
	const reach = 30
	end := stop
	if stop < 0 {
		for end = len(lines) - 1; end >= 0 && strings.TrimSpace(lines[end]) == ""; {
			end--
		}
	}
	for i := end; i >= max(end-reach, 0); i-- {
		if hinted.MatchString(lines[i]) && !noise.MatchString(lines[i]) {
			return i
		}
	}
	return end
}
