package rules

import (
	"path"
	"slices"
	"strings"
)

// barrierFile is a C file that may hold memory barriers.
type barrierFile struct {
	name, text, code string
	source           *cSource
	// foreign is set if its path names another machine or system.
	foreign bool
}

func newBarrierFile(name, text string) barrierFile {
	place := strings.TrimSuffix(name, path.Ext(name))
	foreign := (namesMachine(place) || otherSystemPath.MatchString(splitWords(place))) && !riscv64.words.MatchString(splitWords(place))
	return barrierFile{name, text, blankComments(text), parseC(text), foreign}
}

var otherSystemPath = wordsOf(`win(?:32|64|dows)?|msvc`)

// definitions returns its macros, and its small functions without parameters.
func (f barrierFile) definitions() (found []barrier) {
	for _, at := range slices.Concat(macroDefinition.FindAllStringSubmatchIndex(f.code, -1), smallFunction.FindAllStringSubmatchIndex(f.code, -1)) {
		name, start := f.code[at[2]:at[3]], at[6]
		body := strings.TrimRight(f.code[start:at[7]], " \t")
		words := splitWords(name)
		if !barrierName.MatchString(words) && !strings.Contains(body, "asm") && !strings.Contains(body, "fence") && !plainCall.MatchString(body) {
			continue
		}
		line := lineAt(f.text, at[2])
		b := barrier{
			file: f.name, name: name, line: line, body: body, fix: replacement{start, start + len(body), " " + threadFence},
			ours: !f.foreign && !f.source.skips(line), foreign: f.foreign || f.source.skipsForAMachine(line),
			forThreads: threadName.MatchString(words) || orderingNote.MatchString(f.noteAt(line)),
		}
		if weakCode.MatchString(body) {
			b.fix.text = weakCode.ReplaceAllString(f.text[start:b.fix.end], threadFence)
		} else if f.code[at[1]-1] == '}' && at[1] > at[7] || strings.HasSuffix(body, ";") {
			b.fix.text += "; "
		}
		found = append(found, b)
	}
	return found
}

// noteAt returns a line, counted from 1, with the comment that stands before it.
func (f barrierFile) noteAt(line int) string {
	const longest = 8
	from := line - 1
	for from > 0 && line-from < longest {
		before := strings.TrimSpace(f.source.lines[from-1])
		if !strings.HasPrefix(before, "/") && !strings.HasPrefix(before, "*") && !strings.HasSuffix(before, "*/") && !strings.HasPrefix(before, "#if") {
			break
		}
		from--
	}
	return oneLine(strings.Join(f.source.lines[from:line], ""))
}

// weakChoices returns the #ifs within functions that give another machine a barrier, and riscv64 none.
func (f barrierFile) weakChoices() (found []barrier) {
	for _, chain := range f.source.chains {
		ours := riscv64.takes(chain, -1)
		if f.foreign || !listsMachines(chain) || f.source.skips(chain[0].start+1) ||
			filler.ReplaceAllString(weakCode.ReplaceAllString(blankComments(f.source.bodyAt(chain, ours)), ""), "") != "" {
			continue
		}
		needed := false
		for _, other := range chain {
			code := blankComments(f.source.body(other))
			needed = needed || f.source.skips(other.bodyStart+1) && f.isLoneBarrier(f.source.body(other))
			if !f.source.skips(other.bodyStart+1) && fenceCode.MatchString(code) {
				needed = false // the project's own settings may choose it
				break
			}
		}
		if needed && !f.fencedNearby(chain) {
			found = append(found, barrier{file: f.name, name: "this #if", line: chain[0].start + 1, fix: f.fenceBranch(chain, ours)})
		}
	}
	slices.SortFunc(found, func(a, b barrier) int { return a.fix.start - b.fix.start })
	return found
}

// isLoneBarrier reports whether a branch is one statement, which is a fence or says why it needs none.
func (f barrierFile) isLoneBarrier(body string) bool {
	code := blankComments(body)
	if outside := blankLiterals(body); strings.ContainsAny(outside, "#{") || strings.Count(outside, ";") != 1 {
		return false
	}
	if fenceCode.MatchString(code) {
		// On x86 a fence also follows stores that bypass the cache, and brackets reads of the clock.
		return !streamingStore.MatchString(f.code) && !cycleCount.MatchString(code) || !strings.Contains(code, "fence")
	}
	return weakCode.MatchString(code) && orderingNote.MatchString(oneLine(body))
}

// fencedNearby reports whether riscv64 has a fence of its own just before or after the #if.
func (f barrierFile) fencedNearby(chain []branch) bool {
	const near = 4
	for i := max(chain[0].start-near, 0); i < min(chain[len(chain)-1].end+near, len(f.source.lines)); i++ {
		if line := f.source.lines[i]; fenceCode.MatchString(line) && !f.source.skips(i+1) {
			return true
		}
	}
	return false
}

// fenceBranch adds a branch for RISC-V before the one that it takes.
func (f barrierFile) fenceBranch(chain []branch, ours int) replacement {
	offset := func(line int) int { return len(strings.Join(f.source.lines[:line], "")) }
	const body = " defined(__riscv)\n\t" + threadFence + ";\n"
	switch ours {
	case len(chain):
		return replacement{offset(chain[ours-1].end), offset(chain[ours-1].end), "#elif" + body}
	case 0:
		return replacement{offset(chain[0].start), offset(chain[0].bodyStart), "#if" + body + "#elif " + chain[0].condition + "\n"}
	}
	return replacement{offset(chain[ours].start), offset(chain[ours].start), "#elif" + body}
}
