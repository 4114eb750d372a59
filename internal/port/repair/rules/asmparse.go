package rules

import (
	"regexp"
	"strings"
)

// asmStatement is one of GCC's asm statements, without its semicolon.
type asmStatement struct {
	start, end int
	// template is empty, and opaque set, if a macro supplies part of it.
	template string
	opaque   bool
	operands []asmOperand
	clobbers string
}

type asmOperand struct {
	name, constraint, expr string
	// An operand with the constraint "+" is both.
	input, output bool
}

var (
	asmKeyword    = regexp.MustCompile(`\b(?:__)?asm(?:__)?(?:[\s\\]+(?:__)?(?:volatile|inline|goto)(?:__)?)*[\s\\]*\(`)
	templatePiece = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|[^\s"]+`)
	lockMacro     = regexp.MustCompile(`^\w*LOCK\w*$`)
	operandSyntax = regexp.MustCompile(`^(?:\[(\w+)\]\s*)?"([^"]*)"\s*\((.*)\)$`)
	templateCodes = strings.NewReplacer(`\n`, ";", `\t`, " ", `\r`, " ")
)

func findAsm(text string) []asmStatement {
	var found []asmStatement
	code := blankLiterals(text)
	for _, at := range asmKeyword.FindAllStringIndex(code, -1) {
		end := closingParen(code, at[1]-1)
		if end < 0 {
			continue
		}
		statement := asmStatement{start: at[0], end: end + 1}
		sections := append(splitOutside(text[at[1]:end], ':'), "", "", "")
		for _, piece := range templatePiece.FindAllString(sections[0], -1) {
			switch {
			case piece[0] == '"':
				statement.template += templateCodes.Replace(piece[1 : len(piece)-1])
			case lockMacro.MatchString(piece):
				statement.template += "lock;"
			default:
				statement.opaque = true
			}
		}
		for section, list := range sections[1:3] {
			for _, operand := range splitOutside(list, ',') {
				match := operandSyntax.FindStringSubmatch(operand)
				if match == nil {
					statement.opaque = statement.opaque || operand != ""
					continue
				}
				statement.operands = append(statement.operands, asmOperand{
					name: match[1], constraint: strings.Trim(match[2], "=+&%"), expr: match[3],
					input: section == 1 || strings.Contains(match[2], "+"), output: section == 0,
				})
			}
		}
		statement.clobbers = sections[3]
		found = append(found, statement)
	}
	return found
}

// isCompilerBarrier reports whether it only keeps the compiler from moving memory accesses.
func (s asmStatement) isCompilerBarrier() bool {
	return !s.opaque && strings.Trim(s.template, "; ") == "" && len(s.operands) == 0 && strings.Contains(s.clobbers, "memory")
}

// asmSpellings bring the ways to write one instruction to one form.
var asmSpellings = []struct {
	pattern *regexp.Regexp
	with    string
}{
	{regexp.MustCompile(`\{([^{}|]*)(?:\|[^{}]*)?\}`), "$1"}, // AT&T's half of two dialects
	{regexp.MustCompile(`#[^;]*|/\*.*?\*/`), ""},
	{regexp.MustCompile(`(?i)\brepe?[;\s]+nop\b|\.byte\s+0xf3\s*,\s*0x90`), "pause"},
	{regexp.MustCompile(`(?i)\.byte\s+0x0f\s*[,;]\s*(?:\.byte\s+)?0x31`), "rdtsc"},
	{regexp.MustCompile(`(?i)\.byte\s+0x0f\s*,\s*0x01\s*,\s*0xf9`), "rdtscp"},
	{regexp.MustCompile(`(?i)\.byte\s+0x0f\s*,\s*0xa2`), "cpuid"},
	{regexp.MustCompile(`(?i)\.byte\s+0x0f\s*,\s*0x01\s*,\s*0xd0`), "xgetbv"},
	{regexp.MustCompile(`(?i)\bint\s+\$?(?:0x)?0?3\b|\.byte\s+0xcc`), "int3"},
	{regexp.MustCompile(`(?i)\block[;\s]+(?:add|or)[lq]?\s+\$0(?:x0+)?\s*,\s*-?\w*\(%+[er]sp\)`), "mfence"},
	{regexp.MustCompile(`(?i)\block\b`), ""}, // every access to memory becomes atomic
}

// instructions returns each instruction as its mnemonic and its operands.
func (s asmStatement) instructions() [][]string {
	template := s.template
	for _, spelling := range asmSpellings {
		template = spelling.pattern.ReplaceAllString(template, spelling.with)
	}
	var found [][]string
	for line := range strings.SplitSeq(template, ";") {
		mnemonic, operands, _ := strings.Cut(oneLine(line), " ")
		switch mnemonic = strings.ToLower(mnemonic); {
		case operands != "":
			found = append(found, append([]string{mnemonic}, splitOutside(operands, ',')...))
		case mnemonic != "":
			found = append(found, []string{mnemonic})
		}
	}
	return found
}
