package buildsys

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/protocol"
)

// Autotools is Autoconf and Automake, with or without the generated configure script.
var Autotools = &System{
	Name:            "autotools",
	Language:        LanguageC,
	Sources:         cSources,
	Files:           []string{"*.am", "*.ac", "*.in", "*.m4"},
	Detect:          func(f Folder) bool { return f.Has(configureFiles...) && !hasOwnConfigure(f) },
	Plan:            autotoolsPlan,
	Tests:           makeTests,
	Declared:        readAutotools,
	Options:         configureOptions,
	Scaffolding:     func(name string) bool { return strings.HasPrefix(path.Base(name), "conftest") },
	WorkFolders:     []string{"autom4te.cache"},
	ConfigureScript: true,
}

func autotoolsPlan(f Folder) []protocol.Recipe {
	if f.Read("configure") != "" {
		return onePlan(configureSteps(invocation(f, "configure"))...)
	}
	if strings.Contains(f.Read("bootstrap.conf"), "gnulib_modules") && f.Has("bootstrap") {
		return gnulibPlans(f)
	}
	return []protocol.Recipe{bootstrappedPlan(bootstrapCommand(f))}
}

func bootstrappedPlan(command string) protocol.Recipe {
	return protocol.Recipe{Steps: slices.Insert(configureSteps("./configure"), 0, step(protocol.PhasePrepare, command))}
}

// bootstrapCommand prefers the project's own script, which may run generators besides autotools.
func bootstrapCommand(f Folder) string {
	for _, name := range []string{"autogen.sh", "bootstrap.sh", "bootstrap", "buildconf", "buildconf.sh"} {
		script := f.Read(name)
		// Nothing pins what a script clones.
		if script != "" && !strings.Contains(script, "git clone") {
			return "export NOCONFIGURE=1; " + invocation(f, name)
		}
	}
	return "autoreconf -fi"
}

func readAutotools(d *Declarations, file File) {
	switch file.base() {
	case "configure.ac", "configure.in":
		readAutoconf(d, file)
	case "Makefile.am":
		readAutomake(d, file)
	}
}

var (
	autoconfCall = regexp.MustCompile(`\b(PKG_CHECK_MODULES|AC_CHECK_LIB|AC_SEARCH_LIBS|AC_CHECK_HEADERS?|AC_(?:CHECK|PATH)_PROGS?)` +
		`\(([^,()]*)(?:,([^,()]*))?([^()]*)`)
	// A macro's arguments count as a block, as those of AS_IF are.
	shellBlock      = regexp.MustCompile(`(?m)(^[ \t]*(?:if|case)\s|\()|(?:^|;)[ \t]*(?:fi|esac)\b|\)`)
	libraryMacro    = regexp.MustCompile(`\bAM_PATH_([A-Z][A-Z0-9]+)(?:_(\d)_(\d))?\b`)
	archiveMacro    = regexp.MustCompile(`\bAX_[A-Z0-9_]+`)
	generator       = regexp.MustCompile(`\bA[CM]_PROG_(LEX|YACC)\b`)
	unbracket       = strings.NewReplacer("[", " ", "]", " ", `"`, " ", `\`, " ")
	automakeOutputs = regexp.MustCompile(`(?m)^(?:s?bin_PROGRAMS|lib_(?:LT)?LIBRARIES)\s*\+?=(.*)`)
)

func readAutoconf(d *Declarations, file File) {
	text := file.code()
	for call, conditional := range file.calls(autoconfCall, shellBlock) {
		kind, names, optional := KindProgram, call[3], !strings.Contains(call[4], "AC_MSG_ERROR")
		switch call[1] {
		case "PKG_CHECK_MODULES":
			kind, optional = KindPkgConfig, optional && call[4] != ""
		case "AC_CHECK_LIB":
			kind, names = KindLibrary, call[2]
		case "AC_SEARCH_LIBS":
			kind = KindLibrary
		case "AC_CHECK_HEADER", "AC_CHECK_HEADERS":
			if optional {
				continue // mostly the C library's own
			}
			kind, names = KindHeader, call[2]
		}
		for name := range strings.FieldsSeq(versionPart.ReplaceAllString(unbracket.Replace(names), "")) {
			d.needs(kind, name, optional || conditional)
		}
	}
	for macro, conditional := range file.calls(libraryMacro, shellBlock) {
		d.needs(KindPkgConfig, strings.TrimSuffix(strings.ToLower(macro[1])+"-"+macro[2]+"."+macro[3], "-."), conditional)
	}
	for _, macro := range archiveMacro.FindAllString(text, -1) {
		d.needs(KindMacro, macro, true)
	}
	for _, match := range generator.FindAllStringSubmatch(text, -1) {
		d.needs(KindProgram, map[string]string{"LEX": "flex", "YACC": "bison"}[match[1]], true)
	}
}

func readAutomake(d *Declarations, file File) {
	for _, match := range automakeOutputs.FindAllStringSubmatch(strings.ReplaceAll(file.text(), "\\\n", " "), -1) {
		for name := range strings.FieldsSeq(match[1]) {
			d.makes(strings.TrimSuffix(path.Base(name), ".la"))
		}
	}
}
