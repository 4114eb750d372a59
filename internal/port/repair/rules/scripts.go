package rules

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/shellword"
	"github.com/portyard/portyard/internal/base/tree"
	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/protocol"
)

var staleObject = anyOf(`file in wrong format`, `Relocations in generic ELF`, `skipping incompatible`, `[Ee]xec format error`, `file format not recognized`)

// shippedBinaries removes what a build on the author's machine left, which make takes as current.
func shippedBinaries(b *failedBuild) []*draft {
	causes := []protocol.Cause{protocol.CauseForeignProgram, protocol.CauseWrongArch, protocol.CauseNoOutput}
	if !slices.Contains(causes, b.Failure.Cause) && !staleObject.MatchString(b.Output) {
		return nil
	}
	var words []string
	for _, name := range b.tree.Files() {
		magic, _ := b.tree.Head(name, 7)
		compiled := strings.HasPrefix(magic, "\x7fELF") || strings.HasPrefix(magic, "\xcf\xfa\xed\xfe") || magic == "!<arch>"
		if compiled && !strings.Contains(strings.ToLower(path.Dir(name)), "test") {
			words = append(words, shellword.Quote("./"+name))
		}
	}
	if len(words) == 0 {
		return nil
	}
	return b.draft("Remove the compiled files that came with the source").prepareFirst(`cd "$SRC" && rm -f ` + strings.Join(first(words, 2000), " ")).only()
}

var deniedScript = regexp.MustCompile(`([\w./+-]+): Permission denied`)

func scriptMode(b *failedBuild) []*draft {
	if !b.hasError(deniedScript) {
		return nil
	}
	var words []string
	cited := captures(deniedScript, b.errors)
	for _, name := range b.tree.Files() {
		start, _ := b.tree.Head(name, 2)
		isCited := slices.ContainsFunc(cited, func(script string) bool { return path.Base(script) == path.Base(name) })
		if info := b.tree.Stat(name); info != nil && info.Mode()&0o100 == 0 && (start == "#!" || isCited && start != "\x7fE") {
			words = append(words, shellword.Quote("./"+name))
		}
	}
	if len(words) == 0 {
		return nil
	}
	return b.draft("Make the source's scripts executable").prepareFirst(`cd "$SRC" && chmod +x ` + strings.Join(first(words, 500), " ")).only()
}

var unrunnableScript = anyOf(`: (?:not found|No such file or directory)$`, `bad interpreter`, `required file not found`, `\\r'`)

func lineEndings(b *failedBuild) []*draft {
	if !b.hasError(unrunnableScript) {
		return nil
	}
	var words []string
	for _, name := range b.tree.Files() {
		if !strings.Contains(b.Failure.Message, path.Base(name)) && !strings.HasSuffix(name, ".sh") {
			continue
		}
		start, _ := b.tree.Head(name, 200)
		if line, _, _ := strings.Cut(start, "\n"); strings.HasPrefix(line, "#!") && strings.HasSuffix(line, "\r") {
			words = append(words, shellword.Quote("./"+name))
		}
	}
	if len(words) == 0 {
		return nil
	}
	return b.draft("Give scripts Unix line endings").prepareFirst(`cd "$SRC" && sed -i 's/\r$//' ` + strings.Join(words, " ")).only()
}

var bashism = anyOf(`Syntax error: (?:"\(" unexpected|redirection unexpected|Bad for loop)`, `Bad substitution`,
	`(?:\[\[|source|pushd|function|let|declare): not found`, `Illegal option -o pipefail`,
	// make meets the -e that dash's echo has written.
	`\*\*\* empty variable name`)

func needsBash(b *failedBuild) []*draft {
	if !bashism.MatchString(b.Output) {
		return nil
	}
	d := b.draft("Run the build's scripts with bash").makeWith("SHELL=/bin/bash").setEnv("CONFIG_SHELL", "/bin/bash").guess()
	if script := ownScript.FindString(b.Failure.Command); script != "" {
		d.replaceInSteps(b.Failure.Command, strings.TrimSuffix(b.Failure.Command, script)+"bash "+script)
	}
	return d.only()
}

var (
	ownScript      = regexp.MustCompile(`\./[\w.-]+$`)
	absentDiet     = regexp.MustCompile(`\bdiet: (?:No such file|(?:command )?not found)`)
	absentCompiler = anyOf(`(?:^|[ /])((?:[\w-]+-)?(?:gcc|g\+\+|clang|clang\+\+|icc|icpc)(?:-?[\d.]+)?): (?:No such file|(?:[Cc]ommand )?not found)`,
		`The (CMAKE_C(?:XX)?_COMPILER):[\s\S]{0,200}is not a full path`)
)

// compilerName is for a build that names a compiler of its author's machine.
func compilerName(b *failedBuild) []*draft {
	if b.hasError(absentDiet) {
		return b.draft("Use the system's C library in place of dietlibc").makeWith("DIET=").guess().only()
	}
	names := captures(absentCompiler, b.Output)
	if len(names) == 0 {
		return nil
	}
	d := b.draft("Use the system's compiler in place of %s", names[0]).guess()
	switch {
	case b.system() == buildsys.CMake:
		d.configureWith("-DCMAKE_C_COMPILER=gcc", "-DCMAKE_CXX_COMPILER=g++").prepareFirst("find . -name CMakeCache.txt -delete")
	case strings.Contains(names[0], "++") && len(b.grep(tree.IsMakefile, "CXX")) == 0:
		d.makeWith("CC=g++")
	default:
		d.makeWith("CC=gcc", "CXX=g++")
	}
	if !strings.Contains(names[0], "clang") {
		return d.only()
	}
	clang := b.draft("Add the clang toolchain")
	clang.Recipe.Toolchains = addNew(clang.Recipe.Toolchains, protocol.ToolchainClang)
	return []*draft{d, clang}
}

var lacksPerlFile = regexp.MustCompile(`Can't locate ([\w./-]+) in @INC`)

// perlPath is for a script that loads a file from its working folder, as Perl did before 5.26.
func perlPath(b *failedBuild) []*draft {
	if !slices.ContainsFunc(captures(lacksPerlFile, b.errors), b.ships) {
		return nil
	}
	return b.draft("Let Perl load files from the working folder").setEnv("PERL_USE_UNSAFE_INC", "1").only()
}
