package atesor

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/portyard/portyard/internal/base/shellword"
	"github.com/portyard/portyard/internal/report"
	"github.com/portyard/portyard/internal/sandbox/platform"
	"github.com/portyard/portyard/protocol"
)

// plan is Atesor's build plan: bash commands, each run from the source root.
type plan struct {
	Phases []report.Phase `json:"phases"`
}

// recipe turns installs into the recipe's packages, and the other commands into its steps.
func (p plan) recipe(distribution protocol.Platform, dependencies []string) protocol.Recipe {
	recipe := protocol.Recipe{Version: protocol.Version, Platform: distribution}
	found := needs{packages: slices.Clone(dependencies)}
	role := protocol.PhasePrepare
	for _, phase := range p.Phases {
		role = roleOf(phase.Name, role)
		for _, command := range phase.Commands {
			if command = found.convert(command); command != "" {
				recipe.Steps = append(recipe.Steps, protocol.Step{Phase: role, Command: command})
			}
		}
	}
	// Only what a build step makes is proof, so a plan needs one, whatever its phases are called.
	if !slices.ContainsFunc(recipe.Steps, func(step protocol.Step) bool { return step.Phase == protocol.PhaseBuild }) {
		for index := range recipe.Steps {
			recipe.Steps[index].Phase = protocol.PhaseBuild
		}
	}
	recipe.Packages, recipe.Toolchains = found.resolve(distribution)
	return recipe
}

var preparation = regexp.MustCompile(`setup|depend|deps|discover|prepar|prereq|bootstrap|install|tidy|patch`)

// roleOf maps a phase's free name to a role that does not come before the previous one.
func roleOf(name string, previous protocol.Phase) protocol.Phase {
	name = strings.ToLower(name)
	switch built := previous == protocol.PhaseBuild || previous == protocol.PhaseInstall; {
	case built && (name == "install" || previous == protocol.PhaseInstall):
		return protocol.PhaseInstall
	case built || strings.HasSuffix(name, "build") || strings.Contains(name, "compile"):
		return protocol.PhaseBuild
	case strings.Contains(name, "config"):
		return protocol.PhaseConfigure
	case preparation.MatchString(name):
		return previous
	default:
		return protocol.PhaseBuild
	}
}

// needs collects what a plan's commands install and call.
type needs struct {
	packages   []string
	toolchains []protocol.Toolchain
}

func (n *needs) resolve(distribution protocol.Platform) ([]string, []protocol.Toolchain) {
	profile, err := platform.Lookup(string(distribution))
	var packages []string
	for _, name := range n.packages {
		name, _, _ = strings.Cut(strings.NewReplacer(">", "=", "<", "=", "~", "=").Replace(name), "=")
		if err == nil {
			if toolchain, provided := profile.Provided(name); provided {
				n.toolchains = append(n.toolchains, toolchain)
				continue
			}
			name = profile.Translate(name)
		}
		if platform.CheckPackageName(name) == nil && !slices.Contains(packages, name) {
			packages = append(packages, name)
		}
	}
	slices.Sort(n.toolchains)
	return packages, slices.Compact(n.toolchains)
}

var toolchainOf = map[string]protocol.Toolchain{
	"go": protocol.ToolchainGo, "cargo": protocol.ToolchainRust, "rustc": protocol.ToolchainRust,
	"clang": protocol.ToolchainClang, "clang++": protocol.ToolchainClang,
}

// convert returns a command as a step: without its installs, with $SRC for Atesor's clone, and in
// POSIX shell. It returns "" if nothing is left.
func (n *needs) convert(command string) string {
	script, err := syntax.NewParser().Parse(strings.NewReader(command), "")
	if err != nil {
		return "bash -c " + shellword.Quote(command) // It fails as it did there, and the default plan takes over.
	}
	if script.Stmts = n.withoutInstalls(script.Stmts); len(script.Stmts) == 0 {
		return ""
	}
	needsBash := false
	syntax.Walk(script, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.CallExpr:
			if words := programWords(node); len(words) > 0 {
				if toolchain, ok := toolchainOf[words[0]]; ok {
					n.toolchains = append(n.toolchains, toolchain)
				}
				needsBash = needsBash || slices.Contains([]string{"source", "pushd", "popd", "shopt"}, words[0]) || slices.Contains(words, "pipefail")
			}
		case *syntax.TestClause:
			needsBash = true
		case *syntax.Redirect:
			needsBash = needsBash || node.Op == syntax.RdrAll || node.Op == syntax.AppAll
		case *syntax.Lit:
			needsBash = needsBash || braceList.MatchString(node.Value)
		}
		return true
	})
	useSourceVariable(script)
	var printed strings.Builder
	if err := syntax.NewPrinter().Print(&printed, script); err != nil {
		return "bash -c " + shellword.Quote(command)
	}
	step := strings.TrimSpace(printed.String())
	if _, err := syntax.NewParser(syntax.Variant(syntax.LangPOSIX)).Parse(strings.NewReader(step), ""); err != nil || needsBash {
		return "bash -c " + shellword.Quote(step)
	}
	return step
}

var (
	braceList = regexp.MustCompile(`\{[^{}\s]*(,|\.\.)[^{}\s]*\}`)
	clonePath = regexp.MustCompile(`/workspace/repos/[\w.+-]+`)
)

// useSourceVariable makes /workspace/repos/NAME work whatever a list calls the package, and in build.sh.
func useSourceVariable(script *syntax.File) {
	// Each replacement is printed as it stands, so it is spelled for the quotes around it.
	spelling := map[*syntax.Lit]string{}
	spell := func(parts []syntax.WordPart, as string) {
		for _, part := range parts {
			if literal, ok := part.(*syntax.Lit); ok {
				spelling[literal] = as
			}
		}
	}
	syntax.Walk(script, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Redirect:
			if node.Hdoc != nil && node.Word.Lit() != "" && !strings.Contains(node.Word.Lit(), `\`) {
				spell(node.Hdoc.Parts, "${SRC}")
			} else if node.Hdoc != nil {
				spell(node.Hdoc.Parts, "")
			}
		case *syntax.DblQuoted:
			spell(node.Parts, "${SRC}")
		case *syntax.SglQuoted:
			if !node.Dollar {
				node.Value = clonePath.ReplaceAllLiteralString(node.Value, `'"$SRC"'`)
			}
		case *syntax.Lit:
			if as, quoted := spelling[node]; !quoted {
				node.Value = clonePath.ReplaceAllLiteralString(node.Value, `"$SRC"`)
			} else if as != "" {
				node.Value = clonePath.ReplaceAllLiteralString(node.Value, as)
			}
		}
		return true
	})
}

func (n *needs) withoutInstalls(statements []*syntax.Stmt) []*syntax.Stmt {
	var kept []*syntax.Stmt
	for _, statement := range statements {
		if rest := n.withoutInstall(statement); rest != nil {
			kept = append(kept, rest)
		}
	}
	return kept
}

// withoutInstall returns what is left of a statement, or nil.
func (n *needs) withoutInstall(statement *syntax.Stmt) *syntax.Stmt {
	switch command := statement.Cmd.(type) {
	case *syntax.CallExpr:
		if packages, isInstall := installedBy(programWords(command)); isInstall {
			n.packages = append(n.packages, packages...)
			return nil
		}
	case *syntax.Subshell:
		if command.Stmts = n.withoutInstalls(command.Stmts); len(command.Stmts) == 0 {
			return nil
		}
	case *syntax.BinaryCmd:
		left := n.withoutInstall(command.X)
		if left == nil && command.Op != syntax.AndStmt {
			return nil // The rest is the install's fallback, or reads its output.
		}
		right := n.withoutInstall(command.Y)
		switch {
		case left == nil:
			return right
		case right == nil && command.Op == syntax.OrStmt:
			return nil // The left only asked whether to install.
		case right == nil:
			return left
		}
		command.X, command.Y = left, right
	}
	return statement
}

// programWords returns a call's words from the program on, past wrappers such as env and sudo. A word
// that is not plain text is empty.
func programWords(call *syntax.CallExpr) []string {
	words := make([]string, len(call.Args))
	for index, word := range call.Args {
		if words[index] = word.Lit(); len(word.Parts) == 1 {
			switch quoted := word.Parts[0].(type) {
			case *syntax.SglQuoted:
				words[index] = quoted.Value
			case *syntax.DblQuoted:
				words[index] = (&syntax.Word{Parts: quoted.Parts}).Lit()
			}
		}
	}
	if len(words) > 0 && slices.Contains([]string{"sudo", "env", "flock", "timeout", "nice"}, words[0]) {
		program := slices.IndexFunc(words, func(word string) bool { return toolchainOf[word] != "" || slices.Contains(packageManagers, word) })
		words = words[max(program, 0):]
	}
	if len(words) > 0 {
		words[0] = path.Base(words[0])
	}
	return words
}

var packageManagers = []string{"apt-get", "apt", "apk"}

// installedBy reports whether words update an index or install packages, and which.
func installedBy(words []string) (packages []string, isInstall bool) {
	if len(words) == 0 || !slices.Contains(packageManagers, words[0]) || slices.Contains(words, "") {
		return nil, false
	}
	var operands []string
	for index := 1; index < len(words); index++ {
		if slices.Contains([]string{"-o", "-t", "-X", "--virtual", "--repository", "--target-release"}, words[index]) {
			index++
		} else if !strings.HasPrefix(words[index], "-") {
			operands = append(operands, words[index])
		}
	}
	switch {
	case len(operands) == 0:
		return nil, false
	case operands[0] == "install" || operands[0] == "add":
		return operands[1:], true
	default:
		return nil, slices.Contains([]string{"update", "upgrade", "clean"}, operands[0])
	}
}
