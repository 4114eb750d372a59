package diagnose

import (
	"regexp"
	"slices"
	"strings"
)

// compilerRemark matches a warning, a note, or a source line that the compiler quotes.
const compilerRemark = `: (?:warning|note):|^\s*\d* +\| `

func anyOf(patterns ...string) *regexp.Regexp { return regexp.MustCompile(strings.Join(patterns, "|")) }

var (
	// configureError is the error that ends a configure tool. Errors of its probes before it are harmless.
	configureError = anyOf(`(?:^|\.\.\. )configure: error:`, `^CMake Error`, `meson\.build:\d+:\d+: ERROR:`)
	// toolError is an error printed by the tool that failed.
	toolError = anyOf(
		`^\S+: (?:fatal |internal compiler )?(?:[Ee]rror|ERROR):`, `^(?:error(?:\[E\d+\])?|ERROR|Error): `, `^\S+\.go:\d+(?::\d+)?: `,
		`undefined reference to`, `multiple definition of`, `relocation truncated to fit`, `relocation R_\w+ against`,
		`\bld(?:\.\w+)?: (?:cannot|unrecognized|.*error adding symbols|.*Relocations in generic ELF)`,
		`^go: (?:.*(?:requires|not found|cannot|inconsistent|missing|invalid|unknown|errors? |needed|: reading |`+
			`: Get |parsing|already exists|does not|no such))`,
		`^package \S+: build constraints`, `^\s+imports \S+: `, `^\s+\S+: (?:module )?\S+: reading \S+: \d`, `^error obtaining VCS`, `^E: `, `^Can't (?:locate|exec) `, `^\w*(?:Error|Exception): `,
		`^(?:[a-z_]\w*\.)+\w*(?:Error|Exception|NotFound): `, `: [Ss]yntax error`, `error while loading shared libraries`, `^Assembler messages`, `^(?:panic|fatal error): `,
	)
	// weakError explains a failure only if there is no toolError, since builds also print these and go on.
	weakError = anyOf(
		`: (?:command )?not found$`, `: No such file or directory$`, `: Permission denied$`, `is missing on your system`, `[Ee]xec format error`,
		`bad interpreter`, `^[mg]?awk: `, `Segmentation fault|Illegal instruction|Killed`, `(?i)^\W*(?:fatal|error)\b`,
		`(?i)\b(?:you must have|please install|is required|unsupported|cannot find|could not find)\b`,
	)
	// driverError is a build driver's report that something below it failed.
	driverError = anyOf(`^\S*make(?:\[\d+\])?: \*\*\* `, `^\S+:\d+: \*\*\* `, `^ninja: (?:build stopped|error)`, `^autoreconf: .*failed`)
	ignored     = regexp.MustCompile(`Error \d+ \(ignored\)$`)
	noise       = anyOf(compilerRemark, `^checking .*\.\.\. [^:]*$`, `^go: (?:downloading|finding|found|creating|to add|added|upgraded)`, `^Assembler messages`)
	// A line with none of the clues is skipped, which keeps a long log fast.
	clues = []string{"rror", "RROR", "go:", "ld", "***", "undefined", "multiple", "relocation", "imports ", "package ", ": reading ",
		"E: ", "Can't", "Exception", "NotFound", "panic", "ninja:", "failed"}
)

// firstError returns the index of the line that best explains the failure, or -1 for an empty log.
func firstError(lines []string) int {
	first, stop := -1, -1
	for i, line := range lines {
		if !slices.ContainsFunc(clues, func(clue string) bool { return strings.Contains(line, clue) }) || noise.MatchString(line) {
			continue
		}
		switch {
		case configureError.MatchString(line) && stop < 0:
			return i
		case ignored.MatchString(line) && stop < 0:
			first = -1
		case driverError.MatchString(line):
			if stop < 0 {
				stop = i
			}
		case first < 0 && toolError.MatchString(line):
			first = i
		}
	}
	if first >= 0 && (stop < 0 || first < stop) {
		return first
	}
	if stop >= 0 && !strings.Contains(lines[stop], "] Error ") && strings.Contains(lines[stop], "***") {
		return stop
	}
	return lastWeakError(lines, stop)
}

// lastWeakError looks just above the driver's report, or at the end of the log.
func lastWeakError(lines []string, stop int) int {
	const reach = 30
	end := stop
	if stop < 0 {
		for end = len(lines) - 1; end >= 0 && strings.TrimSpace(lines[end]) == ""; {
			end--
		}
	}
	for i := end; i >= max(end-reach, 0); i-- {
		if weakError.MatchString(lines[i]) && !noise.MatchString(lines[i]) {
			return i
		}
	}
	return end
}

// lastComplaint is a complaint in the last line, or an error with a few lines of advice after it.
var lastComplaint = anyOf(`(?i)\b(?:needs?|requires?|required|missing|not found|cannot|error|please install)\b.*$`, `(?:^|\n)\W*error\b.*(?:\n.*){1,5}$`)

// EndsInComplaint reports whether the end of a step that exited 0 reads as if it had given up.
func EndsInComplaint(output string) bool {
	const reach = 1000
	output = strings.TrimSpace(output)
	return lastComplaint.MatchString(output[max(0, len(output)-reach):])
}

var (
	anyError = anyOf(`(?i)\berror\b|undefined|multiple definition|relocation|\bld(\.\w+)?: |not found|no such file|\*\*\*`,
		`^go: |\.go:\d|can't |cannot |missing|denied|^\s+imports |^package |invalid reference|^link: `)
	progress = anyOf(compilerRemark, `^checking |^-- |^libtool: (?:compile|link):`)
)

// ErrorLines returns the first few hundred lines of a Clean log that may report an error.
func ErrorLines(output string) []string {
	const most, longest = 399, 1000
	var lines []string
	for line := range strings.SplitSeq(output, "\n") {
		if len(lines) < most && len(line) < longest && anyError.MatchString(line) && !progress.MatchString(line) {
			lines = append(lines, line)
		}
	}
	return lines
}
