package agents

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/internal/base/tree"
	"github.com/portyard/portyard/internal/port/llm"
	"github.com/portyard/portyard/internal/port/repair"
	"github.com/portyard/portyard/protocol"
)

const (
	maxTried      = 10
	maxCitedFiles = 3
	citedContext  = 12
	// maxFaults bounds the differences and failed tests that are shown in full.
	maxFaults     = 3
	maxTestLines  = 120
	maxFaultBytes = 1500
)

// describe is the fixer's first prompt for an error.
func (f fixer) describe(ctx context.Context, d *desk, problem repair.Problem) string {
	failure := *problem.Trial.Failure
	var b brief
	b.section("Package", fmt.Sprintf("%s, on %s\n%s", f.cfg.Name, f.cfg.Platform, f.analysis.Purpose))
	if turn := problem.Abandoned; turn != nil {
		b.WriteString("A rule answered the first error by changing the steps. It may be better to put them back and mend that error.\n\n")
		b.failure("The first error", turn.Failure)
		b.section("The steps then", compactJSON(turn.Recipe.Steps))
		b.citedSource(d.source, turn.Recipe.Dir, turn.Failure.Message+"\n"+turn.Failure.Excerpt)
		b.quotedSource(ctx, d.source, turn.Failure.Message)
	}
	b.trial(problem.Trial)
	b.citedSource(d.source, problem.Recipe.Dir, failure.Message+"\n"+failure.Excerpt)
	if problem.Refusal != nil {
		b.section("Why the rules made no repair", problem.Refusal.Message)
	}
	b.testSources(ctx, d.source, problem.Trial)
	if failure.Phase == protocol.PhaseConfigure && d.built.Tree != nil {
		b.configureLog(d.built)
	}
	if last := lastKept(problem.Tried); problem.Abandoned == nil && last.Origin == protocol.OriginRule {
		b.section("The last rule's edit, which may be the cause, and the error that it answered",
			last.Summary+"\n"+clip(last.Failure.Message+"\n"+last.Failure.Excerpt, 1500))
	}
	b.recipe(problem.Recipe)
	b.section("Tools", tools(problem.Trial.Environment))
	b.section("Top folder", clip(d.source.list("."), 1500))
	b.declarations(d.source, problem.Recipe.Dir)
	b.survey(problem.Survey)
	b.section("Tried so far", tried(problem))
	b.examples("A fix for a similar error in another port", f.similarFixes(ctx, llm.Fixer, protocol.Fix{
		Signature: failure.Signature, Cause: failure.Cause, Error: failure.Message, BuildSystem: problem.Recipe.BuildSystem,
	}, problem.Tried))
	return b.String()
}

func lastKept(repairs []protocol.Repair) protocol.Repair {
	for _, made := range slices.Backward(repairs) {
		if made.Kept {
			return made
		}
	}
	return protocol.Repair{}
}

func tools(environment protocol.Environment) string {
	var lines []string
	for name, version := range environment.Tools {
		lines = append(lines, name+" "+version)
	}
	slices.Sort(lines)
	return clip(strings.Join(lines, ", "), 600)
}

func tried(problem repair.Problem) string {
	var lines []string
	for _, failed := range problem.Failed {
		if failed.Signature == problem.Trial.Failure.Signature && len(lines) < maxTried {
			lines = append(lines, "failed in an earlier run: "+oneLine(failed.Summary, 200))
		}
	}
	for _, made := range problem.Tried[max(len(problem.Tried)-maxTried, 0):] {
		outcome := "undone, as it got no further"
		if made.Kept {
			outcome = "kept"
		}
		lines = append(lines, fmt.Sprintf("%s: %s (for: %s)", outcome, oneLine(made.Summary, 200), oneLine(made.Failure.Message, 200)))
	}
	return strings.Join(lines, "\n")
}

// trial shows a failure, with both sides of each difference and the output of each failed test.
func (b *brief) trial(trial repair.Trial) {
	failure, differences := *trial.Failure, differencesOf(trial)
	if len(differences) > 0 {
		failure.Excerpt = "" // it holds the same in short
	}
	b.failure("Failure", failure)
	var subjects []string
	for i, d := range differences {
		if subjects = append(subjects, d.Subject); i < maxFaults {
			b.section("Difference: "+d.Subject, fmt.Sprintf("on riscv64: %s\n%s\n\non amd64, which is right: %s\n%s",
				d.RISCV64.Outcome, clip(d.RISCV64.Output, maxFaultBytes), d.AMD64.Outcome, clip(d.AMD64.Output, maxFaultBytes)))
		}
	}
	if len(subjects) > maxFaults {
		b.section("Other differences", firstOf(subjects[maxFaults:], 20))
	}
	if tests := trial.Tests; tests != nil && tests.Status != protocol.TestsSkipped {
		b.tests(tests)
		if tests.Status != protocol.TestsPassed {
			b.section("The end of the tests' output on riscv64", plain.TailBytes(trial.Output, 2*maxFaultBytes))
		}
	}
}

func differencesOf(trial repair.Trial) []protocol.Difference {
	if trial.Twin == nil {
		return nil
	}
	return trial.Twin.Differences
}

var citation = regexp.MustCompile(`([\w./+-]+):(\d+)`)

// citedSource shows the lines that errors point at, which saves the model a round of looking.
func (b *brief) citedSource(source files, dir, errorText string) {
	var shown []string
	for _, match := range citation.FindAllStringSubmatch(errorText, 40) {
		line, _ := strconv.Atoi(match[2])
		// A build in a folder of its own cites ../src/a.c.
		for _, name := range []string{path.Join(dir, match[1]), match[1], path.Join(dir, strings.TrimLeft(match[1], "./"))} {
			name, err := source.local(name)
			if err != nil || slices.Contains(shown, name) || len(shown) == maxCitedFiles {
				continue
			}
			if text, err := source.read(name, max(line-citedContext, 1), 2*citedContext+1); err == nil {
				shown = append(shown, name)
				b.section(name, text)
				break
			}
		}
	}
}

var opening = regexp.MustCompile(`[A-Za-z][A-Za-z -]{14,}`)

// quotedSource shows where a script prints an error that cites no line.
func (b *brief) quotedSource(ctx context.Context, source files, message string) {
	if words := strings.TrimSpace(opening.FindString(message)); words != "" && !citation.MatchString(message) {
		b.citedSource(source, ".", firstOf(source.search(ctx, regexp.MustCompile(regexp.QuoteMeta(words)), ".", nil), 1))
	}
}

// testSources shows the source of each test or program at fault: the file of its name, or else
// the place where that name is defined.
func (b *brief) testSources(ctx context.Context, source files, trial repair.Trial) {
	var subjects, shown []string
	for _, d := range differencesOf(trial) {
		subjects = append(subjects, d.Subject)
	}
	subjects = addNew(subjects, trial.Faults...)
	for _, subject := range subjects[:min(len(subjects), maxFaults)] {
		name, line := findTest(ctx, source, subject)
		if name == "" && trial.Tests != nil {
			name, line = findTest(ctx, source, trial.Tests.Command+" "+plain.TailBytes(trial.Output, 300))
		}
		if text, err := source.read(name, line, maxTestLines); name != "" && err == nil && !slices.Contains(shown, name) {
			shown = append(shown, name)
			b.section(name+", the source of "+subject, text)
		}
	}
}

var nameWord = regexp.MustCompile(`[A-Za-z_][\w-]*`)

func findTest(ctx context.Context, source files, subject string) (name string, line int) {
	isProgram := func(name string) bool {
		return tree.IsC(name) && path.Ext(name) != ".h" || tree.Matches(name, "*.go", "*.rs", "*.sh", "*.py", "*.pl", "*.t", "*.test")
	}
	words := nameWord.FindAllString(subject, 60)
	slices.Reverse(words) // a case's own name follows its suite's
	for _, word := range words {
		for _, name := range source.Named(word+".*", "test[_-]"+word+".*", word+"[_-]test.*") {
			if isProgram(name) {
				return name, 1
			}
		}
	}
	for _, word := range words[:min(len(words), 3)] {
		defines := regexp.MustCompile(`\b(func|fn|def|void) ` + word + `\(|\bTEST\w*\(.*\b` + word + `\b`)
		for _, match := range source.search(ctx, defines, ".", func(name string) bool { return !isProgram(name) }) {
			if at := citation.FindStringSubmatch(match); at != nil {
				line, _ := strconv.Atoi(at[2])
				return at[1], line
			}
		}
	}
	return "", 0
}

func (b *brief) configureLog(built files) {
	for _, name := range built.Named("config.log", "meson-log.txt", "CMakeError.log") {
		if text, err := built.read(name, 0, maxLogLines); err == nil {
			b.section(name, text)
			return
		}
	}
}

var buildDepends = regexp.MustCompile(`(?mi)^(Build-Depends(-Arch)?|BuildRequires):.*(\n[ \t#].*)*`)

// declarations shows the dependencies that the tree's own packaging and manifests name.
func (b *brief) declarations(source files, dir string) {
	for _, name := range append([]string{"debian/control"}, source.Glob("*.spec")...) {
		b.section(name, clip(strings.Join(buildDepends.FindAllString(source.Read(name), -1), "\n"), 1500))
	}
	for _, manifest := range []string{"go.mod", "Cargo.toml"} {
		b.section(path.Join(dir, manifest), clipLines(source.Read(path.Join(dir, manifest)), 2500))
	}
}
