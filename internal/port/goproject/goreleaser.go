package goproject

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/portyard/portyard/internal/base/tree"
)

const (
	maxReleaserFiles = 12
	maxReleaserBytes = 256 << 10
)

type releaserBuild struct {
	Builder, Dir, Main, Binary, Skip            string
	Goos, Goarch, Targets, Flags, Tags, Ldflags stringList
}

// stringList is a list that may be written as its one item.
type stringList []string

func (l *stringList) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		*l = stringList{node.Value}
		return nil
	}
	return node.Decode((*[]string)(l))
}

// nearness ranks a build by how like linux/riscv64 its machines are. It is negative for another system's.
func (r releaserBuild) nearness() int {
	machines := strings.Join(slices.Concat(r.Goarch, r.Targets), " ")
	switch {
	case r.Skip == "true" || cmp.Or(r.Builder, "go") != "go", len(r.Goos) > 0 && !slices.Contains(r.Goos, "linux"),
		len(r.Targets) > 0 && !strings.Contains(machines, "linux") && !strings.Contains(machines, "go_"):
		return -1
	case strings.Contains(machines, "riscv64"):
		return 2
	case machines == "" || strings.Contains(machines, "arm64"):
		return 1
	}
	return 0
}

// releaserBuilds reads the first GoReleaser file that builds for Linux.
func releaserBuilds(source *tree.Tree, dir string) []Build {
	var names []string
	for _, pattern := range []string{".goreleaser.y*ml", "goreleaser.y*ml", ".config/goreleaser.y*ml", ".goreleaser*linux*.y*ml"} {
		names = append(names, source.Glob(path.Join(dir, pattern))...)
	}
	for _, name := range names[:min(len(names), maxReleaserFiles)] {
		var file struct {
			ProjectName string `yaml:"project_name"`
			Builds      []releaserBuild
		}
		text, _ := source.Head(name, maxReleaserBytes)
		if yaml.Unmarshal([]byte(text), &file) != nil {
			continue
		}
		listed := slices.DeleteFunc(file.Builds, func(r releaserBuild) bool { return r.nearness() < 0 || path.Clean(r.Dir) != "." })
		slices.SortStableFunc(listed, func(a, b releaserBuild) int { return b.nearness() - a.nearness() })
		var builds []Build
		for _, r := range listed {
			build := Build{Main: mainFolder(r.Main), Name: programName(fillTemplate([]string{cmp.Or(r.Binary, file.ProjectName)}, file.ProjectName))}
			build.readArguments(fields(fillTemplate(r.Flags, file.ProjectName)))
			build.addTags(fillTemplate(r.Tags, file.ProjectName))
			if r.Ldflags == nil {
				r.Ldflags = stringList{defaultLdflags}
			}
			build.addStamps(fillTemplate(r.Ldflags, file.ProjectName))
			builds = append(builds, build)
		}
		if len(builds) > 0 {
			return builds
		}
	}
	return nil
}

// defaultLdflags are GoReleaser's, without the one that names GoReleaser as the builder.
const defaultLdflags = "-X main.version={{.Version}} -X main.commit={{.Commit}} -X main.date={{.Date}}"

var (
	templateBlock  = regexp.MustCompile(`(?s)\{\{-?\s*(?:if|with|range)\b.*\bend\s*-?\}\}`)
	templateAction = regexp.MustCompile(`\{\{-?\s*(.*?)\s*-?\}\}`)
	templateMarks  = map[string]string{
		".Tag": markTag, ".Summary": markTag, ".Version": markVersion, ".Commit": markCommit, ".FullCommit": markCommit,
		".ShortCommit": markShort, ".Date": markDate, ".CommitDate": markDate,
	}
)

// fillTemplate joins items, with marks for their template's fields.
func fillTemplate(items []string, project string) string {
	var filled []string
	for _, item := range items {
		filled = append(filled, templateAction.ReplaceAllStringFunc(templateBlock.ReplaceAllString(item, Unknown), func(action string) string {
			field := templateAction.FindStringSubmatch(action)[1]
			if field == ".ProjectName" {
				return cmp.Or(project, Unknown)
			}
			return cmp.Or(templateMarks[field], Unknown)
		}))
	}
	return strings.Join(filled, " ")
}
