package guard

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/protocol"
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

var compiler = regexp.MustCompile(`(^|-)(cc|gcc|g\+\+|c\+\+|clang|clang\+\+|rustc)$`)

// drives reports whether the command tells a build tool to build.
func (c command) drives() bool { return buildsys.ToolNamed(c.name).Builds(c.args) }

func (c command) builds() bool { return !c.queries() && (c.drives() || compiler.MatchString(c.name)) }

func (c command) tests() bool {
	runsTests := buildsys.ToolNamed(c.name).RunsTests
	return runsTests != nil && runsTests(c.args)
}

// buildsAll reports whether the command asks a build tool for its default target.
func (c command) buildsAll() bool { return c.drives() && buildsys.ToolNamed(c.name).BuildsAll(c.args) }

// placed is a command and the folder that it works in, from the source root.
type placed struct {
	command
	dir string
}

func placedCommands(recipe protocol.Recipe, phases ...protocol.Phase) []placed {
	var commands []placed
	for _, step := range recipe.Steps {
		if slices.Contains(phases, step.Phase) {
			commands = append(commands, placeScript(step.Command, path.Clean(recipe.Dir), 0)...)
		}
	}
	return commands
}

func placeScript(script, dir string, depth int) []placed {
	file, err := parse(script)
	if err != nil || depth > maxNesting {
		return nil
	}
	var commands []placed
	for _, c := range commandsIn(file) {
		if inline, ok := c.inlineScript(); ok {
			commands = append(commands, placeScript(inline, dir, depth+1)...)
		} else if at := slices.Index(c.args, "-C"); at >= 0 && at+1 < len(c.args) {
			commands = append(commands, placed{c, path.Join(dir, c.args[at+1])})
		} else if c.is("cd") && len(c.args) == 1 {
			dir = path.Join(dir, c.args[0])
		} else {
			commands = append(commands, placed{c, dir})
		}
	}
	return commands
}

var outOfTreeBuild = regexp.MustCompile(`(?i)build|^(out|obj)$|\$`)

// within reports whether p is the same tool as outer, run on only a subfolder of outer's.
func (p placed) within(outer placed) bool {
	below := outer.dir == "." && p.dir != "." || strings.HasPrefix(p.dir, outer.dir+"/")
	return p.name == outer.name && below && !outOfTreeBuild.MatchString(path.Base(p.dir))
}

func (p Policy) checkTargets(before, after protocol.Recipe) error {
	if before.Dir == after.Dir && slices.Equal(before.Steps, after.Steps) {
		return nil
	}
	// A failing install step is only a warning, so nothing may be moved there.
	binding := []protocol.Phase{protocol.PhasePrepare, protocol.PhaseConfigure, protocol.PhaseBuild}
	was, now := placedCommands(before, binding...), placedCommands(after, binding...)
	if !slices.ContainsFunc(placedCommands(after, protocol.PhaseBuild), placed.works) {
		return Violation{DroppedTarget, "no build step builds anything"}
	}
	if at := slices.IndexFunc(was, placed.tests); at >= 0 && !slices.ContainsFunc(now, placed.tests) {
		return Violation{SkippedTests, was[at].String() + " is gone"}
	}
	at := slices.IndexFunc(was, placed.buildsAll)
	if at < 0 || p.Retarget {
		return nil
	}
	for _, c := range placedCommands(after, protocol.PhaseBuild) {
		if c.buildsAll() && !c.within(was[at]) || runsOwnScript(c.command, after) {
			return nil
		}
	}
	if !slices.ContainsFunc(placedCommands(before, protocol.PhaseBuild), placed.buildsAll) && slices.ContainsFunc(now, placed.buildsAll) {
		return nil
	}
	return Violation{DroppedTarget, was[at].String() + " built the default target of the whole tree, and no build step does now"}
}

var buildScript = regexp.MustCompile(`(?i)^(build|make|compile|waf)[\w.-]*$`)

// runsOwnScript reports whether c runs a build script that came with the source.
func runsOwnScript(c command, recipe protocol.Recipe) bool {
	script := c.program
	if operands := c.operands(); c.interprets() && len(operands) > 0 {
		script = operands[0]
	} else if !strings.Contains(script, "/") || path.IsAbs(script) {
		return false
	}
	name := path.Base(script)
	return buildScript.MatchString(name) && !slices.ContainsFunc(recipe.Patches, func(patch protocol.Patch) bool {
		return slices.ContainsFunc(changesIn(patch.Diff), func(c change) bool { return c.created && path.Base(c.name) == name })
	})
}
