package guard

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/tree"
)

// A file is gutted when it loses this many portable statements, and gains under a quarter as many.
const guttedStatements = 6

const constant = `\(?(?:-?\d\w*|NULL|nullptr|nil|None|true|false|""|\{\})\)?`

var (
	deadCode = regexp.MustCompile(`^# ?(el)?if \(?(0|false)\b|^# ?(el)?if .*&& ?0$|^(else )?if ?\(? ?(0|false) ?(\)|&&|$)|` +
		`^//go:build ignore|cfg\((any\(\)|false)\)|\b(todo|unimplemented)!\(`)
	conditional = regexp.MustCompile(`^# ?(if|ifn?def|elif|else|endif)\b`)
	// inert statements do nothing when the program runs.
	inert = regexp.MustCompile(`^(#|//go:|[{}()]$|\(void\) ?\w+$|\(\(?void\) ?0\)?$|_ = \w+$|do$|while ?\(0\)$|` +
		`(import|use|using|typedef|extern|package|_?[sS]tatic_assert)\b|(\w+ )?"[\w./-]+"$)`)
	// signature is a prototype, or the head of a definition.
	signature = regexp.MustCompile(`^(func|(pub )?(unsafe )?fn) |^(\w[\w:<>]*[ *&]+)+[\w:]+ ?\([^=]*\)( const)?$`)
	// declaration names variables and gives them no value.
	declaration = regexp.MustCompile(`^(\w+[ *]+)+\w+(\[\w*\])?(, ?\**\w+)*$`)
	keyword     = regexp.MustCompile(`^(return|else|do|case|goto|throw|new|delete|defer|go|if|for|while|switch|` +
		`break|continue|(__)?asm(__)?)\b`)

	returnsConstant = regexp.MustCompile(`^return( ?` + constant + `(, ?` + constant + `)*)?$`)
	emptyMacro      = regexp.MustCompile(`^# ?define \w+\([^)]*\) ?(` + constant + `|\(?\(void\) ?0\)?)?$`)

	x86Code = regexp.MustCompile(`\b(__)?asm(__)?\b|\b_mm\d*_|\b__m(64|128|256|512)|intrin\.h|` +
		`__builtin_ia32|rdtsc|cpuid|%%?[er][a-d]x|^[":]`)
	// mayBeEmpty names code that is right to answer "no" or do nothing on another machine: probes of the CPU, and hints.
	mayBeEmpty = regexp.MustCompile(`(?i)cpu_?id|xgetbv|cpu_?(supports|init|has|features|relax)|prefetch|pause|vzeroupper|likely|` +
		`(has|have|supports?|detect|use)_?(sse|ssse|avx|mmx|aes|bmi|fma|popcnt|neon)`)
	compilerBarrier = regexp.MustCompile(`asm\w* [\w ]*\( ?"" ?:|asm\w* ?\( ?"" ?:`)
	ordersMemory    = regexp.MustCompile(`(?i)atomic|__sync_|fence|"[^"]*\b(lock|xchg|amo|lr\.)|mutex|simde|^(smp_)?[rw]?mb\(`)
	x86Barrier      = regexp.MustCompile(`"[^"]*\b(lock|[ms]fence|xchg[bwlq]? [^"]*%\d)\b|_mm_[ms]fence`)
	// disposable files may go whole: they are another machine's, or left from its configure run.
	disposable = regexp.MustCompile(`(?i)x86|amd64|i386|sse|avx|mmx|(^|/)config\.h$`)
)

func isCode(name string) bool {
	return tree.IsC(name) || slices.Contains([]string{".go", ".rs"}, path.Ext(name))
}

func isSignature(statement string) bool {
	return signature.MatchString(statement) && !keyword.MatchString(statement)
}

// working keeps the statements that do something.
func working(all []string) []string {
	return slices.DeleteFunc(except(inert, all), func(statement string) bool {
		return isSignature(statement) || declaration.MatchString(statement) && !keyword.MatchString(statement)
	})
}

// hollowing says how a change takes code away where it should port it, or nothing.
func (c change) hollowing() string {
	switch {
	case !isCode(c.name), c.renamed, c.deleted && disposable.MatchString(c.name):
		return ""
	case c.deleted:
		return "is deleted"
	}
	var before, after []string
	for _, h := range c.hunks {
		before, after = append(before, statements(h.before)...), append(after, statements(h.after)...)
	}
	lost, gained := minus(before, after), minus(after, before)
	if dead := only(deadCode, gained); len(dead) > 0 {
		return "gains " + dead[0]
	}
	for _, h := range c.hunks {
		if fault := h.hollowing(lost); fault != "" {
			return fault
		}
		if barrier := h.droppedBarrier(); barrier != "" && !slices.ContainsFunc(gained, ordersMemory.MatchString) {
			return "gives other machines no atomic or fence for " + barrier
		}
	}
	if portable := except(x86Code, working(lost)); len(portable) >= guttedStatements && 4*len(working(gained)) < len(portable) {
		return "is gutted, and loses " + portable[0]
	}
	return ""
}

// hollowing is given what the whole file loses, so that code may move from one hunk to another.
func (h hunk) hollowing(lostFromFile []string) string {
	before, after := statements(h.before), statements(h.after)
	gained := minus(after, before)
	lost := slices.DeleteFunc(working(minus(before, after)), func(s string) bool { return !slices.Contains(lostFromFile, s) })
	if len(except(mayBeEmpty, lost)) > 0 && len(working(gained)) == 0 && len(only(definition, gained)) == 0 {
		return "loses " + lost[0] + ", with nothing in its place"
	}
	if mayBeEmpty.MatchString(h.heading + h.after + h.before) {
		return ""
	}
	if macros := only(emptyMacro, gained); len(macros) > 0 && len(only(emptyMacro, before)) == 0 {
		return "gains the stub " + macros[0]
	}
	// A table of machines gives each a constant, and may give one more.
	if stubs := minus(stubsIn(after), stubsIn(before)); len(stubs) > 0 && !slices.ContainsFunc(stubsIn(before), isBranch) {
		return "gains the stub " + strings.TrimPrefix(stubs[0], branchMark)
	}
	if work := working(gained); len(except(returnsConstant, lost)) > 0 && len(work) > 0 && len(except(returnsConstant, work)) == 0 {
		return "has " + work[0] + " in place of " + lost[0]
	}
	return ""
}

var definition = regexp.MustCompile(`^# ?(define|include)\b`)

const branchMark = "# "

func isBranch(stub string) bool { return strings.HasPrefix(stub, branchMark) }

// stubsIn finds the functions and conditional branches that begin by returning a constant, and empty functions.
func stubsIn(all []string) []string {
	all = slices.DeleteFunc(slices.Clone(all), func(s string) bool {
		return inert.MatchString(s) && !conditional.MatchString(s) && s != "{" && s != "}"
	})
	var stubs []string
	for i := 1; i < len(all); i++ {
		opensFunction := i > 1 && all[i-1] == "{" && isSignature(all[i-2])
		opensBranch := conditional.MatchString(all[i-1]) && !strings.HasSuffix(all[i-1], "endif")
		switch returns := returnsConstant.MatchString(all[i]); {
		case opensFunction && (returns || all[i] == "}"):
			stubs = append(stubs, all[i-2]+" { "+all[i])
		case opensBranch && returns:
			stubs = append(stubs, branchMark+all[i])
		}
	}
	return stubs
}

// droppedBarrier returns an x86 atomic or fence that the hunk removes, keeps from other machines or
// answers with a mere compiler barrier. No run under an emulator would show that it is missing.
func (h hunk) droppedBarrier() string {
	before, after := statements(h.before), statements(h.after)
	gained := minus(after, before)
	dropped := minus(before, after)
	if slices.ContainsFunc(gained, compilerBarrier.MatchString) {
		dropped = before
	}
	enclosed := false
	for _, statement := range after {
		if conditional.MatchString(statement) {
			enclosed = slices.Contains(gained, statement) && !strings.HasSuffix(statement, "endif")
		} else if enclosed {
			dropped = append(dropped, statement)
		}
	}
	if barriers := only(x86Code, only(x86Barrier, dropped)); len(barriers) > 0 {
		return barriers[0]
	}
	return ""
}
