package rules

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/tree"
	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/protocol"
)

var (
	missingLibrary = anyOf(`cannot find -l([\w.+-]*[\w+])`)
	partOfLibc     = regexp.MustCompile(`^(?:iconv|intl|charset|socket|xnet|inet|gen|posix4|c_r|compat|gnugetopt|getopt|gnuregex|regex|execinfo|argp|fts|shadow|ucb|ipc|malloc|g\+\+)$`)
	libraryByPath  = anyOf(`(?:No rule to make target '|cannot find |error: )(/(?:usr|lib|opt)[\w./+-]*/lib[\w.+-]+\.(?:a|so))\b`)
)

const libraryPlaceReason = "Each distribution and machine keeps its libraries in another folder."

// libraryPlace is for a build that names a library by the path or the version of its author's machine.
func libraryPlace(b *failedBuild) []*draft {
	drafts := []*draft{b.findTestedLibraries(), b.searchMachineFolder()}
	for _, file := range first(captures(libraryByPath, b.errors), 1) {
		base := path.Base(file)
		for _, p := range first(b.ranked(need{buildsys.KindLibrary, base}, `^(/usr)?/lib/[^/]+$`, `^$`, base), 1) {
			d := b.draft("Let the compiler find %s", base).install(p.Package).because(libraryPlaceReason)
			for _, name := range b.grep(tree.IsMakefile, file) {
				d.edit(name, func(text string) string {
					return strings.ReplaceAll(text, file, "$(shell $(CC) -print-file-name="+base+")")
				})
			}
			drafts = append(drafts, d)
		}
	}
	for _, name := range first(captures(missingLibrary, b.errors), 1) {
		if partOfLibc.MatchString(name) && len(b.providers(need{buildsys.KindLibrary, name})) == 0 {
			return append(drafts, b.draft("Link without -l%s, whose functions the system's own libraries have", name).drop("-l"+name))
		}
		stem := moduleVersion.ReplaceAllString(name, "")
		for _, file := range b.search("lib" + stem + "*.so") {
			// Only the package whose headers the objects were compiled with will do.
			library := strings.TrimSuffix(strings.TrimPrefix(path.Base(file.Path), "lib"), ".so")
			if library != name && moduleVersion.ReplaceAllString(library, "") == stem && slices.Contains(b.Recipe.Packages, file.Package) {
				return append(drafts, b.draft("Link with -l%s in place of -l%s", library, name).drop("-l"+name).link("-l"+library))
			}
		}
	}
	return drafts
}

var testedLibrary = regexp.MustCompile(`( -[efrs] +"?)(?:/usr|\$\w+|\$\{\w+\})/lib/(lib[\w+-]+\.(?:a|so))\b`)

// findTestedLibraries is for a configure that tests for a library's file in /usr/lib, and not in the machine's own folder.
func (b *failedBuild) findTestedLibraries() *draft {
	d := b.draft("Let the compiler find the libraries that configure tests for").guess().
		because(libraryPlaceReason)
	if b.Failure.Phase != protocol.PhaseConfigure {
		return d
	}
	return d.edit(b.inDir("configure"), func(text string) string {
		return testedLibrary.ReplaceAllStringFunc(text, func(test string) string {
			match := testedLibrary.FindStringSubmatch(test)
			stem := strings.TrimSuffix(match[2], path.Ext(match[2]))
			if !b.failsWith(pick{stem, protocol.Dependency{Name: stem}}) {
				return test
			}
			found := b.providers(need{buildsys.KindLibrary, strings.TrimPrefix(stem, "lib")})
			if len(found) == 0 || found[0].offPath {
				return test
			}
			if !slices.ContainsFunc(found, b.installed) {
				d.install(found[0].Package)
			}
			return match[1] + "$(${CC:-cc} -print-file-name=" + match[2] + ")"
		})
	})
}

var (
	// listedLibFolder is /usr/lib in a list of places, with the one before or after it.
	listedLibFolder = regexp.MustCompile(`(/[\w${}.-]+[\s\\]+)(/usr/lib)([\s"';])|([\s"'])(/usr/lib)([\s\\]+[/$])`)
	unfoundLibrary  = regexp.MustCompile(`(?m)^checking for lib([\w.+-]*\w)\.\.\. no`)
	libtoolList     = regexp.MustCompile(`sys_lib_|lt_|ld\.so`)
)

// searchMachineFolder is for a configure that goes through a list of folders for a library that is installed.
func (b *failedBuild) searchMachineFolder() *draft {
	d := b.draft("Let configure search the machine's own folder of libraries").guess().
		because(libraryPlaceReason)
	isSought := func(pkg string) bool {
		return strings.HasSuffix(pkg, "-dev") && b.failsWith(pick{pkg: pkg})
	}
	if b.Failure.Phase != protocol.PhaseConfigure {
		return d
	}
	// Installing the library alone leaves the error as it is, so no other rule's edit stays.
	for _, name := range first(captures(unfoundLibrary, b.Output), 5) {
		for _, p := range first(b.providers(need{buildsys.KindLibrary, name}), 1) {
			if isSought(p.Package) {
				d.install(p.Package)
			}
		}
	}
	if !slices.ContainsFunc(d.Recipe.Packages, isSought) {
		return d
	}
	const own = " /usr/lib/$(${CC:-cc} -print-multiarch)"
	return d.edit(b.inDir("configure"), func(text string) string {
		if strings.Contains(text, own) {
			return text
		}
		var edited strings.Builder
		done := 0
		for _, at := range listedLibFolder.FindAllStringSubmatchIndex(text, -1) {
			end := max(at[5], at[11])
			if line := text[strings.LastIndexByte(text[:end], '\n')+1 : end]; !libtoolList.MatchString(line) {
				edited.WriteString(text[done:end] + own)
				done = end
			}
		}
		return edited.String() + text[done:]
	})
}
