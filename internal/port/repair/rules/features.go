package rules

import (
	"cmp"
	"context"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/tree"
	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/protocol"
)

// byName is the kind of a need that may be a library, a module or a package.
const byName = "name"

// searches are the ways in which configure tools report on a library. Each has a group for its
// name, and the line shows whether it was found.
var searches = []struct {
	kind    string
	pattern *regexp.Regexp
}{
	{buildsys.KindLibrary, anyOf(`^[Cc]hecking for \w+ in -l([\w.+-]*[\w+]) ?\.\.\..*`, `^-- Looking for \w+ in ([\w.+-]+) - .*`, `^Library ([\w.+-]+) found: .*`)},
	{buildsys.KindHeader, anyOf(`^[Cc]hecking (?:for )?([\w./+-]+\.h)(?: usability)? ?\.\.\..*`, `^-- Looking for (?:include file )?([\w./+-]+\.h) - .*`,
		`^Has header "([\w./+-]+)" : .*`)},
	{buildsys.KindPkgConfig, anyOf(`^(?:Run-time d|D)ependency ([\w.+-]+) (?:from subproject \S+ )?found: .*`, `^(?:-- +)?No package '([\w.+-]+)' found`,
		`^(?:-- +)?Package '([\w.+-]+)',.* not found`, `^[Cc]hecking for ([\w.+-]+) *[>=]+ *[\d.]+\b.*\.\.\..*`)},
	{byName, anyOf(`^-- +(?:Could NOT find|Found) ([\w.+-]*[\w+]).*`, `^[Cc]hecking for ([\w+-]+(?:\.\d+)*) ?\.\.\..*`)},
	// CMake's cache shows the searches that were asked to be quiet.
	{byName, anyOf(`^([A-Za-z0-9]+)_(?:DIR|LIBRARY|LIBRARY_RELEASE):\w+=.*`)},
}

var (
	// A line with none of searchClues is skipped, which keeps a long log fast.
	searchClues = []string{"hecking ", "-- ", "found", "Has header", "PATH="}
	notFound    = regexp.MustCompile(`(?i)(?:\.\.\.|:| -) ?(?:\(cached\) )?(?:no|not found)\b|NOT find|No package|not found$|-NOTFOUND$`)
	// featureHeaders are sought by their header alone, and stand for a feature though they are not essential.
	featureHeaders = strings.Fields("acl cap selinux readline magic seccomp")
)

// lostFeature is a library that the build looked for, and went on without.
type lostFeature struct {
	name string
	// pkg is the package that would supply it, unless there is none or it is installed.
	pkg string
}

// lostMark is in each concession that LostFeatures writes.
const lostMark = ", which the build looked for and did not find"

// LostFeatures returns the concessions of a recipe that has passed, with one for each optional library
// that its build did not find. The case's Output is what all steps printed.
func LostFeatures(ctx context.Context, c Case) []string {
	const most = 12
	concessions := slices.DeleteFunc(slices.Clone(c.Recipe.Concessions), func(text string) bool { return strings.Contains(text, lostMark) })
	for _, lost := range first(newFailedBuild(ctx, c).lostFeatures(), most) {
		text := "built without " + lost.name + lostMark
		if lost.pkg != "" {
			text += " (it is in " + lost.pkg + ")"
		}
		concessions = append(concessions, text)
	}
	return concessions
}

// CMakeCache returns what CMake noted of its searches in a tree that a build has left.
func CMakeCache(dir string, recipe protocol.Recipe) string {
	return tree.New(dir).Read(path.Join(recipe.Dir, buildsys.OutDir, "CMakeCache.txt"))
}

func (b *failedBuild) lostFeatures() []lostFeature {
	var missed []need
	found := map[string]bool{}
	for line := range strings.Lines(b.Output + "\n" + b.Log) {
		line = strings.TrimSpace(line)
		// A path answers the search for a program, which may share its name with a library.
		if strings.Contains(line, "... /usr/bin/") || !slices.ContainsFunc(searchClues, func(clue string) bool { return strings.Contains(line, clue) }) {
			continue
		}
		for _, search := range searches {
			names := captures(search.pattern, line)
			if len(names) == 0 {
				continue
			}
			if notFound.MatchString(line) {
				missed = addNew(missed, need{search.kind, names[0]})
			} else {
				found[familyOf(names[0])] = true
			}
			break
		}
	}
	var lost []lostFeature
	for _, n := range missed {
		if found[familyOf(n.name)] {
			continue
		}
		if feature, ok := b.featureOf(n); ok && (feature.pkg == "" || !found[familyOf(feature.pkg)]) {
			lost, found[familyOf(n.name)], found[familyOf(cmp.Or(feature.pkg, n.name))] = append(lost, feature), true, true
		}
	}
	return lost
}

// featureOf tells a library from a probe for a function, a tool or another system.
func (b *failedBuild) featureOf(n need) (feature lostFeature, ok bool) {
	key := libraryKey(n.name)
	known := isEssential(n.name) || slices.Contains(featureHeaders, key)
	conceded := slices.ContainsFunc(b.Recipe.Concessions, func(text string) bool {
		pkg, takenBack := strings.CutSuffix(strings.TrimPrefix(text, "built without "), takenBackMark)
		return takenBack && libraryKey(pkg) == key
	})
	if conceded || key == "" || routineLibrary.MatchString(n.name) || needless.MatchString(n.name) || n.kind == buildsys.KindHeader && !known {
		return feature, false
	}
	d := protocol.Dependency{Kind: n.kind, Name: n.name}
	if n.kind == byName {
		// Autoconf may print a variable's name, or that of any function or program.
		at := slices.IndexFunc(b.Survey.Dependencies, func(d protocol.Dependency) bool { return libraryKey(d.Name) == key && !isRoutine(d) })
		if d.Kind = buildsys.KindCMake; at >= 0 {
			d = b.Survey.Dependencies[at]
		} else if !known && !b.system().Generator {
			return feature, false
		}
	}
	providers := slices.DeleteFunc(b.declaredProviders(d), func(p provider) bool {
		return !strings.HasSuffix(p.Package, "-dev") || needless.MatchString(p.Package)
	})
	feature.name = n.name
	if n.kind == buildsys.KindLibrary {
		feature.name = "lib" + n.name
	}
	if len(providers) == 0 {
		return feature, known || d.Kind == buildsys.KindPkgConfig
	}
	present := b.present()
	if slices.ContainsFunc(providers, func(p provider) bool { _, has := present[p.Package]; return has }) {
		return feature, n.kind != byName
	}
	feature.pkg = providers[0].Package
	return feature, true
}

// essentialLibraries installs those that a build which passed went without.
func essentialLibraries(b *failedBuild) []*draft {
	var wanted []pick
	for _, lost := range b.lostFeatures() {
		if lost.pkg != "" && isEssential(lost.name) {
			wanted = append(wanted, pick{lost.pkg, protocol.Dependency{Name: lost.name, Optional: true}})
		}
	}
	var packages, names []string
	for _, p := range b.affordable(nil, wanted) {
		packages, names = append(packages, p.pkg), append(names, p.Name)
	}
	if b.err != nil || len(packages) == 0 {
		b.err = b.ctx.Err()
		return nil
	}
	b.Failure = protocol.Failure{Cause: protocol.CauseMissingDep, Message: "the build went on without " + strings.Join(names, ", ")}
	return b.draft("Install %s, which the build can use", strings.Join(packages, ", ")).install(packages...).only()
}
