package rules

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	// aboutWidth matches the words of code that depends on the size of a word or the order of its bytes.
	aboutWidth = regexp.MustCompile(`typedef|_using_|endian|swap|32|64|_(?:[ml]sb|[bl]e|big|little|long|bits?|word\w*|ptr|pointer)_`)
	// aboutHardware matches an #if that chooses by the format of long double, or among vector units.
	aboutHardware = regexp.MustCompile(`LDBL_|LONG_DOUBLE|(?i:2neon|cpuid)`)
	// ownFact matches the words of what is true of one machine, whatever the twin's tests say.
	ownFact = wordsOf(`nr|sys|syscall[a-z]*|unaligned|misaligned|[km]?hz|freq[a-z]*`)
)

// suitsRISCV reports whether code that was written for the model holds nothing of that machine's. It allows
// the numbers that a repair of a build would not, since the twin has shown that this code is wanted.
func (m *machine) suitsRISCV(code string) bool {
	for line := range strings.Lines(code) {
		words := splitWords(line)
		if m.whyNotFor(line, true) != "" || ownFact.MatchString(words) || !m.weak && orderingWord.MatchString(words) && !strings.Contains(words, "byte") {
			return false
		}
	}
	return !errorDirective.MatchString(code)
}

func joinByWordSize(d *draft)   { d.joinChains(true) }
func joinPortableCode(d *draft) { d.joinChains(false) }

// joinChains sends riscv64 the way of arm64 or amd64 at each #if that parts them, among those that
// are about the width of a word, or among the others.
func (d *draft) joinChains(width bool) {
	for _, name := range d.from.ownC() {
		text := d.read(name)
		if !strings.Contains(text, "endif") {
			continue
		}
		source := parseC(text)
		for _, chain := range source.chains {
			knowsRISCV := slices.ContainsFunc(chain, func(b branch) bool { return strings.Contains(strings.ToLower(b.condition), "riscv") })
			if knowsRISCV || !listsMachines(chain) || source.skips(chain[0].start+1) {
				continue
			}
			ours := riscv64.takes(chain, -1)
			code := blankComments(source.bodyAt(chain, ours) + source.bodyAt(chain, amd64.enters(chain)))
			whole := strings.Join(source.lines[chain[0].start:chain[len(chain)-1].end], "")
			if aboutWidth.MatchString(splitWords(code)) == width && !aboutHardware.MatchString(whole) {
				d.joinModel(source, chain, ours)
			}
		}
		d.rewrite(name, source.String())
	}
}

// enters is takes, but counts a branch that needs the machine and also one of the project's own macros.
func (m *machine) enters(chain []branch) int {
	sure := m.takes(chain, -1)
	for i, b := range chain[:sure] {
		if m.holds(b.condition) == maybe && riscv64.holds(b.condition) == never {
			return i
		}
	}
	return sure
}

var modelMacro = map[*machine]*regexp.Regexp{
	arm64: regexp.MustCompile(`(?:defined\s*\(\s*__aarch64__\s*\)|(?:defined\s+)?\b__aarch64__\b)`),
	amd64: regexp.MustCompile(`(?:defined\s*\(\s*__(?:x86_64|amd64)(?:__)?\s*\)|(?:defined\s+)?\b__(?:x86_64|amd64)(?:__)?\b)`),
}

func (d *draft) joinModel(source *cSource, chain []branch, ours int) {
	if amd64.enters(chain) == ours {
		return // the twin has the same code
	}
	for _, model := range []*machine{arm64, amd64} {
		at := model.enters(chain)
		if at == ours {
			continue
		}
		body := source.bodyAt(chain, at)
		ported, objection := d.from.translateBranch(source, chain, model, body)
		if code := blankComments(body); objection != "" && model.suitsRISCV(code) && !anyInstruction.MatchString(code) && !hasWeakCode(source, chain, model) {
			ported = body
		} else if objection != "" || strings.Contains(splitWords(code), "_unaligned_") {
			continue
		}
		switch {
		case oneLine(blankComments(ported)) == oneLine(blankComments(source.bodyAt(chain, ours))):
			continue
		case at != model.takes(chain, -1):
			if ported != body {
				continue
			}
			source.setCondition(chain[at], modelMacro[model].ReplaceAllString(chain[at].condition, "($0 || ("+isRISCV64+"))"))
		case ported == body && at < ours:
			source.setCondition(chain[at], chain[at].condition+" || ("+isRISCV64+")")
		case ported == body && at == riscv64.takes(chain[ours+1:], -1)+ours+1:
			source.setCondition(chain[ours], "("+chain[ours].condition+") && !("+isRISCV64+")")
		default:
			source.insertBranch(chain[min(at, ours)], isRISCV64, ported)
		}
		return
	}
}

// hasWeakCode reports whether a machine that reorders memory accesses has assembly where the model has none.
func hasWeakCode(source *cSource, chain []branch, model *machine) bool {
	return !model.weak && slices.ContainsFunc(models, func(other *machine) bool {
		at := other.takes(chain, -1)
		return other.weak && at != riscv64.takes(chain, -1) && asmKeyword.MatchString(source.bodyAt(chain, at))
	})
}

// isRegenerated reports whether an edit of a script would have make run autoconf or automake again.
func (b *failedBuild) isRegenerated(name string) bool {
	stem := strings.TrimSuffix(name, path.Ext(name))
	return path.Base(stem) == "configure" && stem != name && b.tree.Has(stem) || path.Ext(name) == ".am" && b.tree.Has(stem+".in")
}

// stockTable matches the tables that libtool and autoconf put into every project.
var stockTable = regexp.MustCompile(`\blt_|\bLD=|libsuff|\bac_cv_(?:host|build)\b|lt_prog|universal|multiarch|UNAME_MACHINE|basic_machine`)

// joinScriptTables gives riscv64 a copy of arm64's or amd64's case in each table of a build script that parts them.
func joinScriptTables(d *draft) {
	b := d.from
	for _, name := range b.tree.Files() {
		if start, _ := b.tree.Head(name, 2); start != "#!" && !isBuildScript(name) || testFile.MatchString(name) || b.isRegenerated(name) {
			continue
		}
		text := d.read(name)
		if !modelName.MatchString(text) {
			continue
		}
		var changes []replacement
		for _, c := range choicesIn(name, text) {
			whole := text[c.arms[0].start:c.arms[len(c.arms)-1].end]
			if !strings.Contains(whole, "riscv") && !stockTable.MatchString(whole) {
				changes = append(changes, c.followModel(text)...)
			}
		}
		d.rewrite(name, replaceAll(text, changes))
	}
}

// scriptValues strips a case of its flags for tuning, its comments and its punctuation.
func scriptValues(body string) string {
	return splitWords(targetFlag.ReplaceAllString(scriptNote.ReplaceAllString(body, ""), ""))
}

// followModel returns the new case for riscv64, or none.
func (c choice) followModel(text string) []replacement {
	ours := c.taken(text, riscv64)
	if c.taken(text, amd64) == ours {
		return nil
	}
	for _, model := range []*machine{arm64, amd64} {
		at := c.taken(text, model)
		original := c.body(text, at)
		body, objection := translateArm(original, model, func(string) bool { return true })
		onlyTunes := targetFlag.MatchString(original) && !strings.ContainsAny(assignment.ReplaceAllString(body, ""), "=-")
		if at == ours || objection != "" || !model.suitsRISCV(strings.ReplaceAll(scriptNote.ReplaceAllString(body, ""), "-D", " ")) ||
			scriptValues(body) == scriptValues(c.body(text, ours)) || onlyTunes && ours == len(c.arms) {
			continue
		}
		if change, ok := c.newArm(text, at, ours, body); ok {
			return []replacement{change}
		}
	}
	return nil
}

// assignment matches one that is left with no value.
var assignment = regexp.MustCompile(`(?m)=\s*(?:"\s*(?:\$\{?\w+\}?)?\s*")?\s*;*$`)
