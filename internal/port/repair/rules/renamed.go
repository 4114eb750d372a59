package rules

import (
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/shellword"
	"github.com/portyard/portyard/internal/base/tree"
	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/protocol"
)

// moduleSuccessors are the pkg-config modules whose new name is not the old one with another version.
var moduleSuccessors = map[string]string{
	"msgpack": "msgpack-c", "libsystemd-daemon": "libsystemd", "libsystemd-journal": "libsystemd", "libsystemd-login": "libsystemd",
	"libsystemd-id128": "libsystemd",
}

var moduleVersion = regexp.MustCompile(`-?\d+(?:\.\d+)*$`)

// renamedModule lets pkg-config find a module that the distribution has under a newer name.
func renamedModule(b *failedBuild) []*draft {
	var drafts []*draft
	for _, name := range first(b.missingModules(), 3) {
		if len(b.providers(need{buildsys.KindPkgConfig, name})) > 0 || !safeName.MatchString(name) {
			continue
		}
		for _, newer := range first(b.newerModules(name), 2) {
			for _, p := range first(b.providers(need{buildsys.KindPkgConfig, newer}), 1) {
				folder := "$SRC/" + shimFolder
				drafts = append(drafts, b.draft("Install %s, and let %s stand for %s", p.Package, newer, name).install(p.Package).guess().
					setEnv("PKG_CONFIG_PATH", folder).prepareFirst(`mkdir -p "`+folder+`" && cp "$(pkg-config --path `+shellword.Quote(newer)+`)" "`+
					folder+`"/`+shellword.Quote(name+".pc")))
			}
		}
	}
	return drafts
}

// missingModules adds those that configure tried in silence, and that its own error names.
func (b *failedBuild) missingModules() (names []string) {
	for _, n := range slices.Concat(b.needsIn(b.Output), b.impliedNeeds()) {
		if n.kind == buildsys.KindPkgConfig {
			names = addNew(names, n.name)
		}
	}
	for _, n := range b.needsIn(b.Log) {
		if n.kind == buildsys.KindPkgConfig && b.Failure.Phase == protocol.PhaseConfigure && strings.Contains(strings.ToLower(b.Failure.Message), libraryKey(n.name)) {
			names = addNew(names, n.name)
		}
	}
	return names
}

// newerModules lists the modules of the same name and another version, the newest first.
func (b *failedBuild) newerModules(name string) (names []string) {
	if successor, ok := moduleSuccessors[name]; ok {
		return []string{successor}
	}
	stem := moduleVersion.ReplaceAllString(name, "")
	for _, file := range slices.Backward(b.search(stem + "*.pc")) {
		if module := strings.TrimSuffix(path.Base(file.Path), ".pc"); moduleVersion.ReplaceAllString(module, "") == stem {
			names = addNew(names, module)
		}
	}
	return names
}

// movedHeader is for a header that the distribution keeps outside the folder where its author had it.
func movedHeader(b *failedBuild) []*draft {
	for _, header := range captures(missingHeader, b.Failure.Message) {
		base := path.Base(header)
		if base == header || !fs.ValidPath(header) || b.ships(base) || namesMachine(path.Dir(header)) || len(b.providers(need{buildsys.KindHeader, header})) > 0 {
			continue
		}
		for _, p := range first(b.providers(need{buildsys.KindHeader, base}), 1) {
			if p.offPath || libraryKey(p.Package) != libraryKey(base) {
				continue
			}
			d := b.draft("Install %s, whose %s is %s", p.Package, header, base).install(p.Package).guess().
				because("This distribution keeps the header in another folder. The stand-in is used only where that one is absent.")
			return d.write(path.Join(shimFolder, header), "#include <"+base+">\n").flags("-idirafter$SRC/" + shimFolder).only()
		}
	}
	return nil
}

var (
	missingLibrary = anyOf(`cannot find -l([\w.+-]*[\w+])`)
	partOfLibc     = regexp.MustCompile(`^(?:iconv|intl|charset|socket|xnet|inet|gen|posix4|c_r|compat|gnugetopt|getopt|gnuregex|regex|execinfo|argp|fts|shadow|ucb|ipc|malloc|g\+\+)$`)
	libraryByPath  = anyOf(`(?:No rule to make target '|cannot find |error: )(/(?:usr|lib|opt)[\w./+-]*/lib[\w.+-]+\.(?:a|so))\b`)
)

// libraryPlace is for a build that names a library by the path or the version of its author's machine.
func libraryPlace(b *failedBuild) []*draft {
	drafts := b.findTestedLibraries().only()
	for _, file := range first(captures(libraryByPath, b.errors), 1) {
		base := path.Base(file)
		for _, p := range first(b.ranked(need{buildsys.KindLibrary, base}, `^(/usr)?/lib/[^/]+$`, `^$`, base), 1) {
			d := b.draft("Let the compiler find %s", base).install(p.Package).because("Each distribution and machine keeps its libraries in another folder.")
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
		because("Each distribution and machine keeps its libraries in another folder.")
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

// otherRelease is for a build that refuses the release of a library which it was given, where the distribution has several.
func otherRelease(b *failedBuild) (drafts []*draft) {
	for _, pkg := range b.Recipe.Packages {
		key, given := libraryKey(pkg), pick{pkg: pkg}
		if !numberedPackage.MatchString(pkg) || !safeName.MatchString(key) || !b.failsWith(given) {
			continue
		}
		var others []string
		for _, p := range slices.Concat(b.providers(need{buildsys.KindProgram, key + "-config"}), b.providers(need{buildsys.KindLibrary, key})) {
			if libraryKey(p.Package) == key && numberedPackage.MatchString(p.Package) && !b.installed(p) {
				others = addNew(others, p.Package)
			}
		}
		for _, other := range others {
			drafts = append(drafts, b.draft("Install %s in place of %s", other, pkg).uninstall(given).install(other).guess())
		}
	}
	return first(drafts, 2)
}

var numberedPackage = regexp.MustCompile(`\d-dev$`)
