// Package buildsys holds what Portyard knows of each build system: how to find, build and test a
// project that uses it. To add one, write a file that declares its System and add a row to All.
package buildsys

import (
	"path"
	"regexp"
	"slices"

	"github.com/portyard/portyard/internal/base/tree"
	"github.com/portyard/portyard/protocol"
)

// All lists the build systems. Of several in one folder, the earlier is tried first.
var All = []*System{
	Python,
	Node,
	Go,
	Cargo,
	CMake,
	Meson,
	Autotools,
	Configure,
	Make,
	ConfigureSh,
	SCons,
	QMake,
	Imake,
	Icmake,
	Script,
	Loose,
}

// other stands for a build system with no row, which a recipe from a person or an LLM may name.
var other = &System{Tests: makeTests}

// The values of System.Language.
const (
	LanguageC    = "c"
	LanguageGo   = "go"
	LanguageRust = "rust"
)

var cSources = []string{".c", ".cc", ".cpp", ".cxx", ".C"}

// System is one build system. Name, Sources, Files, Detect and Plan are required.
type System struct {
	// Name is Recipe.BuildSystem, which is stored and must not change.
	Name string
	// Language is what it compiles. It is empty for a system that often wraps another.
	Language   string
	Toolchains []protocol.Toolchain
	// Sources are the extensions of the files that it compiles, and Files the path.Match patterns of its build files.
	Sources, Files []string

	// Detect reports whether a folder is the top of a build. Plan then returns its recipes, best first;
	// Plans fills in their version, system, folder and toolchains.
	Detect func(Folder) bool
	Plan   func(Folder) []protocol.Recipe
	// Yields reports whether a build that was detected is a side part or a wrapper, to be tried after the tree's others.
	Yields func(Folder) bool
	// Import returns a command that loads the modules of a built folder into their interpreter, or nothing.
	// It is nil for a system that builds programs and libraries.
	Import func(Folder) string
	// Swallowed matches the errors after which its build goes on and exits 0.
	Swallowed *regexp.Regexp
	// Tests returns the suite of a built folder, or nil.
	Tests func(Folder) *TestSuite
	// GeneratedTests returns the suite that the system wrote into the subfolder out, or nil.
	// It is asked whichever system the recipe names, since a Makefile may call this one.
	GeneratedTests func(f Folder, out string) *TestSuite
	// Declared adds what one file of the tree needs and makes. It ignores other systems' files.
	Declared func(*Declarations, File)
	// Options returns the project's build options that one file of the tree defines.
	Options func(file File, recipeDir string) []Option
	// Scaffolding reports whether a compiled file is for the system's own use. The path starts with a slash.
	Scaffolding func(path string) bool
	// WorkFolders name the folders that it generates, besides OutDir.
	WorkFolders []string
	Tools       []Tool

	// LastResort is set if it is planned only for a tree with no other plan.
	LastResort bool
	// Generator is set if it writes another tool's build files, with the compiler's path in them.
	Generator bool
	// ConfigureScript is set if it is configured by ./configure.
	ConfigureScript bool
	// OptionsToMake is set if it has no configure step: nothing is probed, and options are make's arguments.
	OptionsToMake bool
	// HandWrittenMakefile is set if the default target may not be the build.
	HandWrittenMakefile bool
	// ParallelSafe is set if it works out every dependency itself, so that its jobs cannot race.
	ParallelSafe bool
}

// Of returns the build system that a recipe names. It is never nil.
func Of(recipe protocol.Recipe) *System {
	if at := slices.IndexFunc(All, func(s *System) bool { return s.Name == recipe.BuildSystem }); at >= 0 {
		return All[at]
	}
	return other
}

// CompilesC reports whether the system may be building C or C++, and not a language of its own.
func (s *System) CompilesC() bool { return s.Language == "" || s.Language == LanguageC }

// IsScaffolding reports whether some build system made a compiled file for its own use.
func IsScaffolding(name string) bool {
	return slices.ContainsFunc(All, func(s *System) bool { return s.Scaffolding != nil && s.Scaffolding("/"+name) })
}

// IsWorkFolder reports whether builds generate folders of this name.
func IsWorkFolder(name string) bool {
	return name == OutDir || slices.ContainsFunc(All, func(s *System) bool { return slices.Contains(s.WorkFolders, name) })
}

// IsBuildFile reports whether a path names some build system's input.
func IsBuildFile(name string) bool {
	return slices.ContainsFunc(All, func(s *System) bool { return tree.Matches(name, s.Files...) })
}

// ImportCommand returns the command that loads the modules in a built tree, or nothing.
func ImportCommand(dir string, recipe protocol.Recipe) string {
	if command := Of(recipe).Import; command != nil {
		return command(Folder{Tree: tree.New(dir), Dir: path.Clean(recipe.Dir)})
	}
	return ""
}

// TestSuite is how to run a package's own tests, as a step of its recipe.
type TestSuite struct {
	Framework string
	Command   string
	// Empty reports whether a run that listed no case succeeded only because it found no test. It may be nil.
	Empty func(output string) bool
	// Compile, if set, leaves the tests' programs in the folder $COMPILED_TESTS, and RunCompiled then stands for Command.
	Compile, RunCompiled string
}

// FindTests looks for a test suite in a built tree.
func FindTests(dir string, recipe protocol.Recipe) (TestSuite, bool) {
	folder := Folder{Tree: tree.New(dir), Dir: path.Clean(recipe.Dir)}
	for _, out := range []string{OutDir, "build", "builddir", "."} {
		for _, system := range All {
			if system.GeneratedTests == nil {
				continue
			}
			if suite := system.GeneratedTests(folder, out); suite != nil {
				return *suite, true
			}
		}
	}
	if find := Of(recipe).Tests; find != nil {
		if suite := find(folder); suite != nil {
			return *suite, true
		}
	}
	return TestSuite{}, false
}
