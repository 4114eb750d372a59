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

// removal is something that glibc has dropped or never had, and the text that does the same today.
type removal struct {
	name    string
	pattern *regexp.Regexp
	with    string
}

var removals = []removal{
	{"sys/sysctl.h", regexp.MustCompile(`(?m)^[ \t]*#[ \t]*include[ \t]*<sys/sysctl\.h>.*\n`), "#ifndef __linux__\n${0}#endif\n"},
	{"stropts.h", regexp.MustCompile(`(?m)^[ \t]*#[ \t]*include[ \t]*<(?:sys/)?stropts\.h>.*\n`), onLinux("sys/ioctl.h")},
	bsdHeader("sys/ttycom.h", "sys/ioctl.h"), bsdHeader("sys/ioccom.h", "sys/ioctl.h"), bsdHeader("sys/filio.h", "sys/ioctl.h"),
	bsdHeader("sys/sockio.h", "sys/ioctl.h"), bsdHeader("sys/syslimits.h", "limits.h"), bsdHeader("machine/endian.h", "endian.h"),
	bsdHeader("xlocale.h", "locale.h"),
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
	{"struct siginfo", regexp.MustCompile(`\bstruct\s+siginfo\b`), "siginfo_t"},
	{"struct sigaltstack", regexp.MustCompile(`\bstruct\s+sigaltstack\b`), "stack_t"},
	{"stime", regexp.MustCompile(`\bstime\s*\(\s*&\s*(\w+)\s*\)`), "clock_settime(CLOCK_REALTIME, &(struct timespec){$1, 0})"},
	{"union wait", regexp.MustCompile(`\bunion\s+wait\b`), "int"},
	{"w_status", regexp.MustCompile(`\.w_status\b`), ""},
	{"CLK_TCK", regexp.MustCompile(`([-*/(=,][ \t]*|\b(?:double|float|long|int)\)[ \t]*)CLK_TCK\b`), "${1}sysconf(_SC_CLK_TCK)"},
	{"asm/system.h", regexp.MustCompile(`(?m)^[ \t]*#[ \t]*include[ \t]*<asm/system\.h>.*\n`), ""},
	{"asm/page.h", regexp.MustCompile(`<asm/page\.h>`), "<unistd.h>"},
	{"linux/videodev.h", regexp.MustCompile(`<linux/videodev\.h>`), "<linux/videodev2.h>"},
	bsdHeader("net/bpf.h", "pcap.h"),
	{"pthread_yield", regexp.MustCompile(`\bpthread_yield\b`), "sched_yield"},
}

func bsdHeader(name, ours string) removal {
	return removal{name, regexp.MustCompile(`(?m)^[ \t]*#[ \t]*include[ \t]*<` + regexp.QuoteMeta(name) + `>.*\n`), onLinux(ours)}
}

// onLinux replaces an #include that other systems still need.
func onLinux(header string) string {
	return "#ifdef __linux__\n#include <" + header + ">\n#else\n${0}#endif\n"
}

var (
	calledFunction = regexp.MustCompile(`(\w+)\(`)
	// removedType matches those that have a stand-in header of their name.
	removedType = regexp.MustCompile(`\b(?:struct (sigvec)|union (semun))\b`)
	unsizedLine = regexp.MustCompile(unsizedVariable.String() + `\n.*`)
)

func glibcRemovals(b *failedBuild) []*draft {
	d := b.draft("Replace what glibc has removed").because("Current releases of glibc no longer have it.")
	// Of a variable without a size, only the quoted line names the type.
	evidence := b.errors + "\n" + strings.Join(unsizedLine.FindAllString(b.Output, 100), "\n")
	for _, removed := range captures(removedType, evidence) {
		d.shim(removed + ".h")
		for _, name := range b.grep(tree.IsC, removed) {
			d.include(name, removed+".h", 0)
		}
	}
	for _, removal := range removals {
		if !strings.Contains(evidence, removal.name) {
			continue
		}
		for _, name := range b.grep(tree.IsC, removal.name) {
			if !removal.pattern.MatchString(d.read(name)) {
				continue
			}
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
