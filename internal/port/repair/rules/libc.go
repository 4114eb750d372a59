package rules

import (
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/tree"
)

// muslHeaders stands in for the headers that only glibc has.
func muslHeaders(b *failedBuild) []*draft {
	for _, header := range captures(missingHeader, b.errors) {
		if !slices.Contains([]string{"execinfo.h", "error.h", "sys/cdefs.h"}, header) || b.ships(header) {
			continue
		}
		d := b.draft("Build where the C library has no %s", header).shim(header)
		if header == "execinfo.h" {
			d.concede("backtraces are empty")
		}
		return d.only()
	}
	return nil
}

var heapStatistics = regexp.MustCompile(`'(?:struct )?(?:mallinfo2?|malloc_trim)'`)

func muslMallinfo(b *failedBuild) []*draft {
	sites := b.sites(heapStatistics)
	if len(sites) == 0 {
		return nil
	}
	d := b.draft("Build where the C library has no mallinfo").shim("mallinfo.h").concede("heap statistics are zero")
	for _, s := range sites {
		d.include(s.file, "mallinfo.h", s.line)
	}
	return d.only()
}

var lfs64 = regexp.MustCompile(`['\x60](?:struct )?(?:(?:off|ino|fpos|blkcnt)64_t|(?:[fl]?stat|f?statv?fs|fstatat|dirent|readdir|lseek|f?open|` +
	`openat|creat|fseeko|ftello|pread|pwrite|mmap|f?truncate|[gs]etrlimit|flock)64)'`)

var muslLFS64 = onError(lfs64, func(b *failedBuild) *draft {
	return b.draft("Ask the C library for the 64-suffixed file functions").flags("-D_LARGEFILE64_SOURCE")
})

var (
	gnulibStdio = regexp.MustCompile(`Please port gnulib|'_IO_(?:IN_BACKUP|ferror_unlocked|EOF_SEEN)'`)
	getsWarning = regexp.MustCompile(`(?m)^_GL_WARN_ON_USE \(gets,.*\n`)
	stackTest   = regexp.MustCompile(`\bSIGSTKSZ < \d+`)
)

// oldGnulib mends the copies of gnulib that reach into a glibc which has moved on.
func oldGnulib(b *failedBuild) []*draft {
	d := b.draft("Adapt the bundled gnulib to today's glibc").because("glibc has dropped gets, hidden its stdio internals and made SIGSTKSZ a call.")
	if b.hasError(gnulibStdio) {
		d.cFlags("-D_IO_ftrylockfile", "-D_IO_IN_BACKUP=0x100")
	}
	if strings.Contains(b.errors, "'gets' undeclared") {
		for _, name := range b.tree.Named("stdio.in.h", "stdio_.h") {
			d.edit(name, func(text string) string { return getsWarning.ReplaceAllString(text, "") })
		}
	}
	if strings.Contains(b.errors, "missing binary operator") {
		for _, name := range b.grep(tree.IsC, "SIGSTKSZ < ") {
			d.edit(name, func(text string) string { return stackTest.ReplaceAllString(text, "0") })
		}
	}
	return d.only()
}

// removals are what glibc has dropped, and the text that does the same today.
var removals = []struct {
	name    string
	pattern *regexp.Regexp
	with    string
}{
	{"sys/sysctl.h", regexp.MustCompile(`(?m)^[ \t]*#[ \t]*include[ \t]*<sys/sysctl\.h>.*\n`), "#ifndef __linux__\n${0}#endif\n"},
	{"stropts.h", regexp.MustCompile(`(?m)^[ \t]*#[ \t]*include[ \t]*<(?:sys/)?stropts\.h>.*\n`), onLinux("sys/ioctl.h")},
	{"xlocale.h", regexp.MustCompile(`(?m)^[ \t]*#[ \t]*include[ \t]*<xlocale\.h>.*\n`), onLinux("locale.h")},
	{"libio.h", regexp.MustCompile(`<libio\.h>`), "<stdio.h>"},
	{"attr/xattr.h", regexp.MustCompile(`<attr/xattr\.h>`), "<sys/xattr.h>"},
	{"sys_errlist", regexp.MustCompile(`(?m)^\s*extern\b.*\bsys_errlist\b.*\n`), ""},
	{"sys_errlist", regexp.MustCompile(`\b_?sys_errlist\s*\[([^\]]+)\]`), "strerror($1)"},
	{"sys_nerr", regexp.MustCompile(`(?m)^\s*extern\s+(?:const\s+)?int\s+sys_nerr;.*\n`), ""},
	{"sys_nerr", regexp.MustCompile(`\b_?sys_nerr\b`), "4096"},
	{"sys_siglist", regexp.MustCompile(`(?m)^\s*extern\b.*\bsys_siglist\b.*\n`), ""},
	{"sys_siglist", regexp.MustCompile(`\b_?sys_siglist\s*\[([^\]]+)\]`), "strsignal($1)"},
	{"errno", regexp.MustCompile(`(?m)^[ \t]*extern\s+int\s+errno\s*;`), "#include <errno.h>"},
	{"SIGUNUSED", regexp.MustCompile(`\bSIGUNUSED\b`), "SIGSYS"},
	{"struct ucontext", regexp.MustCompile(`\bstruct\s+ucontext\b`), "ucontext_t"},
	{"union wait", regexp.MustCompile(`\bunion\s+wait\b`), "int"},
	{"w_status", regexp.MustCompile(`\.w_status\b`), ""},
	{"CLK_TCK", regexp.MustCompile(`([-*/(=,][ \t]*|\b(?:double|float|long|int)\)[ \t]*)CLK_TCK\b`), "${1}sysconf(_SC_CLK_TCK)"},
	{"asm/system.h", regexp.MustCompile(`(?m)^[ \t]*#[ \t]*include[ \t]*<asm/system\.h>.*\n`), ""},
	{"asm/page.h", regexp.MustCompile(`<asm/page\.h>`), "<unistd.h>"},
	{"linux/config.h", regexp.MustCompile(`(?m)^[ \t]*#[ \t]*include[ \t]*<linux/config\.h>.*\n`), ""},
	{"linux/videodev.h", regexp.MustCompile(`<linux/videodev\.h>`), "<linux/videodev2.h>"},
	{"net/bpf.h", regexp.MustCompile(`(?m)^[ \t]*#[ \t]*include[ \t]*<net/bpf\.h>.*\n`), onLinux("pcap.h")},
	{"pthread_yield", regexp.MustCompile(`\bpthread_yield\b`), "sched_yield"},
}

// onLinux replaces an #include that other systems still need.
func onLinux(header string) string {
	return "#ifdef __linux__\n#include <" + header + ">\n#else\n${0}#endif\n"
}

var (
	calledFunction = regexp.MustCompile(`(\w+)\(`)
	unsizedLine    = regexp.MustCompile(unsizedVariable.String() + `\n.*`)
)

func glibcRemovals(b *failedBuild) []*draft {
	d := b.draft("Replace what glibc has removed").because("Current releases of glibc no longer have it.")
	// Of a variable without a size, only the quoted line names the type.
	evidence := b.errors + "\n" + strings.Join(unsizedLine.FindAllString(b.Output, 100), "\n")
	if strings.Contains(evidence, "struct sigvec") {
		d.shim("sigvec.h")
		for _, name := range b.grep(tree.IsC, "sigvec") {
			d.include(name, "sigvec.h", 0)
		}
	}
	for _, removal := range removals {
		if !strings.Contains(evidence, removal.name) {
			continue
		}
		for _, name := range b.grep(tree.IsC, removal.name) {
			d.edit(name, func(text string) string { return removal.pattern.ReplaceAllString(text, removal.with) })
			if call := calledFunction.FindStringSubmatch(removal.with); call != nil {
				d.include(name, headerOf(call[1]), 0)
			}
		}
	}
	return d.only()
}

var (
	notConstant    = regexp.MustCompile(`initializer element is not constant`)
	streamVariable = regexp.MustCompile(`^((?:static\s+)?FILE\s*\*\s*(\w+))\s*=\s*(std(?:in|out|err))\s*;`)
)

// streamConstants is for a global that starts as stderr, which only older C libraries made a constant.
func streamConstants(b *failedBuild) []*draft {
	d := b.draft("Set standard streams at the program's start").because("stdin, stdout and stderr are variables, so they cannot initialize a global.")
	return d.editSites(b.sites(notConstant), func(source *cSource, at int, _ site) {
		source.lines[at] = streamVariable.ReplaceAllString(source.lines[at], "$1;\n__attribute__((constructor)) static void start_$2(void) { $2 = $3; }")
	}).only()
}

var (
	redeclared = anyOf(`conflicting types for '(\w+)'`, `'(\w+)' redeclared as different kind`, `static declaration of '(\w+)' follows non-static`)
	ownedByLib = regexp.MustCompile(`(?m)^/usr/include/\S+ note: previous (?:declaration|definition) of '(\w+)'`)
	// takenLater is the same clash when the project's declaration comes first.
	takenLater = regexp.MustCompile(`(?m)^/usr/include/\S+ (error: .*)\n(?:[ \t].*\n|In file .*\n){0,12}(\S+?):(\d+):\d+: note: previous de`)
	// oldDefinition is a K&R function whose name the C library declares with other arguments.
	oldDefinition = regexp.MustCompile(`(?m)In function '(\w+)':\n\S+ error: (?:.*argument .*|number of arguments) doesn't match prototype\n(?:[ \t].*\n|In file .*\n){0,12}/usr/include/`)
	// sizedTypedef supplies a type whose meaning a standard has since fixed.
	sizedTypedef = regexp.MustCompile(`^\s*typedef\s+[\w\s]+\s(?:u?_?int(?:8|16|32|64|ptr|max)_t|s?size_t|socklen_t|ptrdiff_t)\s*;\s*(?:/\*.*\*/\s*)?$`)
	oldExtern    = regexp.MustCompile(`^\s*(?:extern\s+)?(?:\w+\s+)*\w+[\s*]+\w+\s*\([^(){}]*\)\s*(?:,[\s*]*\w+\s*\(\s*\)\s*)*;`)
)

// libcClash is for a name that the C library has since taken, or declares otherwise.
func libcClash(b *failedBuild) []*draft {
	taken := captures(ownedByLib, b.Output)
	names := captures(oldDefinition, b.Output)
	var stale []site
	sites := b.sites(redeclared)
	for _, clash := range takenLater.FindAllStringSubmatch(b.Output, 100) {
		if redeclared.MatchString(clash[1]) {
			sites, taken = addNew(sites, b.siteAt(clash[2], clash[3], clash[1])...), addNew(taken, captures(redeclared, clash[1])...)
		}
	}
	for _, s := range sites {
		name := captures(redeclared, s.message)[0]
		if !slices.Contains(taken, name) {
			continue
		}
		defines := definitionOf(name)
		defined := slices.ContainsFunc(b.grep(tree.IsC, name), func(file string) bool { return defines.MatchString(b.tree.Read(file)) })
		if defined || !strings.HasPrefix(s.message, "error: conflicting") {
			names = addNew(names, name)
		} else {
			stale = append(stale, s)
		}
	}
	d := b.draft("Keep clear of the C library's declarations").because("The C library declares the same names differently.").guess().
		editSites(stale, dropDeclaration)
	for _, name := range names {
		for _, file := range b.grep(tree.IsC, name) {
			d.rename(file, name)
		}
	}
	return d.only()
}

// dropDeclaration removes a function's declaration, which may share its line with those of variables.
func dropDeclaration(source *cSource, at int, s site) {
	if oldExtern.MatchString(source.lines[at]) || sizedTypedef.MatchString(source.lines[at]) {
		source.lines[at] = ""
		return
	}
	declarator := `[\s*]*\b` + captures(redeclared, s.message)[0] + `\s*\(\s*\)`
	source.lines[at] = regexp.MustCompile(`,`+declarator).ReplaceAllString(source.lines[at], "")
	source.lines[at] = regexp.MustCompile(declarator+`\s*,`).ReplaceAllString(source.lines[at], "")
}

func (d *draft) rename(file, name string) {
	use := regexp.MustCompile(`\b` + name + `\b(\.h)?`)
	d.edit(file, func(text string) string {
		// Strings keep the name, since the program prints or compares them.
		var changes []replacement
		for _, at := range use.FindAllStringIndex(blankLiterals(text), -1) {
			if text[at[0]:at[1]] == name {
				changes = append(changes, replacement{at[0], at[0], "local_"})
			}
		}
		return replaceAll(text, changes)
	})
}

var lateStatic = regexp.MustCompile(`(?m)^(\S+?):\d+:\d+: error: static declaration of '(\w+)' follows non-static.*\n(?:[ \t].*\n|In file .*\n){0,12}` +
	`(\S+?):(\d+):\d+: note: previous declaration`)

// staticClash keeps a name private to its file, as old compilers did when static followed extern.
func staticClash(b *failedBuild) []*draft {
	d := b.draft("Keep static names private to their files").because("Compilers no longer let a static definition follow an extern declaration.").guess()
	for _, clash := range lateStatic.FindAllStringSubmatch(b.Output, 100) {
		file, name := b.locate(clash[1]), clash[2]
		for _, earlier := range b.siteAt(clash[3], clash[4], name) {
			mentions := regexp.MustCompile(`\b`+name+`\b`).FindAllString(blankLiterals(b.tree.Read(earlier.file)), 2)
			if earlier.file != file && len(mentions) == 1 {
				d.rename(file, name)
			} else if earlier.file == file {
				d.editSites([]site{earlier}, func(source *cSource, at int, _ site) {
					if line := source.lines[at]; line != "" && line == strings.TrimLeft(line, " \t") && len(splitOutside(line, ',')) == 1 && !strings.HasPrefix(line, "static") {
						source.lines[at] = "static " + strings.TrimPrefix(line, "extern ")
					}
				})
			}
		}
	}
	return d.only()
}
