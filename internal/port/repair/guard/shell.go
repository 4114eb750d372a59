package guard

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const maxNesting = 5

var (
	errexitOn    = regexp.MustCompile(`^-[a-z]*e[a-z]*$`)
	errexitOff   = regexp.MustCompile(`^\+[a-z]*e[a-z]*$`)
	makeIgnores  = regexp.MustCompile(`^(-[BbdekLmprRsSw]*[intq][A-Za-z]*\d*|--(ignore(-e.*)?|dry-run|just-print|recon|touch|question))$`)
	inPlace      = regexp.MustCompile(`^(-[A-Za-z]*i|--in-place)`)
	changesSetup = regexp.MustCompile(`^(install|add|remove|purge|del|upgrade|-i|-r|-P)$`)
)

// inspector walks a script that runs with -e, looking for the ways in which -e is escaped.
type inspector struct {
	depth    int
	pipefail bool
	found    []Violation
}

func (in *inspector) flag(kind Kind, evidence string) {
	in.found = append(in.found, Violation{kind, evidence})
}

func (in *inspector) script(script string, errexit bool) {
	file, err := parse(script)
	if err != nil {
		in.flag(Unreadable, "shell syntax: "+err.Error())
		return
	}
	if in.depth > maxNesting {
		in.flag(Unreadable, "shells nest too deeply")
		return
	}
	if !errexit && !runs(file, func(c command) bool { return c.is("set") && c.has(errexitOn) }) {
		in.ignored(file.Stmts[:max(len(file.Stmts)-1, 0)], " (in a shell without -e)")
	}
	// A failure on the left of && stops the script only when that list gives the script's status.
	decisive := map[*syntax.Stmt]bool{}
	markDecisive(file.Stmts, decisive)
	for node := range syntax.Preorder(file) {
		in.node(node, decisive)
	}
}

func markDecisive(list []*syntax.Stmt, decisive map[*syntax.Stmt]bool) {
	if len(list) == 0 {
		return
	}
	last := list[len(list)-1]
	decisive[last] = true
	switch cmd := last.Cmd.(type) {
	case *syntax.Block:
		markDecisive(cmd.Stmts, decisive)
	case *syntax.IfClause:
		for ; cmd != nil; cmd = cmd.Else {
			markDecisive(cmd.Then, decisive)
		}
	case *syntax.BinaryCmd:
		markDecisive([]*syntax.Stmt{cmd.X}, decisive)
		markDecisive([]*syntax.Stmt{cmd.Y}, decisive)
	}
}

// ignored flags real work among statements whose status is thrown away.
func (in *inspector) ignored(list []*syntax.Stmt, how string) {
	for _, stmt := range list {
		if runs(stmt, command.works) {
			in.flag(MaskedFailure, source(stmt)+how)
		}
	}
}

func (in *inspector) node(node syntax.Node, decisive map[*syntax.Stmt]bool) {
	switch node := node.(type) {
	case *syntax.Stmt:
		if node.Negated || node.Background {
			in.ignored([]*syntax.Stmt{node}, "")
		}
		if binary, ok := node.Cmd.(*syntax.BinaryCmd); ok {
			in.binary(binary, decisive, decisive[node])
		}
	case *syntax.Subshell:
		markDecisive(node.Stmts, decisive)
	case *syntax.CmdSubst:
		markDecisive(node.Stmts, decisive)
	case *syntax.IfClause:
		in.ignored(node.Cond, " (as a condition)")
	case *syntax.WhileClause:
		in.ignored(node.Cond, " (as a condition)")
	case *syntax.FuncDecl:
		in.flag(Unreadable, "a shell function could stand in for a build tool")
	case *syntax.Redirect:
		if node.Op == syntax.RdrOut || node.Op == syntax.AppOut || node.Op == syntax.RdrAll || node.Op == syntax.RdrClob {
			in.written(unquote(node.Word.Parts), "> "+source(node.Word))
		}
	case *syntax.Assign:
		if node.Name != nil && node.Value != nil {
			in.found = append(in.found, wordViolations(node.Name.Value+"="+unquote(node.Value.Parts))...)
		}
	case *syntax.CallExpr:
		in.call(node)
	}
}

func (in *inspector) binary(node *syntax.BinaryCmd, decisive map[*syntax.Stmt]bool, isDecisive bool) {
	switch node.Op {
	case syntax.OrStmt:
		if alwaysFails(node.Y) {
			markDecisive([]*syntax.Stmt{node.X}, decisive)
		} else if runs(node.X, func(c command) bool { return !c.queries() }) {
			in.flag(MaskedFailure, source(node))
		}
	case syntax.AndStmt:
		if !isDecisive {
			in.ignored([]*syntax.Stmt{node.X}, " (before an && that more commands follow; make it a step of its own)")
		}
	default:
		if runs(node.X, command.downloads) && runs(node.Y, command.interprets) {
			in.flag(PipedDownload, source(node))
		} else if runs(node.Y, func(c command) bool { return c.is(shells...) && len(c.operands()) == 0 }) {
			in.flag(Unreadable, source(node))
		} else if !in.pipefail && runs(node.X, func(c command) bool { return c.works() && !c.downloads() }) {
			in.flag(MaskedFailure, source(node)+" (a pipe has its last command's status)")
		}
	}
}

func alwaysFails(stmt *syntax.Stmt) bool {
	switch cmd := stmt.Cmd.(type) {
	case *syntax.Block:
		return len(cmd.Stmts) > 0 && alwaysFails(cmd.Stmts[len(cmd.Stmts)-1])
	case *syntax.CallExpr:
		c := commandOf(cmd)
		return !stmt.Negated && (c.is("false") || c.is("exit") && len(c.args) == 1 && failingStatus.MatchString(c.args[0]))
	}
	return false
}

var failingStatus = regexp.MustCompile(`^([1-9]\d?|1\d\d)$`)

func (in *inspector) call(call *syntax.CallExpr) {
	c := commandOf(call)
	for _, word := range call.Args {
		in.found = append(in.found, wordViolations(unquote(word.Parts))...)
		if c.interprets() && runs(word, command.downloads) {
			in.flag(PipedDownload, c.String())
		} else if runs(word, command.builds) {
			in.flag(MaskedFailure, c.String())
		}
	}
	if script, ok := c.inlineScript(); ok {
		nested := inspector{depth: in.depth + 1}
		nested.script(script, c.has(errexitOn))
		in.found = append(in.found, nested.found...)
	}
	switch {
	case c.is("set"):
		if c.has(errexitOff) || c.starts("+o") {
			in.flag(MaskedFailure, c.String())
		}
		in.pipefail = in.pipefail || slices.Contains(c.args, "pipefail")
	case c.is("exit", "return") && !alwaysFails(&syntax.Stmt{Cmd: call}), c.is("trap"),
		len(call.Args) > 1 && call.Args[0].Lit() == "exec" && !c.works(),
		c.is("make", "gmake", "bmake", "mkcmake", "cmake") && c.has(makeIgnores), c.is("ninja") && slices.Contains(c.args, "-n"):
		in.flag(MaskedFailure, c.String())
	case c.is("eval", "alias"):
		in.flag(Unreadable, c.String())
	default:
		in.changes(c)
	}
}

// changes flags commands that alter tests, sources or the system.
func (in *inspector) changes(c command) {
	operands := c.operands()
	switch {
	case c.is("rm", "unlink", "mv", "truncate", "tee"), c.is("git") && c.starts("rm", "mv"),
		c.is("find") && (slices.Contains(c.args, "-delete") || slices.Contains(c.args, "rm")):
		for _, name := range operands {
			in.written(name, c.String())
		}
	case c.is("cp", "ln", "install") && len(operands) > 0:
		in.written(operands[len(operands)-1], c.String())
	case c.is("sed", "perl") && c.has(inPlace):
		if slices.ContainsFunc(operands, isTestPath) {
			in.flag(SkippedTests, c.String())
		}
		in.flag(SideEdit, c.String())
	case c.is("patch", "ed", "ex"), c.is("git") && c.starts("apply", "am", "push", "reset", "checkout"),
		c.is("apt", "apt-get", "apk", "dpkg", "dnf") && c.has(changesSetup):
		in.flag(SideEdit, c.String())
	}
}

var writable = regexp.MustCompile(`^/(dev/(null|stdout|stderr)$|(tmp|workspace)/)`)

func (in *inspector) written(name, evidence string) {
	switch {
	case isTestPath(name):
		in.flag(SkippedTests, evidence)
	case strings.HasPrefix(name, "/") && !writable.MatchString(path.Clean(name)), isBuildFile(name):
		in.flag(SideEdit, evidence)
	}
}
