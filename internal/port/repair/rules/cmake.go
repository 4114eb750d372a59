package rules

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/shellword"
	"github.com/portyard/portyard/internal/base/tree"
	"github.com/portyard/portyard/internal/port/buildsys"
)

var (
	cmakeMissing = anyOf(`Could NOT find ([\w+-]+)`, `provided by "([\w+-]+)"`, `"Find([\w+-]+)\.cmake"`, `Find([\w+-]+)\.cmake:\d+`,
		`\b(?:HAVE_)?([A-Za-z0-9]+)\w*-NOTFOUND`, `(?m)^\s*([A-Za-z0-9]+)_(?:\w+_)?(?:LIBRARY|LIBRARIES|INCLUDE_DIRS?|INCLUDE_PATH)(?: \(ADVANCED\))?$`,
		`links to:?\s+(?:target\s+)?"?(\w+)::`)
	cmakeNames = regexp.MustCompile(`Could not find \w+ using the following (?:names|files):\s+([\w./+-]+)`)
	// cmakePart is one library of a package, as in X11_Xmu_LIB or X11::Xmu.
	cmakePart    = regexp.MustCompile(`\b[A-Z][A-Za-z0-9]*(?:_([A-Za-z0-9]+)_(?:LIB|LIBRARY|FOUND|INCLUDE_PATH)\b|::(\w+))`)
	cmakeHelpers = regexp.MustCompile(`^(?:PackageHandleStandardArgs|PkgConfig|Threads|Package)$`)
	cmakeSearch  = regexp.MustCompile(`(?is)\b(find_path|find_library|find_program|` +
		`pkg_check_modules)\s*\(\s*\S+\s+(?:(?:NAMES?|QUIET|REQUIRED)\s+)*"?([\w./+-]+)`)
	cmakeComponent = regexp.MustCompile(`(?s)Could NOT find Boost \(missing:([^)]*)\)`)
	searchKinds    = map[string]string{"find_path": buildsys.KindHeader, "find_library": buildsys.KindLibrary,
		"find_program": buildsys.KindProgram, "pkg_check_modules": buildsys.KindPkgConfig}
)

// cmakePackage finds a package by its configuration file, by its name, or by what its Find module seeks.
func cmakePackage(b *failedBuild) []*draft {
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
		drafts = append(drafts, b.installEach(slices.Concat(b.providers(need{buildsys.KindHeader, name}), b.providersByName(name)), name, 2)...)
	}
	// One error lists all the parts that are missing, and stays the same until none is.
	var parts []string
	var singly []*draft
	for i, name := range first(captures(cmakePart, report), 10) {
		found := slices.DeleteFunc(first(b.providers(need{buildsys.KindLibrary, name}), 1), b.installed)
		for _, p := range found {
			parts = addNew(parts, p.Package)
		}
		if i < 3 {
			singly = append(singly, b.installEach(found, name, 1)...)
		}
	}
	if len(parts) > 1 {
		drafts = append(drafts, b.draft("Install %s for the parts that CMake did not find", strings.Join(parts, ", ")).install(parts...).guess())
	}
	drafts = append(drafts, singly...)
	for _, name := range first(slices.DeleteFunc(names, cmakeHelpers.MatchString), 3) {
		config, sought := first(b.providers(need{buildsys.KindCMake, name}), 1), b.soughtByModule(name)
		if len(sought) > 0 && !strings.Contains(report, "package configuration file") {
			config, sought = sought[:1], append(config, sought[1:]...)
		}
		drafts = append(drafts, b.installEach(slices.Concat(config, b.providersByName(name), sought), name, 3)...)
	}
	return drafts
}

func (b *failedBuild) boostComponents(report string) []string {
	var packages []string
	for _, list := range captures(cmakeComponent, report) {
		for name := range strings.FieldsSeq(list) {
			n := need{buildsys.KindLibrary, "boost_" + name}
			if strings.HasPrefix(name, "Boost_") {
				n = need{buildsys.KindHeader, "boost/version.hpp"}
			}
			for _, p := range first(b.providers(n), 1) {
				packages = addNew(packages, p.Package)
			}
		}
	}
	return packages
}

// soughtByModule reads the project's Find module, or else CMake's own.
func (b *failedBuild) soughtByModule(name string) []provider {
	module := ""
	for _, file := range b.tree.Named("Find*.cmake") {
		if strings.EqualFold(path.Base(file), "Find"+name+".cmake") {
			module = b.tree.Read(file)
		}
	}
	if module == "" {
		scratch, _ := b.try(b.Recipe, "find /usr/share/cmake* -iname "+shellword.Quote("Find"+name+".cmake")+" -exec cat {} +")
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
	cmakeTooOld  = anyOf(`Compatibility with CMake < [\d.]+ (?:has been removed|is not supported)`, `No cmake_minimum_required command`)
	cmakeTooNew  = regexp.MustCompile(`or higher is required\.\s+You are running version (\d+\.\d+)`)
	cmakeMinimum = regexp.MustCompile(`(?i)(cmake_(?:minimum_required|policy)\s*\(\s*VERSION\s+)[\d.]*\d`)
	oldPolicy    = regexp.MustCompile(`(?im)^[ \t]*cmake_policy\s*\(\s*SET\s+CMP\d+\s+OLD\s*\).*\n`)
)

func cmakeVersion(b *failedBuild) []*draft {
	version := "3.5"
	if running := captures(cmakeTooNew, b.Output); len(running) > 0 {
		version = running[0]
	} else if b.system() != buildsys.CMake || !b.hasError(cmakeTooOld) && !strings.Contains(b.Failure.Message, "may not be set to OLD") {
		return nil
	}
	d := b.draft("Ask for CMake %s", version).because("The installed CMake refuses the version or the policies that the project names.").guess()
	if cmakeTooNew.MatchString(b.Output) {
		d.concede("configured with CMake %s, which is older than the project asks for", version)
	}
	for _, cited := range captures(cmakeErrorFile, b.Output) {
		d.edit(b.locate(cited), func(text string) string {
			return oldPolicy.ReplaceAllString(cmakeMinimum.ReplaceAllString(text, "${1}"+version), "")
		})
	}
	return d.only()
}

var cmakeErrorFile = regexp.MustCompile(`CMake Error at (\S+):\d+`)

var (
	flagAsCommand = regexp.MustCompile(`sh: \d+: -[\w/]\S*: not found`)
	// flagsAsText is a command that puts variables into one string of flags.
	flagsAsText = regexp.MustCompile(`(?im)^[ \t]*set\w*\s*\([^()]*?(?:COMPILE|LINK|CMAKE_\w+)_FLAGS\w*\s[^()]*\)`)
	moduleFlags = regexp.MustCompile(`\$\{(\w+_(?:C|LD)FLAGS(?:_OTHER)?)\}`)
)

// cmakeLists is for pkg-config's flags in a string, which works only while there is one of them.
func cmakeLists(b *failedBuild) []*draft {
	if b.system() != buildsys.CMake || !b.hasError(flagAsCommand) {
		return nil
	}
	d := b.draft("Join pkg-config's flags with spaces").because("CMake joins a list with semicolons, which end a shell's command.")
	for _, name := range b.grep(tree.IsCMake, "FLAGS") {
		d.edit(name, func(text string) string {
			return flagsAsText.ReplaceAllStringFunc(text, func(command string) (joins string) {
				for _, list := range captures(moduleFlags, command) {
					joins += `string(REPLACE ";" " " ` + list + `_TEXT "${` + list + `}")` + "\n"
				}
				return joins + moduleFlags.ReplaceAllString(command, "$${${1}_TEXT}")
			})
		})
	}
	return d.only()
}

// cmakeInSource is for a project whose commands look for its files in the build folder.
func cmakeInSource(b *failedBuild) []*draft {
	if b.system() != buildsys.CMake || !lacksOwnFile.MatchString(b.Failure.Excerpt) && len(b.sites(missingHeader)) == 0 {
		return nil
	}
	d := b.draft("Build in the source folder").guess()
	for _, option := range []string{"-B ", "--build ", "--install "} {
		d.replaceInSteps(option+buildsys.OutDir, option+".")
	}
	return d.only()
}

var lacksOwnFile = anyOf(`No such file|No rule to make target|(?i:(?:not|n't|unable to|failed to) (?:open|read|stat))|Cannot find source file|INSTALL cannot find`)
