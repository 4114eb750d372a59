package buildsys

import (
	"path"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"

	"github.com/portyard/portyard/internal/base/shellword"
	"github.com/portyard/portyard/internal/port/goproject"
)

// goScope returns the patterns of the packages to build, and what those hold. A workspace's other
// modules count only where the one at its top has no program.
func goScope(f Folder) (patterns string, packages goPackages) {
	packages = goPackages{folders: map[string]bool{}, imports: map[string]bool{}}
	modules := goproject.Workspace(f.Tree, f.Dir)
	var words []string
	if f.Has("go.mod") || len(modules) == 0 {
		GoFiles(f.Tree, f.Dir, ".go", packages.add)
		if words = []string{"./..."}; packages.hasProgram() {
			return words[0], packages
		}
	}
	isSide := func(folder string) bool {
		return folder == "." || slices.ContainsFunc(strings.Split(folder, "/"), isSideFolder) || len(words) > 0 && path.Base(folder) == "tools"
	}
	if own := slices.DeleteFunc(slices.Clone(modules), isSide); len(own)+len(words) > 0 {
		modules = own
	}
	for _, folder := range modules {
		GoFiles(f.Tree, path.Join(f.Dir, folder), ".go", packages.add)
		words = append(words, shellword.Quote("./"+folder+"/..."))
	}
	return strings.Join(words, " "), packages
}

// goPrograms returns the command that builds the programs with upstream's flags, and the tags that all of them have.
func goPrograms(f Folder, patterns string, mains []string) (command string, tags []string) {
	builds := slices.DeleteFunc(goproject.Builds(f.Tree, f.Dir), func(b goproject.Build) bool {
		return b.Main != goproject.AllPrograms && !slices.Contains(mains, path.Join(f.Dir, b.Main))
	})
	if len(builds) > 0 {
		tags = slices.Clone(builds[0].Tags)
	}
	for _, build := range builds {
		tags = slices.DeleteFunc(tags, func(tag string) bool { return !slices.Contains(build.Tags, tag) })
	}
	var lines []string
	add := func(build goproject.Build, packages string) {
		setup, flags := build.LinkerFlags()
		for line := range strings.Lines(setup) {
			if !slices.Contains(lines, line) {
				lines = append(lines, line)
			}
		}
		if len(build.Tags) > len(tags) {
			flags = " -tags=" + strings.Join(build.Tags, ",") + flags
		}
		lines = append(lines, goBuild+flags+" -o "+OutDir+"/bin/ "+packages+"\n")
	}
	// One program's flags may be wrong for another, so that program is linked again with its own.
	whole := slices.IndexFunc(builds, func(b goproject.Build) bool { return b.Main == goproject.AllPrograms || len(mains) == 1 })
	if whole >= 0 {
		add(builds[whole], patterns)
	} else {
		add(goproject.Build{}, patterns)
	}
	for i, build := range builds {
		if _, stamps := build.LinkerFlags(); i != whole && len(mains) > 1 && (stamps != "" || len(build.Tags) > len(tags)) {
			add(build, shellword.Quote("./"+build.Main))
		}
	}
	return strings.TrimSpace(strings.Join(lines, "") + renames(f, mains, builds)), tags
}

// vagueFolders would name a program after no project.
var vagueFolders = []string{"cmd", "main", "src"}

// renames returns the commands that give such a program upstream's name for it, or else its module's.
func renames(f Folder, mains []string, builds []goproject.Build) (commands string) {
	// A program at the top has the module's name already.
	if slices.Contains(mains, f.Dir) {
		return ""
	}
	modulePath, _, _ := module.SplitPathVersion(modfile.ModulePath([]byte(f.Read("go.mod"))))
	var taken []string
	for _, folder := range mains {
		taken = append(taken, path.Base(folder))
	}
	for _, folder := range mains {
		name := path.Base(modulePath)
		if at := slices.IndexFunc(builds, func(b goproject.Build) bool { return path.Join(f.Dir, b.Main) == folder && b.Name != "" }); at >= 0 {
			name = builds[at].Name
		}
		if slices.Contains(vagueFolders, path.Base(folder)) && module.CheckFilePath(name) == nil && !slices.Contains(taken, name) {
			built := OutDir + "/bin/" + path.Base(folder)
			// The recipe outlives this revision's folders.
			commands += "[ ! -e " + built + " ] || mv " + built + " " + shellword.Quote(OutDir+"/bin/"+name) + "\n"
			taken = append(taken, name)
		}
	}
	return commands
}
