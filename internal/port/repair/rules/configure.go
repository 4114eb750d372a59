package rules

import (
	_ "embed"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/protocol"
)

var (
	checkResult    = regexp.MustCompile(`(?mi)^checking (?:for |whether )?(.*?) ?\.\.\. ?(.*)$`)
	negativeResult = regexp.MustCompile(`(?i)^(?:no|not found|none|false|:|missing|failed)\b|^:?$|error|not found`)
	checkedLibrary = regexp.MustCompile(`(?:^| )-l([\w.+-]+)`)
	// afterName matches what may follow a dependency's name in a check.
	afterName     = regexp.MustCompile(`^[<>=\d-]|^(?:librar(?:y|ies)|headers?|package)$`)
	checkedHeader = regexp.MustCompile(`[\w./+-]+\.h(?:pp|xx|h)?\b`)
)

// configureChecks reads a vague error by the checks that failed just before it.
func configureChecks(b *failedBuild) []*draft {
	if b.Failure.Phase != protocol.PhaseConfigure || b.system().Generator || b.Failure.Cause == protocol.CauseConfigGuess {
		return nil
	}
	const reach, patience, group = 25, 12, 6
	before, _, _ := strings.Cut(b.Output, b.Failure.Message)
	checks := checkResult.FindAllStringSubmatch(before+b.Failure.Message, -1)
	var named, recent []provider
	var together []string
	failed := 0
	for i, check := range slices.Backward(checks) {
		if !negativeResult.MatchString(check[2]) {
			continue
		}
		if failed++; failed > patience || i < len(checks)-reach {
			break
		}
		for _, p := range slices.DeleteFunc(first(b.checkProviders(check[1]), 1), b.installed) {
			if i >= len(checks)-failed && failed <= group && isForBuilding(p.Package) {
				together = addNew(together, p.Package)
			}
			stem := strings.TrimPrefix(strings.TrimSuffix(path.Base(p.Path), path.Ext(p.Path)), "lib")
			if strings.Contains(strings.ToLower(b.Failure.Message), strings.ToLower(stem)) {
				named = append(named, p)
			} else if i >= len(checks)-patience {
				recent = append(recent, p)
			}
		}
	}
	drafts := b.installEach(slices.Concat(named, b.lastProbeProviders(), recent), "a failed configure check", 4)
	// One error may follow several checks, and stay the same until all of them pass.
	if len(together) > 1 {
		all := b.draft("Install %s for the last configure checks", strings.Join(together, ", ")).install(together...).guess()
		drafts = slices.Insert(drafts, min(1, len(drafts)), all)
	}
	return drafts
}

func (b *failedBuild) checkProviders(subject string) []provider {
	if libraries := captures(checkedLibrary, subject); len(libraries) > 0 {
		return b.providers(need{buildsys.KindLibrary, libraries[0]})
	}
	if header := checkedHeader.FindString(subject); header != "" {
		return slices.DeleteFunc(b.providers(need{buildsys.KindHeader, header}),
			func(p provider) bool { return p.offPath && !strings.Contains(b.Failure.Message, header) })
	}
	name, rest, _ := strings.Cut(subject, " ")
	if rest != "" && !afterName.MatchString(rest) {
		return nil
	}
	if found := b.providers(need{buildsys.KindProgram, name}); len(found) > 0 && rest == "" {
		return append(b.providers(need{buildsys.KindPkgConfig, name}), found...)
	}
	return b.providersByName(name)
}

// lastProbeProviders reads what the compiler told the last check, which only config.log holds.
func (b *failedBuild) lastProbeProviders() []provider {
	probe := LastProbe(b.Log)
	var found []provider
	for _, n := range first(b.needsIn(probe), 4) {
		found = append(found, first(b.providers(n), 1)...)
	}
	return found
}

var (
	programCheck = regexp.MustCompile(`checking for ([a-z][\w.+-]+)\nconfigure:\d+: result: (?:no|false|:|none)\n`)
	// routineCheck is a program that libtool or autoconf asks after on any system, and does without.
	routineCheck = regexp.MustCompile(`^(?:mt|dlltool|dsymutil|nmedit|lipo|otool\d*|dumpbin|link|cl|ccache|clang.*|valgrind|lcov|` +
		`g?indent|g?tar|g?make|g?sed|rpm\w*|\w*[fg]\d\d|.*fortran|i?fort\d*|[ie]fc|frt|ftn|xlf|nagfor|byacc)$`)
	ranNothing = anyOf(`\] Error 127`, `\b(?:no|none|false): (?:command )?not found`, `^(?:false|:|no|true) `)
)

// skippedPrograms is for a configure that goes on without a program, which the build then needs.
func skippedPrograms(b *failedBuild) []*draft {
	if b.Failure.Phase != protocol.PhaseBuild || b.Failure.Cause == protocol.CauseCompile || b.Failure.Cause == protocol.CauseLink {
		return nil
	}
	var named, others []provider
	for _, name := range captures(programCheck, b.Log) {
		if routineCheck.MatchString(name) || neverInstalled.MatchString(name) {
			continue
		}
		if found := first(b.providers(need{buildsys.KindProgram, name}), 1); strings.Contains(b.Failure.Excerpt, name) {
			named = append(named, found...)
		} else if ranNothing.MatchString(b.Failure.Excerpt) {
			others = append(others, found...)
		}
	}
	return b.installEach(append(named, others...), "a program that configure did not find", 4)
}

var failedLibraryCheck = regexp.MustCompile(`(?s)^(?:for \w+ in -l([\w.+-]+)|for ([\w./+-]+\.h))\n.*: result: no\n`)

// skippedAlternatives is for a Meson project that takes one of several libraries, and whose error names none that has a package.
func (b *failedBuild) skippedAlternatives() []*draft {
	var found []provider
	for _, name := range slices.Backward(captures(mesonMiss, b.Output)) {
		providers := first(b.providers(need{buildsys.KindPkgConfig, name}), 1)
		if len(providers) > 0 && strings.Contains(b.Failure.Message, `"`+name+`"`) {
			return nil
		}
		found = append(found, providers...)
	}
	return b.installEach(found, "a library that Meson did not find", 2)
}

// skippedLibraries is for a configure that goes on without a library, whose names the code then uses.
func skippedLibraries(b *failedBuild) []*draft {
	if b.system() == buildsys.Meson && b.Failure.Phase == protocol.PhaseConfigure && complaint.MatchString(b.Failure.Message) {
		return b.skippedAlternatives()
	}
	if b.Failure.Cause != protocol.CauseCompile && b.Failure.Cause != protocol.CauseLink {
		return nil
	}
	used := strings.ToLower(strings.Join(captures(unknownName, b.errors), " "))
	var found []provider
	for check := range strings.SplitSeq(b.Log, ": checking ") {
		match := failedLibraryCheck.FindStringSubmatch(check)
		if match == nil {
			continue
		}
		n := need{buildsys.KindLibrary, match[1]}
		if match[1] == "" {
			n = need{buildsys.KindHeader, match[2]}
		}
		stem := strings.TrimPrefix(strings.ToLower(strings.TrimSuffix(path.Base(n.name), ".h")), "lib")
		if len(stem) > 2 && strings.Contains(" "+used, " "+stem) || strings.Contains(" "+used, " "+stem+"_") {
			found = append(found, slices.DeleteFunc(first(b.providers(n), 1), func(p provider) bool { return p.offPath })...)
		}
	}
	return b.installEach(found, "a library that configure did not find", 2)
}

var (
	unknownName = anyOf(`'(\w+)' (?:undeclared|was not declared|does not name a type)`, `(?:unknown type name|declaration of function|undefined reference to) .(\w+)'`)
	// installAdvice is the command that a failed check tells its user to run.
	installAdvice = regexp.MustCompile(`\bapt(?:-get|itude)? +(?:-\S+ +)*install((?: +[\w.+-]+)+)`)
	complaint     = regexp.MustCompile(`(?i)not (?:be )?found|missing|(?:not|n't|unable to|failed to) (?:find|locate|detect|know)|requir|` +
		`\bneed|install|must have|\bno \w+|not available|usable|working`)
	// ownError is what $(error) or #error prints.
	ownError    = regexp.MustCompile(`^\S+:\d+: \*\*\* |: error: #error `)
	messageWord = regexp.MustCompile(`[A-Za-z][\w+/-]*(?:\.[\w+]+)*`)
	libraryFile = regexp.MustCompile(`^lib([\w+-]+)\.(?:a|so)$`)
	//go:embed commonwords.txt
	commonWordsText string
	commonWords     = strings.Fields(commonWordsText)
)

// namedDependency takes the words of a hand-written complaint for names of packages.
func namedDependency(b *failedBuild) []*draft {
	handWritten := b.Failure.Phase != protocol.PhaseBuild || b.Failure.Cause == protocol.CauseBuild || ownError.MatchString(b.Failure.Message)
	if !handWritten || b.Failure.Phase == protocol.PhaseBuild && b.isAboutX86() || !complaint.MatchString(b.Failure.Message) {
		return nil
	}
	var found []provider
	for _, word := range first(strings.Fields(strings.Join(captures(installAdvice, b.Output), " ")), 25) {
		if b.exists(word) {
			found = append(found, packageNamed(word))
		}
	}
	for _, word := range first(addNew(nil, messageWord.FindAllString(b.Failure.Message, -1)...), 25) {
		switch lower := strings.ToLower(word); {
		case slices.Contains(commonWords, lower) || len(word) < 3 || lower == strings.ToLower(b.Name) || neverInstalled.MatchString(lower):
		case checkedHeader.MatchString(word):
			found = append(found, first(b.providers(need{buildsys.KindHeader, word}), 1)...)
		case libraryFile.MatchString(word):
			found = append(found, first(b.providers(need{buildsys.KindLibrary, captures(libraryFile, word)[0]}), 1)...)
		case strings.HasSuffix(lower, "-dev") && b.exists(lower):
			found = slices.Insert(found, 0, provider{})
			found[0].Package = lower
		default:
			name := switchPrefix.ReplaceAllString(strings.TrimSuffix(word, "-devel"), "")
			found = append(found, first(slices.DeleteFunc(b.providersByName(name), func(p provider) bool { return isNamesake(p, name, b.Failure.Message) }), 2)...)
		}
	}
	return b.installEach(found, "what the error names", 3)
}

var switchPrefix = regexp.MustCompile(`^(?:with|enable)-`)

// isNamesake reports whether a program only happens to be called as a word of the message is.
func isNamesake(p provider, word, message string) bool {
	if !strings.HasSuffix(path.Dir(p.Path), "bin") || strings.HasPrefix(p.Package, strings.ToLower(word)) {
		return false
	}
	name := `\W*\b` + regexp.QuoteMeta(word) + `\b\W*`
	const before = `\b(?:find|locate|install|needs?|requires?|missing|have|program|command|suitable|usable|working|no|or|and)(?: the| an?| GNU)?`
	const after = `(?:is |was |could |cannot )?(?:not|missing|required|needed|must|program|command|tool|utility|executable|binary|found)\b`
	return !regexp.MustCompile(`(?i)` + before + name + `|` + name + after).MatchString(message)
}

var emptyFolderFlag = regexp.MustCompile(`(?m)^.*(?:cc|\+\+) .* -[IL] +-\w`)

// x11Folders is for a configure that writes -I before the folder of X, which is empty where the compiler
// finds X by itself. The next flag is then taken for the folder.
func x11Folders(b *failedBuild) []*draft {
	if !emptyFolderFlag.MatchString(b.Output) || !strings.Contains(b.Log, "checking for X") {
		return nil
	}
	return b.draft("Name the folders of X").configureWith("--x-includes=/usr/include", "--x-libraries=/usr/lib").guess().only()
}

var (
	configureUsageLine = regexp.MustCompile(`(?mi)^usage: +\S*configure\b`)
	defaultsOption     = regexp.MustCompile(`[\s\[|](--?defaults?)[\s\]|]`)
)

// configureUsage is for a hand-written configure that wants some argument, and only prints its usage without one.
func configureUsage(b *failedBuild) []*draft {
	if b.Failure.Phase != protocol.PhaseConfigure || !strings.HasSuffix(b.Failure.Command, "/configure") || !configureUsageLine.MatchString(b.Output) {
		return nil
	}
	options := first(captures(defaultsOption, b.Output), 1)
	if strings.Contains(b.Output, "--prefix=") {
		options = append(options, "--prefix=/usr/local")
	}
	var drafts []*draft
	for _, option := range options {
		drafts = append(drafts, b.draft("Configure with %s", option).configureWith(option).guess())
	}
	return drafts
}
