package buildsys

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/tree"
	"github.com/portyard/portyard/protocol"
)

// OutDir is where default plans build, below Recipe.Dir. Go's ./... skips the name.
const OutDir = "_build"

const (
	maxPlanDepth = 3
	maxBuildFile = 1 << 20
)

// Folder is a folder of a source tree that may be the top of a build.
type Folder struct {
	Tree *tree.Tree
	Dir  string
	// Project is the package's name. It and census are set only while planning.
	Project string
	census  census
}

// Has reports whether the folder holds a regular file with one of the names.
func (f Folder) Has(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return f.Tree.IsFile(path.Join(f.Dir, name)) })
}

// Read returns the first MiB of a file in the folder, or nothing.
func (f Folder) Read(name string) string {
	text, _ := f.Tree.Head(path.Join(f.Dir, name), maxBuildFile)
	return text
}

// Instructions returns the README and INSTALL files of the folder and of the tree.
func Instructions(f Folder) (text string) {
	for _, dir := range slices.Compact([]string{f.Dir, "."}) {
		for _, entry := range f.Tree.Entries(dir) {
			if upper := strings.ToUpper(entry.Name()); strings.HasPrefix(upper, "README") || strings.HasPrefix(upper, "INSTALL") {
				text += "\n" + f.Tree.Read(path.Join(dir, entry.Name()))
			}
		}
	}
	return text
}

func step(phase protocol.Phase, command string) protocol.Step {
	return protocol.Step{Phase: phase, Command: command}
}

func onePlan(steps ...protocol.Step) []protocol.Recipe { return []protocol.Recipe{{Steps: steps}} }

// Plan returns the best default plan for the tree.
func Plan(dir, name string) (protocol.Recipe, error) {
	if plans := Plans(dir, name); len(plans) > 0 {
		return plans[0], nil
	}
	return protocol.Recipe{}, noPlan(tree.New(dir), name)
}

// Plans returns a default plan for each build system in the tree, best first.
func Plans(dir, name string) []protocol.Recipe {
	source := tree.New(dir)
	census := takeCensus(source, name)
	folders := planFolders(source, name)
	var found []candidate
	for _, lastResort := range []bool{false, true} {
		for _, sub := range folders {
			folder := Folder{Tree: source, Dir: sub, Project: name, census: census}
			for _, system := range All {
				// A subfolder of the same build system is part of its parent's build.
				nested := slices.ContainsFunc(found, func(c candidate) bool {
					return c.BuildSystem == system.Name && (c.Dir == "" || strings.HasPrefix(sub, c.Dir+"/"))
				})
				if system.LastResort == lastResort && !nested && system.Detect(folder) {
					found = append(found, candidates(folder, system)...)
				}
			}
		}
		if len(found) > 0 {
			break
		}
	}
	slices.SortStableFunc(found, func(a, b candidate) int { return cmp.Compare(a.rank, b.rank) })
	var plans []protocol.Recipe
	for _, c := range found {
		plans = append(plans, c.Recipe)
	}
	return plans
}

// candidate is a plan, and how likely it is to build what the project is.
type candidate struct {
	protocol.Recipe
	rank int
}

// The ranks of plans. Within one, the shallower goes first.
const (
	inMainLanguage = iota
	yielding
	inOtherLanguage
)

func candidates(f Folder, system *System) (found []candidate) {
	if isContribution(f, system) {
		return nil
	}
	rank := rankOf(f, system)
	for _, plan := range system.Plan(f) {
		plan.Version, plan.BuildSystem, plan.Toolchains = protocol.Version, system.Name, append(plan.Toolchains, system.Toolchains...)
		if f.Dir != "." {
			plan.Dir = f.Dir
		}
		found = append(found, candidate{plan, rank})
	}
	return found
}

// rankOf puts plans in the main language first: a Go project's Makefile only wraps its build, and a C project's bindings are a side part.
func rankOf(f Folder, system *System) int {
	yields := system.Yields != nil && system.Yields(f)
	if system.Import != nil && !yields {
		return inMainLanguage
	}
	own := f.census.sources(system)
	// A module at the root counts tenfold, so that it wins over the C that it bundles, though not over a C program with a build of its own.
	if f.Dir == "." && !system.CompilesC() && own < f.census.most && (!hasCBuild(f) || !f.census.hasCProgram(f.Tree)) {
		own *= 10
	}
	// Likewise a C build at the root wins over the modules in its subfolders, which are its bindings.
	if f.Dir == "." && system.CompilesC() && hasCBuild(f) && (!f.Has("go.mod", "go.work", "Cargo.toml") || f.census.hasOwnCProgram(f.Tree, f.Project)) {
		own *= 4
	}
	switch {
	case f.Dir == "." && hasCBuild(f) && f.census.hasOwnCProgram(f.Tree, f.Project) && !system.CompilesC():
		return inOtherLanguage // it wraps the C program
	case own < f.census.most:
		return inOtherLanguage
	case yields:
		return yielding
	default:
		return inMainLanguage
	}
}

var (
	compilesInMake = regexp.MustCompile(`(?m)\$[({](?:CC|CXX)[)}]|^\t@?(?:g?cc|[gc]\+\+) |\w\.o\b|\$[({]MAKE[)}]`)
	wrapsInMake    = regexp.MustCompile(`(?i)(?:go|cargo)[)}]? +(?:build|install)\b`)
)

// hasCBuild reports whether a folder has a build of C or C++ that wraps no other.
func hasCBuild(f Folder) bool {
	makefile := f.Read("GNUmakefile") + f.Read("makefile") + f.Read("Makefile")
	return f.Has("CMakeLists.txt", "meson.build", "SConstruct") || f.Has(configureFiles...) ||
		compilesInMake.MatchString(makefile) && !wrapsInMake.MatchString(makefile)
}

// hasOwnBuild reports whether a tree builds without an interpreter's tools.
func hasOwnBuild(f Folder) bool {
	return f.Has("go.mod", "Cargo.toml") || hasCBuild(f) || hasCBuild(Folder{Tree: f.Tree, Dir: path.Join(f.Dir, "src")})
}

var contributed = regexp.MustCompile(`(?i)(?:^|/)(?:contrib|bindings|scripts)(?:/|$)`)

// isContribution reports whether a folder such as contrib builds a little code of its own, and not the project's.
func isContribution(f Folder, system *System) bool {
	if !contributed.MatchString(f.Dir) {
		return false
	}
	own := 0
	for _, name := range f.Tree.Files() {
		if strings.HasPrefix(name, f.Dir+"/") && slices.Contains(system.Sources, path.Ext(name)) {
			own++
		}
	}
	return own > 0 && 2*own < max(f.census.most, f.census.scripts[f.census.mainScriptLanguage()])
}

// sideFolders hold something other than the project's own code.
var sideFolders = []string{
	"test", "tests", "testdata", "testsuite", "t", "doc", "docs", "documentation", "man", "po", "example", "examples", "samples",
	"demo", "demos", "vendor", "third_party", "thirdparty", "3rdparty", "external", "extern", "deps", "subprojects",
	"node_modules", "debian", "bench", "benchmark", "benchmarks", "fuzz", "win32", "windows", "msvc",
}

func isSideFolder(name string) bool {
	return strings.HasPrefix(name, ".") || slices.Contains(sideFolders, strings.ToLower(name))
}

// planFolders lists the folders that may hold a build, shallow and likely ones first.
func planFolders(source *tree.Tree, name string) []string {
	likelihood := func(folder string) int {
		base := strings.ToLower(path.Base(folder))
		switch {
		case base == "src" || base == "source" || base == strings.ToLower(name):
			return 0
		case base == "linux" || base == "unix" || base == "posix":
			return 1
		case base == "tools" || contributed.MatchString(base) || systemsOwn.MatchString(base+"."):
			return 3
		default:
			return 2
		}
	}
	folders, level := []string{"."}, []string{"."}
	for range maxPlanDepth {
		var next []string
		for _, parent := range level {
			for _, entry := range source.Entries(parent) {
				if entry.IsDir() && !isSideFolder(entry.Name()) {
					next = append(next, path.Join(parent, entry.Name()))
				}
			}
		}
		slices.SortStableFunc(next, func(a, b string) int { return cmp.Compare(likelihood(a), likelihood(b)) })
		folders, level = append(folders, next...), next
	}
	return folders
}
