package rules

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"path"
	"slices"
	"strings"
)

// alsoMissing returns the names that a package uses on riscv64, and declares only for amd64. The
// compiler stops at ten errors, so that finding them by building would take many builds.
func (b *failedBuild) alsoMissing(folder string) (names []string) {
	theirs, ours, used := map[string]string{}, map[string]string{}, map[string]bool{}
	for _, name := range b.tree.Named("*.go") {
		if path.Dir(name) != folder || strings.HasSuffix(name, "_test.go") {
			continue
		}
		text := b.tree.Read(name)
		file, err := parser.ParseFile(token.NewFileSet(), "", text, parser.SkipObjectResolution)
		switch {
		case err != nil:
		case builtFor("riscv64", name, text):
			maps.Copy(ours, topLevel(file))
			for node := range ast.Preorder(file) {
				if identifier, ok := node.(*ast.Ident); ok {
					used[identifier.Name] = true
				}
			}
		case builtFor("amd64", name, text):
			maps.Copy(theirs, topLevel(file))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(theirs)) {
		if name := theirs[key]; ours[key] == "" && used[name] && name != "init" && name != "_" {
			names = addNew(names, name)
		}
	}
	return names
}

// topLevel maps each declaration of a file, with its receiver if it is a method, to its name.
func topLevel(file *ast.File) map[string]string {
	declared := map[string]string{}
	for _, declaration := range file.Decls {
		switch declaration := declaration.(type) {
		case *ast.FuncDecl:
			key := declaration.Name.Name
			if receiver := declaration.Recv; receiver != nil && len(receiver.List) == 1 {
				key = strings.TrimPrefix(types.ExprString(receiver.List[0].Type), "*") + "." + key
			}
			declared[key] = declaration.Name.Name
		case *ast.GenDecl:
			for _, spec := range declaration.Specs {
				switch spec := spec.(type) {
				case *ast.TypeSpec:
					declared[spec.Name.Name] = spec.Name.Name
				case *ast.ValueSpec:
					for _, name := range spec.Names {
						declared[name.Name] = name.Name
					}
				}
			}
		}
	}
	return declared
}
