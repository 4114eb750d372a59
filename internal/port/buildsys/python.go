package buildsys

import (
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/shellword"
	"github.com/portyard/portyard/internal/base/tree"
	"github.com/portyard/portyard/protocol"
)

// Python builds the wheel of a package with compiled modules, with the distribution's build tools.
var Python = &System{
	Name:     "python",
	Language: LanguageC,
	Sources:  cSources,
	Files:    []string{"pyproject.toml", "setup.py", "setup.cfg"},
	Detect:   func(f Folder) bool { return compiledModule.MatchString(pythonBuildText(f)) },
	Yields:   pythonYields,
	Plan:     pythonPlan,
	Tests:    pytest,
	Import:   pythonImport,
	// Many packages go on without a module that does not compile.
	Swallowed: regexp.MustCompile(`(?i)building extension \S+ failed|extension could not be compiled`),
	Tools: []Tool{{
		Names: []string{"python3", "python"}, Verbs: []string{"-m"},
		BuildsAll: func(args []string) bool { return slices.Contains(args, "build") || slices.Contains(args, "wheel") },
	}},
	ParallelSafe: true,
}

const (
	wheelDir = OutDir + "/wheels"
	// siteDir holds the wheel's files, so that imports and tests meet what is shipped.
	siteDir = OutDir + "/site"
)

var (
	compiledModule = regexp.MustCompile(`Extension\s*\(|ext[_-]modules|cffi[_-]modules|cythonize|mypycify|mesonpy|scikit[_-]build|skbuild|maturin|setuptools[_-]rust`)
	// drivesAnother matches the backends that run another system's build files.
	drivesAnother = regexp.MustCompile(`mesonpy|scikit[_-]build|skbuild|maturin|setuptools[_-]rust|CMakeExtension`)
	makesModule   = regexp.MustCompile(`(?i)(?:pybind11|nanobind)_add_module|python3?_add_library|extension_module|find_installation|pyo3`)
	makesProgram  = regexp.MustCompile(`(?i)executable\s*\(|\[\[bin\]\]|\binstall\s*\(\s*EXPORT|install_headers`)
)

func pythonBuildText(f Folder) string {
	return f.Read("pyproject.toml") + "\n" + f.Read("setup.py") + "\n" + f.Read("setup.cfg")
}

// pythonYields tells a Python package from the bindings that a C library keeps beside its own build.
func pythonYields(f Folder) bool {
	switch {
	case f.Dir != ".":
		return true
	case f.Has("PKG-INFO"), strings.HasPrefix(strings.ToLower(f.Project), "py"), !hasOwnBuild(f):
		return false
	}
	driven := f.Read("CMakeLists.txt") + f.Read("meson.build") + f.Read("Cargo.toml")
	return !drivesAnother.MatchString(pythonBuildText(f)) || !makesModule.MatchString(driven) || makesProgram.MatchString(driven) || f.Has("src/main.rs")
}

func pythonPlan(f Folder) []protocol.Recipe {
	plan := protocol.Recipe{
		Packages: pythonPackages(f),
		Env:      map[string]string{"PYTHONPATH": path.Join("$SRC", f.Dir, siteDir)},
		Steps: []protocol.Step{
			// The distribution's tools stand in for the very versions that the project asks for.
			step(protocol.PhaseBuild, "python3 -m build --wheel --no-isolation --skip-dependency-check --outdir "+wheelDir),
			step(protocol.PhaseBuild, "python3 -m zipfile -e "+wheelDir+"/*.whl "+siteDir),
			step(protocol.PhaseInstall, `python3 -m installer --no-compile-bytecode --destdir "$STAGE" `+wheelDir+"/*.whl"),
		},
	}
	if slices.Contains(plan.Packages, "python3-maturin") || slices.Contains(plan.Packages, "python3-setuptools-rust") {
		plan.Toolchains = []protocol.Toolchain{protocol.ToolchainRust}
	}
	if slices.Contains(plan.Packages, "python3-setuptools-scm") && !f.Has("PKG-INFO") && !f.Tree.Has(".git") && !archivedTag.MatchString(f.Read(".git_archival.txt")) {
		plan.Env[scmVersion] = "0+unknown"
		plan.Concessions = []string{"the wheel's version is 0+unknown, since only git knows it: port a clone, or set " + scmVersion + " in the recipe's env"}
	}
	return []protocol.Recipe{plan}
}

const scmVersion = "SETUPTOOLS_SCM_PRETEND_VERSION"

var (
	archivedTag = regexp.MustCompile(`(?m)^describe-name: [^$\s]|tag: `)
	dottedName  = regexp.MustCompile(`^[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)*$`)
)

// maxImports bounds the modules that are loaded.
const maxImports = 100

func pythonImport(f Folder) string {
	site := path.Join(f.Dir, siteDir)
	var modules []string
	f.Tree.Walk(site, func(name string, entry fs.DirEntry) error {
		inside := strings.TrimPrefix(name, site+"/")
		if !entry.Type().IsRegular() || path.Ext(name) != ".so" || tree.IsSideFile(inside) {
			return nil
		}
		stem, _, _ := strings.Cut(entry.Name(), ".")
		module := strings.ReplaceAll(path.Join(path.Dir(inside), stem), "/", ".")
		// A plain library is loaded by its package, through ctypes or cffi.
		if head, _ := f.Tree.Head(name, maxBuildFile); !strings.Contains(head, "PyInit_"+stem) {
			if module, _, _ = strings.Cut(inside, "/"); !f.Has(path.Join(siteDir, module, "__init__.py")) {
				return nil
			}
		}
		if dottedName.MatchString(module) && !slices.Contains(modules, module) && len(modules) < maxImports {
			modules = append(modules, module)
		}
		return nil
	})
	if len(modules) == 0 {
		return ""
	}
	// -P keeps the source's own folders from standing in for the wheel's.
	return "python3 -BP -c " + shellword.Quote("import "+strings.Join(modules, ", "))
}

// pytestCommand first puts the compiled modules beside their sources, from where tests often import a package.
// It leaves out the project's added options, which mostly ask for coverage and other plugins.
const pytestCommand = `for module in $(cd ` + siteDir + ` && find . -name '*.so'); do for top in . src; do ` +
	`if [ -d "$top/${module%/*}" ]; then cp "` + siteDir + `/$module" "$top/$module"; fi; done; done
python3 -m pytest -v -o addopts= -o console_output_style=classic -p no:cacheprovider --continue-on-collection-errors --ignore=` + OutDir + ` --ignore=build`

func pytest(f Folder) *TestSuite {
	found, named := pythonTestFiles(f)
	if len(found)+len(named) == 0 || !f.Tree.Has(path.Join(f.Dir, siteDir)) {
		return nil
	}
	command := pytestCommand
	if len(found) == 0 {
		command += " " + shellword.Join(named...)
	}
	const noTests = "5"
	return &TestSuite{Framework: "pytest", Command: command + " || [ $? = " + noTests + " ]", Empty: func(string) bool { return true }}
}

// pythonTestFiles returns, relative to the folder, the test files that pytest finds itself, and those that it must be given.
func pythonTestFiles(f Folder) (found, named []string) {
	f.Tree.Walk(f.Dir, func(name string, entry fs.DirEntry) error {
		inside := strings.TrimPrefix(name, f.Dir+"/")
		switch base := entry.Name(); {
		case entry.IsDir() && name != f.Dir && (base[0] == '.' || base == OutDir || base == "build"):
			return fs.SkipDir
		case tree.Matches(base, "test_*.py", "*_test.py"):
			found = append(found, inside)
		case tree.Matches(base, "test*.py") && strings.Contains(f.Read(inside), "def test"):
			named = append(named, "./"+inside)
		}
		return nil
	})
	return found, named
}
