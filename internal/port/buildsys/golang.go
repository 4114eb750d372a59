package buildsys

import (
	"cmp"
	"go/build/constraint"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/mod/module"

	"github.com/portyard/portyard/internal/base/shellword"
	"github.com/portyard/portyard/internal/base/tree"
	"github.com/portyard/portyard/internal/port/goproject"
	"github.com/portyard/portyard/protocol"
)

// Go builds a module, or a tree from before modules.
var Go = &System{
	Name:         "go",
	Language:     LanguageGo,
	Toolchains:   []protocol.Toolchain{protocol.ToolchainGo},
	Sources:      []string{".go"},
	Files:        []string{"go.mod", "go.sum", "go.work"},
	Detect:       isGo,
	Plan:         goPlans,
	Tests:        goTests,
	Declared:     readGo,
	Tools:        []Tool{{Names: []string{"go"}, Verbs: []string{"build", "install"}, BuildsAll: goBuildsAll, RunsTests: namesTestTarget}},
	ParallelSafe: true,
}

func isGo(f Folder) bool {
	mostlyGo := f.census.most > 0 && f.census.extensions[".go"] == f.census.most
	return f.Has("go.mod") || len(goproject.Workspace(f.Tree, f.Dir)) > 0 || f.Dir == "." && mostlyGo && !f.census.names["go.mod"]
}

func goBuildsAll(args []string) bool {
	return slices.ContainsFunc(Operands(args, "-o", "-p", "-tags"), func(arg string) bool { return arg == "./..." || strings.HasPrefix(arg, "$") })
}

var cgoLine = regexp.MustCompile(`(?m)^\s*(?://)?\s*#cgo\s+(?:linux\s+)?(?:LDFLAGS|pkg-config):.*`)

func readGo(d *Declarations, file File) {
	if path.Ext(file.Path) != ".go" || strings.HasSuffix(file.Path, "_test.go") {
		return
	}
	text := file.text()
	if strings.Contains(text, "#cgo") {
		d.readFlags(strings.Join(cgoLine.FindAllString(text, -1), "\n"), false)
	}
	if strings.Contains(text, "\nfunc main() {") && !strings.Contains(text, "build ignore") {
		d.makes(path.Base(path.Dir(d.file)))
	}
}

const goBuild = "go build -buildvcs=false"

// A library's outputs are its compiled packages, which Go keeps in its cache.
const goBuildLibrary = `go build -buildvcs=false ./...
for package in $(go list -buildvcs=false -f '{{if or .GoFiles .CgoFiles}}{{.ImportPath}}{{end}}' ./...); do
  mkdir -p "` + OutDir + `/pkg/$(dirname "$package")"
  cp "$(go list -buildvcs=false -export -f '{{.Export}}' "$package")" "` + OutDir + `/pkg/$package.a"
done`

const goInstall = `mkdir -p "$STAGE/usr/local/bin" && cp ` + OutDir + `/bin/* "$STAGE/usr/local/bin/"`

func goPlans(f Folder) []protocol.Recipe {
	patterns, packages := goScope(f)
	plan := protocol.Recipe{Steps: []protocol.Step{step(protocol.PhaseBuild, strings.ReplaceAll(goBuildLibrary, "./...", patterns))}}
	var tags []string
	if packages.hasProgram() {
		plan.Steps[0].Command, tags = goPrograms(f, patterns, packages.mains)
		plan.Steps = append(plan.Steps, step(protocol.PhaseInstall, goInstall))
	} else if modules := commandModules(f); len(modules) > 0 {
		plan.Steps = commandModuleSteps(modules)
	}
	// These go in GOFLAGS, so that the tests share the build's compiled packages.
	plan.Env = map[string]string{"GOFLAGS": "-trimpath"}
	if len(tags) > 0 {
		plan.Env["GOFLAGS"] += " -tags=" + strings.Join(tags, ",")
	}
	if f.Has("go.mod", "go.work") {
		return []protocol.Recipe{plan}
	}

	importPath := packages.importPath(f)
	asModule := plan.Clone()
	asModule.Steps = slices.Insert(asModule.Steps, 0, step(protocol.PhasePrepare, "go mod init "+shellword.Quote(importPath)+" && go mod tidy"))
	if len(f.Tree.Entries(path.Join(f.Dir, "vendor"))) == 0 {
		return []protocol.Recipe{asModule}
	}
	// Code vendored before modules existed is the version its authors meant, and only GOPATH mode reads it.
	asModule.Env["GOFLAGS"] += " -mod=mod"
	inGopath := plan.Clone()
	link := "/tmp/gopath/src/" + importPath
	inGopath.Env["GO111MODULE"], inGopath.Env["GOPATH"] = "off", "/tmp/gopath"
	inGopath.Steps[0].Command = "cd " + shellword.Quote(link) + " && " + inGopath.Steps[0].Command
	inGopath.Steps = slices.Insert(inGopath.Steps, 0,
		step(protocol.PhasePrepare, "mkdir -p "+shellword.Quote(path.Dir(link))+` && ln -sfn "$PWD" `+shellword.Quote(link)))
	return []protocol.Recipe{inGopath, asModule}
}

// goPackages is what the package clauses and imports of a Go tree show.
type goPackages struct {
	// mains are the folders of the programs.
	mains    []string
	rootName string
	folders  map[string]bool
	imports  map[string]bool
	// declared is the root package's import comment.
	declared string
}

// GoFiles reads the files with a suffix in the folders that ./... covers in a module.
func GoFiles(source *tree.Tree, module, suffix string, visit func(name, text string)) {
	source.Walk(module, func(name string, entry fs.DirEntry) error {
		base := entry.Name()
		ignored := base == "vendor" || base == "testdata" || base[0] == '.' || base[0] == '_'
		if entry.IsDir() && name != module && (ignored || source.IsFile(path.Join(name, "go.mod"))) {
			return fs.SkipDir
		}
		if !entry.IsDir() && strings.HasSuffix(base, suffix) {
			text, _ := source.Head(name, maxBuildFile)
			visit(name, text)
		}
		return nil
	})
}

func (g *goPackages) add(name, text string) {
	file, err := parser.ParseFile(token.NewFileSet(), name, text, parser.ImportsOnly|parser.ParseComments)
	if err != nil {
		return
	}
	for _, group := range file.Comments {
		for _, comment := range group.List {
			if expr, err := constraint.Parse(comment.Text); err == nil && !expr.Eval(linuxTag) {
				return
			}
			if quoted, ok := strings.CutPrefix(comment.Text, "// import "); ok && path.Dir(name) == "." {
				g.declared, _ = strconv.Unquote(quoted)
			}
		}
	}
	for _, spec := range file.Imports {
		if imported, err := strconv.Unquote(spec.Path.Value); err == nil {
			g.imports[imported] = true
		}
	}
	switch {
	case strings.HasSuffix(name, "_test.go"):
	case file.Name.Name == "main":
		if !slices.Contains(g.mains, path.Dir(name)) {
			g.mains = append(g.mains, path.Dir(name))
		}
	case path.Dir(name) == ".":
		g.rootName = file.Name.Name
	default:
		g.folders[path.Dir(name)] = true
	}
}

var goExampleFolder = regexp.MustCompile(`(?i)(?:^|/)(?:examples?|samples?|demos?|tests?|bench(?:marks?)?|fuzz)(?:/|$)`)

// hasProgram is false for a library whose only programs are its examples and tests.
func (g goPackages) hasProgram() bool {
	isOwn := func(folder string) bool { return !goExampleFolder.MatchString(folder) }
	isLibrary := g.rootName != "" || slices.ContainsFunc(slices.Collect(maps.Keys(g.folders)), isOwn)
	return slices.ContainsFunc(g.mains, isOwn) || len(g.mains) > 0 && !isLibrary
}

// linuxTag counts amd64 too: a program that only lacks riscv64 must fail, not pass as a library.
func linuxTag(tag string) bool {
	return slices.Contains([]string{"linux", "unix", "riscv64", "amd64", "cgo", "gc"}, tag) || strings.HasPrefix(tag, "go1.")
}

var goGetAdvice = regexp.MustCompile(`\bgo (?:get|install)(?: +-\w+)* +([\w.-]+\.\w+(?:/[\w.-]*\w)+)`)

// importPath guesses the path under which a tree without go.mod imports itself. It also names a program at the root.
func (g goPackages) importPath(f Folder) string {
	if module.CheckImportPath(g.declared) == nil {
		return g.declared
	}
	votes := map[string]int{}
	for imported := range g.imports {
		host, _, _ := strings.Cut(imported, "/")
		if !strings.Contains(host, ".") || module.CheckImportPath(imported) != nil {
			continue
		}
		if g.rootName != "" && strings.Contains(strings.ReplaceAll(strings.ToLower(path.Base(imported)), "-", ""), g.rootName) {
			votes[imported] += 2
		}
		for folder := range g.folders {
			// A host and an owner alone, as in github.com/pkg/errors, are no project.
			if prefix, ok := strings.CutSuffix(imported, "/"+folder); ok && (strings.Count(prefix, "/") >= 2 || !isForge(host)) {
				votes[prefix] += 3
			}
		}
	}
	if len(votes) > 0 {
		return slices.MaxFunc(slices.Sorted(maps.Keys(votes)), func(a, b string) int { return cmp.Compare(votes[a], votes[b]) })
	}
	for _, advised := range firstGroups(goGetAdvice, f.Read("README.md")+f.Read("README")) {
		if base := strings.ToLower(path.Base(advised)); module.CheckImportPath(advised) == nil && strings.HasSuffix("-"+strings.ToLower(f.Project), "-"+base) {
			return advised
		}
	}
	if local := "local/" + f.Project; module.CheckImportPath(local) == nil {
		return local
	}
	return "local/project"
}

func isForge(host string) bool {
	return slices.Contains([]string{"github.com", "gitlab.com", "bitbucket.org", "codeberg.org", "golang.org"}, host)
}
