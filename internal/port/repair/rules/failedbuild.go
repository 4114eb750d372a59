package rules

import (
	"context"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/portyard/portyard/internal/base/tree"
	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/internal/port/diagnose"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/protocol"
)

// failedBuild is a Case with the look-ups that rules use. After an error of the sandbox or the index,
// look-ups find nothing and Proposals returns that error, so rules need no error handling.
type failedBuild struct {
	Case
	ctx  context.Context
	tree *tree.Tree
	// errors holds the failure's message and the output's other errors, without warnings or commands.
	errors string
	err    error
	// features caches claimedFeatures.
	features cpuFeatures
	// named caches namedPackages.
	named map[string]bool
}

// hasError reports whether an error matches.
func (b *failedBuild) hasError(pattern *regexp.Regexp) bool { return pattern.MatchString(b.errors) }

// captures returns the distinct texts of the pattern's groups in text.
func captures(pattern *regexp.Regexp, text string) []string {
	var found []string
	for _, match := range pattern.FindAllStringSubmatch(text, 500) {
		for _, group := range match[1:] {
			if group != "" {
				found = addNew(found, group)
			}
		}
	}
	return found
}

func addNew[T comparable](items []T, more ...T) []T {
	for _, item := range more {
		if !slices.Contains(items, item) {
			items = append(items, item)
		}
	}
	return items
}

func anyOf(patterns ...string) *regexp.Regexp {
	return regexp.MustCompile("(?m)" + strings.Join(patterns, "|"))
}

func (b *failedBuild) system() *buildsys.System { return buildsys.Of(b.Recipe) }

// inDir is the path from the source root of a file in the recipe's folder.
func (b *failedBuild) inDir(name string) string { return path.Join(b.Recipe.Dir, name) }

// try runs a script on a copy of the source. A fault of the infrastructure becomes b.err.
func (b *failedBuild) try(recipe protocol.Recipe, script string) (Scratch, bool) {
	if b.err != nil {
		return Scratch{}, false
	}
	scratch, err := b.Try(b.ctx, recipe, script)
	if err == nil && scratch.Code != 0 {
		if failure := diagnose.Step(scratch.Output, sandbox.Exit{Code: scratch.Code}); failure.Cause.Blame() == protocol.BlameInfrastructure {
			err = protocol.Errorf(failure.Cause, "%s", failure.Message)
		}
	}
	b.err = err
	return scratch, err == nil && scratch.Code == 0
}

// site is a compiler's error in a file of the source.
type site struct {
	file    string
	line    int
	message string
}

var located = regexp.MustCompile(`(?m)^(\S+?):(\d+)(?::\d+)?: (.*)$`)

// sites returns the errors that match and stand in the source.
func (b *failedBuild) sites(pattern *regexp.Regexp) []site {
	var found []site
	for _, match := range located.FindAllStringSubmatch(b.errors, -1) {
		if pattern.MatchString(match[3]) {
			found = addNew(found, b.siteAt(match[1], match[2], match[3])...)
		}
	}
	return found
}

func filesOf(sites []site) (files []string) {
	for _, s := range sites {
		files = addNew(files, s.file)
	}
	return files
}

// siteAt returns no site for a file outside the source.
func (b *failedBuild) siteAt(cited, line, message string) []site {
	number, err := strconv.Atoi(line)
	if file := b.locate(cited); file != "" && err == nil {
		return []site{{file, number, message}}
	}
	return nil
}

// lineOf returns the source's line at a site, or nothing if the file has none.
func (b *failedBuild) lineOf(s site) string {
	if lines := strings.Split(b.tree.Read(s.file), "\n"); s.line >= 1 && s.line <= len(lines) {
		return lines[s.line-1]
	}
	return ""
}

var enteredFolder = regexp.MustCompile(`Entering directory ['\x60](\S+)'`)

// belowRoot returns the part of a path in the sandbox that follows the source root.
func (b *failedBuild) belowRoot(name string) (string, bool) {
	_, below, ok := strings.Cut(name, "/repos/"+b.Name+"/")
	return below, ok
}

// locate finds the source file that a tool cited, from whatever folder it ran in.
func (b *failedBuild) locate(cited string) string {
	fromRoot := func(name string) (string, bool) {
		rest, ok := b.belowRoot(path.Clean(name))
		return rest, ok && b.tree.Has(rest)
	}
	if path.IsAbs(cited) {
		if name, ok := fromRoot(cited); ok {
			return name
		}
		return ""
	}
	before, _, _ := strings.Cut(b.Output, cited+":")
	for _, folder := range slices.Backward(enteredFolder.FindAllStringSubmatch(before, -1)) {
		if name, ok := fromRoot(path.Join(folder[1], cited)); ok {
			return name
		}
	}
	if b.tree.Has(b.inDir(cited)) {
		return b.inDir(cited)
	}
	tail := path.Clean("/" + cited)
	for _, name := range b.tree.Files() {
		if strings.HasSuffix("/"+name, tail) {
			return name
		}
	}
	return ""
}

var failedFolder = regexp.MustCompile(`\*\*\* .*\n(?:.*\n){0,3}?.*Leaving directory ['\x60](\S+)'`)

// failedIn returns the folder that make left after its first error, if it names one.
func (b *failedBuild) failedIn() string {
	if match := failedFolder.FindStringSubmatch(b.Output); match != nil {
		return match[1]
	}
	return ""
}

// failedSourceFolder is failedIn as a path from the source root, if it lies below that.
func (b *failedBuild) failedSourceFolder() string {
	if dir := b.failedIn(); dir != "" {
		return b.locate(dir)
	}
	return ""
}

// ConfigureLog returns what autoconf logged of its checks in a tree that a build has left. Of
// nested scripts, it takes the one that failed.
func ConfigureLog(dir string, recipe protocol.Recipe) string {
	const keep = 512 << 10
	if dir == "" {
		return ""
	}
	built, log := tree.New(dir), ""
	for _, name := range append([]string{path.Join(recipe.Dir, "config.log")}, built.Named("config.log")...) {
		checks, _, _ := strings.Cut(built.Read(name), "## Cache variables. ##")
		if log == "" || strings.Contains(log, "creating ./config.status") && !strings.Contains(checks, "creating ./config.status") {
			log = checks
		}
	}
	return diagnose.Clean(log[max(len(log)-keep, 0):])
}

// LastProbe returns the part of such a log from its last check on.
func LastProbe(log string) string { return log[max(strings.LastIndex(log, ": checking "), 0):] }

// grep lists the source's files of a kind that hold the text.
func (b *failedBuild) grep(isKind func(name string) bool, text string) []string {
	var names []string
	for _, name := range b.tree.Files() {
		if isKind(name) && strings.Contains(b.tree.Read(name), text) {
			names = append(names, name)
		}
	}
	return names
}

// patched counts the recipe's patches whose title starts so.
func (b *failedBuild) patched(title string) int {
	count := 0
	for _, patch := range b.Recipe.Patches {
		if strings.HasPrefix(patch.Title, title) {
			count++
		}
	}
	return count
}

func first[T any](items []T, most int) []T { return items[:min(len(items), most)] }
