package contents

import (
	"path"
	"regexp"
	"strings"

	"github.com/portyard/portyard/internal/base/tree"
)

const maxProjectFile = 256 << 10

const number = `v?(\d+(?:\.\d+)*[\w.+~-]*)`

// versionFiles say where a project states its version, the most telling first.
var versionFiles = []struct {
	name    string
	pattern *regexp.Regexp
}{
	{"meson.build", regexp.MustCompile(`(?s)\bproject\s*\([^)]*?\bversion\s*:\s*'` + number + `'`)},
	{"CMakeLists.txt", regexp.MustCompile(`(?is)\bproject\s*\([^)]*?\bVERSION\s+"?` + number)},
	{"Cargo.toml", regexp.MustCompile(`(?m)^\[(?:workspace\.)?package\]\s*\n(?:(?:[^\[\n].*)?\n)*?version\s*=\s*"` + number + `"`)},
	{"pyproject.toml", regexp.MustCompile(`(?m)^version\s*=\s*["']` + number + `["']`)},
	{"package.json", regexp.MustCompile(`"version"\s*:\s*"` + number + `"`)},
	{"configure.ac", regexp.MustCompile(`AC_INIT\(\s*[^,()]*,\s*\[?` + number)},
	{"configure", regexp.MustCompile(`(?m)^PACKAGE_VERSION=['"]?` + number)},
	{"VERSION", regexp.MustCompile(`^\s*` + number + `\s*$`)},
	{"version.txt", regexp.MustCompile(`^\s*` + number + `\s*$`)},
	{"Makefile", regexp.MustCompile(`(?m)^VERSION\s*[:?]?=\s*"?` + number + `"?\s*$`)},
}

var pkgConfigVersion = regexp.MustCompile(`(?m)^Version:\s*` + number)

// projectVersion reads the build files, and then the pkg-config files that they made.
func (s *survey) projectVersion() string {
	if version := statedVersion(s.tree(), s.Result.Recipe.Dir); version != "" {
		return version
	}
	for _, file := range s.inventory.Files {
		if folder, name, _ := strings.Cut(file.From, "/"); path.Ext(name) == ".pc" {
			text, _ := tree.New(s.root(folder).Dir).Head(name, maxProjectFile)
			if match := pkgConfigVersion.FindStringSubmatch(text); match != nil {
				return match[1]
			}
		}
	}
	return ""
}

func statedVersion(source *tree.Tree, dir string) string {
	for _, folder := range []string{dir, "."} {
		for _, file := range versionFiles {
			text, _ := source.Head(path.Join(folder, file.name), maxProjectFile)
			if match := file.pattern.FindStringSubmatch(strings.TrimPrefix(text, "\ufeff")); match != nil {
				return match[1]
			}
		}
	}
	return ""
}

var noticeFile = regexp.MustCompile(`(?i)^(?:(?:mit-|un)?licen[cs]e|copying|copyright|notice)(?:[-_.\d][\w.-]*)?$`)

// projectNotices joins the licence files at the top of the source and of its build.
func (s *survey) projectNotices() string {
	const most = 20
	source, seen := s.tree(), map[string]bool{}
	var notices strings.Builder
	for _, folder := range []string{".", s.Result.Recipe.Dir, "LICENSES"} {
		for _, entry := range source.Entries(path.Clean(folder)) {
			name := path.Join(folder, entry.Name())
			isCode := tree.IsC(name) || tree.Matches(name, "*.go", "*.rs", "*.py", "*.sh", "*.o")
			if seen[name] || len(seen) == most || isCode || folder != "LICENSES" && !noticeFile.MatchString(entry.Name()) {
				continue
			}
			if text, _ := source.Head(name, maxProjectFile); text != "" && !strings.Contains(text, "\x00") {
				seen[name] = true
				notices.WriteString("---- " + name + " ----\n\n" + strings.TrimRight(text, "\n") + "\n\n")
			}
		}
	}
	return notices.String()
}
