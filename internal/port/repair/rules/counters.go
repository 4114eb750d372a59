package rules

import (
	"regexp"
	"strings"

	"github.com/portyard/portyard/internal/base/tree"
	"github.com/portyard/portyard/protocol"
)

var (
	trappedCounter = regexp.MustCompile(`has (?:rdcycle|rdinstret)`)
	// counterReads pairs each way to write a read of cycle or instret with the same read of time.
	counterReads = []struct {
		pattern *regexp.Regexp
		with    string
	}{
		{regexp.MustCompile(`(?im)(^|["\s;:]|\\[nt])rd(?:cycle|instret)((?:[ \t]|\\t)+(?:[%{]|[a-z]\d|"))`), "${1}rdtime$2"},
		{regexp.MustCompile(`(?i)(csrr[sc]?i?(?:[ \t]|\\t)+[^,;"\n]+,[ \t]*)(?:cycle|instret|0x0*c0[02]|307[24])\b`), "${1}time"},
		{regexp.MustCompile(`(?i)(\b\w*(?:read_?csr|csr_?read|csrr)\w*\s*\(\s*)(?:(?:CSR_)?(?:cycle|instret)|0x0*c0[02])\b`), "${1}0xc01"},
	}
	cycleBuiltin = regexp.MustCompile(`\b__builtin_readcyclecounter\s*\(\s*\)`)
)

// cycleCounter reads the timer in place of the counters that Linux keeps from programs.
func cycleCounter(b *failedBuild) []*draft {
	if b.Failure.Cause != protocol.CauseIllegalInstr || !trappedCounter.MatchString(b.Failure.Message) {
		return nil
	}
	d := b.draft("Read the timer in place of the cycle counter").because("Since Linux 6.6, rdcycle and rdinstret raise SIGILL in programs.").
		concede("counts of cycles and instructions are ticks of the timer, which is slower than the CPU's clock")
	for _, name := range b.tree.Files() {
		if !tree.IsC(name) && !tree.Matches(name, "*.[sS]", "*.asm", "*.rs", "*.go", "*.h.in") {
			continue
		}
		text := b.tree.Read(name)
		if lower := strings.ToLower(text); !strings.Contains(lower, "cycle") && !strings.Contains(lower, "instret") && !strings.Contains(lower, "csr") {
			continue
		}
		var changes []replacement
		for _, read := range counterReads {
			changes = append(changes, replacements(text, read.pattern, read.with)...)
		}
		for i, change := range changes {
			if old := text[change.start:change.end]; strings.Contains(old, "RDCYCLE") || strings.Contains(old, "RDINSTRET") {
				changes[i].text = strings.Replace(change.text, "rdtime", "RDTIME", 1) // Go's assembler
			}
		}
		text = replaceAll(text, changes)
		d.rewrite(name, replaceOnRISCV(text, replacements(text, cycleBuiltin, readTimer)))
	}
	return d.only()
}
