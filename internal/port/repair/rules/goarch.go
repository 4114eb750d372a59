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

	"github.com/portyard/portyard/protocol"
)

var (
	undefinedGoName = regexp.MustCompile(`undefined(?::| array length) (\w+)(?:$| )|undefined \(type .* has no field or method (\w+)`)
	excludedFolder  = regexp.MustCompile(`build constraints exclude all Go files in (\S+)`)
	buildTagLine    = regexp.MustCompile(`(?m)^//(?:go:build| \+build) .*\n`)
	missingBody     = regexp.MustCompile(`missing function body`)
)

// goArchFiles gives riscv64 the per-architecture files of the machine most like it, if nothing in them
// is that machine's own.
func goArchFiles(b *failedBuild) []*draft {
	wanted := map[string][]string{}
	sites := b.sites(undefinedGoName)
	for _, s := range sites {
		wanted[path.Dir(s.file)] = addNew(wanted[path.Dir(s.file)], captures(undefinedGoName, s.message)...)
	}
	if strings.Contains(b.Output, "too many errors") {
		for folder, names := range wanted {
			wanted[folder] = addNew(names, b.alsoMissing(folder)...)
		}
	}
	bodiless := b.sites(missingBody)
	for _, name := range filesOf(bodiless) {
		_, names := declarations(b.tree.Read(name))
		wanted[path.Dir(name)] = addNew(wanted[path.Dir(name)], names...)
	}
	for _, cited := range captures(excludedFolder, b.errors) {
		if folder := b.locate(cited); folder != "" {
			wanted[folder] = nil
		}
	}
	var drafts, refusals []*draft
	for _, model := range models {
		if d := b.followGoModel(model, wanted, filesOf(bodiless)); d.Refusal != nil {
			refusals = append(refusals, d)
		} else if d.changed() {
			drafts = append(drafts, d)
		}
	}
	for _, s := range first(bodiless, 1) {
		refusals = append(refusals, b.refuse(protocol.CauseAssembly, s, "the function is written in assembly for other machines, and has no form in Go"))
	}
	if len(drafts) == 0 {
		return first(refusals, 1)
	}
	return first(drafts, 3)
}

// followGoModel builds the wanted names of each folder as the model does. Files that declare
// assembly functions are left out where the model leaves them out.
func (b *failedBuild) followGoModel(model *machine, wanted map[string][]string, declaring []string) *draft {
	d := b.draft("Add riscv64 beside %s", model.name).because("The package has files for each architecture, and none for riscv64.").guess()
	for _, name := range b.tree.Named("*.go", "*.s") {
		names, lacking := wanted[path.Dir(name)]
		if !lacking || strings.HasSuffix(name, "_test.go") {
			continue
		}
		text := b.tree.Read(name)
		if !builtFor(model.name, name, text) || builtFor("riscv64", name, text) {
			continue
		}
		if path.Ext(name) == ".s" {
			if len(declaring) > 0 && onlyJumps.MatchString(blankComments(text)) {
				d.addRISCV(name, jump.ReplaceAllString(text, "${1}JMP$2"), model.name)
			}
			continue
		}
		declared, inAssembly := declarations(text)
		supplies := len(names) == 0 || slices.ContainsFunc(declared, func(name string) bool { return slices.Contains(names, name) })
		// A file that the model builds beside the declarations would not replace them.
		clashes := slices.ContainsFunc(declaring, func(file string) bool { return builtFor(model.name, file, b.tree.Read(file)) })
		if !supplies || len(inAssembly) > 0 || clashes {
			continue
		}
		ours, refusal := b.translateGoFile(name, text, model, len(declaring) > 0)
		if refusal != nil {
			return refusal
		}
		if ours != text && !strings.HasSuffix(name, "_"+model.name+".go") {
			// Other machines keep the file as it is.
			name = strings.TrimSuffix(name, ".go") + "_" + model.name + ".go"
		}
		d.addRISCV(name, ours, model.name)
		for _, file := range declaring {
			notOurs := &constraint.NotExpr{X: &constraint.TagExpr{Tag: "riscv64"}}
			d.write(file, withConstraint(b.tree.Read(file), both(constraintOf(b.tree.Read(file)), notOurs)))
		}
	}
	return d
}

var (
	// onlyJumps matches Go assembly whose functions each jump to one that is written in Go.
	onlyJumps  = regexp.MustCompile(`^(?:\s*#include.*)*(?:\s*TEXT .*\n\s*(?:B|BR|JMP)\s+·\w+\(SB\))+\s*$`)
	jump       = regexp.MustCompile(`(?m)^(\s*)(?:B|BR)(\s+·)`)
	turnsOff   = regexp.MustCompile(`^[\w\s]+= false\s*$`)
	kernelType = regexp.MustCompile(`\b(?:Stat_t|EpollEvent|Termios|[Ss]igaction|[Ss]igcontext|\w*[Ss]hmid\w*|\w*[Ii]pc_?[Pp]erm)\s+struct\b`)
	// ipAddressField is named like an address in memory, and has one size everywhere.
	ipAddressField = regexp.MustCompile(`^\s*\w*[Aa]ddr\w*\s+\[(?:4|16)\](?:byte|u?int8)\s*$`)
)

// translateGoFile returns the model's file as riscv64 needs it, or a refusal. The functions of a file
// that several machines share, or that stands in for assembly, are ordinary code and may hold any number.
func (b *failedBuild) translateGoFile(name, text string, model *machine, replacesAssembly bool) (ours string, refusal *draft) {
	var numbers []replacement
	if ours = text; model.alike {
		numbers = b.syscallNumbers(text, model)
		ours = renameMachine(replaceAll(text, numbers))
	}
	ordinary := replacesAssembly || slices.ContainsFunc(models, func(m *machine) bool { return m != model && builtFor(m.name, name, text) })
	shared := sharedLines(b.goFilesOnlyFor(amd64, path.Dir(name)), b.goFilesOnlyFor(arm64, path.Dir(name)))
	code := text
	if !strings.Contains(text, `import "C"`) {
		code = blankComments(text)
	}
	start, inFunction := 0, false
	for line := range strings.Lines(code) {
		from, original := start, line
		start += len(line)
		if !strings.HasPrefix(line, "\t") && strings.TrimSpace(line) != "" {
			inFunction = strings.HasPrefix(line, "func ")
		}
		isSyscall := slices.ContainsFunc(numbers, func(r replacement) bool { return r.end > from && r.end <= start })
		if line = blankComments(line); isSyscall || goPackageClause.MatchString(strings.TrimSpace(line)) || turnsOff.MatchString(line) ||
			shared(line) && ipAddressField.MatchString(line) ||
			ordinary && inFunction && !namesMachine(line) && !machineBytes.MatchString(line) {
			continue
		}
		why := model.whyNotFor(model.withoutIdentity(line), shared(line))
		if model == amd64 && kernelType.MatchString(line) {
			why = "may have another layout in the kernel"
		}
		if why != "" {
			at := site{file: name, line: lineAt(text, start-1)}
			return "", b.refuse(protocol.CauseUnsupportedArch, at, "%s's file cannot be used, since %q %s", model.name, shorten(original), why)
		}
	}
	return ours, nil
}

// goFilesOnlyFor joins the files of a folder that the machine builds and riscv64 does not.
func (b *failedBuild) goFilesOnlyFor(m *machine, folder string) (joined string) {
	for _, name := range b.tree.Named("*.go") {
		if path.Dir(name) != folder {
			continue
		}
		if text := b.tree.Read(name); builtFor(m.name, name, text) && !builtFor("riscv64", name, text) {
			joined += text
		}
	}
	return joined
}

func builtFor(arch, name, text string) bool {
	context := gobuild.Context{
		GOOS: "linux", GOARCH: arch, Compiler: "gc", CgoEnabled: true, ReleaseTags: gobuild.Default.ReleaseTags,
		OpenFile: func(string) (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(text)), nil },
	}
	matches, err := context.MatchFile(".", path.Base(name))
	return err == nil && matches
}

// declarations lists the names that a Go file declares, and its functions that have no body.
func declarations(text string) (names, bodiless []string) {
	file, err := parser.ParseFile(token.NewFileSet(), "", text, parser.SkipObjectResolution)
	if err != nil {
		return nil, nil
	}
	for node := range ast.Preorder(file) {
		switch node := node.(type) {
		case *ast.FuncDecl:
			if names = append(names, node.Name.Name); node.Body == nil {
				bodiless = append(bodiless, node.Name.Name)
			}
		case *ast.TypeSpec:
			names = append(names, node.Name.Name)
		case *ast.ValueSpec:
			for _, name := range node.Names {
				names = append(names, name.Name)
			}
		}
	}
	return names, bodiless
}

// addRISCV copies a file that is chosen by its name, and widens one that is chosen by its tags.
func (d *draft) addRISCV(name, text, model string) {
	if stem, named := strings.CutSuffix(name, "_"+model+path.Ext(name)); named {
		retag := func(line string) string { return strings.ReplaceAll(line, model, "riscv64") }
		d.write(stem+"_riscv64"+path.Ext(name), buildTagLine.ReplaceAllStringFunc(text, retag))
	} else if tags := constraintOf(text); tags != nil {
		d.write(name, withConstraint(text, alsoRISCV(tags, model)))
	}
}

// constraintOf returns a file's build constraint, or nil.
func constraintOf(text string) (whole constraint.Expr) {
	for _, line := range buildTagLine.FindAllString(text, -1) {
		expr, err := constraint.Parse(strings.TrimSpace(line))
		if err == nil && constraint.IsGoBuild(line) {
			return expr
		} else if err == nil {
			whole = both(whole, expr)
		}
	}
	return whole
}

func both(optional, other constraint.Expr) constraint.Expr {
	if optional == nil {
		return other
	}
	return &constraint.AndExpr{X: optional, Y: other}
}

// withConstraint keeps the +build form too in a file that has it, for Go before 1.17.
func withConstraint(text string, tags constraint.Expr) string {
	lines := "//go:build " + tags.String() + "\n"
	if old, err := constraint.PlusBuildLines(tags); err == nil && strings.Contains(text, "// +build ") {
		lines += strings.Join(old, "\n") + "\n"
	}
	if !buildTagLine.MatchString(text) {
		return lines + "\n" + text
	}
	return buildTagLine.ReplaceAllStringFunc(text, func(string) (line string) {
		line, lines = lines, ""
		return line
	})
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
