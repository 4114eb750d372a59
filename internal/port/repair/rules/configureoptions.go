package rules

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/portyard/portyard/internal/base/tree"
	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/protocol"
)

var autoconfOption = regexp.MustCompile(`AC_ARG_(?:ENABLE|WITH)\(\[?([\w-]+)`)

// optionsAround names the option that configure.ac defines just before it asks for each module that no package has.
func (b *failedBuild) optionsAround(modules []string) (options []string) {
	const reach = 15
	script := b.tree.Read(b.inDir("configure.ac")) + b.tree.Read(b.inDir("configure.in"))
	for _, module := range modules {
		before, _, found := strings.Cut(script, module)
		if !found || len(b.providers(need{buildsys.KindPkgConfig, module})) > 0 {
			continue
		}
		lines := strings.Split(before, "\n")
		near := captures(autoconfOption, strings.Join(lines[max(0, len(lines)-reach):], "\n"))
		options = append(options, near[max(0, len(near)-1):]...)
	}
	return options
}

var (
	loggedError    = regexp.MustCompile(`(?m)^configure:(\d+): error: `)
	optionVariable = regexp.MustCompile(`(?i)\$\{?(?:\w+_)?(?:with|enable|use|want|try|build)_(\w+)`)
)

// optionsAbove names the options that the conditions around configure's error test, the innermost first.
func (b *failedBuild) optionsAbove() (options []string) {
	logged := captures(loggedError, b.Log)
	if len(logged) == 0 {
		return nil
	}
	line, _ := strconv.ParseUint(logged[0], 10, 0) // digits
	script := b.configureScript()
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "configure")
	if err != nil {
		return nil
	}
	holds := func(from, to syntax.Pos) bool { return from.Line() <= uint(line) && uint(line) <= to.Line() }
	syntax.Walk(file, func(node syntax.Node) bool {
		if clause, ok := node.(*syntax.IfClause); ok && clause.ThenPos.IsValid() && len(clause.Then) > 0 &&
			holds(clause.ThenPos, clause.Then[len(clause.Then)-1].End()) {
			options = addNew(options, captures(optionVariable, script[clause.Pos().Offset():clause.ThenPos.Offset()])...)
		}
		return node != nil && holds(node.Pos(), node.End())
	})
	slices.Reverse(options)
	return first(options, 3)
}

// configureScript returns the script as the recipe runs it, which its preparations may have written.
func (b *failedBuild) configureScript() string {
	var commands []string
	for _, step := range b.Recipe.Steps {
		if step.Phase == protocol.PhasePrepare {
			commands = append(commands, "("+step.Command+"\n)")
		}
	}
	script := b.tree.Read(b.inDir("configure"))
	if all := strings.Join(commands, " && "); script == "" && all != "" || strings.Contains(all, "autoreconf") {
		if scratch, ok := b.try(b.Recipe, all); ok {
			return tree.New(scratch.Dir).Read(b.inDir("configure"))
		}
	}
	return script
}

var placeOption = regexp.MustCompile(`(--with-((?:lib)?[\w+]+?)(?:-(?:prefix|dir|path|root|home))?)\[?=\[?<?(?i:dir|path|prefix|pfx)`)

// libraryPrefix is for a configure that looks for an installed library only under its own prefix, unless it is told the place.
func libraryPrefix(b *failedBuild) (drafts []*draft) {
	if b.Failure.Phase != protocol.PhaseConfigure || !b.system().ConfigureScript {
		return nil
	}
	script := b.tree.Read(b.inDir("configure.ac")) + b.tree.Read(b.inDir("configure.in")) + b.tree.Read(b.inDir("configure"))
	var options []string
	for _, match := range placeOption.FindAllStringSubmatch(script, 200) {
		if slices.ContainsFunc(b.Recipe.Packages, func(pkg string) bool {
			return libraryKey(pkg) == libraryKey(match[2]) && b.failsWith(pick{pkg, protocol.Dependency{Name: match[2]}})
		}) {
			options = addNew(options, match[1]+"=/usr")
		}
	}
	for _, option := range first(options, 2) {
		drafts = append(drafts, b.draft("Configure with %s", option).configureWith(option).guess())
	}
	return drafts
}
