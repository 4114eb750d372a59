package guard

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"github.com/portyard/portyard/internal/port/patch"
)

var (
	testPath = regexp.MustCompile(`(?i)(^|/)(tests?|testsuite|testing|testdata|unit_?tests?|t)(/|\*?$)|(^|/)(test|` +
		`check)[_-][^/]*\.\w+$|[_-](unit)?tests?\.\w+$|(^|/)tests?\.\w+$`)
	buildFile = regexp.MustCompile(`(?i)^((gnu)?makefile.*|cmakelists\.txt|meson\.build|configure(\.ac|\.in)?|sconstruct|cargo\.toml)$|\.(mk|mak|cmake|sh)$`)
	// thirdParty code is replaced whole by an upgrade, tests and all.
	thirdParty = regexp.MustCompile(`(^|/)vendor/|(^|/)config\.(guess|sub)$`)
	comment    = regexp.MustCompile(`^\s*(#(\s|#|$|\w+\s*\()|//($|[^g+])|/\*|dnl\b)`)

	masks = regexp.MustCompile(`\|\|\s*(true|:|echo|exit\s+0|/(usr/)?bin/true)(\s|;|\)|$)|;\s*(true|exit\s+0)\s*$|` +
		`\bset\s+\+e|^\.IGNORE\b|^\t[@+ ]*-[@+ ]*[\w$./]|` +
		`MAKEFLAGS\s*[+:]?=.*(\s-?i\b|--ignore)|(\bmake|\(MAKE\))\s(.*\s)?(-i|--ignore-errors)\b|^\s*exit\s+0\s*$|` +
		`--unresolved-symbols[=,]ignore|--noinhibit-exec|--warn-unresolved`)
	pipesDownload = regexp.MustCompile(`\b(curl|wget)\b.*\|\s*(sudo\s+)?((ba|da|z)?sh|python\d?|perl)\b`)
	hidesTarget   = regexp.MustCompile(`EXCLUDE_FROM_ALL|build_by_default\s*:\s*false|^\.DEFAULT_GOAL|` +
		`^\s*return\s*\(\s*\)|subdir_done\(|(?i:\bif\s*\(\s*(false|0|off)\s*\))`)
	skipsTest = regexp.MustCompile(`\b[tb]\.Skip(f|Now)?\(|GTEST_SKIP|\bDISABLED_\w|#\[ignore|\b(pytest\.mark|unittest)\.(skip|xfail)|` +
		`\b(WILL_FAIL|DISABLED)\s+(TRUE|ON|1)|XFAIL_TESTS|should_fail\s*:\s*true`)
	// disablesCode is harmless in most files, and a skip in a test.
	disablesCode = regexp.MustCompile(`^\s*#\s*if\s+0\b|^//\s*(go:build|\+build)\s.*(ignore|!riscv64)|\b(exit|return)\s*\(?\s*(0|77)\b|` +
		`\bif\s*\(?\s*(0|false)\b|(?i:assert\w*\s*\(\s*(1|true)\s*\))|#\s*define\s+NDEBUG`)
	checksResult = regexp.MustCompile(`(?i)\b(assert|expect_|require\.|check\w*\s*\(|t\.(error|fatal))|^func Test|` +
		`\bTEST(_[FP])?\s*\(|#\[test\]|\b(exit|return)\s*\(?\s*(1|EXIT_FAILURE)\b`)
	listsTest = regexp.MustCompile(`(?i)\b(add_test|enable_testing|gtest_discover_tests)\s*\(|^\s*test\s*\(|\b(add_subdirectory|` +
		`subdir)\s*\(\s*['"]?\w*tests?\b|^(check|tests?)\s*:|include\s*\(\s*CTest|#\[test\]|option\s*\(\s*\w*TEST.*\bON\s*\)`)
	listsTarget = regexp.MustCompile(`(?i)\b(add_executable|add_library|executable|(shared_|static_|both_)?librar(y|ies))\s*\(|^\[\[bin\]\]`)
	entryPoint  = regexp.MustCompile(`^\s*((int|func|fn)\s+)?main\s*\(`)
	targetList  = regexp.MustCompile(`^(all|default|check|tests?)\s*::?([^=].*|)$|^((?:bin|sbin|lib|check)_(?:PROGRAMS|LTLIBRARIES|` +
		`LIBRARIES)|TESTS|SUBDIRS|TARGETS|PROGRAMS|PROGS)\s*[+:]?=(.*)`)
	sideTarget = regexp.MustCompile(`(?i)^(docs?|man|po|html|info|examples?|samples?|demos?|bench\w*|\\|\|)$`)
)

func isTestPath(name string) bool { return testPath.MatchString(name) }

func isBuildFile(name string) bool { return buildFile.MatchString(path.Base(name)) }

// change is what a diff does to one file. Comments are left out, so commenting out is removing.
type change struct {
	name             string
	created, deleted bool
	renamed          bool
	added, removed   []string
	hunks            []hunk
}

func changesIn(diff string) []change {
	files, _, err := gitdiff.Parse(strings.NewReader(diff))
	if err != nil {
		return nil
	}
	var changes []change
	for _, file := range files {
		c := change{name: file.OldName, created: file.IsNew, deleted: file.IsDelete || file.IsRename, renamed: file.IsRename}
		if file.IsNew {
			c.name = file.NewName
		}
		for _, fragment := range file.TextFragments {
			c.hunks = append(c.hunks, hunkOf(fragment))
			for _, line := range fragment.Lines {
				switch text := strings.TrimRight(line.Line, "\r\n"); {
				case comment.MatchString(text), isBuildFile(c.name) && strings.HasPrefix(strings.TrimSpace(text), "#"):
				case line.Op == gitdiff.OpAdd:
					c.added = append(c.added, text)
				case line.Op == gitdiff.OpDelete:
					c.removed = append(c.removed, text)
				}
			}
		}
		changes = append(changes, c)
	}
	return changes
}

// surplus returns a line of these that matches, if more of them do than of those.
func surplus(pattern *regexp.Regexp, these, those []string) (string, bool) {
	misses := func(line string) bool { return !pattern.MatchString(line) }
	these, those = slices.DeleteFunc(slices.Clone(these), misses), slices.DeleteFunc(slices.Clone(those), misses)
	if len(these) <= len(those) {
		return "", false
	}
	at := max(slices.IndexFunc(these, func(line string) bool { return !slices.Contains(those, line) }), 0)
	return strings.TrimSpace(these[at]), true
}

func patchViolations(diff string) []Violation {
	if _, err := patch.Touched(diff); err != nil {
		return []Violation{{OutsideTree, err.Error()}}
	}
	var found []Violation
	for _, c := range changesIn(diff) {
		if !thirdParty.MatchString(c.name) {
			found = append(found, c.violations()...)
		}
	}
	return found
}

func (c change) violations() []Violation {
	var found []Violation
	gains := func(kind Kind, pattern *regexp.Regexp) {
		if line, ok := surplus(pattern, c.added, c.removed); ok {
			found = append(found, Violation{kind, c.name + " gains " + line})
		}
	}
	loses := func(kind Kind, pattern *regexp.Regexp) {
		if line, ok := surplus(pattern, c.removed, c.added); ok {
			found = append(found, Violation{kind, c.name + " loses " + line})
		}
	}
	gains(SkippedTests, skipsTest)
	loses(SkippedTests, listsTest)
	if isTestPath(c.name) && !c.created {
		if c.deleted {
			found = append(found, Violation{SkippedTests, c.name + " is gone"})
		}
		gains(SkippedTests, disablesCode)
		loses(SkippedTests, checksResult)
	}
	loses(DroppedTarget, entryPoint)
	if isBuildFile(c.name) {
		gains(MaskedFailure, masks)
		gains(PipedDownload, pipesDownload)
		gains(DroppedTarget, hidesTarget)
		loses(DroppedTarget, listsTarget)
		found = append(found, c.droppedFromLists()...)
	}
	return found
}

// droppedFromLists finds names taken out of a Makefile's default target or its lists of programs and tests.
func (c change) droppedFromLists() []Violation {
	var found []Violation
	kept := listedTargets(c.added)
	for _, entry := range listedTargets(c.removed) {
		if slices.Contains(kept, entry) || sideTarget.MatchString(entry.name) {
			continue
		}
		kind := DroppedTarget
		if list := strings.ToLower(entry.list); isTestPath(entry.name) || strings.HasPrefix(list, "check") || strings.HasPrefix(list, "test") {
			kind = SkippedTests
		}
		found = append(found, Violation{kind, c.name + " loses " + entry.name + " from " + entry.list})
	}
	return found
}

type listedTarget struct{ list, name string }

func listedTargets(lines []string) []listedTarget {
	var entries []listedTarget
	for _, line := range lines {
		if match := targetList.FindStringSubmatch(line); match != nil {
			names, _, _ := strings.Cut(match[2]+match[4], "#")
			for name := range strings.FieldsSeq(names) {
				entries = append(entries, listedTarget{match[1] + match[3], name})
			}
		}
	}
	return entries
}
