package rules

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/internal/sandbox/platform"
)

// need is something that a build lacks. Its kind is one of scout's, or one of those below.
type need struct{ kind, name string }

const (
	perlModule   = "perl"
	pythonModule = "python"
	luaModule    = "lua"
	systemFile   = "file"
)

const programPlace = `^(/usr)?/s?bin/[^/]+$`

// provider is a package that meets a need.
type provider struct {
	sandbox.PackagedFile
	// offPath is set when tools do not look where the file is.
	offPath bool
}

func packageNamed(name string) provider {
	return provider{PackagedFile: sandbox.PackagedFile{Package: name}}
}

var (
	// foreignPackage ships files for another system, or a private copy of someone else's.
	foreignPackage = regexp.MustCompile(`mingw|-cross$|dietlibc|^musl|newlib|picolibc|klibc|wine|android|wasi|wasm|emscripten|^avr-|-avr$|freebsd|` +
		`^libtexlua|^golang-|^librust-|^libghc-|^r-cran|^node-|-dbg$|-doc$|-examples?$|-source$|^lib(?:32|x32|64)|^(?:lib)?(?:gcc|clang|stdc\+\+|c\+\+).*-\d+`)
	triplet  = regexp.MustCompile(`/riscv64-linux-(?:gnu|musl)/`)
	safeName = regexp.MustCompile(`^[\w/][\w./+-]*$`)
	// alternatives are programs and headers that exist only as links, which no file index lists.
	alternatives = map[string]string{
		"yacc": "bison", "lex": "flex", "awk": "gawk", "nawk": "gawk", "lua": "lua5.4", "luac": "luac5.4", "convert": "convert-im7.q16", "python2": "python",
		"mpicc": "mpicc.openmpi", "mpicxx": "mpicxx.openmpi", "f77": "gfortran", "f95": "gfortran", "g77": "gfortran", "gm4": "m4",
		"ctags": "ctags-universal", "etags": "ctags-universal", "csh": "bsd-csh", "ksh": "ksh93", "gnuplot": "gnuplot-nox", "fakeroot": "fakeroot-sysv",
		"magick": "magick-im7.q16", "mogrify": "mogrify-im7.q16", "identify": "identify-im7.q16", "mpif90": "mpif90.openmpi", "mpic++": "mpic++.openmpi",
		"mpiCC":   "mpiCC.openmpi",
		"emacs":   "emacs-nox",
		"cblas.h": "cblas-netlib.h",
	}
)

// index leaves its error in b.err.
func (b *failedBuild) index() (index sandbox.Index) {
	if b.err == nil {
		index, b.err = b.Index(b.ctx)
	}
	return index
}

func (b *failedBuild) search(patterns ...string) (files []sandbox.PackagedFile) {
	if index := b.index(); b.err == nil {
		files, b.err = index.Search(b.ctx, patterns...)
	}
	oldLua := sync.OnceValue(b.isForOldLua)
	return slices.DeleteFunc(files, func(file sandbox.PackagedFile) bool {
		return foreignPackage.MatchString(file.Package) || namesMachine(path.Dir(file.Path)) && !strings.Contains(file.Path, "/simde/") ||
			newLua.MatchString(file.Package) && oldLua()
	})
}

func (b *failedBuild) exists(pkg string) (has bool) {
	if index := b.index(); b.err == nil {
		has, b.err = index.Has(b.ctx, pkg)
	}
	return has
}

// closure returns the size of each package that installing some would bring to an empty system.
func (b *failedBuild) closure(packages ...string) map[string]int64 {
	var sizes map[string]int64
	if index := b.index(); b.err == nil {
		sizes, b.err = index.Closure(b.ctx, packages...)
	}
	if sizes == nil {
		return map[string]int64{}
	}
	return sizes
}

// present is the closure of what the recipe's sandbox holds.
func (b *failedBuild) present() map[string]int64 {
	var base []string
	if profile, err := platform.Lookup(b.Platform); err == nil {
		base = profile.BasePackages()
	}
	return b.closure(append(base, b.Recipe.Packages...)...)
}

// sizeOf returns the bytes that installing a package would add.
func (b *failedBuild) sizeOf(pkg string) int64 { return sizeBeyond(b.closure(pkg), b.present()) }

func sizeBeyond(packages, present map[string]int64) (total int64) {
	for name, size := range packages {
		if _, has := present[name]; !has {
			total += size
		}
	}
	return total
}

// providers returns the packages that meet a need, the likeliest first.
func (b *failedBuild) providers(n need) []provider {
	if !safeName.MatchString(n.name) {
		return nil
	}
	base := path.Base(n.name)
	switch n.kind {
	case buildsys.KindHeader:
		if target, ok := alternatives[n.name]; ok {
			n.name, base = target, target
		}
		found := b.ranked(n, `^/usr/include/`+regexp.QuoteMeta(n.name)+`$`, `^/usr/(include|lib/.*include)/(.*/)?`+regexp.QuoteMeta(n.name)+`$`, base)
		// The index lists a folder that is a link as a file, and nothing below it.
		if folder, _, nested := strings.Cut(n.name, "/"); nested && len(found) == 0 && folder != "" {
			return b.ranked(n, `^/usr/include/`+regexp.QuoteMeta(folder)+`$`, `^$`, folder)
		}
		return found
	case buildsys.KindLibrary:
		return b.ranked(n, `^(/usr)?/lib/[^/]+$`, `^/usr/lib/[^/]+/[^/]+$`, "lib"+base+".so", "lib"+base+".a")
	case buildsys.KindProgram:
		if found := b.ranked(n, programPlace, `^$`, cmp.Or(alternatives[base], base)); len(found) > 0 || !b.exists(base) {
			return found
		}
		// A package may make the link of its own name to one of its variants, as it is installed.
		return slices.DeleteFunc(b.ranked(n, programPlace, `^$`, base+"-*", base+".*"), func(p provider) bool { return p.Package != base })
	case buildsys.KindPkgConfig:
		return b.ranked(n, `^/usr/(lib|share)/pkgconfig/`, `^/usr/lib/.*pkgconfig/`, base+".pc")
	case buildsys.KindCMake:
		return b.ranked(n, `^/usr/(lib|share)/`, `^$`, base+"Config.cmake", strings.ToLower(base)+"-config.cmake")
	case buildsys.KindMacro:
		return b.macroProviders(n.name)
	case perlModule:
		return b.ranked(n, `/perl5?/([\d.]+/|\w+_perl/)?`+regexp.QuoteMeta(n.name)+`$`, `^$`, base)
	case luaModule:
		file := strings.ReplaceAll(n.name, ".", "/")
		return b.ranked(n, `/lua/[\d.]+/`+regexp.QuoteMeta(file)+`\.(lua|so)$`, `^$`, path.Base(file)+".lua", path.Base(file)+".so")
	case pythonModule:
		if base == "distutils" || base == "pkg_resources" {
			base = "setuptools"
		}
		for _, pkg := range []string{"python3-", "py3-"} {
			if pkg += strings.ReplaceAll(strings.ToLower(base), "_", "-"); b.exists(pkg) {
				return []provider{packageNamed(pkg)}
			}
		}
		return b.ranked(n, `-packages/`+regexp.QuoteMeta(base)+`(/__init__)?\.py$`, `^$`, base+".py", "__init__.py")
	default:
		return b.ranked(n, `^`+regexp.QuoteMeta(triplet.ReplaceAllString(n.name, "/"))+`$`, `^$`, base)
	}
}

// ranked keeps the files in the usual place or, failing that, in a possible one.
func (b *failedBuild) ranked(n need, usual, possible string, patterns ...string) []provider {
	files := b.search(patterns...)
	var found []provider
	for i, place := range []*regexp.Regexp{regexp.MustCompile(usual), regexp.MustCompile(possible)} {
		for _, file := range files {
			if place.MatchString(triplet.ReplaceAllString(file.Path, "/")) {
				found = append(found, provider{file, i > 0})
			}
		}
		if len(found) > 0 {
			break
		}
	}
	stem, _, _ := strings.Cut(strings.ToLower(n.name), "/")
	stem = strings.TrimPrefix(strings.TrimSuffix(stem, path.Ext(stem)), "lib")
	distance := func(p provider) int {
		distance := len(p.Package) + 10*strings.Count(triplet.ReplaceAllString(p.Path, "/"), "/")
		if !strings.Contains(p.Package, stem) {
			distance += 15
		}
		if strings.HasSuffix(p.Package, "-dev") == (n.kind == buildsys.KindProgram) {
			distance += 30
		}
		return distance - 100*b.affinity(p)
	}
	// Of two versions of a library, the later name is the newer.
	slices.SortStableFunc(found, func(x, y provider) int {
		return cmp.Or(cmp.Compare(distance(x), distance(y)), cmp.Compare(y.Package, x.Package))
	})
	found = slices.CompactFunc(found, func(x, y provider) bool { return x.Package == y.Package })
	// A name that many libraries have, such as version.h, identifies none.
	const common = 5
	var libraries []string
	for _, p := range found {
		libraries = addNew(libraries, libraryKey(p.Package))
	}
	if len(libraries) > common && found[0].offPath && b.affinity(found[0]) == 0 &&
		!strings.Contains(strings.ToLower(found[0].Package+path.Dir(found[0].Path)), stem) {
		return nil
	}
	return found
}

// affinity is 1 for a file off the path whose library the build files link with, and 2 if its folder or
// another file of its package has that very name, which tells one release of the library from another.
func (b *failedBuild) affinity(p provider) (most int) {
	if p.offPath && b.namedPackages()[p.Package] {
		return 2
	}
	for _, linked := range b.Survey.Dependencies {
		switch {
		case !p.offPath || linked.Kind != buildsys.KindLibrary:
		case linked.Name == path.Base(path.Dir(p.Path)):
			return 2
		case libraryKey(linked.Name) == libraryKey(p.Package):
			most = 1
		}
	}
	return most
}

// namedPackages holds those with a library or a script such as sdl-config that the build files name.
func (b *failedBuild) namedPackages() map[string]bool {
	if b.named != nil {
		return b.named
	}
	b.named = map[string]bool{}
	var files []string
	for _, d := range b.Survey.Dependencies {
		switch {
		case isRoutine(d) || !safeName.MatchString(d.Name):
		case d.Kind == buildsys.KindLibrary:
			files = append(files, "lib"+d.Name+".so")
		case d.Kind == buildsys.KindProgram && configProgram.MatchString(d.Name):
			files = append(files, d.Name)
		}
	}
	if len(files) > 0 {
		for _, file := range b.search(files...) {
			b.named[file.Package] = true
		}
	}
	return b.named
}

var nonWord = regexp.MustCompile(`[^a-z0-9]+`)

// macroProviders finds the m4 file whose name is the longest part of the macro's.
func (b *failedBuild) macroProviders(macro string) []provider {
	words := func(name string) string { return "_" + nonWord.ReplaceAllString(strings.ToLower(name), "_") + "_" }
	var best []provider
	longest := len("_ab_")
	for _, file := range b.search("*.m4") {
		name := words(strings.TrimSuffix(path.Base(file.Path), ".m4"))
		matches := strings.Contains(words(macro), name) || strings.HasPrefix(macro, "AX_") && name == "_ax_pthread_"
		if path.Dir(file.Path) == "/usr/share/aclocal" && len(name) > longest && matches && name != "_check_" {
			best, longest = []provider{{PackagedFile: file}}, len(name)
		}
	}
	return best
}

// providersByName finds what a bare name, such as "OpenSSL" or "libpopt", may stand for.
func (b *failedBuild) providersByName(name string) []provider {
	lower := strings.ToLower(name)
	bare := strings.TrimPrefix(lower, "lib")
	if len(bare) < 2 && lower != "libz" {
		return nil
	}
	var found []provider
	for _, n := range []need{
		{buildsys.KindPkgConfig, lower}, {buildsys.KindPkgConfig, "lib" + bare}, {buildsys.KindPkgConfig, bare}, {buildsys.KindPkgConfig,
			name}, {buildsys.KindLibrary, bare}, {buildsys.KindLibrary, name},
		{buildsys.KindHeader, bare + ".h"}, {buildsys.KindHeader, bare + "/" + bare + ".h"}, {buildsys.KindCMake, name},
		{buildsys.KindProgram, lower}, {buildsys.KindProgram, lower + "-config"},
	} {
		for _, p := range first(b.providers(n), 1) {
			if !p.offPath && !slices.ContainsFunc(found, func(q provider) bool { return q.Package == p.Package }) {
				found = append(found, p)
			}
		}
	}
	for _, pkg := range []string{"lib" + bare + "-dev", bare + "-dev"} {
		if len(found) == 0 && b.exists(pkg) {
			found = append(found, packageNamed(pkg))
		}
	}
	if !slices.ContainsFunc(found, func(p provider) bool { return isForBuilding(p.Package) }) && len(bare) > 2 && safeName.MatchString(bare) {
		for _, module := range first(b.newerModules(bare), 1) {
			found = append(found, first(b.providers(need{buildsys.KindPkgConfig, module}), 1)...)
		}
	}
	return found
}

// inEveryImage are the packages that a C compiler and a shell bring with them.
var inEveryImage = regexp.MustCompile(`^(?:libc6-dev|libc-dev-bin|libc-bin|libcrypt-dev|linux-libc-dev|musl-dev|coreutils|binutils|gcc|g\+\+|cpp|make|` +
	`m4|perl|perl-base|bash|dash|sed|grep|tar|gzip|findutils|diffutils|util-linux|debianutils|mawk)$`)

func (b *failedBuild) installed(p provider) bool {
	profile, err := platform.Lookup(string(b.Platform))
	return slices.Contains(b.Recipe.Packages, p.Package) || inEveryImage.MatchString(p.Package) || err == nil &&
		slices.Contains(profile.BasePackages(), p.Package)
}

// installEach guesses at each provider in turn that the recipe lacks.
func (b *failedBuild) installEach(providers []provider, what string, most int) []*draft {
	var drafts []*draft
	var seen []string
	for _, p := range providers {
		if !b.installed(p) && !slices.Contains(seen, p.Package) && len(drafts) < most {
			seen = append(seen, p.Package)
			drafts = append(drafts, b.draft("Install %s for %s", p.Package, what).install(p.Package).guess())
		}
	}
	return drafts
}
