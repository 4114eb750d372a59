package buildsys

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/shellword"
	"github.com/portyard/portyard/protocol"
)

// Loose is a few C or C++ files with no build file. Each file with a main function makes a program, with all files that have none.
var Loose = &System{
	Name:       "sources",
	Language:   LanguageC,
	Sources:    cSources,
	Files:      []string{"*.c"},
	Detect:     isLoose,
	Plan:       loosePlan,
	LastResort: true,
}

const maxLooseFiles = 40

var (
	mainFunction  = regexp.MustCompile(`(?m)^[ \t]*(?:(?:__attribute__\(\(\w+\)\)|int|void)\s+)*main\s*\([^;{)]*\)\s*(?:[^;\s]|$)`)
	includedFile  = regexp.MustCompile(`(?m)^\s*#\s*include\s*"([^"]+)"`)
	systemsOwn    = regexp.MustCompile(`(?i)(?:^|[_.-])(?:win(?:32|64|dows)|w32|msdos|dos|os2|mac(?:os)?|osx|darwin|amiga|vms)[_.-]`)
	compileAdvice = regexp.MustCompile(`(?m)\b(?:g?cc|clang|[gc]\+\+|clang\+\+) .*`)
	advisedFlag   = regexp.MustCompile(`^(?:-l[\w+]+|-D\w+(?:=\w+)?|-std=[\w+]+|-pthread|-fopenmp)$`)
	versionSuffix = regexp.MustCompile(`[_-]?v?\d+(?:\.\d+)+\w*$`)
	programName   = regexp.MustCompile(`^\w[\w.+-]*$`)
)

// isLoose holds if the folder has all the project's code, so that no helper passes for the project.
func isLoose(f Folder) bool {
	files := sourcesIn(f)
	mains, _ := looseParts(f)
	return len(files) <= maxLooseFiles && len(mains) > 0 && len(unknownSystems(f.Tree)) == 0 && f.census.isAllIn(f.Dir)
}

// sourcesIn lists the C and C++ files of a folder.
func sourcesIn(f Folder) (names []string) {
	for _, entry := range f.Tree.Entries(f.Dir) {
		if entry.Type().IsRegular() && slices.Contains(cSources, path.Ext(entry.Name())) {
			names = append(names, entry.Name())
		}
	}
	return names
}

// looseParts sorts a folder's sources into programs and what they share.
func looseParts(f Folder) (mains, shared []string) {
	files := sourcesIn(f)
	files = files[:min(len(files), maxLooseFiles)]
	var included []string
	for _, name := range files {
		included = append(included, firstGroups(includedFile, f.Read(name))...)
	}
	for _, name := range files {
		switch {
		case slices.Contains(included, name), systemsOwn.MatchString(name), isSideName(name, f.Project):
		case mainFunction.MatchString(f.Read(name)):
			mains = append(mains, name)
		default:
			shared = append(shared, name)
		}
	}
	return mains, shared
}

func loosePlan(f Folder) []protocol.Recipe {
	const bin = OutDir + "/bin"
	mains, shared := looseParts(f)
	steps := []protocol.Step{step(protocol.PhasePrepare, "mkdir -p "+bin)}
	for _, main := range mains {
		name, flags := advice(f, main)
		words := []string{"cc", "-O2", "-o", bin + "/" + name}
		files := append([]string{main}, shared...)
		mixed := slices.ContainsFunc(files, func(file string) bool { return path.Ext(file) != ".c" })
		if mixed {
			words[0] = "c++"
		}
		for _, file := range files {
			if mixed && path.Ext(file) == ".c" {
				words = append(words, "-xc", "./"+file, "-xnone")
			} else {
				words = append(words, "./"+file)
			}
		}
		words = append(append(words, flags...), "-lm")
		for i, word := range words {
			words[i] = shellword.Quote(word)
		}
		steps = append(steps, step(protocol.PhaseBuild, strings.Join(words, " ")))
	}
	return onePlan(append(steps, step(protocol.PhaseInstall, `install -Dt "$STAGE/usr/local/bin" `+bin+"/*"))...)
}

// advice returns a program's name and flags, from the first compiler command for it that the source or its documents show.
func advice(f Folder, main string) (name string, flags []string) {
	name = strings.TrimSuffix(main, path.Ext(main))
	if name == "main" || !programName.MatchString(name) || versionSuffix.ReplaceAllString(name, "") == f.Project {
		name = f.Project
	}
	for _, line := range compileAdvice.FindAllString(f.Read(main)+Instructions(f), -1) {
		words := strings.Fields(strings.ReplaceAll(line, "`", " "))
		if !slices.ContainsFunc(words, func(word string) bool { return path.Base(word) == main || path.Base(word) == "*"+path.Ext(main) }) {
			continue
		}
		if at := slices.Index(words, "-o") + 1; at > 0 && at < len(words) && programName.MatchString(words[at]) {
			name = strings.TrimSuffix(words[at], ".exe")
		}
		return name, slices.DeleteFunc(words, func(word string) bool { return !advisedFlag.MatchString(word) })
	}
	return name, nil
}
