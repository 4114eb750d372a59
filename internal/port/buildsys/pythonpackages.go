package buildsys

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
)

// pyproject is what pyproject.toml says that a package needs.
type pyproject struct {
	BuildSystem struct{ Requires []string } `toml:"build-system"`
	Project     struct{ Dependencies []string }
}

var (
	requirementName = regexp.MustCompile(`^\s*([A-Za-z0-9][\w.-]*)`)
	nameSeparator   = regexp.MustCompile(`[_.-]+`)
	// forEveryLinux matches the markers that hold here. A requirement under any other is left until it is missed.
	forEveryLinux = regexp.MustCompile(`^\s*(?:$|python_version\s*>=?\s*['"]3\.\d['"]\s*$|\w*implementation\w*\s*(?:==\s*['"](?i:cpython)|!=\s*['"](?i:pypy))['"]\s*$)`)
	setupRequires = regexp.MustCompile(`(?:setup|install)_requires\s*=\s*\[([^\]]*)\]`)
	quotedText    = regexp.MustCompile(`"([^"]*)"|'([^']*)'`)
	setupImport   = regexp.MustCompile(`(?m)^\s*(?:import|from)\s+(Cython|numpy|pybind11|cffi|setuptools_scm|setuptools_rust|pkgconfig)\b`)
	testImport    = regexp.MustCompile(`(?m)^(?:import|from)\s+(hypothesis|numpy|mock|psutil|six|pytest_asyncio)\b`)
)

// pythonNames are Debian's packages that are not named python3-NAME.
var pythonNames = map[string]string{
	"cython": "cython3", "cmake": "cmake", "ninja": "ninja-build", "meson": "meson", "meson-python": "python3-mesonpy",
	"scikit-build": "python3-skbuild", "oldest-supported-numpy": "python3-numpy", "pyyaml": "python3-yaml", "pillow": "python3-pil",
	"attrs": "python3-attr", "python-dateutil": "python3-dateutil", "poetry": "python3-poetry-core",
}

// pythonPackages names the distribution's packages for what a project needs to build, load and test.
func pythonPackages(f Folder) []string {
	var project pyproject
	_, _ = toml.Decode(strings.TrimPrefix(f.Read("pyproject.toml"), "\ufeff"), &project) // the build reports a malformed file
	needs := slices.Concat([]string{"build", "installer"}, project.BuildSystem.Requires, project.Project.Dependencies)
	if len(project.BuildSystem.Requires) == 0 {
		needs = append(needs, "setuptools")
	}
	setup := f.Read("setup.py")
	for _, list := range setupRequires.FindAllStringSubmatch(setup, -1) {
		for _, quoted := range quotedText.FindAllStringSubmatch(list[1], -1) {
			needs = append(needs, quoted[1]+quoted[2])
		}
	}
	needs = append(needs, firstGroups(setupImport, setup)...)
	if strings.Contains(setup, "use_scm_version") {
		needs = append(needs, "setuptools-scm")
	}
	found, named := pythonTestFiles(f)
	for _, name := range slices.Concat(found, named) {
		needs = append(append(needs, "pytest"), firstGroups(testImport, f.Read(name))...)
	}

	packages := []string{"python3-dev"}
	for _, need := range needs {
		_, marker, _ := strings.Cut(need, ";")
		if match := requirementName.FindStringSubmatch(need); match != nil && forEveryLinux.MatchString(marker) {
			name := strings.Trim(nameSeparator.ReplaceAllString(strings.ToLower(match[1]), "-"), "-")
			packages = append(packages, cmp.Or(pythonNames[name], "python3-"+name))
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(packages)))
}

// firstGroups returns the first group of each match.
func firstGroups(pattern *regexp.Regexp, text string) (groups []string) {
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		groups = append(groups, match[1])
	}
	return groups
}
