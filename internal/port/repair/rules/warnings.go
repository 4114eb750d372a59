package rules

import (
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/protocol"
)

var (
	// unsignedChar matches what compilers say of code that needs char to be signed, as it is on x86.
	unsignedChar = anyOf(`narrowing conversion of '-\d+' from '\w+' to 'char'`, `due to limited range of data type`, `CHAR_MIN`,
		`case label value is less than minimum`, `conversion from '\w+' to 'char' changes value from '-`, `(?i)char.* (?:must|to) be signed`,
		`(?:constant expression evaluates to|comparison of constant) -\d+ .*type '(?:const )?char'`)
	// lostValue matches the warnings that mean a value is cut short or was never computed.
	lostValue = anyOf(`\[-W(?:error[=,](?:-W)?)?(?:pointer-to-int-cast|void-pointer-to-int-cast|shift-count-overflow|return-type)\]`,
		`cast from '[^']*\*'.* loses precision`, `(?i)#warning.*(?:arch|cpu|platform|processor|machine|barrier|atomic)`)
	// unsetValue matches warnings that are often false, but not where the code depends on the machine.
	unsetValue     = regexp.MustCompile(`\[-Werror[=,](?:-W)?(?:uninitialized|int-to-pointer-cast|overflow)\]`)
	pointerFromInt = regexp.MustCompile(`from 'int' makes pointer from integer`)
	implicitCall   = regexp.MustCompile(`implicit declaration of function`)
)

var signedChar = onError(unsignedChar, func(b *failedBuild) *draft {
	return b.draft("Make char signed, as on x86").flags("-fsigned-char").guess()
})

// realBug returns a refusal if an error reports a bug that a lenient compiler flag would only hide.
func (b *failedBuild) realBug() *draft {
	if !slices.Contains(b.Recipe.Compiler.C, "-fsigned-char") {
		for _, s := range b.sites(unsignedChar) {
			return b.refuse(protocol.CauseUnsupportedArch, s, "the code needs char to be signed, so this error is not silenced")
		}
	}
	suspect := slices.DeleteFunc(b.sites(unsetValue), func(s site) bool {
		return !slices.ContainsFunc(parseC(b.tree.Read(s.file)).chains, listsMachines)
	})
	for _, s := range append(b.sites(lostValue), suspect...) {
		return b.refuse(b.Failure.Cause, s, "the compiler reports a real bug, which a lenient flag would only hide")
	}
	for _, s := range b.sites(pointerFromInt) {
		if slices.ContainsFunc(b.sites(implicitCall), func(call site) bool { return call.file == s.file && call.line == s.line }) {
			return b.refuse(b.Failure.Cause, s, "the pointer that an undeclared function returns would lose its upper half")
		}
	}
	return nil
}

var (
	promotedWarning = regexp.MustCompile(`\[-Werror(?:[=,](?:-W)?([\w+-]+)=?)?\]`)
	// keptErrors stay fatal when -Werror has to go, and GCC gives them without being asked.
	keptErrors = []string{"-Werror=overflow", "-Werror=shift-count-overflow"}
)

// werror lets the warnings that stopped the build be warnings again. The others stay fatal.
func werror(b *failedBuild) []*draft {
	if !b.hasError(promotedWarning) {
		return nil
	}
	if refusal := b.realBug(); refusal != nil {
		return refusal.only()
	}
	warnings := captures(promotedWarning, b.errors)
	if len(warnings) == 0 {
		return b.draft("Stop treating warnings as errors, as this one has no name").drop("-Werror").
			flags(keptErrors...).cFlags("-Werror=pointer-to-int-cast").only()
	}
	d := b.draft("Stop treating %s as an error", strings.Join(warnings, ", "))
	// One language's compiler complains of a warning that only the other has.
	inC, inCXX := strings.Contains(b.Output, "cc1: "), strings.Contains(b.Output, "cc1plus: ")
	for _, warning := range warnings {
		if inC || !inCXX {
			d.cFlags("-Wno-error=" + warning)
		}
		if inCXX || !inC {
			d.cxxFlags("-Wno-error=" + warning)
		}
	}
	return d.only()
}
