package rules

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/tree"
	"github.com/portyard/portyard/internal/port/diagnose"
	"github.com/portyard/portyard/protocol"
)

var (
	asmError    = anyOf(diagnose.InlineAssembly, `unrecognized opcode`, `unknown register name`, `illegal operands`, `invalid (?:in|out)put constraint`)
	floatType   = regexp.MustCompile(`\b(?:float|double)\b`)
	x87Rounding = regexp.MustCompile(`(?i)\b0x0*(?:[48c]00|[6-9a-f][37]f|f3ff)\b|<<\s*10\b|RC_(?:ZERO|UP|DOWN|CHOP)`)
	// plainUnlock is a function or macro that frees a lock with one store, which is enough on x86.
	plainUnlock = regexp.MustCompile(`(?im)\b\w*(?:unlock|release)\w*[ \t]*\([^()]*\)(?:\s*\{\s*|[ \t]+(?:do[ \t]*\{[ \t]*)?\(?)` +
		`((?:[\w*>.\[\] -]|\(\w+\))+=[ \t]*\w+)(?:\s*;\s*\}|\)?;?[ \t]*\r?$)`)
)

// x86Assembly translates inline assembly into C, and refuses a statement with an instruction that it does not know.
func x86Assembly(b *failedBuild) []*draft {
	if !b.hasError(asmError) {
		return nil
	}
	sites := b.sites(asmError)
	d := b.draft("Port x86 inline assembly to RISC-V").because("These instructions exist only on x86.")
	refusal, atomic := d.portAssembly(filesOf(sites), sites)
	if refusal == nil && !d.changed() {
		// The assembler cites the use of a macro, or its own input.
		refusal, atomic = d.portAssembly(b.grep(tree.IsC, "asm"), nil)
	}
	if refusal != nil {
		return refusal.only()
	}
	if len(sites) > 0 && !d.changed() {
		return b.refuse(protocol.CauseAssembly, sites[0], "the assembly is for another machine").only()
	}
	if atomic {
		d.because("These instructions exist only on x86. RISC-V reorders memory accesses, so compiler barriers and plain unlocks become fences.")
		for _, name := range b.grep(tree.IsC, "") {
			d.edit(name, addFences)
		}
	}
	return d.only()
}

// portAssembly translates what it can in the files. It refuses if a statement at one of the sites is left.
func (d *draft) portAssembly(files []string, sites []site) (refusal *draft, atomic bool) {
	b := d.from
	for _, name := range files {
		text := b.tree.Read(name)
		source, signalAt := parseC(text), 0
		var changes []replacement
		for _, statement := range findAsm(text) {
			from, to := lineAt(text, statement.start), lineAt(text, statement.end)
			if source.skips(from) {
				continue
			}
			ported, err := b.portStatement(text, statement)
			cited := func(s site) bool { return s.file == name && s.line >= from && s.line <= to }
			if err != nil && slices.ContainsFunc(sites, cited) {
				return b.refuse(protocol.CauseAssembly, site{file: name, line: from}, "%v", err), false
			}
			if err != nil || ported.code == "" {
				continue
			}
			changes, atomic = append(changes, replacement{statement.start, statement.end, ported.code}), atomic || ported.atomic
			if d.noteDifferences(statement.template); ported.x87 {
				d.concede(x87Concession)
			}
			if ported.needsSignal && signalAt == 0 {
				signalAt = from
			}
		}
		if text = replaceOnRISCV(text, changes); signalAt > 0 {
			text = includeOnRISCV(text, "signal.h", signalAt)
		}
		d.write(name, text)
	}
	return nil, atomic
}

func (b *failedBuild) portStatement(text string, statement asmStatement) (portedAsm, error) {
	ported, err := translateAsm(statement, b.claimedFeatures)
	if err != nil {
		return ported, err
	}
	if ported.x87 && x87Rounding.MatchString(blankComments(text)) {
		return ported, errors.New("the code sets the x87's rounding mode")
	}
	// A register holds the bits of a float, where a cast would convert its value.
	function := text[strings.LastIndex(text[:statement.start], "\n}")+1 : statement.start]
	for _, operand := range statement.operands {
		declared := regexp.MustCompile(floatType.String() + `[^;(){}]*\b` + regexp.QuoteMeta(strings.Trim(operand.expr, "*() ")) + `\b`)
		if operand.constraint != "m" && declared.MatchString(function) {
			return ported, errors.New("the assembly holds a floating-point value in an integer register")
		}
	}
	return ported, nil
}

// addFences orders what x86 keeps in order by itself, in code that shares memory between threads.
func addFences(text string) string {
	var changes []replacement
	for _, statement := range findAsm(text) {
		if statement.isCompilerBarrier() {
			changes = append(changes, replacement{statement.start, statement.end, fullFence})
		}
	}
	for _, at := range plainUnlock.FindAllStringSubmatchIndex(blankLiterals(text), -1) {
		changes = append(changes, replacement{at[2], at[3], "(__sync_synchronize(), " + strings.TrimSpace(text[at[2]:at[3]]) + ")"})
	}
	return replaceOnRISCV(text, changes)
}
