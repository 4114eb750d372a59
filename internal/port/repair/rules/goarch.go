package rules

import (
	"go/ast"
	gobuild "go/build"
	"go/build/constraint"
	"go/parser"
	"go/token"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/shellword"
	"github.com/portyard/portyard/internal/port/buildsys"
)

var (
	undefinedGoName = regexp.MustCompile(`undefined(?::| array length) (\w+)(?:$| )|undefined \(type .* has no field or method (\w+)`)
	excludedFolder  = regexp.MustCompile(`build constraints exclude all Go files in (\S+)`)
	buildTagLine    = regexp.MustCompile(`(?m)^//(?:go:build| \+build) .*\n`)
	// goModels are little-endian, and arm64 and loong64 share riscv64's system calls. The 32-bit ones
	// come last, for the portable code that they often stand for.
	goModels = []string{"arm64", "loong64", "ppc64le", "mips64le", "amd64", "arm", "386"}
)

// goArchFiles gives riscv64 the per-architecture files of the machine most like it.
func goArchFiles(b *failedBuild) []*draft {
	wanted := map[string][]string{}
	for _, s := range b.sites(undefinedGoName) {
		wanted[path.Dir(s.file)] = addNew(wanted[path.Dir(s.file)], captures(undefinedGoName, s.message)...)
	}
	for _, cited := range captures(excludedFolder, b.errors) {
		if folder := b.locate(cited); folder != "" {
			wanted[folder] = nil
		}
	}
	var drafts []*draft
	for _, model := range goModels {
		d := b.draft("Add riscv64 beside %s", model).because("The package has files for each architecture, and none for riscv64.").guess()
		for _, name := range b.tree.Named("*.go") {
			names, lacking := wanted[path.Dir(name)]
			text := ""
			if lacking && !strings.HasSuffix(name, "_test.go") {
				text = b.tree.Read(name)
			}
			if text != "" && builtFor(model, name, text) && !builtFor("riscv64", name, text) && suppliesInGo(text, names) {
				d.addRISCV(name, text, model)
			}
		}
		if d.changed() {
			drafts = append(drafts, d)
		}
	}
	return first(drafts, 3)
}

func builtFor(arch, name, text string) bool {
	context := gobuild.Context{
		GOOS: "linux", GOARCH: arch, Compiler: "gc", CgoEnabled: true, ReleaseTags: gobuild.Default.ReleaseTags,
		OpenFile: func(string) (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(text)), nil },
	}
	matches, err := context.MatchFile(".", path.Base(name))
	return err == nil && matches
}

// suppliesInGo reports whether a file needs no assembly, and declares one of the names if any are given.
func suppliesInGo(text string, names []string) bool {
	file, err := parser.ParseFile(token.NewFileSet(), "", text, parser.SkipObjectResolution)
	if err != nil {
		return false
	}
	supplies := len(names) == 0
	for node := range ast.Preorder(file) {
		switch node := node.(type) {
		case *ast.FuncDecl:
			if node.Body == nil {
				return false
			}
			supplies = supplies || slices.Contains(names, node.Name.Name)
		case *ast.TypeSpec:
			supplies = supplies || slices.Contains(names, node.Name.Name)
		case *ast.ValueSpec:
			supplies = supplies || slices.ContainsFunc(node.Names, func(name *ast.Ident) bool { return slices.Contains(names, name.Name) })
		}
	}
	return supplies
}

// addRISCV copies a file that is chosen by its name, and widens one that is chosen by its tags.
func (d *draft) addRISCV(name, text, model string) {
	if stem, named := strings.CutSuffix(name, "_"+model+".go"); named {
		d.write(stem+"_riscv64.go", buildTagLine.ReplaceAllStringFunc(text, func(line string) string { return strings.ReplaceAll(line, model, "riscv64") }))
		return
	}
	var whole constraint.Expr
	for _, line := range buildTagLine.FindAllString(text, -1) {
		expr, err := constraint.Parse(strings.TrimSpace(line))
		if err != nil {
			return
		}
		if constraint.IsGoBuild(line) {
			whole = expr
			break
		}
		if whole != nil {
			expr = &constraint.AndExpr{X: whole, Y: expr}
		}
		whole = expr
	}
	if whole == nil {
		return
	}
	widened := "//go:build " + alsoRISCV(whole, model).String() + "\n"
	d.write(name, buildTagLine.ReplaceAllStringFunc(text, func(string) string {
		line := widened
		widened = ""
		return line
	}))
}

func alsoRISCV(expr constraint.Expr, model string) constraint.Expr {
	switch e := expr.(type) {
	case *constraint.AndExpr:
		return &constraint.AndExpr{X: alsoRISCV(e.X, model), Y: alsoRISCV(e.Y, model)}
	case *constraint.OrExpr:
		return &constraint.OrExpr{X: alsoRISCV(e.X, model), Y: alsoRISCV(e.Y, model)}
	case *constraint.TagExpr:
		if e.Tag == model {
			return &constraint.OrExpr{X: e, Y: &constraint.TagExpr{Tag: "riscv64"}}
		}
	}
	return expr
}

var (
	missingSyscall = regexp.MustCompile(`undefined: syscall\.Dup2`)
	dup2Call       = regexp.MustCompile(`syscall\.Dup2\(((?:[^()]|\((?:[^()]|\([^()]*\))*\))*)\)`)
)

func goSyscalls(b *failedBuild) []*draft {
	d := b.draft("Call Dup3 in place of Dup2").because("Linux has no dup2 system call on riscv64.")
	for _, s := range b.sites(missingSyscall) {
		d.edit(s.file, func(text string) string { return dup2Call.ReplaceAllString(text, "syscall.Dup3($1, 0)") })
	}
	return d.only()
}

var lacksAssembly = anyOf(`missing function body`, `relocation target .* not defined`, `\.go:\d+.*undefined`)

// goPortableTag asks for the pure Go code that a package keeps behind a tag.
func goPortableTag(b *failedBuild) []*draft {
	if b.system() != buildsys.Go || strings.Contains(b.Recipe.Env["GOFLAGS"], "-tags") {
		return nil
	}
	if strings.Contains(b.errors, "invalid reference to") {
		return b.draft("Allow references to Go's internals, as before Go 1.23").addToEnv("GOFLAGS", "-ldflags=-checklinkname=0").only()
	}
	if !b.hasError(lacksAssembly) {
		return nil
	}
	d := b.draft("Build with the tags purego and noasm").addToEnv("GOFLAGS", "-tags=purego,noasm").guess()
	d.Blind = true
	return d.only()
}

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
	list := strings.Join(folders, ", ")
	rest := "$(go list -buildvcs=false -e ./... | grep -vE " + shellword.Quote("/("+strings.Join(folders, "|")+")(/|$)") + ")"
	d := b.draft("Leave %s out of the build", list).concede("%s is not built", list).replaceInSteps("./...", rest)
	d.Retarget = true
	return d.only()
}

var anything = regexp.MustCompile(``)
