package rules

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/tree"
	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/internal/sandbox/platform"
	"github.com/portyard/portyard/protocol"
)

var missingHeader = anyOf(`error: ([\w./+-]+): No such file or directory`, `error: '([\w./+-]+)' file not found`,
	`[Hh]eader '([\w./+-]+)' not (?:found|usable)`)

// needPatterns are the ways in which tools name exactly what they lack.
var needPatterns = []struct {
	kind    string
	pattern *regexp.Regexp
}{
	{buildsys.KindHeader, missingHeader},
	{buildsys.KindLibrary, anyOf(`cannot find -l([\w.+-]*[\w+])`, `library '([\w.+-]+)' not found`, `No rule to make target '-l([\w.+-]+)'`)},
	{buildsys.KindPkgConfig, anyOf(`No package '([\w.+-]+)' found`, `Package '([\w.+-]+)',? (?:required by '[^']*', )?not found`,
		`Package ([\w.+-]+) was not found in the pkg-config`, `ERROR: Dependency "([\w.+-]+)" not found`,
		`ERROR: Dependency lookup for ([\w.+-]+) `, `ERROR: '([\w.+-]+)' is not a pkgconfig dependency`,
		"The system library `([\\w.+-]+)` required")},
	{buildsys.KindProgram, anyOf(`([\w./+-]+): (?:[Cc]ommand )?not found$`, `^g?make(?:\[\d+\])?: ([\w./+-]+): No such file`,
		`env: '?([\w.+-]+)'?: No such file`, `Can't exec "([\w.+-]+)"`, `Program '([\w.+-]+)[^']*' not found`,
		`['\x60]([\w.+-]+)' is (?:missing on your system|needed)`, `: ([\w./+-]+): bad interpreter`,
		`exec: "([\w.+-]+)": executable file not found`, `Unknown compiler\(s\): \[\['([\w.+-]+)'`)},
	{buildsys.KindMacro, anyOf(`(?:possibly undefined|undefined or overquoted) macro: (\w+)`, `macro '(\w+)' not found in library`,
		`(?i:(?:not|n't) find|requires?|missing) ([\w+-]+\.m4)\b`, `^\./configure: line \d+: .\s*([A-Z][A-Z0-9]+_[A-Z0-9_]+)\(`)},
	{perlModule, anyOf(`Can't locate ([\w/]+\.pm) in @INC`, `(\w+(?:::\w+)+)['"]? [Pp]erl module`, `[Pp]erl module:? ['"]?(\w+(?:::\w+)+|[A-Z]\w+)`)},
	{pythonModule, anyOf(`No module named '?(\w+)`, `tree builder with the features you requested: (\w+)`,
		`(?i:(?:missing|required|find) python\d? (?:module|package)):? ['"]?(\w+)`,
		`(?i:python\d? (?:module|package)):? ['"]?(\w+)['"]? (?:is |was )?(?:not found|required|missing)`)},
	{luaModule, anyOf(`\bmodule '([\w.]+)' not found:`)},
	{systemFile, anyOf(`No rule to make target '(/usr/[\w./+-]+)'`, `(/usr/(?:share|lib)/[\w./+-]+)'?: No such file`,
		`(/usr/(?:share|lib|include)/[\w./+-]*\w)['"]? (?:does not exist|(?:was |is )?not found|is missing)`,
		`(?:No such file or directory:|[Cc](?:an't|annot|ould not) (?:open|find|read)(?: file)?) ['"]?(/usr/(?:share|lib|include)/[\w./+-]*\w)`)},
}

// neverInstalled matches programs whose absence is not the fault: the autotools of a shipped Makefile,
// x86 assemblers, and shell words that a broken script runs as commands.
var neverInstalled = regexp.MustCompile(`^(?:(?:aclocal|automake)-[\d.]+|[ny]asm|source|function|let|pushd|popd|no|none|false|` +
	`sudo|svn|svnversion|hg|bzr|dpkg-.*|sw_vers|sysctl|lsb_release)$`)

func (b *failedBuild) needsIn(text string) []need {
	var needs []need
	for _, p := range needPatterns {
		for _, name := range captures(p.pattern, text) {
			if p.kind == perlModule && !strings.HasSuffix(name, ".pm") {
				name = strings.ReplaceAll(name, "::", "/") + ".pm"
			}
			own := p.kind == buildsys.KindProgram && strings.Contains(name, "/") && !path.IsAbs(name)
			if p.kind == buildsys.KindHeader {
				own = intrinsicHeader.MatchString(name) || b.ships(name) || b.generates(name)
			}
			if !own && !neverInstalled.MatchString(path.Base(name)) {
				needs = addNew(needs, need{p.kind, name})
			}
		}
	}
	return needs
}

// ships reports whether the source has a header, or its template, outside folders for other systems.
func (b *failedBuild) ships(header string) bool {
	return slices.ContainsFunc(b.tree.Files(), func(name string) bool {
		return strings.HasSuffix("/"+strings.TrimSuffix(name, ".in"), "/"+header) && !bundledCopy.MatchString(name)
	})
}

// generates reports whether the build makes the header itself.
func (b *failedBuild) generates(header string) bool {
	base := path.Base(header)
	return header == "config.h" || base == header && len(b.grep(tree.IsMakefile, "\n"+base+":")) > 0
}

var bundledCopy = regexp.MustCompile(`(?i)win|msvc|mac|android|contrib|third|3rd|extern|deps|compat|vendor|zlib`)

func missingDependency(b *failedBuild) []*draft {
	// pkg-config may report a missing module long before the compiler's error.
	needs := addNew(b.needsIn(b.errors), b.needsIn(strings.Join(pkgConfigComplaint.FindAllString(b.Output, 50), "\n"))...)
	needs = addNew(needs, slices.Concat(b.impliedNeeds(), b.probedNeeds())...)
	var packages, names []string
	var lead []provider
	var leadNeed need
	for _, n := range first(needs, 20) {
		found := b.providers(n)
		if len(found) == 0 && n.kind == buildsys.KindPkgConfig && b.system() == buildsys.Meson {
			found = b.providersByName(n.name)
		}
		if len(found) == 0 {
			continue
		}
		// Once a release of a library is chosen, its other headers come from that one too.
		if at := slices.IndexFunc(found, b.installed); at >= 0 && found[at].offPath {
			found = found[at : at+1]
		}
		if lead == nil || n.kind == buildsys.KindHeader && leadNeed.kind != buildsys.KindHeader {
			lead, leadNeed = found, n
		}
		if !slices.ContainsFunc(found, b.installed) {
			packages, names = addNew(packages, found[0].Package), addNew(names, n.name)
		}
	}
	if lead == nil {
		return nil
	}
	all := b.draft("Install %s for %s", strings.Join(packages, ", "), strings.Join(names, ", ")).install(packages...)
	all.Guess = len(lead) > 1 || lead[0].offPath
	drafts := all.only()
	if leadNeed.kind == buildsys.KindHeader && lead[0].offPath {
		others := slices.DeleteFunc(packages, func(pkg string) bool { return pkg == lead[0].Package })
		// The newest release of a library comes first, and the code may be for an older one.
		for _, p := range first(lead, 4) {
			if folder := strings.TrimSuffix(p.Path, "/"+leadNeed.name); libraryKey(p.Package) == libraryKey(lead[0].Package) {
				drafts = append(drafts, b.draft("Install %s and look for %s in %s", p.Package, leadNeed.name, folder).
					install(others...).install(p.Package).flags("-idirafter"+folder).guess())
			}
		}
	}
	if !strings.Contains(b.Failure.Message, leadNeed.name) {
		return drafts
	}
	return append(drafts, b.installEach(lead[1:], leadNeed.name, 2)...)
}

var (
	pkgConfigComplaint = anyOf(`^.*(?:No package '|Package '?\S+ (?:required by \S+ )?(?:was )?not found).*$`,
		`^\./configure: line \d+: .*$`, `macro '\w+' not found in library`)
	requiredModules = regexp.MustCompile(`required packages were not found:\s+((?:- \S+\s+)+)`)
	mesonMiss       = regexp.MustCompile(`(?m)^Run-time dependency ([\w.+-]+) found: NO`)
	docbookFetch    = anyOf(`(?:load|parse) (?:external|network) (?:entity|resource).*(?:docbook|oasis-open)`,
		`cannot parse .*docbook`, `failed to load ".*docbook`, `error: .*\bXML catalog`)
	awkError        = regexp.MustCompile(`(?m)^m?awk: .*(?:never defined|syntax error|not an option|regular expression|illegal reference)`)
	missingCompiler = regexp.MustCompile(`No CMAKE_Fortran_COMPILER|(?i:fortran.* compiler)`)
)

// impliedNeeds are those that a message shows without naming them in one line.
func (b *failedBuild) impliedNeeds() []need {
	var needs []need
	for _, list := range captures(requiredModules, b.Output) {
		for module := range strings.FieldsSeq(strings.ReplaceAll(list, "- ", "")) {
			needs = append(needs, need{buildsys.KindPkgConfig, strings.FieldsFunc(module+" =",
				func(r rune) bool { return strings.ContainsRune("<>= ", r) })[0]})
		}
	}
	// Meson fails at the download that would have stood in for the last module.
	if modules := captures(mesonMiss, b.Output); strings.Contains(b.Failure.Message, "subproject") && len(modules) > 0 {
		needs = append(needs, need{buildsys.KindPkgConfig, modules[len(modules)-1]})
	}
	if docbookFetch.MatchString(b.Output) {
		needs = append(needs, need{systemFile, "/usr/share/xml/docbook/stylesheet/docbook-xsl/manpages/docbook.xsl"},
			need{systemFile, "/usr/share/xml/docbook/schema/dtd/4.5/docbookx.dtd"})
	}
	if awkError.MatchString(b.Output) {
		needs = append(needs, need{buildsys.KindProgram, "gawk"})
	}
	if missingCompiler.MatchString(b.Failure.Message) {
		needs = append(needs, need{buildsys.KindProgram, "gfortran"})
	}
	if b.Failure.Cause == protocol.CauseAutotools {
		// autoconf names the macros in an undefined macro's arguments, not that macro.
		needs = append(needs, b.undefinedMacros()...)
	}
	// Automake's rules run ":" or a stub in place of a generator that configure did not find.
	if b.Failure.Phase == protocol.PhaseBuild && generatedParser.MatchString(b.errors) {
		for _, match := range absentGenerator.FindAllStringSubmatch(b.Log, -1) {
			if !strings.Contains(b.Log, "found /usr/bin/"+match[1]) {
				needs = addNew(needs, need{buildsys.KindProgram, match[1]})
			}
		}
	}
	return needs
}

var (
	generatedParser = regexp.MustCompile(`(?i)lex|yacc|pars|gram|scan|\.tab\.`)
	absentGenerator = regexp.MustCompile(`checking for (flex|bison)\n`)
)

var (
	failedLine    = regexp.MustCompile(`\*\*\* \[(\S+):(\d+): .*\] Error 1`)
	probedProgram = regexp.MustCompile(`(?:^[\s@(]*|[;&|!] *)(?:which|command -v|type(?: -[pP])?|hash) +([\w.+-]+)`)
	probedModule  = regexp.MustCompile(`pkg-config +--(?:exists|atleast-version=\S+) +['"]?([\w.+-]+)`)
)

// probedNeeds are those that a makefile's failed line looks for, which prints nothing if they are absent.
func (b *failedBuild) probedNeeds() (needs []need) {
	failed := failedLine.FindStringSubmatch(b.Output)
	if failed == nil || b.Failure.Cause != protocol.CauseBuild {
		return nil
	}
	for _, s := range b.siteAt(failed[1], failed[2], "") {
		line := b.lineOf(s)
		for _, name := range slices.DeleteFunc(captures(probedProgram, line), neverInstalled.MatchString) {
			needs = append(needs, need{buildsys.KindProgram, name})
		}
		for _, name := range captures(probedModule, line) {
			needs = append(needs, need{buildsys.KindPkgConfig, name})
		}
	}
	return needs
}

func (b *failedBuild) undefinedMacros() []need {
	var needs []need
	isM4 := func(name string) bool { return path.Ext(name) == ".m4" && path.Base(name) != "aclocal.m4" }
	for _, dependency := range b.Survey.Dependencies {
		if dependency.Kind == buildsys.KindMacro && len(b.grep(isM4, "AC_DEFUN(["+dependency.Name+"]")) == 0 {
			needs = append(needs, need{buildsys.KindMacro, dependency.Name})
		}
	}
	return needs
}

func anticipateMacros(b *failedBuild) []*draft {
	if b.system() != buildsys.Autotools || b.tree.Has(b.inDir("configure")) {
		return nil
	}
	for _, n := range first(b.undefinedMacros(), 1) {
		for _, p := range b.providers(n) {
			b.Failure = protocol.Failure{Cause: protocol.CauseAutotools, Message: "configure.ac uses " + n.name + ", which the source does not define"}
			return b.draft("Install %s for %s", p.Package, n.name).install(p.Package).only()
		}
	}
	return nil
}

// includePath is for a header that the source has, in a folder that the build does not search.
func includePath(b *failedBuild) []*draft {
	for _, header := range captures(missingHeader, b.Failure.Message) {
		for _, name := range b.tree.Files() {
			if folder, ok := strings.CutSuffix("/"+name, "/"+header); ok && !intrinsicHeader.MatchString(header) && !otherSystem.MatchString(folder) &&
				!namesMachine(folder) {
				return b.draft("Look for %s in .%s", header, folder).flags("-idirafter$SRC" + folder).guess().only()
			}
		}
	}
	return nil
}

var otherSystem = regexp.MustCompile(`(?i)win|msvc|visual|mac|android|dos|vms|amiga|os2`)

// packageNames mends a recipe that was written for another distribution or release.
func packageNames(b *failedBuild) []*draft {
	profile, err := platform.Lookup(string(b.Platform))
	if b.Failure.Cause != protocol.CauseUnknownPackage || err != nil {
		return nil
	}
	d := b.draft("Name packages as %s does, and drop those it lacks", b.Platform)
	d.Recipe.Packages = nil
	for _, name := range b.Recipe.Packages {
		candidates := append([]string{name}, profile.Guesses(name)...)
		if at := slices.IndexFunc(candidates, b.exists); at >= 0 {
			d.install(candidates[at])
		}
	}
	return d.only()
}
