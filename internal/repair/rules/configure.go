package rules

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/build"
	"github.com/portyard/portyard/internal/scout"
	"github.com/portyard/portyard/protocol"
)

var (
	checkResult    = regexp.MustCompile(`(?mi)^checking (?:for |whether )?(.*?) ?\.\.\. ?(.*)$`)
	negativeResult = regexp.MustCompile(`(?i)^(?:no|not found|none|false|:|missing|failed)\b|^:?$|error|not found`)
	checkedLibrary = regexp.MustCompile(`(?:^| )-l([\w.+-]+)`)
	checkedHeader  = regexp.MustCompile(`[\w./+-]+\.h(?:pp|xx|h)?\b`)
)

// configureChecks reads a vague error by the checks that failed just before it.
func configureChecks(b *broken) []*draft {
	if b.Failure.Phase != protocol.PhaseConfigure || b.uses(build.CMake, build.Meson) || b.Failure.Cause == protocol.CauseConfigGuess {
		return nil
	}
	const reach, patience = 25, 6
	before, _, _ := strings.Cut(b.Output, b.Failure.Message)
	checks := checkResult.FindAllStringSubmatch(before+b.Failure.Message, -1)
	var named, recent []provider
	failed := 0
	for i, check := range slices.Backward(checks) {
		if !negativeResult.MatchString(check[2]) {
			continue
		}
		if failed++; failed > patience || i < len(checks)-reach {
			break
		}
		for _, p := range slices.DeleteFunc(first(b.checkProviders(check[1]), 1), b.installed) {
			stem := strings.TrimPrefix(strings.TrimSuffix(path.Base(p.Path), path.Ext(p.Path)), "lib")
			if strings.Contains(strings.ToLower(b.Failure.Message), strings.ToLower(stem)) {
				named = append(named, p)
			} else if i >= len(checks)-patience {
				recent = append(recent, p)
			}
		}
	}
	return b.installEach(slices.Concat(named, b.lastProbeProviders(), recent), "a failed configure check", 4)
}

func (b *broken) checkProviders(subject string) []provider {
	if libraries := captures(checkedLibrary, subject); len(libraries) > 0 {
		return b.providers(need{scout.Library, libraries[0]})
	}
	if header := checkedHeader.FindString(subject); header != "" {
		return slices.DeleteFunc(b.providers(need{scout.Header, header}), func(p provider) bool { return p.offPath && !strings.Contains(b.Failure.Message, header) })
	}
	name, rest, _ := strings.Cut(subject, " ")
	if rest != "" && !strings.ContainsAny(rest[:1], "<>=-0123456789") {
		return nil
	}
	if found := b.providers(need{scout.Program, name}); len(found) > 0 && rest == "" {
		return append(b.providers(need{scout.PkgConfig, name}), found...)
	}
	return b.providersByName(name)
}

// lastProbeProviders reads what the compiler told the last check, which only config.log holds.
func (b *broken) lastProbeProviders() []provider {
	probe := b.Log[max(strings.LastIndex(b.Log, ": checking "), 0):]
	var found []provider
	for _, n := range first(b.needsIn(probe), 4) {
		found = append(found, first(b.providers(n), 1)...)
	}
	return found
}

var (
	cmakeMissing = anyOf(`Could NOT find ([\w+-]+)`, `provided by "([\w+-]+)"`, `"Find([\w+-]+)\.cmake"`, `Find([\w+-]+)\.cmake:\d+`, `\b([A-Za-z0-9]+)\w*-NOTFOUND`,
		`(?m)^\s*([A-Za-z0-9]+)_(?:\w+_)?(?:LIBRARY|LIBRARIES|INCLUDE_DIRS?|INCLUDE_PATH)(?: \(ADVANCED\))?$`, `links to:?\s+(?:target\s+)?"?(\w+)::`)
	cmakeNames     = regexp.MustCompile(`Could not find \w+ using the following (?:names|files):\s+([\w./+-]+)`)
	cmakeHelpers   = regexp.MustCompile(`^(?:PackageHandleStandardArgs|PkgConfig|Threads|Package)$`)
	cmakeSearch    = regexp.MustCompile(`(?is)\b(find_path|find_library|find_program|pkg_check_modules)\s*\(\s*\S+\s+(?:(?:NAMES?|QUIET|REQUIRED)\s+)*"?([\w./+-]+)`)
	cmakeComponent = regexp.MustCompile(`(?s)Could NOT find Boost \(missing:([^)]*)\)`)
	searchKinds    = map[string]string{"find_path": scout.Header, "find_library": scout.Library, "find_program": scout.Program, "pkg_check_modules": scout.PkgConfig}
)

// cmakePackage finds a package by its configuration file, by its name, or by what its Find module seeks.
func cmakePackage(b *broken) []*draft {
	at := strings.Index(b.Output, "CMake Error")
	if at < 0 {
		return nil
	}
	report := b.Output[at:]
	names := captures(cmakeMissing, report)
	// A project may test an optional search's result itself, and word its own error.
	for _, name := range slices.Backward(captures(cmakeMissing, b.Output[:at])) {
		if len(names) == 0 || strings.Contains(strings.ToLower(b.Failure.Message), strings.ToLower(name)) {
			names = addNew(names, name)
		}
	}
	var drafts []*draft
	if components := b.boostComponents(report); len(components) > 0 {
		drafts = b.draft("Install %s for Boost", strings.Join(components, ", ")).install(components...).only()
	}
	for _, name := range captures(cmakeNames, report) {
		drafts = append(drafts, b.installEach(slices.Concat(b.providers(need{scout.Header, name}), b.providersByName(name)), name, 2)...)
	}
	for _, name := range first(slices.DeleteFunc(names, cmakeHelpers.MatchString), 3) {
		config, sought := first(b.providers(need{scout.CMake, name}), 1), b.soughtByModule(name)
		if len(sought) > 0 && !strings.Contains(report, "package configuration file") {
			config, sought = sought[:1], append(config, sought[1:]...)
		}
		drafts = append(drafts, b.installEach(slices.Concat(config, b.providersByName(name), sought), name, 3)...)
	}
	return drafts
}

func (b *broken) boostComponents(report string) []string {
	var packages []string
	for _, list := range captures(cmakeComponent, report) {
		for name := range strings.FieldsSeq(list) {
			n := need{scout.Library, "boost_" + name}
			if strings.HasPrefix(name, "Boost_") {
				n = need{scout.Header, "boost/version.hpp"}
			}
			for _, p := range first(b.providers(n), 1) {
				packages = addNew(packages, p.Package)
			}
		}
	}
	return packages
}

// soughtByModule reads the project's Find module, or else CMake's own.
func (b *broken) soughtByModule(name string) []provider {
	module := ""
	for _, file := range b.tree.Named("Find*.cmake") {
		if strings.EqualFold(path.Base(file), "Find"+name+".cmake") {
			module = b.tree.Read(file)
		}
	}
	if module == "" {
		scratch, _ := b.try(b.Recipe, "find /usr/share/cmake* -iname "+build.Quote("Find"+name+".cmake")+" -exec cat {} +")
		module = scratch.Output
	}
	var found []provider
	for _, call := range first(cmakeSearch.FindAllStringSubmatch(module, -1), 6) {
		if p := b.providers(need{searchKinds[strings.ToLower(call[1])], call[2]}); len(p) > 0 && (!p[0].offPath || len(p) == 1) {
			found = append(found, p[0])
		}
	}
	return found
}

var (
	complaint   = regexp.MustCompile(`(?i)not (?:be )?found|missing|(?:not|n't|unable to|failed to) (?:find|locate|detect)|requir|\bneed|install|must have|\bno \w+|not available|usable|working`)
	messageWord = regexp.MustCompile(`[A-Za-z][\w+/-]*(?:\.[\w+]+)*`)
	commonWords = strings.Fields(`a an and any are at available be been build but by can cannot check cmake cmakelists.txt compile compiler config config.log configure could
		detect dev devel development directory disable do does either enable error failed fatal file files find first for found from get have header headers higher
		http https if in include install installed installation is it its later least lib libraries library locate make message missing module more must need needed needs
		newer no not of on one option or order package packages path please program provides require required requires see set sorry source specify suitable support system
		test that the this to tool try unable usable use using version was were which with without working you your`)
)

// namedDependency takes the words of a hand-written complaint for names of packages.
func namedDependency(b *broken) []*draft {
	if b.Failure.Phase == protocol.PhaseBuild && b.Failure.Cause != protocol.CauseBuild || !complaint.MatchString(b.Failure.Message) {
		return nil
	}
	var found []provider
	for _, word := range first(addNew(nil, messageWord.FindAllString(b.Failure.Message, -1)...), 25) {
		switch lower := strings.ToLower(word); {
		case slices.Contains(commonWords, lower) || len(word) < 3 || lower == strings.ToLower(b.Name) || neverInstalled.MatchString(lower):
		case checkedHeader.MatchString(word):
			found = append(found, first(b.providers(need{scout.Header, word}), 1)...)
		case strings.HasSuffix(lower, "-dev") && b.exists(lower):
			found = slices.Insert(found, 0, provider{})
			found[0].Package = lower
		default:
			found = append(found, first(b.providersByName(strings.TrimSuffix(word, "-devel")), 2)...)
		}
	}
	return b.installEach(found, "what the error names", 3)
}

var (
	cmakeTooOld  = anyOf(`Compatibility with CMake < [\d.]+ (?:has been removed|is not supported)`, `No cmake_minimum_required command`)
	cmakeTooNew  = regexp.MustCompile(`or higher is required\.\s+You are running version (\d+\.\d+)`)
	cmakeMinimum = regexp.MustCompile(`(?i)(cmake_(?:minimum_required|policy)\s*\(\s*VERSION\s+)[\d.]*\d`)
	oldPolicy    = regexp.MustCompile(`(?im)^[ \t]*cmake_policy\s*\(\s*SET\s+CMP\d+\s+OLD\s*\).*\n`)
)

func cmakeVersion(b *broken) []*draft {
	version := "3.5"
	if running := captures(cmakeTooNew, b.Output); len(running) > 0 {
		version = running[0]
	} else if !b.uses(build.CMake) || !b.says(cmakeTooOld) && !strings.Contains(b.Failure.Message, "may not be set to OLD") {
		return nil
	}
	d := b.draft("Ask for CMake %s", version).because("The installed CMake refuses the version or the policies that the project names.").guess()
	for _, cited := range captures(cmakeErrorFile, b.Output) {
		d.edit(b.locate(cited), func(text string) string {
			return oldPolicy.ReplaceAllString(cmakeMinimum.ReplaceAllString(text, "${1}"+version), "")
		})
	}
	return d.only()
}

var cmakeErrorFile = regexp.MustCompile(`CMake Error at (\S+):\d+`)
