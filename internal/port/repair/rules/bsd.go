package rules

import (
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/protocol"
)

// lacksBSD matches an error about what libbsd has and Linux's C libraries lack.
var lacksBSD = anyOf(
	`(?:undefined reference to|implicit declaration of function) ['\x60](?:strtonum|[gs]etprogname|setproctitle|fgetw?ln|fparseln|`+
		`[sg]etmode|strmode|strnstr|strn?(?:un)?visx?|(?:un)?vis|reallocf|recallocarray|freezero|v?(?:err|warn)c|readpassphrase|`+
		`heapsort|mergesort|s?radixsort|(?:de)?humanize_number|expand_number|fmtcheck|fpurge|funopen|flopen|pidfile_\w+|getpeereid|`+
		`getbsize|user_from_uid|group_from_gid|strto[iu]|[A-Z]+_FOREACH_SAFE|timespec(?:add|sub|cmp|clear))'`,
	`error: (?:sys/(?:tree|endian|bitstring)|vis|readpassphrase|libutil|bitstring|stringlist)\.h: No such file`)

// bsdMacroLine is the source line under a syntax error that a macro of BSD's sys/cdefs.h causes.
var bsdMacroLine = regexp.MustCompile(`error: .*\n +\d+ \| .*\b__(?:COPYRIGHT|RCSID|FBSDID|SCCSID|dead2|printflike)\b`)

// bsdLibrary lays libbsd's headers over the system's, so the source needs no patch.
func bsdLibrary(b *failedBuild) []*draft {
	if !b.hasError(lacksBSD) && !bsdMacroLine.MatchString(b.Output) {
		return nil
	}
	d := b.draft("Take BSD's functions from libbsd").install("libbsd-dev").flags("-DLIBBSD_OVERLAY").link("-lbsd")
	// Alpine, Debian and Debian's twin each keep the headers in another place.
	for _, folder := range []string{"bsd", "riscv64-linux-gnu/bsd", "x86_64-linux-gnu/bsd"} {
		d.flags("-isystem/usr/include/" + folder)
	}
	return d.guess().only()
}

var bsdMakeSyntax = anyOf(`\$[({]\.(?:TARGET|CURDIR|OBJDIR|ALLSRC|IMPSRC)\b`, `^\.\s*(?:include\s*[<"]|endif\b|endfor\b)`)

// bsdMake is for a makefile in BSD's dialect that the default plan did not see, such as one that configure writes.
func bsdMake(b *failedBuild) []*draft {
	isForBSD := func(name string) bool { return bsdMakeSyntax.MatchString(b.tree.Read(b.inDir(name))) }
	if b.Failure.Phase != protocol.PhaseBuild || b.tree.Has(b.inDir("GNUmakefile")) ||
		!slices.ContainsFunc([]string{"Makefile", "Makefile.in"}, isForBSD) {
		return nil
	}
	d, program, pkg := b.draft("Build with BSD's make"), "bmake", "bmake"
	if strings.Contains(b.tree.Read(b.inDir("Makefile")), "<mkc.") {
		d, program, pkg = b.draft("Build with mk-configure"), "mkcmake", "mk-configure"
	}
	for i, step := range d.Recipe.Steps {
		d.Recipe.Steps[i].Command = makeCall.ReplaceAllStringFunc(step.Command, func(call string) string { return strings.Replace(call, "make", program, 1) })
	}
	if !d.changed() {
		return nil
	}
	if program == "mkcmake" {
		d.prepare("mkc_compiler_settings") // it refuses a compiler that it has not measured
	}
	return d.install(pkg).guess().only()
}
