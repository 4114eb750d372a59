package rules

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/tree"
)

var (
	asmError     = anyOf(`'asm'`, `unrecognized opcode`, `unknown register name`, `illegal operands`)
	asmStatement = regexp.MustCompile(`(?s)\b_*asm_*\s*(?:_*volatile_*\s*)?\(\s*((?:"(?:[^"\\]|\\.)*"\s*)+)((?::[^;]*?)?)\)\s*;`)
	asmOperand   = regexp.MustCompile(`"([=+]?)&?(\w+)"\s*\(((?:[^()]|\([^()]*\))*)\)`)
	opcodeError  = regexp.MustCompile(`unrecognized opcode .(?:pause|rep|[mls]fence|int|rdtsc|cpuid)`)
)

// x86Assembly replaces the inline assembly that has a plain equivalent.
func x86Assembly(b *failedBuild) []*draft {
	var files []string
	for _, s := range b.sites(asmError) {
		files = addNew(files, s.file)
	}
	if len(files) == 0 && b.hasError(opcodeError) {
		// Without debugging information, the assembler cites its own input.
		files = b.grep(tree.IsC, "asm")
	}
	d := b.draft("Port x86 inline assembly to RISC-V").because("These instructions exist only on x86.")
	for _, name := range files {
		d.edit(name, portAssembly)
	}
	return d.only()
}

func portAssembly(text string) string {
	for _, at := range slices.Backward(asmStatement.FindAllStringSubmatchIndex(text, -1)) {
		portable := portableStatement(text[at[2]:at[3]], asmOperand.FindAllStringSubmatch(text[at[4]:at[5]], -1))
		start := strings.LastIndexByte(text[:at[0]], '\n') + 1
		length := strings.IndexByte(text[at[1]:], '\n') + 1
		if portable == "" || length == 0 || strings.HasSuffix(text[:start], "#else\n") && strings.Contains(text[max(start-400, 0):start], "__riscv") {
			continue
		}
		end := at[1] + length
		// A directive cannot stand inside a macro, so the choice goes around all of it.
		for strings.HasSuffix(text[:start], "\\\n") {
			start = strings.LastIndexByte(text[:start-1], '\n') + 1
		}
		for strings.HasSuffix(text[:end], "\\\n") && strings.Contains(text[end:], "\n") {
			end += strings.IndexByte(text[end:], '\n') + 1
		}
		if len(asmStatement.FindAllStringIndex(text[start:end], 2)) == 1 {
			text = text[:start] + onRISCV(text[start:at[0]]+portable+text[at[1]:end], text[start:end]) + text[end:]
		}
	}
	return text
}

var (
	spinHint = regexp.MustCompile(`^"\s*(?:pause|rep[;\s\\n]*nop)[;\s\\nt]*"\s*$`)
	fence    = regexp.MustCompile(`^"\s*[mls]fence[;\s\\nt]*"\s*$`)
	trap     = regexp.MustCompile(`^"\s*int\s*\$?(?:0x0?)?3[;\s\\nt]*"\s*$`)
	byteSwap = regexp.MustCompile(`^"\s*bswap[lq]?\s+%\w?0[;\s\\nt]*"\s*$`)
)

// portableStatement returns C for an asm statement, or nothing. An operand is its match of asmOperand.
func portableStatement(template string, operands [][]string) string {
	var values map[string]string
	prelude := ""
	switch {
	case spinHint.MatchString(template):
		return `__asm__ __volatile__("" ::: "memory");`
	case fence.MatchString(template):
		return "__sync_synchronize();"
	case trap.MatchString(template):
		return "__builtin_trap();"
	case byteSwap.MatchString(template) && len(operands) > 0:
		from := operands[len(operands)-1][3]
		return fmt.Sprintf("(%s) = sizeof(%s) == 8 ? __builtin_bswap64(%s) : __builtin_bswap32(%s);", operands[0][3], from, from, from)
	case strings.Contains(template, "rdtsc") || strings.Contains(template, "0x0f, 0x31"):
		prelude = `unsigned long ticks_; __asm__ __volatile__("rdtime %0" : "=r"(ticks_));`
		values = map[string]string{"a": "ticks_ & 0xffffffff", "d": "ticks_ >> 32", "A": "ticks_", "r": "ticks_"}
	case strings.Contains(template, "cpuid"):
		// Only what every x86-64 has is claimed, since dispatchers often have no path below SSE2.
		leaf := "0"
		for _, operand := range operands {
			if operand[1] != "=" && (operand[2] == "a" || operand[2] == "0") {
				leaf = operand[3]
			}
		}
		prelude = "unsigned leaf_ = (" + leaf + "); (void)leaf_;"
		values = map[string]string{"a": "leaf_ == 0", "d": "leaf_ == 1 ? 0x06000000 : 0"}
	default:
		return ""
	}
	for _, operand := range operands {
		if value, known := values[operand[2]]; operand[1] != "" && known {
			prelude += " (" + operand[3] + ") = " + value + ";"
		} else if operand[1] != "" {
			prelude += " (" + operand[3] + ") = 0;"
		}
	}
	return "do { " + prelude + " } while (0);"
}
