package rules

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/shellword"
	"github.com/portyard/portyard/internal/port/buildsys"
)

var goSideFolder = regexp.MustCompile(`^((?:[\w.-]+/)*?(?:examples?|samples?|demos?|docs?|bench\w*|contrib|hack|scripts|misc))/`)

// goExamples leaves out the examples and helper programs of a module whose own code builds.
func goExamples(b *failedBuild) []*draft {
	var folders []string
	for _, s := range b.sites(anything) {
		folder := captures(goSideFolder, strings.TrimPrefix(s.file, b.Recipe.Dir+"/"))
		if len(folder) == 0 {
			return nil
		}
		folders = addNew(folders, folder[0])
	}
	if b.system() != buildsys.Go || len(folders) == 0 || strings.Contains(b.Failure.Command, "grep -v") {
		return nil
	}
	return b.withoutGoFolders(folders, "/("+strings.Join(folders, "|")+")(/|$)")
}

var lacksMain = regexp.MustCompile(`(?m)^# (\S+)\n.*function main is undeclared in the main package`)

// goPlugins leaves out the main packages that are programs on no machine.
func goPlugins(b *failedBuild) []*draft {
	var folders, patterns []string
	for _, name := range captures(lacksMain, b.Output) {
		// The package's folder is the longest end of its path that the tree has.
		for folder, more := name, true; more; {
			_, folder, more = strings.Cut(folder, "/")
			files := b.tree.Glob(b.inDir(path.Join(folder, "*.go")))
			if len(files) == 0 {
				continue
			}
			if folder == "" || slices.ContainsFunc(files, func(file string) bool { return strings.Contains(b.tree.Read(file), "func main(") }) {
				return nil
			}
			folders, patterns, more = append(folders, folder), append(patterns, regexp.QuoteMeta(name)), false
		}
	}
	if b.system() != buildsys.Go || len(folders) == 0 {
		return nil
	}
	return b.withoutGoFolders(folders, "^("+strings.Join(patterns, "|")+")$")
}

// withoutGoFolders leaves out the packages whose paths match a pattern.
func (b *failedBuild) withoutGoFolders(folders []string, pattern string) []*draft {
	list := strings.Join(folders, ", ")
	rest := "$(go list -buildvcs=false -e ./... | grep -vE " + shellword.Quote(pattern) + ")"
	d := b.draft("Leave %s out of the build", list).concede("%s is not built", list).replaceInSteps("./...", rest)
	d.Retarget = true
	return d.only()
}

var anything = regexp.MustCompile(``)
