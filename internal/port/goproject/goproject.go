// Package goproject reads how a Go project builds itself: its workspace, and the flags in its
// GoReleaser file or Makefile. It runs nothing, and leaves out what it cannot work out.
package goproject

import (
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
	"mvdan.cc/sh/v3/shell"

	"github.com/portyard/portyard/internal/base/tree"
)

// Workspace returns the modules below dir that its go.work uses, as folders relative to dir.
func Workspace(source *tree.Tree, dir string) []string {
	file, err := modfile.ParseWork("go.work", []byte(source.Read(path.Join(dir, "go.work"))), nil)
	if err != nil {
		return nil
	}
	var folders []string
	for _, use := range file.Use {
		if folder := path.Clean(use.Path); filepath.IsLocal(folder) && source.IsFile(path.Join(dir, folder, "go.mod")) {
			folders = append(folders, folder)
		}
	}
	return folders
}

// Build is how upstream builds one program.
type Build struct {
	// Main is the program's folder, relative to the module's, or AllPrograms.
	Main string
	// Name is the program's, without its system and machine, if upstream gives one.
	Name string
	Tags []string
	// stamps are the linker's -X settings, which may hold marks.
	stamps []string
}

// AllPrograms is the Main of a build of every package.
const AllPrograms = "..."

// Builds returns upstream's builds for Linux of the module in dir, one for each program.
func Builds(source *tree.Tree, dir string) []Build {
	builds := releaserBuilds(source, dir)
	if !slices.ContainsFunc(builds, Build.HasFlags) {
		builds = ReadMakefile(source, dir).builds()
	}
	var distinct []Build
	for _, build := range builds {
		if !slices.ContainsFunc(distinct, func(known Build) bool { return known.Main == build.Main }) {
			distinct = append(distinct, build)
		}
	}
	return distinct
}

// HasFlags reports whether the build differs from a plain one.
func (b Build) HasFlags() bool { return len(b.Tags)+len(b.stamps) > 0 }

// A mark stands in a text for a value that changes with the revision. A recipe outlives the revision,
// so its step works the value out.
const (
	markTag     = "⟦tag⟧"
	markVersion = "⟦version⟧"
	markCommit  = "⟦commit⟧"
	markShort   = "⟦short⟧"
	markDate    = "⟦date⟧"
	// Unknown stands for text that only running something would give.
	Unknown = "⟦unknown⟧"
)

var (
	mark = regexp.MustCompile(`⟦([a-z]+)(?::([\w./-]+))?(?::(\w+))?⟧`)
	// A tag for one machine is no tag for riscv64.
	machineTag    = regexp.MustCompile(`(?i)amd64|arm|x86|386|avx|sse|neon|darwin|windows|macos`)
	buildTag      = regexp.MustCompile(`^[\w.]+$`)
	plainStamp    = regexp.MustCompile(`^[\w./~-]+=[\w.,:/+@=~-]*$`)
	versionNumber = regexp.MustCompile(`=v?\d+\.\d`)
)

// markCommand returns the command that prints a mark's value. It fails in a source without git's history.
func markCommand(kind, file, variable string) string {
	const git = `git --git-dir="$SRC/.git" `
	return map[string]string{
		"tag":     git + "describe --tags",
		"version": git + "describe --tags | sed 's/^v//'",
		"commit":  git + "rev-parse HEAD",
		"short":   git + "rev-parse --short HEAD",
		"date":    git + "log -1 --format=%cI",
		"file":    "head -n 1 ./" + file + ` | tr -d '\r '`,
		"make":    "sed -nE 's/^(export +)?" + variable + `[[:space:]]*[:?]*=[[:space:]]*"?([[:alnum:].+-]+).*/\2/p' ./` + file + " | head -n 1",
	}[kind]
}

// LinkerFlags returns the lines of shell that work out the build's version stamps, and the flag that
// passes them. A stamp with no value is left out, so that the program keeps its own default.
func (b Build) LinkerFlags() (setup, flag string) {
	commands := map[string]string{}
	var words []string
	for _, stamp := range b.stamps {
		var needed []string
		word := "-X " + mark.ReplaceAllStringFunc(stamp, func(text string) string {
			parts := mark.FindStringSubmatch(text)
			name := strings.Trim(notInName.ReplaceAllString(strings.ToLower(text), "_"), "_")
			commands[name], needed = markCommand(parts[1], parts[2], parts[3]), append(needed, name)
			return "${" + name + "}"
		})
		for _, name := range needed {
			word = "${" + name + ":+" + word + "}"
		}
		words = append(words, word)
	}
	for _, name := range slices.Sorted(maps.Keys(commands)) {
		setup += name + "=$(exec 2>/dev/null; " + commands[name] + ") || " + name + "=\n"
	}
	if len(words) == 0 {
		return "", ""
	}
	return setup, ` -ldflags="` + strings.Join(words, " ") + `"`
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// readArguments takes the tags and stamps from arguments of go build, and returns the packages among them.
func (b *Build) readArguments(args []string) (packages []string) {
	for i := 0; i < len(args); i++ {
		name, value, joined := strings.Cut(strings.TrimLeft(args[i], "-"), "=")
		if !strings.HasPrefix(args[i], "-") {
			packages = append(packages, args[i])
			continue
		}
		if !joined && i+1 < len(args) && slices.Contains(flagsWithValue, name) {
			i++
			value = args[i]
		}
		switch name {
		case "o":
			b.Name = programName(value)
		case "tags":
			b.addTags(value)
		case "ldflags":
			b.addStamps(value)
		}
	}
	return packages
}

var (
	machineSuffix = regexp.MustCompile(`[-_.]*(?:⟦.*|[-_.]linux.*|$)`)
	plainName     = regexp.MustCompile(`^\w[\w.-]*\w$`)
)

// programName returns the name in an output path such as bin/tool-linux-amd64, or nothing.
func programName(output string) string {
	_, file := path.Split(output)
	return plainName.FindString(machineSuffix.ReplaceAllString(file, ""))
}

var flagsWithValue = strings.Fields("C o p tags ldflags gcflags asmflags mod modfile buildmode installsuffix pgo")

func (b *Build) addTags(list string) {
	for _, tag := range strings.Fields(strings.ReplaceAll(list, ",", " ")) {
		if buildTag.MatchString(tag) && !machineTag.MatchString(tag) && !slices.Contains(b.Tags, tag) {
			b.Tags = append(b.Tags, tag)
		}
	}
}

func (b *Build) addStamps(ldflags string) {
	words := fields(ldflags)
	for i, word := range words {
		stamp, joined := strings.CutPrefix(word, "-X=")
		if word == "-X" && i+1 < len(words) {
			stamp = words[i+1]
		} else if !joined {
			continue
		}
		// A version that is spelled out here would be stale in the next revision.
		name, _, _ := strings.Cut(stamp, "=")
		if plainStamp.MatchString(mark.ReplaceAllString(stamp, "")) && !strings.Contains(stamp, Unknown) &&
			!mark.MatchString(name) && !versionNumber.MatchString(stamp) && !strings.HasSuffix(stamp, "=") {
			b.stamps = append(b.stamps, stamp)
		}
	}
}

// fields splits words as a shell does, or returns nothing for what is more than words.
func fields(text string) []string {
	// Expanding braces could take any amount of memory.
	words, _ := shell.Fields(braces.ReplaceAllString(text, Unknown), func(string) string { return Unknown })
	return words
}

var braces = regexp.MustCompile(`\$?\{[^{}]*\}|[{}]`)

// mainFolder returns the folder of a package as go build takes it.
func mainFolder(operand string) string {
	if path.Ext(operand) == ".go" {
		return path.Dir(operand)
	}
	if path.Base(operand) == AllPrograms {
		return AllPrograms
	}
	return path.Clean(operand)
}
