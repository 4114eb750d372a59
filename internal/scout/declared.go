package scout

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/internal/tree"
	"github.com/portyard/portyard/protocol"
)

// The kinds of protocol.Dependency.
const (
	Header    = "header"
	Library   = "library"
	Program   = "program"
	PkgConfig = "pkg-config"
	CMake     = "cmake"
	Macro     = "m4"
)

// declared collects what build files ask for and make.
type declared struct {
	file         string
	dependencies []protocol.Dependency
	outputs      []string
}

var plainName = regexp.MustCompile(`^[A-Za-z_][\w./+-]*$`)

func (d *declared) needs(kind, name string, optional bool) {
	if !plainName.MatchString(name) {
		return
	}
	at := slices.IndexFunc(d.dependencies, func(known protocol.Dependency) bool { return known.Kind == kind && known.Name == name })
	if at < 0 {
		d.dependencies = append(d.dependencies, protocol.Dependency{Kind: kind, Name: name, File: d.file, Optional: optional})
	} else if !optional {
		d.dependencies[at].Optional = false
	}
}

func (d *declared) makes(name string) {
	if plainName.MatchString(name) && !slices.Contains(d.outputs, name) && !sideFile.MatchString(d.file) {
		d.outputs = append(d.outputs, name)
	}
}

func readerOf(system, name string) func(*declared, string) {
	base := path.Base(name)
	switch {
	case system == buildsys.CMake && tree.IsCMake(name) && !strings.HasPrefix(base, "Find"):
		return (*declared).readCMake
	case system == buildsys.Meson && base == "meson.build":
		return (*declared).readMeson
	case system == buildsys.Autotools && (base == "configure.ac" || base == "configure.in"):
		return (*declared).readAutoconf
	case system == buildsys.Autotools && base == "Makefile.am":
		return (*declared).readAutomake
	case (system == buildsys.Make || system == buildsys.Configure) && tree.IsMakefile(name):
		return (*declared).readMakefile
	case system == buildsys.Go && path.Ext(name) == ".go" && !strings.HasSuffix(name, "_test.go"):
		return (*declared).readGo
	case system == buildsys.Cargo && base == "Cargo.toml":
		return (*declared).readCargo
	}
	return nil
}

var (
	hashComment = regexp.MustCompile(`(?m)^[ \t]*(?:#|dnl\b).*$`)
	cmakeCall   = regexp.MustCompile(`(?i)\b(find_package|pkg_check_modules|pkg_search_module|add_executable|add_library)\s*\(([^()]*)\)`)
	cmakeWord   = regexp.MustCompile(`^[A-Z_]+$`)
	versionPart = regexp.MustCompile(`\s*[<>=!]+\s*\S+`)
)

func (d *declared) readCMake(text string) {
	for _, call := range cmakeCall.FindAllStringSubmatch(hashComment.ReplaceAllString(text, ""), -1) {
		args := strings.Fields(strings.ReplaceAll(call[2], `"`, ""))
		if len(args) == 0 {
			continue
		}
		optional := !slices.Contains(args, "REQUIRED")
		switch command := strings.ToLower(call[1]); {
		case command == "find_package":
			d.needs(CMake, args[0], optional)
		case strings.HasPrefix(command, "pkg_"):
			for _, module := range args[1:] {
				if !cmakeWord.MatchString(module) {
					d.needs(PkgConfig, versionPart.ReplaceAllString(module, ""), optional)
				}
			}
		case slices.ContainsFunc(args, func(arg string) bool {
			return arg == "ALIAS" || arg == "IMPORTED" || arg == "INTERFACE" || arg == "OBJECT"
		}):
		case command == "add_library":
			d.makes("lib" + strings.TrimPrefix(args[0], "lib"))
		default:
			d.makes(args[0])
		}
	}
}

var mesonCall = regexp.MustCompile(`\b(dependency|find_library|find_program|executable|(?:shared_|static_)?library)\s*\(\s*'([^']+)'([^)]*)`)

func (d *declared) readMeson(text string) {
	kinds := map[string]string{"dependency": PkgConfig, "find_library": Library, "find_program": Program}
	for _, call := range mesonCall.FindAllStringSubmatch(hashComment.ReplaceAllString(text, ""), -1) {
		if kind, ok := kinds[call[1]]; ok {
			d.needs(kind, call[2], strings.Contains(call[3], "required") && !strings.Contains(call[3], "true"))
		} else if call[1] == "executable" {
			d.makes(call[2])
		} else {
			d.makes("lib" + call[2])
		}
	}
}

var (
	autoconfCall = regexp.MustCompile(`\b(PKG_CHECK_MODULES|AC_CHECK_LIB|AC_SEARCH_LIBS|AC_CHECK_HEADERS?|AC_(?:CHECK|PATH)_PROGS?)\(([^,()]*)(?:,([^,()]*))?([^()]*)`)
	archiveMacro = regexp.MustCompile(`\bAX_[A-Z0-9_]+`)
	generator    = regexp.MustCompile(`\bA[CM]_PROG_(LEX|YACC)\b`)
	unbracket    = strings.NewReplacer("[", " ", "]", " ", `"`, " ", `\`, " ")
)

func (d *declared) readAutoconf(text string) {
	text = hashComment.ReplaceAllString(text, "")
	for _, call := range autoconfCall.FindAllStringSubmatch(text, -1) {
		kind, names, optional := Program, call[3], !strings.Contains(call[4], "AC_MSG_ERROR")
		switch call[1] {
		case "PKG_CHECK_MODULES":
			kind, optional = PkgConfig, optional && call[4] != ""
		case "AC_CHECK_LIB":
			kind, names = Library, call[2]
		case "AC_SEARCH_LIBS":
			kind = Library
		case "AC_CHECK_HEADER", "AC_CHECK_HEADERS":
			if optional {
				continue // mostly the C library's own
			}
			kind, names = Header, call[2]
		}
		for name := range strings.FieldsSeq(versionPart.ReplaceAllString(unbracket.Replace(names), "")) {
			d.needs(kind, name, optional)
		}
	}
	for _, macro := range archiveMacro.FindAllString(text, -1) {
		d.needs(Macro, macro, true)
	}
	for _, match := range generator.FindAllStringSubmatch(text, -1) {
		d.needs(Program, map[string]string{"LEX": "flex", "YACC": "bison"}[match[1]], true)
	}
}

var automakeOutputs = regexp.MustCompile(`(?m)^(?:s?bin_PROGRAMS|lib_(?:LT)?LIBRARIES)\s*\+?=(.*)`)

func (d *declared) readAutomake(text string) {
	for _, match := range automakeOutputs.FindAllStringSubmatch(strings.ReplaceAll(text, "\\\n", " "), -1) {
		for name := range strings.FieldsSeq(match[1]) {
			d.makes(strings.TrimSuffix(path.Base(name), ".la"))
		}
	}
}

var (
	linkFlag      = regexp.MustCompile(`(?m)(?:^|[\s=])-l([A-Za-z][\w+.-]*)`)
	pkgConfigCall = regexp.MustCompile(`pkg-config:?((?:[ \t]+[\w.+-]+)+)`)
	makeOutput    = regexp.MustCompile(`(?m)^(?:PROG|PROGRAM|TARGET|BIN|EXE)S?\s*[:?]?=(.*)`)
	cgoLine       = regexp.MustCompile(`(?m)^\s*(?://)?\s*#cgo\s+(?:linux\s+)?(?:LDFLAGS|pkg-config):.*`)
	cargoName     = regexp.MustCompile(`(?m)^\[(?:package|\[bin\])\]\s*\n(?:[^\[\n].*\n)*?name\s*=\s*"([^"]+)"`)
)

func (d *declared) readFlags(text string, optional bool) {
	for _, match := range linkFlag.FindAllStringSubmatch(text, -1) {
		if !slices.Contains([]string{"c", "m", "dl", "rt", "pthread", "util", "stdc++", "gcc"}, match[1]) {
			d.needs(Library, match[1], optional)
		}
	}
	for _, match := range pkgConfigCall.FindAllStringSubmatch(text, -1) {
		for name := range strings.FieldsSeq(match[1]) {
			d.needs(PkgConfig, name, optional)
		}
	}
}

func (d *declared) readMakefile(text string) {
	text = hashComment.ReplaceAllString(text, "")
	// Any line may stand under a condition.
	d.readFlags(text, true)
	for _, match := range makeOutput.FindAllStringSubmatch(text, -1) {
		for name := range strings.FieldsSeq(match[1]) {
			d.makes(name)
		}
	}
}

func (d *declared) readGo(text string) {
	if strings.Contains(text, "#cgo") {
		d.readFlags(strings.Join(cgoLine.FindAllString(text, -1), "\n"), false)
	}
	if strings.Contains(text, "\nfunc main() {") && !strings.Contains(text, "build ignore") {
		d.makes(path.Base(path.Dir(d.file)))
	}
}

func (d *declared) readCargo(text string) {
	for _, match := range cargoName.FindAllStringSubmatch(text, -1) {
		d.makes(match[1])
	}
}
