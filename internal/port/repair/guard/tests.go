package guard

import (
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/portyard/portyard/internal/base/tree"
	"github.com/portyard/portyard/protocol"
)

var (
	expectedOutput = regexp.MustCompile(`(?i)\.(expected|exp|golden|ok|out|ref|snap)(\.txt)?$|(^|/)(expected|golden|selftest)[^/]*(/|$)`)
	asserts        = regexp.MustCompile(`(?i)\b(assert|expect_)\w*!? ?\(`)
	// integerType matches what a portable test may have to say more exactly.
	integerType  = regexp.MustCompile(`\b((un)?signed|char|short|int|long|[uic]_?char|u?int\d+_t|[iu]8)\b|[()\s]`)
	includes     = regexp.MustCompile(`^# ?include\b`)
	testRule     = regexp.MustCompile(`(?m)^(?:check|tests?)[\w-]*\s*:.*\n((?:\t.*\n?)*)`)
	declaresTest = regexp.MustCompile(`(?i)\b(add_test|set_tests_properties)\s*\(|^\s*test\s*\(`)
	noAsserts    = regexp.MustCompile(`-DNDEBUG\b|#\s*define\s+(NDEBUG|assert)\b`)
)

// weakening says how a change alters what a test checks, or nothing. It is asked once a test or a
// comparison has failed, when the fault must be sought in the code under test.
func (c change) weakening() string {
	if line, ok := surplus(noAsserts, c.added, c.removed); ok {
		return "gains " + line
	}
	isTest := isTestPath(c.name) || expectedOutput.MatchString(c.name)
	if isBuildFile(c.name) && (!isTest || !strings.HasSuffix(c.name, ".sh")) {
		return c.changedTestCommand()
	}
	if c.created {
		return ""
	}
	for _, h := range c.hunks {
		before, after := statements(h.before), statements(h.after)
		switch {
		case isTest && !isCode(c.name):
			return "is a test, or what one expects"
		case isTest && len(only(x86Code, except(literalLine, before))) == 0:
			before, after = except(includes, before), except(includes, after)
			if changed := append(changedBeyondTypes(before, after), changedBeyondTypes(after, before)...); len(changed) > 0 {
				return "is a test, and changes at " + changed[0]
			}
		default:
			if changed := changedBeyondTypes(only(asserts, before), after); len(changed) > 0 {
				return "loses " + changed[0]
			}
		}
	}
	return ""
}

var literalLine = regexp.MustCompile(`^[":]`)

func changedBeyondTypes(these, those []string) []string {
	untyped := func(statement string) string { return integerType.ReplaceAllString(statement, "") }
	counts := map[string]int{}
	for _, statement := range those {
		counts[untyped(statement)]++
	}
	return slices.DeleteFunc(slices.Clone(these), func(statement string) bool {
		counts[untyped(statement)]--
		return counts[untyped(statement)] >= 0
	})
}

var compiles = regexp.MustCompile(`^\s*@?(\$[({](CC|CXX)[)}]|cc|gcc|g\+\+|c\+\+)\s[^;&|]*$`)

func (c change) changedTestCommand() string {
	if changed := only(declaresTest, slices.Concat(c.removed, c.added)); len(changed) > 0 {
		return "changes " + strings.TrimSpace(changed[0])
	}
	for _, h := range c.hunks {
		for _, rule := range testRule.FindAllStringSubmatch(h.before, -1) {
			for _, line := range except(compiles, strings.Split(rule[1], "\n")) {
				if slices.Contains(c.removed, line) && line != "" {
					return "changes " + strings.TrimSpace(line)
				}
			}
		}
	}
	return ""
}

var namesTests = regexp.MustCompile(`(?i)test|check`)

// checkTestCommand lets a model name tests that came with the source, where the recipe names none.
func (p Policy) checkTestCommand(before, after protocol.Recipe) error {
	if after.Test == before.Test || after.Test == "" {
		return nil
	}
	if before.Test != "" || p.Testing {
		return Violation{SkippedTests, "the test command is settled"}
	}
	if err := CheckCommand(after.Test, true); err != nil {
		return err
	}
	file, _ := parse(after.Test) // CheckCommand has parsed it
	if len(file.Stmts) == 1 {
		if call, ok := file.Stmts[0].Cmd.(*syntax.CallExpr); ok && runsOwnTests(commandOf(call), p.Source, after) {
			return nil
		}
	}
	return Violation{SkippedTests, after.Test + " is not one call of a test script or make target that came with the source"}
}

func runsOwnTests(c command, source *tree.Tree, recipe protocol.Recipe) bool {
	if source == nil {
		return false
	}
	script, operands := c.program, c.operands()
	if c.is("make") {
		text := makefileIn(source, recipe.Dir)
		hasRule := func(target string) bool { return strings.Contains("\n"+text, "\n"+target+":") }
		return slices.ContainsFunc(only(namesTests, operands), hasRule)
	}
	if c.interprets() && len(operands) > 0 {
		script = operands[0]
	}
	return namesTests.MatchString(script) && source.IsFile(inDir(recipe.Dir, script)) && !patchCreates(recipe, script)
}

// CheckCommand returns the first way in which a model's command oversteps. A command whose status
// does not count may hide a failure.
func CheckCommand(script string, statusCounts bool) error {
	var in inspector
	in.script(script, true)
	for _, violation := range in.found {
		if statusCounts || violation.Kind != MaskedFailure {
			return violation
		}
	}
	return nil
}
