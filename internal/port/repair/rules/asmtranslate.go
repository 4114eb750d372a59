package rules

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	compilerBarrier = `__asm__ __volatile__("" ::: "memory")`
	fullFence       = `__asm__ __volatile__("fence" ::: "memory")`
)

// portedAsm is C that does on riscv64 what an asm statement does.
type portedAsm struct {
	// code has no semicolon. It is empty for a statement that is right as it is.
	code string
	// atomic is set if it orders memory between threads, and x87 if it ignores the x87 control word.
	atomic, x87, needsSignal bool
}

// asmTranslator turns straight-line x86 assembly into C, one instruction at a time. Each register
// becomes an unsigned long, and each access to memory an atomic builtin.
type asmTranslator struct {
	portedAsm
	statement asmStatement
	features  func() cpuFeatures
	// variables are declared in this order with these values.
	variables []string
	initial   map[string]string
	written   map[string]bool
	lines     []string
	// conditions holds the C for each condition code that the last instruction left.
	conditions map[string]string
	pushed     []string
	err        error
}

// place is an instruction's operand.
type place struct {
	// value is a variable, a constant, or for memory an address.
	value            string
	memory, constant bool
	// bytes is the width that its spelling shows, or else typed is the C expression that gives it.
	bytes int
	typed string
}

func translateAsm(statement asmStatement, features func() cpuFeatures) (portedAsm, error) {
	if statement.opaque {
		return portedAsm{}, errors.New("a macro supplies part of the assembly")
	}
	instructions := statement.instructions()
	if !slices.ContainsFunc(instructions, func(words []string) bool { return words[0] != "nop" }) {
		return portedAsm{}, nil
	}
	t := &asmTranslator{statement: statement, features: features, initial: map[string]string{}, written: map[string]bool{}}
	for i, operand := range statement.operands {
		if home := t.operand(i); operand.input && !home.memory {
			t.declare(home.value)
			t.initial[home.value], t.written[home.value] = "(unsigned long)("+operand.expr+")", true
		}
	}
	for _, words := range instructions {
		if t.translate(words[0], words[1:]); t.err != nil {
			return portedAsm{}, fmt.Errorf("the instruction %q %w", oneLine(words[0]+" "+strings.Join(words[1:], ", ")), t.err)
		}
	}
	t.storeOutputs()
	t.code = t.block()
	return t.portedAsm, t.err
}

func (t *asmTranslator) fail(reason string) { t.err = cmp.Or(t.err, errors.New(reason)) }

func (t *asmTranslator) emit(format string, args ...any) {
	t.lines = append(t.lines, fmt.Sprintf(format, args...))
}

func (t *asmTranslator) declare(variable string) string {
	t.variables = addNew(t.variables, variable)
	return variable
}

func (t *asmTranslator) storeOutputs() {
	for i, operand := range t.statement.operands {
		home := t.operand(i)
		if !operand.output || home.memory {
			continue
		}
		var value string
		switch code, isFlag := strings.CutPrefix(operand.constraint, "@cc"); {
		case isFlag:
			value = "(" + t.condition(code) + ")"
		case operand.constraint == "A":
			value = "(" + t.declare("dx_") + " << 32 | " + t.declare("ax_") + ")"
		default:
			value = t.declare(home.value)
		}
		t.emit("(%s) = (__typeof__(%s))%s", operand.expr, operand.expr, value)
	}
}

func (t *asmTranslator) block() string {
	if len(t.variables) == 0 && len(t.lines) == 1 {
		return t.lines[0]
	}
	var declarations []string
	for _, variable := range t.variables {
		declarations = append(declarations, variable+" = "+cmp.Or(t.initial[variable], "0"))
	}
	lines := t.lines
	if len(declarations) > 0 {
		lines = slices.Insert(lines, 0, "unsigned long __attribute__((unused)) "+strings.Join(declarations, ", "))
	}
	return "do { " + strings.Join(lines, "; ") + "; } while (0)"
}

var (
	fixedRegisters  = map[string]string{"a": "ax_", "b": "bx_", "c": "cx_", "d": "dx_", "S": "si_", "D": "di_", "A": "ax_"}
	integerRegister = regexp.MustCompile(`^[rqQRgmiIJKNnecZ]+$|^@cc`)
	operandName     = regexp.MustCompile(`^%([bwkq]?)(?:(\d+)|\[(\w+)\])$`)
	registerName    = regexp.MustCompile(`^%+(?:([er]?)([a-d]x|[sd]i)|([a-d])l)$`)
	indirection     = regexp.MustCompile(`^(-?\d*)\((%[^(),]+)\)$`)
	immediate       = regexp.MustCompile(`^\$(-?(?:0x[0-9a-fA-F]+|\d+))$`)
	widths          = map[string]int{"b": 1, "w": 2, "l": 4, "k": 4, "e": 4, "q": 8, "r": 8}
	unsignedTypes   = map[int]string{1: "unsigned char", 2: "unsigned short", 4: "unsigned int", 8: "unsigned long"}
)

// operand returns where the statement's operand of that number lives.
func (t *asmTranslator) operand(number int) place {
	operands := t.statement.operands
	if number < 0 || number >= len(operands) {
		t.fail("names an operand that is not there")
		return place{}
	}
	operand := operands[number]
	tied, err := strconv.Atoi(operand.constraint)
	switch {
	case err == nil && tied < number:
		return t.operand(tied)
	case operand.constraint == "m" || operand.constraint == "o":
		return place{value: "&(" + operand.expr + ")", memory: true}
	case fixedRegisters[operand.constraint] != "" && (operand.constraint != "A" || !operand.input):
		return place{value: fixedRegisters[operand.constraint], typed: operand.expr}
	case !integerRegister.MatchString(operand.constraint):
		t.fail("has an operand in an x86 register of the class " + strconv.Quote(operand.constraint))
	}
	return place{value: fmt.Sprintf("op%d_", number), typed: operand.expr}
}

func (t *asmTranslator) place(text string) place {
	if match := operandName.FindStringSubmatch(text); match != nil {
		number, err := strconv.Atoi(match[2])
		if err != nil {
			number = slices.IndexFunc(t.statement.operands, func(o asmOperand) bool { return o.name == match[3] })
		}
		home := t.operand(number)
		home.bytes = widths[match[1]]
		return home
	}
	if match := registerName.FindStringSubmatch(strings.ToLower(text)); match != nil {
		if match[3] != "" {
			return place{value: match[3] + "x_", bytes: 1}
		}
		return place{value: match[2] + "_", bytes: cmp.Or(widths[match[1]], 2)}
	}
	if match := indirection.FindStringSubmatch(text); match != nil {
		base := t.place(match[2])
		if base.memory {
			t.fail("has an address that is not understood")
		}
		return place{value: "(" + t.read(base, width{bytes: 8}) + " + " + cmp.Or(match[1], "0") + ")", memory: true}
	}
	if match := immediate.FindStringSubmatch(text); match != nil {
		return place{value: "(unsigned long)" + match[1], constant: true}
	}
	t.fail("has an operand with no riscv64 counterpart")
	return place{}
}

// width is the size of an operation: a number of bytes, or else that of a C expression.
type width struct {
	bytes int
	typed string
}

func (w width) cType() string { return cmp.Or(unsignedTypes[w.bytes], "__typeof__("+w.typed+")") }

func (w width) bits() string {
	if w.bytes > 0 {
		return strconv.Itoa(8 * w.bytes)
	}
	return "(8 * sizeof(" + w.typed + "))"
}

func (w width) truncate(value string) string {
	switch w.bytes {
	case 8:
		return value
	case 0:
		return "((" + value + ") & ~0UL >> (64 - " + w.bits() + "))"
	}
	return "(unsigned long)(" + w.cType() + ")(" + value + ")"
}

// widthOf takes the mnemonic's suffix, or else the last operand that is a register.
func (t *asmTranslator) widthOf(suffix string, places []place) width {
	w := width{bytes: widths[suffix]}
	for _, p := range slices.Backward(places) {
		if w == (width{}) && !p.memory && !p.constant {
			w = width{p.bytes, p.typed}
		}
	}
	if w == (width{}) {
		t.fail("has no known width")
	}
	return w
}

func (w width) pointer(p place) string { return "(volatile " + w.cType() + " *)" + p.value }

var probesCPU = regexp.MustCompile(`(?i)cpuid|0xa2`)

func (t *asmTranslator) read(p place, w width) string {
	switch {
	case p.memory:
		return w.truncate("(unsigned long)__atomic_load_n(" + w.pointer(p) + ", __ATOMIC_SEQ_CST)")
	case p.constant:
		return w.truncate(p.value)
	case !t.written[p.value] && !probesCPU.MatchString(t.statement.template):
		// Code around cpuid saves and restores registers that it never set.
		t.fail("reads an x86 register that the code did not set")
	}
	return w.truncate(t.declare(p.value))
}

func (t *asmTranslator) write(p place, w width, value string) {
	switch {
	case p.constant:
		t.fail("writes to a constant")
	case p.memory:
		t.emit("__atomic_store_n(%s, (%s)(%s), __ATOMIC_SEQ_CST)", w.pointer(p), w.cType(), value)
	case w.bytes == 1 || w.bytes == 2:
		t.set(p.value, fmt.Sprintf("(%s >> %s << %[2]s) | %s", p.value, w.bits(), w.truncate(value)))
	default:
		t.set(p.value, w.truncate(value))
	}
}

func (t *asmTranslator) set(variable, value string) {
	t.written[variable] = true
	t.emit("%s = %s", t.declare(variable), value)
}

func (t *asmTranslator) condition(code string) string {
	text := t.conditions[strings.Replace(code, "z", "e", 1)]
	if text == "" {
		t.fail("tests a flag that is not known here")
	}
	return text
}
