package rules

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/tree"
	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/internal/port/scout"
	"github.com/portyard/portyard/internal/sandbox/platform"
	"github.com/portyard/portyard/protocol"
)

// A package that the build may not need is installed unasked only within these sizes, with all that it brings.
const (
	maxOptionalBytes      = 100 << 20
	maxTotalOptionalBytes = 300 << 20
)

// pick is a package for something that the tree declares.
type pick struct {
	pkg string
	protocol.Dependency
}

// declaredPackages installs in one go what the build would otherwise ask for one error at a time.
func declaredPackages(b *failedBuild) []*draft {
	picks := b.declaredPicks()
	// The build may need none of it, so a mirror out of reach is no failure yet.
	if b.err != nil || len(picks) == 0 {
		b.err = b.ctx.Err()
		return nil
	}
	packages := packagesOf(picks)
	b.Failure = protocol.Failure{Cause: protocol.CauseMissingDep, Message: picks[0].File + " asks for " + picks[0].Name}
	return b.draft("Install what the source declares: %s", strings.Join(packages, ", ")).install(packages...).only()
}

// declaredPicks takes what is required, and what is optional if a second sign speaks for it.
func (b *failedBuild) declaredPicks() []pick {
	declared := slices.DeleteFunc(slices.Clone(b.Survey.Dependencies), isRoutine)
	if !b.system().CompilesC() && !slices.ContainsFunc(declared, func(d protocol.Dependency) bool { return d.Kind != scout.KindPackage }) {
		return nil
	}
	var listed, checked []pick
	for _, d := range declared {
		if d.Kind == scout.KindPackage {
			listed = append(listed, b.choose(d, nil)...)
		}
	}
	for _, d := range declared {
		if d.Kind != scout.KindPackage {
			checked = append(checked, b.choose(d, listed)...)
		}
	}
	var included []pick
	for _, d := range b.systemIncludes() {
		included = append(included, b.choose(d, slices.Concat(listed, checked))...)
	}

	var required, optional []pick
	for _, p := range checked {
		switch {
		case !p.Optional:
			required = append(required, p)
		case hasPackage(listed, p.pkg) || hasPackage(included, p.pkg) || isEssential(p.Name):
			optional = append(optional, p)
		}
	}
	for _, p := range listed {
		// Later lists repeat the first for other releases and options, and may conflict with it.
		if p.File == listed[0].File || hasPackage(included, p.pkg) {
			optional = append(optional, p)
		}
	}
	// A project with no configure step has few optional parts.
	if b.system().HandWrittenMakefile || len(checked) == 0 {
		optional = append(optional, included...)
	}
	return b.affordable(required, optional)
}

func packagesOf(picks []pick) (packages []string) {
	for _, p := range picks {
		packages = append(packages, p.pkg)
	}
	return packages
}

func hasPackage(picks []pick, pkg string) bool {
	return slices.ContainsFunc(picks, func(p pick) bool { return p.pkg == pkg })
}

// choose returns the package for a dependency, if there is one. Of several, it takes one that is known already.
func (b *failedBuild) choose(d protocol.Dependency, known []pick) []pick {
	found := slices.DeleteFunc(b.declaredProviders(d), func(p provider) bool {
		return p.offPath || needless.MatchString(p.Package) || d.Kind != buildsys.KindProgram && !isForBuilding(p.Package) ||
			libraryKey(p.Package) == libraryKey(b.Name)
	})
	if len(found) == 0 || slices.ContainsFunc(found, b.installed) {
		return nil
	}
	at := slices.IndexFunc(found, func(p provider) bool { return hasPackage(known, p.Package) })
	return []pick{{found[max(at, 0)].Package, d}}
}

func isForBuilding(pkg string) bool {
	return strings.HasSuffix(pkg, "-dev") || slices.Contains(scout.Generators, pkg)
}

func (b *failedBuild) declaredProviders(d protocol.Dependency) []provider {
	if d.Kind != scout.KindPackage {
		found := b.providers(need{d.Kind, d.Name})
		// CMake's Find modules and Meson's own look-ups go by names that no file has.
		if d.Kind == buildsys.KindCMake || len(found) == 0 && d.Kind == buildsys.KindPkgConfig {
			found = append(found, first(b.providersByName(d.Name), 1)...)
		}
		return found
	}
	if name, fromRPM := strings.CutSuffix(d.Name, "-devel"); fromRPM {
		return first(b.providersByName(name), 1)
	}
	names := []string{d.Name}
	if profile, err := platform.Lookup(b.Platform); err == nil {
		names = append(names, profile.Guesses(d.Name)...)
	}
	for _, name := range names {
		if name != "" && !foreignPackage.MatchString(name) && b.exists(name) {
			return []provider{packageNamed(name)}
		}
	}
	return nil
}

// affordable leaves out what other picks bring with them, and the optional ones that are too large.
func (b *failedBuild) affordable(required, optional []pick) []pick {
	if len(required)+len(optional) == 0 || b.Supplied {
		return nil
	}
	var kept []pick
	var spent int64
	present := b.present()
	for _, p := range slices.Concat(required, optional) {
		// Libraries that stand in for each other may conflict, and the build would use only one.
		rival := slices.ContainsFunc(kept, func(other pick) bool {
			return p.Optional && libraryKey(other.pkg) != libraryKey(p.pkg) && familyOf(other.pkg) == familyOf(p.pkg)
		})
		more := b.closure(p.pkg)
		size := sizeBeyond(more, present)
		// What builds on the project itself would bring a second copy of its headers.
		usesProject := slices.ContainsFunc(slices.Collect(maps.Keys(more)), func(pkg string) bool {
			return p.Optional && isForBuilding(pkg) && libraryKey(pkg) == libraryKey(b.Name)
		})
		if size == 0 || rival || usesProject || p.Optional && (size > maxOptionalBytes || spent+size > maxTotalOptionalBytes) {
			continue
		}
		if p.Optional {
			spent += size
		}
		kept = append(kept, p)
		maps.Copy(present, more)
	}
	return kept
}

var (
	systemInclude = regexp.MustCompile(`^\s*#\s*include\s*<([\w./+-]+\.h(?:pp|h)?)>`)
	includeGuard  = regexp.MustCompile(`(?i)^!defined\(\w+(?:_H|_HPP|_HH|_INCLUDED)_*\)$`)
	// standardHeader matches those of the C library, the kernel and the compiler, and the best known of other systems.
	standardHeader = regexp.MustCompile(`^(?:(?:sys|linux|asm|asm-generic|bits|arpa|net\w*|scsi|sound|mtd|gnu|protocols|machine|mach|ext|tr1)/.*|` +
		`(?:std\w+|w?ctype|assert|errno|fenv|float|inttypes|iso646|limits|locale|(?:tg)?math|complex|setjmp|signal|strings?|time|[uw]char|threads|` +
		`aio|alloca|ar|argp|byteswap|config|cpuid|crypt|dirent|dlfcn|elf|endian|err|error|execinfo|fcntl|features|fnmatch|fts|ftw|getopt|glob|` +
		`grp|iconv|ifaddrs|langinfo|lastlog|libgen|libintl|link|malloc|memory|mntent|mqueue|netdb|obstack|omp|paths|poll|pthread|pty|pwd|regex|` +
		`resolv|sched|search|semaphore|shadow|spawn|syscall|sysexits|syslog|termios?|ucontext|unistd|utime|utmpx?|values|wait|wordexp|` +
		`\w*intrin|windows|winsock2?|ws2tcpip|conio|dos|direct|io|process|tchar)\.h)$`)
	// optionalPart matches the code that a build compiles only on request, or elsewhere.
	optionalPart = regexp.MustCompile(`(?i)test|example|sample|demo|bench|fuzz|contrib|plugin|compat|third|3rd|extern|win|msdos|mac|bsd|solaris|android`)
)

// systemIncludes lists the headers of other projects that the source includes under no condition.
func (b *failedBuild) systemIncludes() []protocol.Dependency {
	const mostFiles, mostHeaders = 2000, 60
	if !b.system().CompilesC() {
		return nil
	}
	var found []protocol.Dependency
	seen := map[string]bool{}
	for _, name := range first(slices.DeleteFunc(slices.Clone(b.tree.Files()), func(name string) bool {
		return !tree.IsC(name) || tree.IsSideFile(name) || optionalPart.MatchString(path.Dir(name))
	}), mostFiles) {
		head, _ := b.tree.Head(name, 8<<10)
		// A conditional that the head cuts off must still count.
		source := parseC(head + strings.Repeat("\n#endif", 8))
		for i, line := range source.lines {
			match := systemInclude.FindStringSubmatch(line)
			if match == nil || seen[match[1]] || standardHeader.MatchString(match[1]) || source.isConditional(i+1) {
				continue
			}
			if seen[match[1]] = true; len(found) < mostHeaders && len(b.tree.Named(path.Base(match[1]))) == 0 {
				found = append(found, protocol.Dependency{Kind: buildsys.KindHeader, Name: match[1], File: name, Optional: true})
			}
		}
	}
	return found
}

// isConditional reports whether a line stands under an #if other than an include guard.
func (s *cSource) isConditional(line int) bool {
	return slices.ContainsFunc(s.chains, func(chain []branch) bool {
		return slices.ContainsFunc(chain, func(b branch) bool { return b.holds(line) && !includeGuard.MatchString(b.condition) })
	})
}

// morePackages is for a build that asks pkg-config for a library, and goes on without an answer.
func morePackages(b *failedBuild) []*draft {
	vague := b.Failure.Cause == protocol.CauseCompile || b.Failure.Cause == protocol.CauseBuild
	if b.Failure.Cause != protocol.CauseLink && (!vague || !b.system().HandWrittenMakefile) {
		return nil
	}
	var wanted []pick
	for _, d := range b.Survey.Dependencies {
		if d.Kind == buildsys.KindPkgConfig && !isRoutine(d) && !tree.IsSideFile(d.File) {
			wanted = append(wanted, b.choose(d, nil)...)
		}
	}
	packages := packagesOf(b.affordable(nil, wanted))
	return b.draft("Install what else the build asks for: %s", strings.Join(packages, ", ")).install(packages...).guess().only()
}

// fewerPackages takes back a package that nothing required, when the build fails with it.
func fewerPackages(b *failedBuild) []*draft {
	if len(b.Recipe.Packages) == 0 {
		return nil
	}
	unasked := *b
	unasked.Recipe.Packages = nil
	picks := slices.DeleteFunc(append(unasked.declaredPicks(), unasked.downloadPicks()...), func(p pick) bool {
		return !p.Optional || !slices.Contains(b.Recipe.Packages, p.pkg)
	})
	if b.err = unasked.err; len(picks) == 0 {
		return nil
	}
	if installFailed.MatchString(b.Failure.Message) && b.Failure.Phase == "" {
		return b.draft("Install only what the build asks for, since the declared packages do not go together").uninstall(picks...).only()
	}
	var drafts []*draft
	for _, p := range picks {
		if p.Kind != buildsys.KindHeader && b.failsWith(p) && len(drafts) < 2 {
			d := b.draft("Do without %s", p.pkg).uninstall(p).guess().concede("built without %s%s", p.pkg, takenBackMark)
			d.Blind = true
			drafts = append(drafts, d)
		}
	}
	return drafts
}

const takenBackMark = ", with which it does not build"

var installFailed = regexp.MustCompile(`^(?:E|ERROR): `)

func (d *draft) uninstall(picks ...pick) *draft {
	d.Recipe.Packages = slices.DeleteFunc(d.Recipe.Packages, func(pkg string) bool { return hasPackage(picks, pkg) })
	return d
}

// includeChain is how the compiler came to the error that follows it.
var includeChain = regexp.MustCompile(`In file included from .*\n(?: +from .*\n)*$`)

// failsWith reports whether the error, the headers that led to it or the file that it stands in name a package's library.
func (b *failedBuild) failsWith(p pick) bool {
	name := `(?:lib|-l)?(?:` + regexp.QuoteMeta(libraryKey(p.pkg)) + `|` + regexp.QuoteMeta(cmp.Or(libraryKey(p.Name), p.Name, p.pkg)) + `)`
	if regexp.MustCompile(`(?i)(?:^|[^a-z])` + name + `(?:$|[^a-z])`).MatchString(b.Failure.Message) {
		return true
	}
	before, _, _ := strings.Cut(b.Output, b.Failure.Message)
	if regexp.MustCompile(`(?i)from /usr/include/(?:\S*[/-])?` + name + `[/.]`).MatchString(includeChain.FindString(before)) {
		return true
	}
	includes := regexp.MustCompile(`(?i)#\s*include\s*[<"](?:\S*/)?` + name)
	cited := located.FindStringSubmatch(b.Failure.Message)
	return cited != nil && includes.MatchString(b.tree.Read(b.locate(cited[1])))
}
