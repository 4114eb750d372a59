package rules

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/tree"
)

// noFence is in the message of a port that MissingFence holds back.
const noFence = "has no fence on riscv64"

// MissingFence describes the first memory barrier that is real on another machine, and only holds back
// the compiler on riscv64. No test shows that under QEMU, which keeps the order of its x86 host.
// It reads the files of source as they are in patched, and returns nothing if all is well.
func MissingFence(source, patched string) string {
	for _, b := range first(slices.Concat(weakBarriers(tree.New(source).Files(), tree.New(patched).Read)), 1) {
		return fmt.Sprintf("%s:%d: %s %s, which reorders memory accesses where x86 does not: add __sync_synchronize()", b.file, b.line, b.name, noFence)
	}
	return ""
}

func memoryFence(b *failedBuild) []*draft {
	if !strings.Contains(b.Failure.Message, noFence) {
		return nil
	}
	d := b.draft("Give RISC-V a real memory barrier").because("RISC-V reorders memory accesses, so holding back the compiler is not enough.")
	// Branches are added first, since they move the definitions.
	choices, _ := weakBarriers(b.tree.Files(), d.read)
	for _, weak := range slices.Backward(choices) {
		d.write(weak.file, replaceAll(d.read(weak.file), []replacement{weak.fix}))
	}
	_, definitions := weakBarriers(b.tree.Files(), d.read)
	fixes := map[string][]replacement{}
	for _, weak := range definitions {
		fixes[weak.file] = append(fixes[weak.file], weak.fix)
	}
	for name, changes := range fixes {
		d.write(name, replaceOnRISCV(d.read(name), changes))
	}
	return d.only()
}

// barrier is a macro, a small function or an #if that may order memory accesses.
type barrier struct {
	file, name string
	line       int
	// body is its code without comments, and fix gives riscv64 a fence in it.
	body string
	fix  replacement
	// ours is set if riscv64 may compile it, and foreign if it is for other machines.
	ours, foreign bool
	// forThreads is set if its name or its comment says that it orders accesses between CPUs.
	forThreads bool
}

const (
	weakStatement = `\b(?:__)?asm(?:__)?\b[\s\w]*\(\s*"\s*"\s*:\s*:\s*:[^()]*"memory"[^()]*\)|(?:std::|\b__|\b)atomic_signal_fence\s*\([^()]*\)`
	threadFence   = "__sync_synchronize()"
)

var (
	macroDefinition = regexp.MustCompile(`(?m)^[ \t]*#[ \t]*define[ \t]+(\w+)(\([^()\n]*\))?((?:\\\r?\n|[^\r\n])*)`)
	smallFunction   = regexp.MustCompile(`\b(\w+)\s*\((\s*(?:void)?\s*)\)\s*(?:noexcept\s*)?\{([^{}#]{0,300})\}`)
	weakCode        = regexp.MustCompile(weakStatement)
	filler          = regexp.MustCompile(`\bdo\b|\bwhile\s*\(\s*(?:0|false)\s*\)|\(\s*void\s*\)\s*0|[\s\\;{}()]`)
	plainCall       = regexp.MustCompile(`\b(\w+)\s*\(\s*\)`)
	fenceCode       = regexp.MustCompile(`asm[^"]*"(?:[^"]*(?:[\s;]|\\[nt]))?(?:[ms]fence|dmb|dsb|(?:lw|hw)?sync|eieio|membar|dbar|mf|fence|` +
		`lock[\s;]+(?:add|or)[lq]?\s+\$0)\b|\b(?:_mm|__builtin_ia32)_[ms]fence\b|\b__(?:dmb|lwsync)\b|` +
		`__sync_synchronize|atomic_thread_fence|\b__atomic_(?:load|store)|\batomic_(?:load|store)`)
	// loadFence is x86's, which more often stops speculation than it orders loads.
	loadFence     = regexp.MustCompile(`lfence`)
	barrierName   = wordsOf(`[a-z]*barrier|[a-z]*fence|[rw]?mb|membar|order[a-z]*|sync`)
	threadName    = wordsOf(`smp_[a-z_]*(?:mb|barrier|fence)|[rw]mb|membar|(?:read|write|load|store|acquire|release)_(?:mem(?:ory)?_)?(?:barrier|fence)`)
	notForThreads = wordsOf(`compiler?|cc|opt[a-z]*|clobber|escape|signal|depends|read_write|spec[a-z]*|nospec|relax|pause`)
	orderingNote  = regexp.MustCompile(`(?i)\bTSO\b|strong(?:ly|er)?[- ](?:order|memory)|total store|` +
		`(?:stores?|loads?|writes?|reads?|x86)\b[^.;]{0,60}(?:in order|not (?:be )?re-?order|never re-?order|n't re-?order|are ordered)`)
	streamingStore = regexp.MustCompile(`_stream_|movnt|clflush|clwb`)
	fenceHints     = []string{`"memory"`, "fence", "arrier", "ARRIER", "FENCE", "mb()", "MB()", "dmb", "sync"}
)

// weakBarriers finds where riscv64 has no fence and should: the #ifs that choose a statement, and the
// macros and functions, each in the order of their files.
func weakBarriers(files []string, read func(name string) string) (choices, weak []barrier) {
	var definitions []barrier
	texts := map[string]string{}
	for _, name := range files {
		if !tree.IsC(name) || testFile.MatchString(name) {
			continue
		}
		if text := read(name); slices.ContainsFunc(fenceHints, func(hint string) bool { return strings.Contains(text, hint) }) {
			texts[name] = text
		}
	}
	// Most projects have no barrier at all, and are spared the parsing.
	if !slices.ContainsFunc(slices.Collect(maps.Values(texts)), mayHoldBarrier) {
		return nil, nil
	}
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		file := newBarrierFile(name, texts[name])
		definitions, choices = append(definitions, file.definitions()...), append(choices, file.weakChoices()...)
	}
	byName := map[string][]barrier{}
	for _, b := range definitions {
		byName[b.name] = append(byName[b.name], b)
	}
	for _, b := range definitions {
		if b.ours && b.needsFence(byName) {
			weak = append(weak, b)
		}
	}
	return choices, weak
}

func mayHoldBarrier(text string) bool {
	return strings.Contains(text, `"memory"`) || strings.Contains(text, "fence") || strings.Contains(text, "asm") && fenceCode.MatchString(text)
}

// isReal reports whether it has a fence, or calls a definition for the same machines that has one.
func (b barrier) isReal(byName map[string][]barrier) bool {
	return fenceCode.MatchString(b.body) || loadFence.MatchString(b.body) && barrierName.MatchString(splitWords(b.name)) ||
		slices.ContainsFunc(captures(anyCall, b.body), func(called string) bool {
			return slices.ContainsFunc(byName[called], func(c barrier) bool { return c.ours == b.ours && fenceCode.MatchString(c.body) })
		})
}

var anyCall = regexp.MustCompile(`\b(\w+)\s*\(`)

func (b barrier) needsFence(byName map[string][]barrier) bool {
	// A call of a compiler barrier counts as one.
	code := plainCall.ReplaceAllStringFunc(b.body, func(call string) string {
		if slices.ContainsFunc(byName[anyWord.FindString(call)], func(c barrier) bool { return c.ours && weakCode.MatchString(c.body) }) {
			return compilerBarrier
		}
		return call
	})
	holdsCompiler, words := weakCode.MatchString(code), splitWords(b.name)
	onlyThat := filler.ReplaceAllString(weakCode.ReplaceAllString(code, ""), "") == ""
	if !onlyThat && !weakCode.MatchString(b.body) || notForThreads.MatchString(words) {
		return false
	}
	elsewhere := false
	for _, other := range byName[b.name] {
		if other.ours && other.isReal(byName) {
			return false // the project's own settings choose between them
		}
		elsewhere = elsewhere || other.foreign && (other.isReal(byName) && (holdsCompiler || barrierName.MatchString(words)) || other.forThreads && onlyThat)
	}
	return elsewhere || b.forThreads && onlyThat && holdsCompiler
}
