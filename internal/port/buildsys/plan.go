package buildsys

import (
	"cmp"
	"io/fs"
	"os"
	"path"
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

func step(phase protocol.Phase, command string) protocol.Step {
	return protocol.Step{Phase: phase, Command: command}
}

func onePlan(steps ...protocol.Step) []protocol.Recipe { return []protocol.Recipe{{Steps: steps}} }

// Plan returns the best default plan for the tree.
func Plan(dir, name string) (protocol.Recipe, error) {
	if plans := Plans(dir, name); len(plans) > 0 {
		return plans[0], nil
	}
	var names []string
	for _, system := range All {
		names = append(names, system.Name)
	}
	return protocol.Recipe{}, protocol.Errorf(protocol.CauseNoBuildSystem,
		"found no build files (%s) within %d levels%s: give the list entry a recipe", strings.Join(names, ", "), maxPlanDepth, seenInstead(dir))
}

// seenInstead names the first files at the top of a tree that are not documents, from which a person can tell how it builds.
func seenInstead(dir string) string {
	const most = 6
	entries, _ := os.ReadDir(dir) // An unreadable tree has nothing to name.
	var names []string
	for _, entry := range entries {
		name := entry.Name()
		stem, _, _ := strings.Cut(name, ".")
		if !entry.IsDir() && stem != strings.ToUpper(stem) && !strings.HasSuffix(name, ".md") && len(names) < most {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return ""
	}
	return ", but saw " + strings.Join(names, ", ")
}

// Plans returns a default plan for each build system in the tree, best first: those at the root,
// then those in subfolders.
func Plans(dir, name string) []protocol.Recipe {
	source := tree.New(dir)
	census := takeCensus(source)
	var plans []protocol.Recipe
	for _, sub := range planFolders(source, name) {
		folder := Folder{Tree: source, Dir: sub, Project: name, census: census}
		for _, system := range All {
			// A subfolder of the same build system is part of its parent's build.
			nested := slices.ContainsFunc(plans, func(p protocol.Recipe) bool {
				return p.BuildSystem == system.Name && (p.Dir == "" || strings.HasPrefix(sub, p.Dir+"/"))
			})
			if nested || !system.Detect(folder) {
				continue
			}
			for _, plan := range system.Plan(folder) {
				plan.Version, plan.BuildSystem, plan.Toolchains = protocol.Version, system.Name, slices.Clone(system.Toolchains)
				if sub != "." {
					plan.Dir = sub
				}
				plans = append(plans, plan)
			}
		}
	}
	// Plans in the main language go first: a Go project's Makefile only wraps its build, and a C project's bindings are a side part.
	slices.SortStableFunc(plans, func(a, b protocol.Recipe) int { return cmp.Compare(census.rank(a), census.rank(b)) })
	return plans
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
		case base == "contrib" || base == "tools" || base == "scripts" || base == "bindings":
			return 2
		default:
			return 1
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

// census describes the files of a tree, outside its side folders.
type census struct {
	extensions map[string]int
	names      map[string]bool
	// most is the number of source files in the main language.
	most int
}

func takeCensus(source *tree.Tree) census {
	c := census{extensions: map[string]int{}, names: map[string]bool{}}
	source.Walk(".", func(name string, entry fs.DirEntry) error {
		if entry.IsDir() && name != "." && isSideFolder(entry.Name()) {
			return fs.SkipDir
		}
		c.extensions[path.Ext(name)]++
		c.names[entry.Name()] = true
		return nil
	})
	for _, system := range All {
		c.most = max(c.most, c.sources(system))
	}
	return c
}

func (c census) sources(system *System) (count int) {
	for _, extension := range system.Sources {
		count += c.extensions[extension]
	}
	return count
}

// rank is 0 for a plan in the tree's main language, and 1 otherwise.
func (c census) rank(plan protocol.Recipe) int {
	system := Of(plan)
	own := c.sources(system)
	// A module at the root counts tenfold, so that it wins over the C that it bundles.
	if plan.Dir == "" && !system.CompilesC() {
		own *= 10
	}
	if own >= c.most {
		return 0
	}
	return 1
}
