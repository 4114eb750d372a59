package twin

import (
	"regexp"
	"slices"
	"strings"
)

// Placeholders for text that rightly differs between machines. No program prints these bytes as text.
const (
	// machineWord stands for names of machines and their extensions. The port may have any words there, or none.
	machineWord = "\x01"
	// anyWord stands for a word or number that differs between the twin's own runs.
	anyWord = "\x02"
)

const (
	number      = `\d+(?:[.,]\d+)?(?:e[-+]?\d+)?`
	timeUnit    = `(?:[nuµm]?s|(?:nano|micro|milli|[nuµm])?sec(?:ond)?s?|cycles|ticks)`
	machineName = `(?:x86[-_]64|amd64|x64|x86|risc-?v(?:64\w*)?|rv64\w*|lp64d|` +
		`s?sse[2-4]?(?:[._]?[12a])?|avx(?:2|-?512\w*)?|mmx|fma[34]|bmi[12]|aes-?ni|pclmul\w*|popcnt)(?:-pc|-unknown)?`
)

// masks replace machine names, addresses and times. Paths need none, as both sides have the same.
var masks = []struct {
	pattern *regexp.Regexp
	with    string
}{
	{regexp.MustCompile(`(?i)(\b|_)` + machineName + `(?:[ ,+/]+` + machineName + `)*(\b|_)`), "${1}" + machineWord + "${2}"},
	// An address has 9 to 12 digits, which spares 32-bit and 64-bit checksums.
	{regexp.MustCompile(`(?i)\b0x0*[1-9a-f][0-9a-f]{8,11}\b`), "ADDRESS"},
	{regexp.MustCompile(`\b\d{4}[-/]\d\d[-/]\d\d(?:[T _]\d\d:\d\d(?::[\d.]+)?)?|\b\d\d?:\d\d:\d\d(?:\.\d+)?`), "TIME"},
	{regexp.MustCompile(`(?i) *\b(?:\d+m)?` + number + ` ?(?:` + timeUnit + `|[kmg]?(?:i?b|ops|it)/s(?:ec)?|[kmg]hz)\b`), " TIME"},
	{regexp.MustCompile(`(?i)\b(elapsed|took|duration|(?:cpu|wall|real|user|run|total) ?time)\b[ :=]*` + number), "$1 TIME"},
}

var machineInPath = regexp.MustCompile(`(?i)` + machineName)

// WithoutMachine returns a path without the names of machines in it.
func WithoutMachine(path string) string { return machineInPath.ReplaceAllString(path, "") }

var word = regexp.MustCompile(`[-+]?[\pL\pN]+(?:\.\pN+)?|\s+|(?s:.)`)

func maskedLines(text string) []string {
	text = strings.NewReplacer(machineWord, "^A", anyWord, "^B").Replace(text)
	for _, mask := range masks {
		text = mask.pattern.ReplaceAllString(text, mask.with)
	}
	return strings.Split(text, "\n")
}

// firstOddLine returns the index of the first line of got that the twin's outputs do not allow, or -1.
func firstOddLine(twin []string, got string) int {
	if slices.Contains(twin, got) {
		return -1
	}
	want, whole := steadyLines(twin)
	lines := maskedLines(got)
	at := 0
	for i := 0; i < len(want) || whole && at < len(lines); {
		spare := len(want) - i - (len(lines) - at)
		switch {
		case i < len(want) && at < len(lines) && lineMatches(want[i], lines[at]):
			i, at = i+1, at+1
		// One side may have a line about its machine that the other lacks.
		case spare > 0 && strings.Contains(want[i], machineWord):
			i++
		case spare < 0 && strings.Contains(lines[at], machineWord):
			at++
		default:
			return at
		}
	}
	return -1
}

// steadyLines returns what the twin's outputs have in common, line by line. If they differ in
// length, that is only their common start, and whole is false.
func steadyLines(outputs []string) (steady []string, whole bool) {
	steady, whole = maskedLines(outputs[0]), true
	for _, output := range outputs[1:] {
		lines := maskedLines(output)
		whole = whole && len(lines) == len(steady)
		for i := range steady {
			if !whole && (i == len(lines) || lines[i] != steady[i]) {
				steady = steady[:i]
				break
			}
			steady[i] = commonWords(steady[i], lines[i])
		}
	}
	return steady, whole
}

// commonWords replaces the words in which two lines differ. If they differ in shape, any line matches the result.
func commonWords(a, b string) string {
	if a == b {
		return a
	}
	words, others := word.FindAllString(a, -1), word.FindAllString(b, -1)
	if len(words) != len(others) {
		return machineWord
	}
	for i := range words {
		if words[i] != others[i] {
			words[i] = anyWord
		}
	}
	return strings.Join(words, "")
}

var wildcards = strings.NewReplacer(machineWord, `.*`, anyWord, `\s*\S*`, " ", `\s*`)

func lineMatches(want, got string) bool {
	if want == got || !strings.ContainsAny(want, machineWord+anyWord) {
		return want == got
	}
	pattern, err := regexp.Compile("^" + wildcards.Replace(regexp.QuoteMeta(strings.ToValidUTF8(want, ""))) + "$")
	return err == nil && pattern.MatchString(strings.ToValidUTF8(got, ""))
}
