package rules

import (
	"cmp"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/shellword"
	"github.com/portyard/portyard/internal/port/buildsys"
)

var (
	absentSubdirectory = regexp.MustCompile(`CMake Error at (\S*)CMakeLists\.txt:\d+ \((?i:add_subdirectory)\):\s+` +
		`(?:(?i:add_subdirectory) given source\s+"([\w./+-]+)"\s+which\s+is\s+not|The source directory\s+([\w./+-]+)\s+does not contain)`)
	absentArchive     = anyOf(`\*\*\* \[\S+ ([\w./+-]+/lib[\w+-]+\.a)\] Error`, `(?:No rule to make target '|cannot find )([\w.][\w./+-]*/lib[\w+-]+\.a)`)
	absentMakeFolder  = regexp.MustCompile(`\*\*\* ([\w./+-]+): No such file or directory\.  Stop`)
	sourcelessLibrary = regexp.MustCompile(`CMake Error at (\S+):\d+ \((?i:add_library)\):\s+No SOURCES given to target: ([\w+-]+)`)
	testFramework     = regexp.MustCompile(`^(?:gtest|gmock|googletest)$`)
)

const absentCopyReason = "The source leaves out this folder, as an archive does with git's submodules."

// absentCopy lets the distribution's package stand for a bundled library that the source lacks.
func absentCopy(b *failedBuild) []*draft {
	d := b.draft("Stand in for the folders that the source lacks").because(absentCopyReason).guess()
	for _, match := range absentSubdirectory.FindAllStringSubmatch(b.Output, 10) {
		if folder := b.sourcePath(match[1], cmp.Or(match[2], match[3])); b.lacksFolder(folder) {
			d.standInProject(folder)
		}
	}
	for _, match := range sourcelessLibrary.FindAllStringSubmatch(b.Output, 10) {
		d.standInTarget(b.inDir(match[1]), match[2])
	}
	for _, archive := range first(captures(absentArchive, b.errors), 5) {
		archive = b.sourcePath("", archive)
		folder := path.Dir(archive)
		if entered := absentMakeFolder.FindStringSubmatch(b.errors); entered != nil {
			folder = b.sourcePath("", entered[1])
		}
		if b.system().HandWrittenMakefile && fs.ValidPath(archive) && b.lacksFolder(folder) {
			d.standInArchive(folder, archive)
		}
	}
	return d.only()
}

// sourcePath is the path from the source root of a name that a tool cited, in a folder below the recipe's.
func (b *failedBuild) sourcePath(folder, name string) string {
	if below, absolute := b.belowRoot(name); absolute {
		return path.Clean(below)
	}
	return b.inDir(path.Join(folder, name))
}

func (b *failedBuild) lacksFolder(folder string) bool {
	return fs.ValidPath(folder) && len(b.tree.Entries(folder)) == 0
}

// standInProject writes a CMake project that defines the targets of the absent one.
func (d *draft) standInProject(folder string) {
	b, name, file := d.from, path.Base(folder), path.Join(folder, "CMakeLists.txt")
	if sideFolder.MatchString(name) {
		d.write(file, "# Nothing to build.\n").concede("%s is not built, since the source lacks it", folder)
		return
	}
	if testFramework.MatchString(name) && b.exists("googletest") {
		d.install("googletest").write(file, "add_subdirectory("+googletestSource+" googletest EXCLUDE_FROM_ALL)\n")
		return
	}
	bare := strings.TrimPrefix(strings.ToLower(name), "lib")
	configs, libraries := b.providers(need{buildsys.KindCMake, name}), b.providers(need{buildsys.KindLibrary, bare})
	found := slices.Concat(configs, libraries)
	if len(found) == 0 || b.Supplied || libraryKey(found[0].Package) == libraryKey(b.Name) {
		return
	}
	text := ""
	if len(configs) > 0 {
		text = "find_package(" + name + " CONFIG REQUIRED GLOBAL)\n"
	}
	if len(libraries) > 0 {
		text += "if(NOT TARGET " + name + ")\n  add_library(" + name + " INTERFACE IMPORTED GLOBAL)\n" +
			"  target_link_libraries(" + name + " INTERFACE -l" + bare + ")\nendif()\n"
	}
	d.write(file, text).usePackaged(found[0].Package, folder)
}

var targetScope = regexp.MustCompile(`\b(?:PUBLIC|PRIVATE)\b`)

// standInTarget makes a CMake library, whose sources are absent, a name for the packaged one.
func (d *draft) standInTarget(file, target string) {
	b, bare := d.from, strings.TrimPrefix(target, "lib")
	found := first(b.providersByName(target), 1)
	if len(found) == 0 || b.Supplied || libraryKey(found[0].Package) == libraryKey(b.Name) {
		return
	}
	var flags []string
	for _, library := range b.search("lib"+bare+"*.so", "lib"+strings.ToLower(bare)+"*.so") {
		if library.Package == found[0].Package {
			flags = addNew(flags, "-l"+strings.TrimSuffix(strings.TrimPrefix(path.Base(library.Path), "lib"), ".so"))
		}
	}
	if len(flags) == 0 {
		return
	}
	// Beside a library of that very name, the others are its variants and not its parts.
	if at := slices.IndexFunc(flags, func(flag string) bool { return strings.EqualFold(flag, "-l"+bare) }); at >= 0 {
		flags = flags[at : at+1]
	}
	call := regexp.MustCompile(`\b((?i:add_library|target_\w+))\s*\(\s*` + regexp.QuoteMeta(target) + `\s[^()]*\)`)
	d.usePackaged(found[0].Package, "the bundled "+target).edit(file, func(text string) string {
		return call.ReplaceAllStringFunc(text, func(command string) string {
			if !strings.HasPrefix(strings.ToLower(command), "add_library") {
				return targetScope.ReplaceAllString(command, "INTERFACE")
			}
			return "add_library(" + target + " INTERFACE)\ntarget_link_libraries(" + target + " INTERFACE " + strings.Join(flags, " ") + ")"
		})
	})
}

// standInArchive writes a makefile with nothing to do, and a linker script under the archive's name.
func (d *draft) standInArchive(folder, archive string) {
	library := strings.TrimSuffix(path.Base(archive), ".a")
	for _, p := range first(d.from.providers(need{buildsys.KindLibrary, strings.TrimPrefix(library, "lib")}), 1) {
		if d.from.Supplied || libraryKey(p.Package) == libraryKey(d.from.Name) {
			return
		}
		d.write(path.Join(folder, "Makefile"), "all:\n%:\n\t@:\n").usePackaged(p.Package, folder).
			prepare(`echo "INPUT($(cc -print-file-name=` + library + `.so))" | install -Dm644 /dev/stdin "$SRC"/` + shellword.Quote(archive))
	}
}

func (d *draft) usePackaged(pkg, folder string) *draft {
	return d.install(pkg).concede("built with %s in place of %s, which the source lacks", pkg, folder)
}
