package rules

import (
	"go/ast"
	"go/parser"
	"go/token"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// truth is the value of a preprocessor condition, which the project's own macros may leave open.
type truth int

const (
	never truth = iota - 1
	maybe
	always
)

func truthOf(holds bool) truth {
	if holds {
		return always
	}
	return never
}

var (
	bareDefined   = regexp.MustCompile(`\bdefined\s+(\w+)`)
	integerSuffix = regexp.MustCompile(`\b(\d+)[uUlL]+\b`)
	linuxMacro    = regexp.MustCompile(`^(?:_*(?:linux|unix)_*|__gnu_linux__|__GNUC__|__ELF__|_?_LP64_*)$`)
	foreignMacro  = regexp.MustCompile(`^(?:_M_\w+|_*WIN(?:32|64)_*|_MSC_VER|__(?:APPLE|MACH|CYGWIN|MINGW\d+|\w+BSD|ANDROID|ILP32|EMSCRIPTEN)__|` +
		`__sun|__alpha_*|__(?:S?SSE|AVX|MMX|ARM_|ALTIVEC|VSX)\w*)$`)
	narrowerMachine = wordsOf(`x86_32|aarch64_(?:be|eb)`)
)

// holds evaluates the condition of an #if on Linux with GCC for the machine. Go's parser reads C's conditions.
func (m *machine) holds(condition string) truth {
	expr, err := parser.ParseExpr(integerSuffix.ReplaceAllString(bareDefined.ReplaceAllString(condition, "defined($1)"), "$1"))
	if err != nil {
		return maybe
	}
	return m.evaluate(expr)
}

func (m *machine) evaluate(expr ast.Expr) truth {
	switch e := expr.(type) {
	case *ast.ParenExpr:
		return m.evaluate(e.X)
	case *ast.BasicLit:
		return truthOf(e.Value != "0")
	case *ast.Ident:
		return m.defines(e.Name)
	case *ast.CallExpr:
		// Both defined(__x86_64__) and a project's CPU(X86_64).
		if len(e.Args) == 1 {
			return m.evaluate(e.Args[0])
		}
	case *ast.UnaryExpr:
		if e.Op == token.NOT {
			return -m.evaluate(e.X)
		}
	case *ast.BinaryExpr:
		return m.combine(e)
	}
	return maybe
}

func (m *machine) combine(e *ast.BinaryExpr) truth {
	switch e.Op {
	case token.LAND:
		return min(m.evaluate(e.X), m.evaluate(e.Y))
	case token.LOR:
		return max(m.evaluate(e.X), m.evaluate(e.Y))
	case token.EQL:
		return m.equal(e.X, e.Y)
	case token.NEQ:
		return -m.equal(e.X, e.Y)
	}
	return maybe
}

// equal knows the sizes of riscv64, and comparisons such as ARCH == ARCH_X86_64.
func (m *machine) equal(x, y ast.Expr) truth {
	if name, ok := y.(*ast.Ident); ok && namesMachine(name.Name) {
		return m.defines(name.Name)
	}
	name, isName := x.(*ast.Ident)
	literal, isLiteral := y.(*ast.BasicLit)
	if !isName || !isLiteral {
		return maybe
	}
	switch number, _ := strconv.Atoi(literal.Value); {
	case name.Name == "__riscv_xlen":
		return truthOf(m == riscv64 && number == 64)
	case number == 1 && namesMachine(name.Name):
		return m.defines(name.Name)
	}
	return maybe
}

func (m *machine) defines(macro string) truth {
	switch words := splitWords(macro); {
	case linuxMacro.MatchString(macro):
		return always
	case foreignMacro.MatchString(macro):
		return never
	case strings.HasPrefix(macro, "__riscv_") && m == riscv64, optOut.MatchString(words):
		return maybe
	case namesMachine(macro) || riscv64.words.MatchString(words):
		return truthOf(m.words.MatchString(words) && !narrowerMachine.MatchString(words))
	}
	return maybe
}

// takes returns the first branch that the machine is sure to enter, or len(chain). The branch that
// failed counts unless the machine is sure to skip it, since its other conditions are known to hold.
func (m *machine) takes(chain []branch, failed int) int {
	for i, b := range chain {
		if value := m.holds(b.condition); b.keyword == "else" || value == always || value == maybe && i == failed {
			return i
		}
	}
	return len(chain)
}

// skips reports whether riscv64 is sure not to compile a line, counted from 1.
func (s *cSource) skips(line int) bool {
	for _, chain := range s.chains {
		for i, b := range chain {
			if b.holds(line) && (riscv64.takes(chain, -1) < i || b.keyword != "else" && riscv64.holds(b.condition) == never) {
				return true
			}
		}
	}
	return false
}

// skipsForAMachine reports whether riscv64 skips a line that stands in a choice between machines.
func (s *cSource) skipsForAMachine(line int) bool {
	return s.skips(line) && slices.ContainsFunc(s.chains, func(chain []branch) bool {
		return listsMachines(chain) && slices.ContainsFunc(chain, func(b branch) bool { return b.holds(line) })
	})
}
