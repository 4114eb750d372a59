package rules

import (
	"go/ast"
	"go/build/constraint"
	"go/parser"
	"go/token"
	"path"
	"regexp"
	"slices"
	"strings"
)

// joinGoLists treats riscv64 like arm64 or amd64, in build constraints and in tests of the machine's name.
func joinGoLists(d *draft) {
	var folders []string
	for _, name := range d.from.tree.Named("*.go") {
		// Go checks nothing in vendor/ against its sums, but an upgrade would undo the patch.
		if testFile.MatchString(name) || strings.Contains("/"+name, "/vendor/") {
			continue
		}
		text := d.read(name)
		if strings.Contains(text, `"amd64"`) {
			d.rewrite(name, replaceAll(text, goNameTests(text)))
		}
		if builtFor("amd64", name, text) != builtFor("riscv64", name, text) {
			folders = addNew(folders, path.Dir(name))
		}
	}
	for _, folder := range folders {
		_ = d.swapGoFiles(folder, arm64) || d.swapGoFiles(folder, amd64)
	}
}

// swapGoFiles has riscv64 build the model's files of a folder in place of the fallback, if they are portable.
func (d *draft) swapGoFiles(folder string, model *machine) bool {
	b := d.from
	theirs := map[string]string{}
	var fallbacks []string
	for _, name := range b.tree.Named("*.go", "*.s") {
		if path.Dir(name) != folder || strings.HasSuffix(name, "_test.go") {
			continue
		}
		text := d.read(name)
		switch onModel, onRISCV := builtFor(model.name, name, text), builtFor("riscv64", name, text); {
		case onModel == onRISCV:
		case strings.Contains(name+buildTagLine.FindString(text), "riscv64"), onModel && path.Ext(name) == ".s":
			return false
		case onRISCV:
			fallbacks = append(fallbacks, name)
		default:
			ported, refusal := b.translateGoFile(name, text, model, false)
			if refusal != nil && !model.suitsRISCV(blankComments(text)) {
				return false
			} else if refusal != nil {
				ported = text
			}
			theirs[name] = ported
		}
	}
	for name, ported := range theirs {
		if ported != d.read(name) && !strings.HasSuffix(name, "_"+model.name+".go") {
			name = strings.TrimSuffix(name, ".go") + "_" + model.name + ".go" // other machines keep the file as it is
		}
		d.addRISCV(name, ported, model.name)
	}
	for _, name := range fallbacks {
		notOurs := &constraint.NotExpr{X: &constraint.TagExpr{Tag: "riscv64"}}
		d.write(name, withConstraint(d.read(name), both(constraintOf(d.read(name)), notOurs)))
	}
	return len(theirs)+len(fallbacks) > 0
}

var goMachineName = regexp.MustCompile(`"(?:386|amd64|arm(?:64)?|loong64|mips(?:64)?(?:le)?|ppc64(?:le)?|s390x|wasm)"`)

// goNameTests adds "riscv64" to the switches, comparisons and tables of a file that have "amd64".
func goNameTests(text string) (changes []replacement) {
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "", text, parser.SkipObjectResolution)
	if err != nil {
		return nil
	}
	source := goSource{text, files.File(file.Pos())}
	ast.PreorderStack(file, nil, func(node ast.Node, stack []ast.Node) bool {
		switch node := node.(type) {
		case *ast.SwitchStmt:
			if node.Tag != nil {
				changes = append(changes, source.joinSwitch(node)...)
			}
		case *ast.CompositeLit:
			changes = append(changes, source.joinTable(node)...)
		case *ast.BinaryExpr:
			changes = append(changes, source.joinComparison(node, stack)...)
		}
		return true
	})
	return changes
}

type goSource struct {
	text string
	file *token.File
}

func (s goSource) between(from, to token.Pos) string {
	return s.text[s.file.Offset(from):s.file.Offset(to)]
}

func (s goSource) of(node ast.Node) string { return s.between(node.Pos(), node.End()) }

func (s goSource) after(node ast.Node, text string) []replacement {
	return []replacement{{s.file.Offset(node.End()), s.file.Offset(node.End()), text}}
}

func (s goSource) lacksRISCV(node ast.Node) bool {
	return strings.Contains(s.of(node), `"amd64"`) && !strings.Contains(s.of(node), `"riscv64"`)
}

func (s goSource) joinSwitch(node *ast.SwitchStmt) []replacement {
	for _, model := range []*machine{arm64, amd64} {
		for _, statement := range node.Body.List {
			clause, _ := statement.(*ast.CaseClause)
			named := slices.ContainsFunc(clause.List, func(e ast.Expr) bool { return s.of(e) == `"`+model.name+`"` })
			if named && s.lacksRISCV(node) && model.suitsRISCV(blankComments(s.between(clause.Colon, clause.End()))) {
				return s.after(clause.List[len(clause.List)-1], `, "riscv64"`)
			}
		}
	}
	return nil
}

func (s goSource) joinTable(node *ast.CompositeLit) []replacement {
	if !s.lacksRISCV(node) || !strings.Contains(s.text, "GOARCH") {
		return nil
	}
	for _, model := range []*machine{arm64, amd64} {
		for _, element := range node.Elts {
			pair, isPair := element.(*ast.KeyValueExpr)
			if s.of(element) == `"`+model.name+`"` {
				return s.after(element, `, "riscv64"`)
			} else if isPair && s.of(pair.Key) == `"`+model.name+`"` && model.suitsRISCV(model.withoutIdentity(s.of(pair.Value))) {
				return s.after(element, `, "riscv64": `+renameMachine(s.of(pair.Value)))
			}
		}
	}
	return nil
}

// joinComparison widens a comparison with the model's name, if the statement around it is portable.
func (s goSource) joinComparison(node *ast.BinaryExpr, stack []ast.Node) []replacement {
	var statement, whole ast.Node
	for _, outer := range slices.Backward(stack) {
		if _, isExpr := outer.(ast.Expr); !isExpr && statement == nil {
			statement, whole = outer, outer
		} else if chain, isIf := outer.(*ast.IfStmt); isIf && chain.Else == whole {
			whole = outer
		}
	}
	model := amd64
	if strings.Contains(s.of(whole), `"arm64"`) {
		model = arm64
	}
	code := s.of(statement)
	if choice, isIf := statement.(*ast.IfStmt); isIf && node.Op == token.EQL {
		code = s.of(choice.Body)
	}
	joiner, compares := map[token.Token]string{token.EQL: " || ", token.NEQ: " && "}[node.Op]
	if !compares || s.of(node.Y) != `"`+model.name+`"` || !s.lacksRISCV(whole) || !strings.Contains(s.text, "GOARCH") ||
		!model.suitsRISCV(goMachineName.ReplaceAllString(blankComments(code), "")) {
		return nil
	}
	widened := s.of(node) + joiner + s.between(node.Pos(), node.Y.Pos()) + `"riscv64"`
	if outer, isBinary := stack[len(stack)-1].(*ast.BinaryExpr); isBinary && " "+outer.Op.String()+" " != joiner {
		widened = "(" + widened + ")"
	}
	return []replacement{{s.file.Offset(node.Pos()), s.file.Offset(node.End()), widened}}
}
