package buildsys

import (
	"regexp"
	"slices"
	"strings"
)

// Tool is a build system's program, as a recipe's steps call it.
type Tool struct {
	Names []string
	// Verbs are the first arguments that make it build. With none, every call builds.
	Verbs []string
	// BuildsAll reports whether a call that builds asks for the default target. It is nil if the tool never builds.
	BuildsAll func(args []string) bool
	// RunsTests reports whether a call runs tests. It may be nil.
	RunsTests func(args []string) bool
}

// ToolNamed returns the tool with a program's name, or the zero Tool.
func ToolNamed(name string) Tool {
	for _, system := range append(slices.Clip(All), other) {
		for _, tool := range system.Tools {
			if slices.Contains(tool.Names, name) {
				return tool
			}
		}
	}
	return Tool{}
}

// Builds reports whether a call with these arguments builds.
func (t Tool) Builds(args []string) bool {
	return t.BuildsAll != nil && (len(t.Verbs) == 0 || len(args) > 0 && slices.Contains(t.Verbs, args[0]))
}

// Operands returns the arguments that are neither options, the values of takeValue's options, nor assignments.
func Operands(args []string, takeValue ...string) []string {
	var operands []string
	for i := 0; i < len(args); i++ {
		if arg := args[i]; slices.Contains(takeValue, arg) {
			i++
		} else if !strings.HasPrefix(arg, "-") && !strings.Contains(arg, "=") {
			operands = append(operands, arg)
		}
	}
	return operands
}

var (
	// wholeTarget also takes the names under which a Makefile builds everything for one system.
	wholeTarget = regexp.MustCompile(`^(all|default|build|release|world|everything|linux[\w-]*|posix|unix|generic|gcc|\d+|\$.*)$`)
	testTarget  = regexp.MustCompile(`^(check|tests?)$`)
)

func coverEverything(targets []string) bool {
	return len(targets) == 0 || slices.ContainsFunc(targets, wholeTarget.MatchString)
}

func namesTestTarget(args []string) bool { return slices.ContainsFunc(args, testTarget.MatchString) }
