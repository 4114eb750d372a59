// Package buildsys finds the build systems of a source tree, and their default plans and test suites.
package buildsys

import (
	"cmp"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/portyard/portyard/protocol"
)

// The build systems that have a default plan.
const (
	CMake     = "cmake"
	Meson     = "meson"
	Autotools = "autotools"
	Configure = "configure"
	Make      = "make"
	Go        = "go"
	Cargo     = "cargo"
)

// OutDir is where default plans build, below Recipe.Dir. Go's ./... skips the name.
const OutDir = "_build"

const maxPlanDepth = 3

// Plan returns the best default plan for the tree.
func Plan(dir, name string) (protocol.Recipe, error) {
	plans := Plans(dir, name)
	if len(plans) == 0 {
		return protocol.Recipe{}, protocol.Errorf(protocol.CauseNoBuildSystem,
			"found no CMake, Meson, autotools, make, Go or Cargo build files within %d levels: give the list entry a recipe", maxPlanDepth)
	}
	return plans[0], nil
}

// Plans returns a default plan for each build system in the tree, best first: those at the root,
// then those in subfolders.
func Plans(dir, name string) []protocol.Recipe {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil
	}
	defer root.Close()
	tree := root.FS()
	census := takeCensus(tree)

	var plans []protocol.Recipe
	for _, sub := range planFolders(tree, name) {
		for _, plan := range plansIn(tree, sub, name, census) {
			plan.Version = protocol.Version
			if sub != "." {
				plan.Dir = sub
			}
			// A subfolder of the same build system is part of its parent's build.
			nested := slices.ContainsFunc(plans, func(p protocol.Recipe) bool {
				return p.BuildSystem == plan.BuildSystem && p.Dir != plan.Dir && (p.Dir == "" || strings.HasPrefix(sub, p.Dir+"/"))
			})
			if !nested {
				plans = append(plans, plan)
			}
		}
	}
	// A Go or Rust project's Makefile wraps the real build, and a C project's bindings are not it.
	slices.SortStableFunc(plans, func(a, b protocol.Recipe) int {
		return cmp.Compare(census.rank(a), census.rank(b))
	})
	return plans
}

func plansIn(tree fs.FS, sub, name string, census census) []protocol.Recipe {
	has := func(names ...string) bool {
		return slices.ContainsFunc(names, func(file string) bool { return isFile(tree, path.Join(sub, file)) })
	}
	var plans []protocol.Recipe
	if has("go.mod") || sub == "." && census.mostlyGo() && !census.goModules {
		plans = append(plans, goPlans(tree, sub, name)...)
	}
	if has("Cargo.toml") {
		plans = append(plans, cargoPlan(has("Cargo.lock")))
	}
	if has("CMakeLists.txt") {
		plans = append(plans, cmakePlan())
	}
	if has("meson.build") {
		plans = append(plans, mesonPlan())
	}
	configured := has("configure", "configure.ac", "configure.in")
	if configured {
		plans = append(plans, configurePlan(tree, sub))
	}
	if has("GNUmakefile", "Makefile", "makefile") {
		plans = append(plans, makePlan(tree, sub, ""))
	} else if !configured {
		for _, makefile := range makefileVariants(tree, sub) {
			plans = append(plans, makePlan(tree, sub, makefile))
		}
	}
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
func planFolders(tree fs.FS, name string) []string {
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
			entries, _ := fs.ReadDir(tree, parent)
			for _, entry := range entries {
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

// census counts a tree's source files by language.
type census struct {
	c, golang, rust int
	goModules       bool
}

func takeCensus(tree fs.FS) census {
	var count census
	_ = fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil // an unreadable folder holds nothing to count
		}
		if entry.IsDir() && name != "." && isSideFolder(entry.Name()) {
			return fs.SkipDir
		}
		switch path.Ext(name) {
		case ".c", ".cc", ".cpp", ".cxx", ".C":
			count.c++
		case ".go":
			count.golang++
		case ".rs":
			count.rust++
		case ".mod":
			count.goModules = count.goModules || entry.Name() == "go.mod"
		}
		return nil
	})
	return count
}

func (c census) mostlyGo() bool { return c.golang > 0 && c.golang >= c.c && c.golang >= c.rust }

// rank is 0 for a plan in the tree's main language, and 1 otherwise.
func (c census) rank(plan protocol.Recipe) int {
	own := c.c
	switch plan.BuildSystem {
	case Go:
		own = c.golang
	case Cargo:
		own = c.rust
	}
	// A module at the root is the project, however much C it bundles, unless it is a token one.
	if plan.Dir == "" && (plan.BuildSystem == Go || plan.BuildSystem == Cargo) {
		own *= 10
	}
	if own >= max(c.c, c.golang, c.rust) {
		return 0
	}
	return 1
}

func isFile(tree fs.FS, name string) bool {
	info, err := fs.Stat(tree, name)
	return err == nil && info.Mode().IsRegular()
}

// readText returns the start of a file, or nothing.
func readText(tree fs.FS, name string) string {
	const limit = 1 << 20
	if !isFile(tree, name) {
		return ""
	}
	file, err := tree.Open(name)
	if err != nil {
		return ""
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, limit))
	return string(text)
}
