package rules

import (
	_ "embed"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/tree"
	"github.com/portyard/portyard/protocol"
)

//go:embed headers.txt
var headerNames string

// headerOf returns the header that declares a name, for when the compiler gives no hint.
func headerOf(name string) string {
	for line := range strings.Lines(headerNames) {
		if words := strings.Fields(line); slices.Contains(words[1:], name) {
			return words[0]
		}
	}
	return ""
}

var (
	undeclared = anyOf(`implicit declaration of function '(\w+)'`,
		`'(?:std)?(?:::)?(\w+)' (?:was not declared|has not been declared|undeclared|does not name a|is not a member of 'std'|in namespace 'std')`,
		`unknown type name '(\w+)'`, `incomplete type '(?:const )?(?:class |struct )?std::(?:__cxx11::)?(\w+)`)
	includeHint = anyOf(`^(\S+?):\d+:\d+: note: (?:include '<([\w./]+)>' or provide|'[\w:]+' is defined in header '<([\w./]+)>')`)
	includeLine = regexp.MustCompile(`^\s*#\s*include\b`)
)

const includeTitle = "Include "

func missingInclude(b *failedBuild) []*draft {
	type lack struct {
		site
		header string
	}
	var lacks []lack
	var headers []string
	sites := b.sites(undeclared)
	for _, s := range sites {
		if header := headerOf(captures(undeclared, s.message)[0]); header != "" && (path.Ext(header) != "" || strings.Contains(s.message, "std")) {
			lacks = append(lacks, lack{s, header})
		}
	}
	for _, hint := range includeHint.FindAllStringSubmatch(b.Output, 200) {
		file := b.locate(hint[1])
		if at := slices.IndexFunc(sites, func(s site) bool { return s.file == file }); at >= 0 {
			lacks = append(lacks, lack{sites[at], hint[2] + hint[3]})
		}
	}
	for _, l := range lacks {
		headers = addNew(headers, l.header)
	}
	// A build stops after a few files, so after two patches the headers go to every file by a flag.
	if b.patched(includeTitle) >= 2 {
		d := b.draft("Give every C++ file %s", strings.Join(headers, ", "))
		for _, l := range lacks {
			if path.Ext(l.file) != ".c" && !strings.Contains(l.message, "implicit") {
				d.cxxFlags("-include" + l.header)
			}
		}
		if d.changed() || b.hasError(strictC) {
			return d.only()
		}
	}
	d := b.draft(includeTitle+"%s", strings.Join(headers, ", ")).because("The code relied on another header to include it, or on an implicit declaration.")
	for _, l := range lacks {
		d.include(l.file, l.header, l.line)
	}
	return d.only()
}

// include adds a header after the last unconditional #include above a line, or in the whole file for line 0.
func (d *draft) include(file, header string, line int) {
	d.edit(file, func(text string) string { return withInclude(text, header, includeDirectives(header), line) })
}

func includeDirectives(headers ...string) (lines string) {
	for _, header := range headers {
		lines += "#include <" + header + ">\n"
	}
	return lines
}

func includeOnRISCV(text, header string, line int) string {
	return withInclude(text, header, "#if defined(__riscv)\n#include <"+header+">\n#endif\n", line)
}

func withInclude(original, header, directive string, line int) string {
	source := parseC(original)
	at := 0
	for i, text := range source.lines {
		if line > 0 && i >= line-1 {
			break
		}
		guarded := slices.ContainsFunc(source.chains, func(chain []branch) bool {
			return slices.ContainsFunc(chain, func(b branch) bool { return b.holds(i+1) && !b.holds(line) })
		})
		if guarded || !includeLine.MatchString(text) || strings.Count(text, "/*") > strings.Count(text, "*/") {
			continue
		}
		if strings.Contains(text, "<"+header+">") {
			return original
		}
		// An #include far below the others is more likely a table than a header.
		if at == 0 || i < at+30 {
			at = i + 1
		}
	}
	if len(source.lines) < 2 || strings.HasPrefix(original, directive) {
		return original
	}
	return strings.Join(slices.Insert(source.lines, at, directive), "")
}

// preStandard maps each old header to the standard ones that hold its names.
var preStandard = map[string]string{
	"iostream.h": "iostream", "iomanip.h": "iomanip", "fstream.h": "fstream", "istream.h": "istream", "ostream.h": "ostream",
	"strstream.h": "strstream", "streambuf.h": "streambuf", "stream.h": "iostream", "new.h": "new",
	"vector.h": "vector", "list.h": "list", "map.h": "map", "set.h": "set", "deque.h": "deque", "algo.h": "algorithm numeric", "pair.h": "utility",
	"std.h": "cstddef cstdlib cstring cstdio cerrno unistd.h fcntl.h",
}

// preStandardHeaders supplies the headers of C++ before its standard, such as iostream.h.
func preStandardHeaders(b *failedBuild) []*draft {
	evidence := b.errors
	if b.Failure.Phase == protocol.PhaseConfigure {
		evidence = b.Log[max(len(b.Log)-20_000, 0):]
	}
	isOld := func(header string) bool { return preStandard[header] != "" && !b.ships(header) }
	if !slices.ContainsFunc(captures(missingHeader, evidence), isOld) {
		return nil
	}
	d := b.draft("Supply the headers of pre-standard C++").because("Compilers have dropped iostream.h and its " +
		"kin.").cxxFlags("-idirafter$SRC/" + shimFolder).guess()
	for header, standard := range preStandard {
		if isOld(header) && (strings.Contains(evidence, " "+header) || len(b.grep(tree.IsC, "<"+header+">")) > 0) {
			d.write(path.Join(shimFolder, header), includeDirectives(strings.Fields(standard)...)+"using namespace std;\n")
		}
	}
	return d.only()
}

// errorInStandardHeader has the chain of includes that led to an error in C++'s own library, innermost first.
var (
	errorInStandardHeader = regexp.MustCompile(`(?m)^In file included from .*\n(?: +from .*\n)*/usr/include/c\+\+/(?:.*: In .*\n/usr/include/c\+\+/)?\S+ error: `)
	standardCXXHeader     = regexp.MustCompile(`/usr/include/c\+\+/\d+/([\w.]+):`)
)

// earlyHeaders is for a standard header that is included inside a namespace or extern "C", or after a macro that it trips on.
func earlyHeaders(b *failedBuild) []*draft {
	var headers []string
	d := b.draft("").guess()
	for _, report := range errorInStandardHeader.FindAllString(b.Output, 20) {
		for _, header := range captures(standardCXXHeader, report) {
			headers = addNew(headers, header)
			d.cxxFlags("-include" + header)
		}
	}
	d.Summary = "Give every C++ file " + strings.Join(headers, ", ") + " before its own code"
	return d.only()
}

var (
	lostNextHeader = regexp.MustCompile(`(?m)^/usr/include/c\+\+/\S+ fatal error: (?:stdlib|math)\.h: No such file`)
	systemFolder   = regexp.MustCompile(`[ \t]*-isystem *(?:/usr/include/?)([\s"')])`)
)

// includeOrder is for a flag that puts the C library's headers before those of C++, which seek them further on.
var includeOrder = onError(lostNextHeader, func(b *failedBuild) *draft {
	d := b.draft("Leave /usr/include in its place in the search path").because("The headers of C++ must come before it.")
	for _, name := range b.grep(isBuildScript, "-isystem") {
		d.edit(name, func(text string) string { return systemFolder.ReplaceAllString(text, "$1") })
	}
	return d
})
