package rules

import (
	"fmt"
	"regexp"
	"strings"
)

const cacheSetting = `LEVEL(?:1_[DI]|[23]_)CACHE_(?:LINE)?SIZE`

var (
	cacheQuery   = regexp.MustCompile(`(?:::)?\b(?:sysconf\s*\(\s*_SC_` + cacheSetting + `|getauxval\s*\(\s*AT_[DI]CACHEBSIZE)\s*\)`)
	cacheCommand = regexp.MustCompile(`(COMMAND\s+)?\bgetconf\s+` + cacheSetting + `(?:\s+2>\s*/dev/null)?(\s*\|\||\s*(?:\||COMMAND) (?:sed|grep))?`)
)

// usualCacheSize is what boards commonly have.
func usualCacheSize(query string) int {
	switch {
	case strings.Contains(query, "LINESIZE"), strings.Contains(query, "BSIZE"):
		return 64
	case strings.Contains(query, "LEVEL1"):
		return 32 << 10
	}
	return 1 << 20
}

// defaultCacheSizes keeps the system's answer where it has one.
func defaultCacheSizes(d *draft) {
	for _, name := range d.from.ownC() {
		text := d.read(name)
		var changes []replacement
		for _, at := range cacheQuery.FindAllStringIndex(codeOf(name, text), -1) {
			if query := text[at[0]:at[1]]; !strings.Contains(text, "("+query+" > 0 ? ") {
				changes = append(changes, replacement{at[0], at[1], fmt.Sprintf("(%s > 0 ? %[1]s : %d)", query, usualCacheSize(query))})
			}
		}
		d.rewrite(name, replaceOnRISCV(text, changes))
	}
	for _, name := range d.from.grep(isBuildScript, "getconf") {
		if text := d.read(name); !d.from.isRegenerated(name) {
			d.rewrite(name, cacheCommand.ReplaceAllStringFunc(text, filterZero))
		}
	}
}

// filterZero edits a match of cacheCommand. It writes no brackets or dollar signs, which m4 and make would read.
func filterZero(command string) string {
	match := cacheCommand.FindStringSubmatch(command)
	call, next := strings.TrimSuffix(command, match[2]), strings.TrimSpace(match[2])
	filter := fmt.Sprintf("sed -e s/^0/%d/ -e s/undefined/%[1]d/", usualCacheSize(command))
	switch {
	case strings.HasSuffix(next, "sed"), strings.HasSuffix(next, "grep"):
		return command
	case next == "||":
		return call + " | grep -vx -e 0 -e undefined" + match[2] // the script has a default of its own
	case match[1] != "":
		return call + " COMMAND " + filter
	}
	return call + " | " + filter
}

// undefinedCacheSize is for a build that hands the compiler getconf's word for a size which it does not know.
var undefinedCacheSize = onError(regexp.MustCompile(`'undefined' (?:undeclared|was not declared)`), func(b *failedBuild) *draft {
	return cacheLine.propose(b)[0]
})

var cacheLine = remedy{"cache-line", "Assume 64-byte cache lines where the system does not say",
	"On RISC-V, the C library reports 0 for the sizes of caches.", defaultCacheSizes}
