package guard

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/portyard/portyard/internal/port/buildsys"
)

// command is a simple command without its quotes, and without wrappers such as env.
type command struct {
	// program is as written, and name its last element.
	program, name string
	args          []string
}

var (
	wrappers    = []string{"env", "time", "nice", "nohup", "timeout", "flock", "xargs", "exec", "command", "builtin", "sudo", "stdbuf", "busybox", "ccache"}
	shells      = []string{"sh", "bash", "dash", "ash", "zsh", "ksh"}
	downloaders = []string{"curl", "wget", "fetch", "aria2c"}
	probes      = []string{"[", "test", "command", "which", "type", "grep", "pkg-config", "cmp"}
	// chores build nothing, so their status says nothing of the package.
	chores = []string{
		":", "true", "false", "echo", "printf", "cd", "pwd", "export", "set", "unset", "exit", "return", "read", "sleep", "yes",
		"mkdir", "touch", "cp", "mv", "ln", "rm", "chmod", "install", "cat", "ls", "find", "sed", "awk", "tr", "cut", "sort", "uniq",
		"head", "tail", "tee", "wc", "dirname", "basename", "nproc", "uname", "date", "getconf", "realpath", "readlink", "git",
	}
	interpreter  = regexp.MustCompile(`^(python[\d.]*|perl|ruby|node|\.|source)$`)
	wrapperInput = regexp.MustCompile(`^(-|\w+=|\d+[smh]?$|\{\}$)|\.lock$`)
)

func parse(script string) (*syntax.File, error) {
	return syntax.NewParser(syntax.Variant(syntax.LangBash)).Parse(strings.NewReader(script), "")
}

func source(node syntax.Node) string {
	var text strings.Builder
	if err := syntax.NewPrinter(syntax.SingleLine(true)).Print(&text, node); err != nil {
		return ""
	}
	return strings.TrimSpace(text.String())
}

// unquote leaves expansions as they are written.
func unquote(parts []syntax.WordPart) string {
	var text strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text.WriteString(strings.ReplaceAll(part.Value, `\`, ""))
		case *syntax.SglQuoted:
			text.WriteString(part.Value)
		case *syntax.DblQuoted:
			text.WriteString(unquote(part.Parts))
		default:
			text.WriteString(source(part))
		}
	}
	return text.String()
}

func commandOf(call *syntax.CallExpr) command {
	var words []string
	for _, word := range call.Args {
		words = append(words, unquote(word.Parts))
	}
	for len(words) > 1 && slices.Contains(wrappers, path.Base(words[0])) && words[1] != "-v" {
		for words = words[1:]; len(words) > 1 && wrapperInput.MatchString(words[0]); {
			words = words[1:]
		}
	}
	if len(words) == 0 {
		return command{name: ":"}
	}
	return command{words[0], path.Base(words[0]), words[1:]}
}

func commandsIn(node syntax.Node) []command {
	var commands []command
	for node := range syntax.Preorder(node) {
		if call, ok := node.(*syntax.CallExpr); ok {
			commands = append(commands, commandOf(call))
		}
	}
	return commands
}

func runs(node syntax.Node, matches func(command) bool) bool {
	return slices.ContainsFunc(commandsIn(node), matches)
}

func (c command) String() string { return strings.Join(append([]string{c.program}, c.args...), " ") }

func (c command) is(names ...string) bool { return slices.Contains(names, c.name) }

func (c command) has(pattern *regexp.Regexp) bool {
	return slices.ContainsFunc(c.args, pattern.MatchString)
}

func (c command) starts(verbs ...string) bool {
	return len(c.args) > 0 && slices.Contains(verbs, c.args[0])
}

func (c command) downloads() bool { return c.is(downloaders...) }

func (c command) interprets() bool { return c.is(shells...) || interpreter.MatchString(c.name) }

// queries reports whether the command only asks a question, so that its failure is an answer.
func (c command) queries() bool {
	return c.is(probes...) || strings.HasSuffix(c.name, "-config") || c.is("go") && c.starts("list", "env") ||
		len(c.args) == 1 && (c.starts("--version", "-dumpmachine", "-dumpversion") || strings.HasPrefix(c.args[0], "-print-"))
}

// works reports whether the command may be part of the build proper.
func (c command) works() bool { return !c.is(chores...) && !c.queries() }

var inlineFlag = regexp.MustCompile(`^-[a-z]*c[a-z]*$`)

// inlineScript returns the script of sh -c.
func (c command) inlineScript() (string, bool) {
	at := slices.IndexFunc(c.args, inlineFlag.MatchString)
	if !c.is(shells...) || at < 0 || at+1 == len(c.args) {
		return "", false
	}
	return c.args[at+1], true
}

func (c command) operands(takeValue ...string) []string {
	return buildsys.Operands(c.args, takeValue...)
}
