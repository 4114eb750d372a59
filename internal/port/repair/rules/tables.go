package rules

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/tree"
	"github.com/portyard/portyard/protocol"
)

var (
	refusesMachine = regexp.MustCompile(`(?i)riscv64\b[^-/]|riscv64$|riscv64-unknown|\b(?:arch(?:itecture)?s?|cpu|machine|processor|platform|host)\b|64-bit`)
	stopsBuild     = regexp.MustCompile(`\$\(error\b|FATAL_ERROR|SEND_ERROR|\berror\(|\bexit\s+[1-9]|` +
		`AC_MSG_(?:ERROR|FAILURE)|as_fn_error|\b(?:die|fatal|fail)\b`)
	assumes32Bits = regexp.MustCompile(`(?:\D|^)32(?:\D|$)|i[3-6]86|\b386\b`)
	// targetFlag is a flag for one machine that only tunes the code, which riscv64 can do without.
	targetFlag = regexp.MustCompile(`(?:^|[ \t])?-m(?:64|(?:arch|tune|cpu|fpu|fpmath|float-abi)=[\w.+-]+|` +
		`(?:no-)?(?:s?sse|avx|bmi)[\w.]*|mmx|popcnt|fma|aes|pclmul|cx16)\b`)
	scriptNote = regexp.MustCompile(`(?m)(?:^|[ \t])#.*|\bdnl\b.*`)
	otherOS    = regexp.MustCompile(`(?i)darwin|apple|mac|\bwin|mingw|msvc|bsd|android|solaris|cygwin|\bios\b`)
	// machineToken is a machine's name as a value. Its first group is set if it is a variable's name.
	machineToken = regexp.MustCompile(`(?i)(\$[({]?)?\b(?:aarch64|arm|x86|amd64|x64|i(?:[3-6?.]|\[[\d-]+\])86|ppc|` +
		`powerpc|s390|mips|loong|sparc)(?:[_-]64|[a-z0-9]*)\b`)
	repeatedName = regexp.MustCompile(`(riscv64[*.%]*)(?:(?:\s*\|\s*| +)riscv64[*.%]*)+`)
	modelName    = regexp.MustCompile(`(?i)(^|[^a-z0-9]|-D)(aarch64|arm64|x86[_-]64|amd64)($|[^a-z0-9])`)
	machinePath  = regexp.MustCompile(`(?i)(?:aarch64|arm64|x86[_-]64|amd64)[\w-]*(?:\.[a-z]+\b|/)|(?:^|` +
		`[^x])/[\w-]*(?:aarch64|arm64|x86[_-]64|amd64)(?:[^-]|$)`)
)

// machineTable adds riscv64 to the tables of machines in a build script that stops on it, or gives
// it another machine's flags. The new arm is a copy of arm64's or amd64's.
func machineTable(b *failedBuild) []*draft {
	flags := b.refusedFlags()
	stopped := len(flags) == 0 && refusesMachine.MatchString(b.Failure.Message+" ") && !errorDirective.MatchString(b.Failure.Message) &&
		b.Failure.Cause != protocol.CauseMissingTool && b.Failure.Cause != protocol.CauseCompile
	if len(flags) == 0 && !stopped {
		return nil
	}
	d := b.draft("Add riscv64 to the build's table of machines").because("The build scripts list machines by name, and riscv64 is not among them.").guess()
	var refusals []*draft
	for _, name := range b.tree.Files() {
		if start, _ := b.tree.Head(name, 2); start != "#!" && !isBuildScript(name) {
			continue
		}
		text := b.tree.Read(name)
		atFault := slices.ContainsFunc(flags, func(flag string) bool { return strings.Contains(text, strings.TrimSuffix(flag, "*")) })
		if !atFault && (!stopped || !b.stoppedIn(name, text)) || !modelName.MatchString(text) {
			continue
		}
		var changes []replacement
		for _, c := range choicesIn(name, text) {
			change, why := c.addRISCV(text, stopped)
			if change.text != "" {
				changes = append(changes, change)
			} else if why != "" && b.quotes(c.body(text, c.taken(text, riscv64))) {
				refusals = append(refusals, b.refuse(protocol.CauseUnsupportedArch, site{file: name, line: lineAt(text, c.arms[0].start)}, "%s", why))
			}
		}
		d.write(name, replaceAll(text, changes))
	}
	if d.changed() || !stopped {
		return d.only()
	}
	return refusals
}

func isBuildScript(name string) bool {
	return tree.IsMakefile(name) || tree.IsCMake(name) || path.Base(name) == "meson.build" || shellScript.MatchString(path.Base(name))
}

// stoppedIn reports whether the error cites the script, or has words of its text.
func (b *failedBuild) stoppedIn(name, text string) bool {
	if path.Base(name) == "configure.ac" && b.tree.Has(path.Join(path.Dir(name), "configure")) {
		return false // make would run autoconf again
	}
	return b.quotes(text) || strings.Contains(b.Failure.Message, path.Base(name)+":")
}

// quotes reports whether two words in a row of the error's message stand in the text.
func (b *failedBuild) quotes(text string) bool {
	words := strings.Fields(b.Failure.Message)
	for i := 1; i < len(words); i++ {
		if pair := strings.Trim(words[i-1]+" "+words[i], ".:'"); len(pair) >= 10 && strings.Contains(text, pair) {
			return true
		}
	}
	return false
}

// names reports whether a header has the machine, or with nil any machine, as a value.
func names(header string, m *machine) bool {
	for _, match := range machineToken.FindAllStringSubmatch(scriptNote.ReplaceAllString(header, ""), -1) {
		words := splitWords(match[0])
		if match[1] == "" && (m == nil || m.words.MatchString(words) && words != "_x86_") {
			return !otherOS.MatchString(header) || strings.Contains(strings.ToLower(header), "linux")
		}
	}
	return false
}

// taken returns the arm that the machine enters, or len(c.arms). Arms about other things count as skipped.
func (c choice) taken(text string, m *machine) int {
	for i, a := range c.arms {
		header := text[a.start:a.bodyStart]
		if a.otherwise || names(header, nil) && names(header, m) == (c.language.negate(header) == header) {
			return i
		}
	}
	return len(c.arms)
}

func (c choice) body(text string, at int) string {
	if at == len(c.arms) {
		return ""
	}
	return text[c.arms[at].bodyStart:c.arms[at].end]
}

// addRISCV returns a new arm for a choice that serves riscv64 badly, or says why there is none.
func (c choice) addRISCV(text string, stopped bool) (change replacement, why string) {
	ours := c.taken(text, riscv64)
	now := scriptNote.ReplaceAllString(c.body(text, ours), "")
	bad := stopsBuild.MatchString(now) || assumes32Bits.MatchString(now) || targetFlag.MatchString(now) ||
		ours == len(c.arms) && stopped && c.taken(text, arm64) != ours && c.taken(text, amd64) != ours ||
		ours == len(c.arms) && stopped && len(c.arms) == 1 && c.taken(text, arm64) == 0
	// A table that goes on inside the else is mended there.
	nested := slices.ContainsFunc(choicesWithin(c.language, now), func(inner choice) bool { return inner.taken(now, arm64) != inner.taken(now, riscv64) })
	if !bad || nested || strings.Contains(text[c.arms[0].start:c.arms[len(c.arms)-1].end], "riscv") {
		return replacement{}, ""
	}
	shared := sharedLines(c.body(text, c.taken(text, amd64)), c.body(text, c.taken(text, arm64)))
	for _, model := range []*machine{arm64, amd64} {
		at := c.taken(text, model)
		if at == ours {
			continue
		}
		body, objection := translateArm(c.body(text, at), model, shared)
		if objection == "" && model == amd64 && stopsBuild.MatchString(now) && strings.Trim(c.body(text, at), " \t\r\n;:") == "" {
			objection = "the build accepts x86 alone"
		}
		if objection == "" {
			if change, ok := c.newArm(text, at, ours, body); ok {
				return change, ""
			}
			objection = "its condition is not understood"
		}
		why = cmp.Or(why, objection)
	}
	return replacement{}, why
}

func choicesWithin(language *scriptLanguage, body string) []choice {
	if language.keyword == nil {
		return shellChoices(strings.TrimSuffix(strings.TrimSpace(body), ";;"))
	}
	return language.choices(body)
}

var (
	eitherOr  = regexp.MustCompile(`\|\||\bOR\b|\bor\b| -o `)
	shellTest = regexp.MustCompile(`\[ [^\]]* \]`)
)

// testsDiffer reports whether the tests of a header are not all the same.
func testsDiffer(header string, tests [][]int) bool {
	return slices.ContainsFunc(tests, func(at []int) bool { return header[at[0]:at[1]] != header[tests[0][0]:tests[0][1]] })
}

// newArm follows the model's arm, where no other machine can reach it. If riscv64 fails a test for
// "not" before that, the new arm comes before that test.
func (c choice) newArm(text string, model, ours int, body string) (change replacement, ok bool) {
	language, from := c.language, c.arms[min(model, ours)]
	original := text[from.start:from.bodyStart]
	header := repeatedName.ReplaceAllString(machineToken.ReplaceAllStringFunc(language.negate(original), func(name string) string {
		if name[0] == '$' {
			return name
		}
		return "riscv64"
	}), "$1")
	if tests := shellTest.FindAllStringIndex(header, -1); len(tests) > 1 && !testsDiffer(header, tests) {
		header = header[:tests[0][1]] + header[tests[len(tests)-1][1]:]
	}
	withKeyword := func(header, keyword string) string {
		at := language.opening.FindStringIndex(header)
		return header[:at[0]] + keyword + header[at[1]:]
	}
	if model < ours {
		gap := ""
		if language == shellCase {
			before := text[strings.LastIndexByte(text[:from.start], '\n')+1 : from.start]
			gap = "\n" + before[:len(before)-len(strings.TrimLeft(before, " \t"))]
		}
		return replacement{from.end, from.end, gap + withKeyword(header, language.later) + body}, language != shellCase || strings.HasSuffix(body, ";;")
	}
	if language == shellIf && body == "" {
		body = " :\n"
	}
	return replacement{from.start, from.bodyStart, header + body + withKeyword(original, language.later)}, !from.otherwise && !eitherOr.MatchString(original)
}

// translateArm returns the model's arm as riscv64 needs it, or says why it cannot be trusted.
func translateArm(body string, model *machine, shared func(string) bool) (ours, why string) {
	for line := range strings.Lines(body) {
		ported := modelName.ReplaceAllStringFunc(targetFlag.ReplaceAllString(line, ""), func(found string) string {
			match := modelName.FindStringSubmatch(found)
			if match[2] == strings.ToUpper(match[2]) {
				return match[1] + "RISCV64" + match[3]
			}
			return match[1] + "riscv64" + match[3]
		})
		code := scriptNote.ReplaceAllString(ported, "")
		switch {
		case stopsBuild.MatchString(code):
			why = "refuses it too"
		case machinePath.MatchString(scriptNote.ReplaceAllString(line, "")):
			why = "names that machine's own files"
		default:
			why = model.whyNotFor(strings.NewReplacer("-D", " ", "=64", "", "= 64", "").Replace(code), shared(line))
		}
		if why != "" {
			return "", fmt.Sprintf("%s's case cannot be used, since %q %s", model.name, shorten(line), why)
		}
		ours += ported
	}
	return ours, ""
}
