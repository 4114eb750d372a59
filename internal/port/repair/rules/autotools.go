package rules

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/shellword"
	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/protocol"
)

const refreshConfigGuess = `for name in config.guess config.sub; do
  find "$SRC" -name $name -exec install -m 755 "$(automake --print-libdir)/$name" {} \;
done`

var unknownHost = anyOf(`unable to guess system type`, `Invalid configuration .riscv64`, `cannot run .*config\.sub`)

func configGuess(b *failedBuild) []*draft {
	if b.Failure.Cause != protocol.CauseConfigGuess && !unknownHost.MatchString(b.Output) {
		return nil
	}
	if folders := captures(absentConfigSub, b.Output); len(folders) > 0 && len(b.tree.Named("config.sub")) == 0 {
		return b.draft("Supply config.guess and config.sub").
			prepareFirst(`install -m 755 "$(automake --print-libdir)"/config.guess "$(automake --print-libdir)"/config.sub ` + shellword.Quote("./"+folders[0])).only()
	}
	return b.draft("Refresh config.guess and config.sub").prepareFirst(refreshConfigGuess).only()
}

var absentConfigSub = regexp.MustCompile(`cannot run \S+ ([\w./-]+)/config\.sub`)

func anticipateConfigGuess(b *failedBuild) []*draft {
	if !b.system().ConfigureScript || slices.ContainsFunc(b.Recipe.Steps, isAutoreconf) {
		return nil
	}
	for _, name := range b.tree.Named("config.guess", "config.sub") {
		if !strings.Contains(b.tree.Read(name), "riscv") {
			b.Failure = protocol.Failure{Cause: protocol.CauseConfigGuess, Message: name + " is older than riscv64"}
			return configGuess(b)
		}
	}
	return nil
}

const runAutoreconf = "autoreconf -fi"

func isAutoreconf(step protocol.Step) bool { return strings.Contains(step.Command, runAutoreconf) }

var rerunsAutotools = anyOf(`['\x60](?:aclocal|automake|autoconf|autoheader)[\d.-]*' is (?:missing|needed|probably too old)`,
	`\b(?:aclocal|automake)-[\d.]+: (?:command )?not found`, `version mismatch\.\s+This is Automake`,
	`\*\*\* \[.*(?:aclocal\.m4|Makefile\.in|configure|config\.h\.in)\] Error`)

// autotoolsTimestamps is for generated files that only look older than their sources.
func autotoolsTimestamps(b *failedBuild) []*draft {
	if b.Failure.Phase != protocol.PhaseBuild || !rerunsAutotools.MatchString(b.Output) {
		return nil
	}
	return b.draft("Mark the shipped autotools output as current").guess().prepare(
		`find . \( -name aclocal.m4 -o -name configure -o -name Makefile.in ` +
			`-o -name '*.h.in' -o -name '*.hin' -o -name 'stamp-h*.in' \) -exec touch -d "@$(date +%s)" {} +`).only()
}

var staleOutput = anyOf(`libtool: (?:Version mismatch|.*unable to infer tagged)`, `libtool: line \d+: .*not found`, `libtool: No such file`,
	`X--tag=CC`, `ltconfig`, `ltmain\.sh`, `No rule to make target '(?:\S*/)?(?:Makefile\.in|aclocal\.m4|\S+\.m4)'`,
	`config\.status: error: cannot find input`, `/(?:depcomp|missing|install-sh|compile): No such file`)

func autoreconf(b *failedBuild) []*draft {
	hasSource := b.tree.Has(b.inDir("configure.ac")) || b.tree.Has(b.inDir("configure.in"))
	stale := b.Failure.Cause == protocol.CauseAutotools || b.Failure.Phase == protocol.PhasePrepare ||
		b.hasError(staleOutput) || rerunsAutotools.MatchString(b.Output)
	if !hasSource || !stale || slices.ContainsFunc(b.Recipe.Steps, isAutoreconf) {
		return nil
	}
	d := b.draft("Generate the autotools output afresh").guess()
	if b.Failure.Phase == protocol.PhasePrepare {
		d.Recipe.Steps = slices.DeleteFunc(d.Recipe.Steps, func(step protocol.Step) bool { return step.Command == b.Failure.Command })
	}
	return d.prepare(runAutoreconf).only()
}

var (
	requiredFile = regexp.MustCompile(`required file '(?:\./)?([\w./-]+)' not found`)
	gnuText      = regexp.MustCompile(`^(?:NEWS|README|AUTHORS|ChangeLog|THANKS|ABOUT-NLS)$`)
	macroFolder  = regexp.MustCompile(`couldn't open directory '([\w./-]+)'`)
	helperTools  = map[string]string{"gtk-doc.make": "gtkdocize --copy", "po/Makefile.in.in": "intltoolize --force --copy"}
)

// automakeFiles supplies the files and folders that automake insists on and a repository leaves out.
func automakeFiles(b *failedBuild) []*draft {
	d := b.draft("Supply the files that automake requires")
	for _, name := range captures(requiredFile, b.errors) {
		switch {
		case gnuText.MatchString(name):
			d.prepareFirst("touch " + name)
		case path.Base(name) == "config.rpath":
			d.prepareFirst("install -D /usr/share/gettext/config.rpath " + shellword.Quote(name))
		case path.Base(name) == "ltmain.sh":
			d.prepareFirst("libtoolize --copy --force")
		}
	}
	for _, folder := range captures(macroFolder, b.errors) {
		d.prepareFirst("mkdir -p " + shellword.Quote("./"+folder))
	}
	if strings.Contains(b.Failure.Message, "No rule to make target 'Makevars'") && b.failedSourceFolder() != "" {
		d.prepareFirst(`cd "$SRC"/` + shellword.Quote(b.failedSourceFolder()) + ` && cp -n /usr/share/gettext/po/* . && cp Makevars.template Makevars`)
		d.setEnv("SED", "sed") // an older Makefile.in.in does not define it for the newer rules
	}
	for file, command := range helperTools {
		if strings.Contains(b.Failure.Message, file) && b.Failure.Phase != protocol.PhaseBuild {
			d.prepareFirst(command)
		}
	}
	return d.only()
}

var (
	strictAutomake = regexp.MustCompile(`(?m)^((?:AM_INIT_AUTOMAKE|AUTOMAKE_OPTIONS).*?) ?(?:-Werror|\S*ansi2knr)`)
	removedMacro   = regexp.MustCompile(`(?m)^[ \t]*AM_C_PROTOTYPES\b.*\n`)
)

func automakeStrictness(b *failedBuild) []*draft {
	if !strings.Contains(b.Output, "warnings are treated as errors") && !strings.Contains(b.errors, "de-ANSI-fication") {
		return nil
	}
	d := b.draft("Let a newer automake accept the project").because("Automake has gained warnings, and lost its support for pre-ANSI C.")
	for _, name := range b.tree.Named("configure.ac", "configure.in", "Makefile.am") {
		d.edit(name, func(text string) string {
			return removedMacro.ReplaceAllString(strictAutomake.ReplaceAllString(text, "$1"), "")
		})
	}
	return d.only()
}

var gettextTrouble = anyOf(`gettext infrastructure mismatch`, `autopoint: \*\*\*`, `autopoint.* (?:failed|not found)`,
	`macro: AM_(?:GNU_GETTEXT|ICONV)`, `po/Makefile\.in\.in`)

// gettextMacros puts the installed gettext's files in place of a mixed or missing set.
var gettextMacros = onError(gettextTrouble, func(b *failedBuild) *draft {
	return b.draft("Use the installed gettext's macros").setEnv("AUTOPOINT", "true").setEnv("ACLOCAL_PATH", "/usr/share/gettext/m4").guess().prepareFirst(
		`for name in gettext iconv nls po progtest; do find . -name $name.m4 -delete; done
if [ -d po ]; then cp /usr/share/gettext/po/Makefile.in.in /usr/share/gettext/po/remove-potcdat* po/; fi`).prepare(runAutoreconf)
})

// configTemplate is for a project that writes its config.h.in by hand, and so describes nothing to autoheader.
func configTemplate(b *failedBuild) []*draft {
	isTemplate := func(name string) bool { return strings.HasSuffix(name, ".h.in") }
	if !strings.Contains(b.Output, "autoheader: warning: missing template") || !slices.ContainsFunc(b.tree.Files(), isTemplate) {
		return nil
	}
	return b.draft("Keep the source's own template of config.h").setEnv("AUTOHEADER", "true").only()
}

// topBuildDir is for a hand-written Makefile.in that uses top_builddir without setting it.
var topBuildDir = onError(anyOf(`(?:^|[ '])/(?:libtool|config\.status|config\.h)'?(?::|,)`), func(b *failedBuild) *draft {
	return b.draft("Define top_builddir").setEnv("top_builddir", path.Join("$SRC", b.Recipe.Dir))
})

var definedType = regexp.MustCompile(`(?m)error: (?:two or more data types|duplicate '|both '|conflicting types|redeclaration of C\+\+ built-in).*\n *\d+ \| #\s*define (\w+_t) `)

// configureTypes is for a configure that seeks a type in too few headers, and so defines it over the C library's.
func configureTypes(b *failedBuild) []*draft {
	types := captures(definedType, b.Output)
	d := b.draft("Tell configure that the system has %s", strings.Join(types, ", ")).guess()
	for _, name := range types {
		if variable := "ac_cv_type_" + name; strings.Contains(b.tree.Read(b.inDir("configure"))+b.Log, name) {
			d.setEnv(variable, "yes")
		}
	}
	return d.only()
}

// retiredMacros are what the macros of libraries that are gone would do without them.
var retiredMacros = map[string]string{"AM_GCONF_SOURCE_2": "AM_CONDITIONAL([GCONF_SCHEMAS_INSTALL], [false])"}

var undefinedMacro = regexp.MustCompile(`(?:possibly undefined|undefined or overquoted) macro: (AM_\w+)`)

// absentMacro defines a library's macro, which no package has, as a search that finds nothing.
func absentMacro(b *failedBuild) []*draft {
	macros := slices.DeleteFunc(captures(undefinedMacro, b.errors), func(macro string) bool {
		return !strings.HasPrefix(macro, "AM_PATH_") && retiredMacros[macro] == "" || len(b.providers(need{buildsys.KindMacro, macro})) > 0
	})
	if len(macros) == 0 {
		return nil
	}
	d := b.draft("Do without the macros %s", strings.Join(macros, ", ")).because("No package has them any longer.").guess()
	file := b.inDir("acinclude.m4")
	return d.write(file, macroStandIns(macros)+d.read(file)).concede("built without the libraries of %s", strings.Join(macros, ", ")).only()
}

func macroStandIns(macros []string) (text string) {
	for _, macro := range macros {
		library := strings.ToLower(strings.TrimPrefix(macro, "AM_PATH_"))
		// The third argument of AM_PATH_X is what to do without the library.
		body := cmp.Or(retiredMacros[macro], "m4_default([$3], [AC_MSG_ERROR(["+library+" is not found])])")
		text += "AC_DEFUN([" + macro + "], [" + body + "])\n"
	}
	return text
}

var refusesSourceFolder = regexp.MustCompile(`(?i)(?:build|object) dir\w* must (?:be different|not be|differ)|` +
	`(?:not|n't) (?:be )?(?:build|built|configure\w*|run)\b.* (?:in|from|inside) the source (?:dir|tree)|(?:separate|out.of.(?:tree|source)) build`)

// buildFolder is for a configure that refuses to run in the source folder.
var buildFolder = onError(refusesSourceFolder, func(b *failedBuild) *draft {
	d := b.draft("Build in a folder of its own")
	if !b.system().ConfigureScript || b.Failure.Phase != protocol.PhaseConfigure || strings.Contains(b.Failure.Command, buildsys.OutDir) {
		return d
	}
	enter := "cd " + buildsys.OutDir + " && "
	for i, step := range d.Recipe.Steps {
		switch step.Phase {
		case protocol.PhasePrepare:
		case protocol.PhaseConfigure:
			d.Recipe.Steps[i].Command = strings.Replace(step.Command, "./configure", "mkdir -p "+buildsys.OutDir+" && "+enter+"../configure", 1)
		default:
			d.Recipe.Steps[i].Command = enter + step.Command
		}
	}
	d.Retarget = true
	return d
})
