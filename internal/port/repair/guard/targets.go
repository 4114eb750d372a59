package guard

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/protocol"
)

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
	system := buildsys.Of(before)
	if lost := lostOutput(was, now); lost != "" && system == buildsys.Loose && !p.Retarget {
		return Violation{DroppedTarget, lost + " was a default target, and no build step makes it now"}
	}
	at := slices.IndexFunc(was, func(c placed) bool {
		return c.buildsAll() || system == buildsys.Script && runsOwnScript(c.command, before)
	})
	if at < 0 || p.Retarget {
		return nil
	}
	for _, c := range placedCommands(after, protocol.PhaseBuild) {
		if (c.buildsAll() || c.namesDefaultGoal(p.Source)) && !c.within(was[at]) || runsOwnScript(c.command, after) {
			return nil
		}
	}
	if !slices.ContainsFunc(placedCommands(before, protocol.PhaseBuild), placed.buildsAll) && slices.ContainsFunc(now, placed.buildsAll) {
		return nil
	}
	return Violation{DroppedTarget, was[at].String() + " built the default target of the whole tree, and no build step does now"}
}

// lostOutput returns a file that a compiler was told to write, and that no command names now.
func lostOutput(was, now []placed) string {
	for _, c := range was {
		at := slices.Index(c.args, "-o") + 1
		if at > 0 && at < len(c.args) && compiler.MatchString(c.name) &&
			!slices.ContainsFunc(now, func(other placed) bool { return other.builds() && slices.Contains(other.args, c.args[at]) }) {
			return c.args[at]
		}
	}
	return ""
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
	return buildScript.MatchString(path.Base(script)) && !patchCreates(recipe, script)
}

// patchCreates reports whether one of the recipe's patches creates a file with the script's name.
func patchCreates(recipe protocol.Recipe, script string) bool {
	name := path.Base(script)
	return slices.ContainsFunc(recipe.Patches, func(patch protocol.Patch) bool {
		return slices.ContainsFunc(changesIn(patch.Diff), func(c change) bool { return c.created && path.Base(c.name) == name })
	})
}
