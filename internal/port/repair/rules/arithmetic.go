package rules

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/tree"
	"github.com/portyard/portyard/protocol"
)

// cFiles lists the files that hold C or C++, with Go's that have a cgo preamble.
func (b *failedBuild) cFiles() []string {
	return slices.DeleteFunc(slices.Clone(b.tree.Files()), func(name string) bool {
		if path.Ext(name) == ".go" {
			return !strings.Contains(b.tree.Read(name), `import "C"`)
		}
		return !tree.IsC(strings.TrimSuffix(name, ".in")) && !tree.Matches(name, "*.y", "*.l", "*.yy", "*.ll", "*.rl")
	})
}

// codeOf blanks the comments and strings of a file from cFiles. In Go, the C is itself a comment.
func codeOf(name, text string) string {
	if path.Ext(name) == ".go" {
		return text
	}
	return blankLiterals(text)
}

// anyC reports whether the code of any of the cFiles passes a test.
func (b *failedBuild) anyC(test func(code string) bool) bool {
	return slices.ContainsFunc(b.cFiles(), func(name string) bool { return test(codeOf(name, b.tree.Read(name))) })
}

// flagsWithCgo also tells Go of the flags, since its cache does not see what the compiler's wrapper adds.
func (d *draft) flagsWithCgo(flag string) {
	if d.flags(flag); slices.Contains(d.Recipe.Toolchains, protocol.ToolchainGo) {
		const goDefault = "-O2 -g"
		d.setEnv("CGO_CFLAGS", cmp.Or(d.Recipe.Env["CGO_CFLAGS"], goDefault)).addToEnv("CGO_CFLAGS", flag)
	}
}

var (
	charUse = regexp.MustCompile(`\b(?:(?:un)?signed\s+)?g?char\b(?:\s*(?:const\s*)?\*\s*(?:\*\s*\w*argv|\w*argv\s*\[|\*\s*[,)]))?|\bstd::string|\bstring\b`)
	// signFree matches a use of char whose sign is stated, or that is main's argument.
	signFree = regexp.MustCompile(`signed|\*`)
)

func makeCharSigned(d *draft) {
	usesPlainChar := func(code string) bool {
		return strings.Contains(code, "argv[") && strings.Contains(code, "][") ||
			slices.ContainsFunc(charUse.FindAllString(code, -1), func(use string) bool { return !signFree.MatchString(use) })
	}
	// A project that asks for unsigned char has it on x86 too.
	if d.from.anyC(usesPlainChar) && len(d.from.grep(isBuildScript, "-funsigned-char")) == 0 {
		d.flagsWithCgo("-fsigned-char")
	}
}

var (
	floatUse   = regexp.MustCompile(`\b(?:float|double|_Complex)\b`)
	goFloatUse = regexp.MustCompile(`\b(?:float(?:32|64)|complex(?:64|128))\b|\bmath\.[A-Z]|[^\w."]\d+\.\d`)
)

// unfuse stops a*b+c from being rounded once. Compilers for amd64's baseline have no such instruction.
func unfuse(d *draft) {
	if d.from.anyC(floatUse.MatchString) {
		d.flagsWithCgo("-ffp-contract=off")
	}
	usesFloats := func(name string) bool { return goFloatUse.MatchString(blankLiterals(d.from.tree.Read(name))) }
	if slices.Contains(d.Recipe.Toolchains, protocol.ToolchainGo) && slices.ContainsFunc(d.from.tree.Named("*.go"), usesFloats) {
		// The compiler fuses where a hash of the position matches this pattern, which says "quietly, nowhere".
		d.addToEnv("GOFLAGS", "-gcflags=all=-d=fmahash=qn")
	}
}

const narrowUnsigned = `(?:unsigned(?:\s+(?:int|short(?:\s+int)?|char))?|(?:std::)?u_?int(?:8|16|32)_t|[gG]?[uU]int(?:8|16|32)?|u(?:8|16|32|char|short))`

var (
	unsignedCast = regexp.MustCompile(`\(\s*` + narrowUnsigned + `\s*\)\s*|\bstatic_cast\s*<\s*` + narrowUnsigned + `\s*>\s*`)
	castOperand  = regexp.MustCompile(`^[-*]?[\w.]*(?:(?:->|\.|::)\w+)*`)
	floatNames   = regexp.MustCompile(`\b(?:float|double)\b([^;(){}]*)`)
	declaredName = regexp.MustCompile(`(?:^|,)[\s*&]*(?:(?:const|volatile|float|double)\s+)*[*&]*(\w+)`)
	floatValue   = regexp.MustCompile(`\b\d+\.\d*|\b(?:float|double|(?:floor|ceil|round|rint|trunc|sin|cos|fmod)f?)\b`)
	anyWord      = regexp.MustCompile(`\w+`)
)

// wrapFloatCasts converts through long long, as x86 does. That changes no value that C defines.
func wrapFloatCasts(d *draft) {
	for _, name := range d.from.ownC() {
		text := d.read(name)
		code := codeOf(name, text)
		var floats []string
		for _, list := range captures(floatNames, code) {
			floats = addNew(floats, captures(declaredName, list)...)
		}
		var changes []replacement
		for _, at := range unsignedCast.FindAllStringIndex(code, -1) {
			end := at[1] + len(castOperand.FindString(code[at[1]:]))
			if strings.HasPrefix(code[end:], "(") {
				end = max(closingParen(code, end)+1, end)
			}
			operand := code[at[1]:end]
			isFloat := floatValue.MatchString(operand) ||
				slices.ContainsFunc(anyWord.FindAllString(operand, -1), func(word string) bool { return slices.Contains(floats, word) })
			switch {
			case !isFloat || strings.Contains(operand, "long"):
			case code[at[0]] == '(':
				changes = append(changes, replacement{at[0], at[1], strings.TrimSpace(text[at[0]:at[1]]) + "(long long)"})
			default:
				changes = append(changes, replacement{at[1], end, "(static_cast<long long>" + text[at[1]:end] + ")"})
			}
		}
		d.rewrite(name, replaceOnRISCV(text, changes))
	}
}

var testFile = regexp.MustCompile(`(?i)(?:^|/)(?:(?:unit_?)?tests?|testsuite|t|examples?|docs?|samples?|bench\w*|testdata|fuzz\w*)/|` +
	`(?:^|[/_.-])(?:unit)?tests?[_.-][^/]*$`)

// ownC lists the cFiles that a remedy may edit. Tests are not among them, so none is made to agree with a fault.
func (b *failedBuild) ownC() []string { return slices.DeleteFunc(b.cFiles(), testFile.MatchString) }

// rewrite is write for a text that is often the same as before.
func (d *draft) rewrite(name, text string) {
	if text != d.read(name) {
		d.write(name, text)
	}
}
