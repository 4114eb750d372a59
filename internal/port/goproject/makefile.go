package goproject

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/portyard/portyard/internal/base/tree"
)

const (
	maxMakefileBytes = 256 << 10
	// maxExpansions bounds the work on variables that refer to each other, and maxValue the length of each.
	maxExpansions = 20_000
	maxValue      = 8 << 10
)

// Makefile is what can be read of a Makefile without running it.
type Makefile struct {
	// Name is its path in the tree, and is empty if the folder has none.
	Name string
	// Rules are in the file's order, with their variables expanded.
	Rules []Rule

	module     string
	variables  map[string]string
	expansions int
}

// Rule is one target of a Makefile.
type Rule struct {
	Target        string
	Prerequisites []string
	Commands      []string
}

var (
	assignment  = regexp.MustCompile(`^\s*(?:export\s+|override\s+)?([\w.-]+)\s*([:?+!]*)=\s*(.*?)\s*(?:#.*)?$`)
	ruleHead    = regexp.MustCompile(`^([^\s:=#][^:=#]*?)\s*::?([^=#;]*)(?:[#;].*)?$`)
	conditional = regexp.MustCompile(`^\s*(ifn?eq|ifn?def|define|endif|endef)\b`)
	continued   = regexp.MustCompile(`[ \t]*\\\n\s*`)
	release     = regexp.MustCompile(`^"?v?\d+\.\d+[A-Za-z0-9.+-]*"?$`)
)

// ReadMakefile reads the Makefile of a folder.
func ReadMakefile(source *tree.Tree, dir string) *Makefile {
	m := &Makefile{variables: map[string]string{}, module: modfile.ModulePath([]byte(source.Read(path.Join(dir, "go.mod"))))}
	for _, name := range []string{"GNUmakefile", "makefile", "Makefile"} {
		if text, _ := source.Head(path.Join(dir, name), maxMakefileBytes); text != "" {
			m.Name = path.Join(dir, name)
			m.parse(strings.NewReplacer("\r", "", "\ufeff", "", "⟦", "").Replace(text))
			break
		}
	}
	return m
}

func (m *Makefile) parse(text string) {
	var written []Rule
	depth := 0
	for line := range strings.SplitSeq(continued.ReplaceAllString(text, " "), "\n") {
		if strings.HasPrefix(line, "\t") && len(written) > 0 && (depth == 0 || !assignment.MatchString(line)) {
			// Which branch make would take is not known.
			if last := &written[len(written)-1]; depth == 0 {
				last.Commands = append(last.Commands, strings.TrimLeft(line, "\t @-+"))
			}
		} else if match := conditional.FindStringSubmatch(line); match != nil && strings.HasPrefix(match[1], "end") {
			depth = max(depth-1, 0)
		} else if match != nil {
			depth++
		} else if match := assignment.FindStringSubmatch(line); match != nil {
			m.assign(match[1], match[2], match[3], depth > 0)
		} else if match := ruleHead.FindStringSubmatch(line); match != nil {
			written = append(written, Rule{Target: match[1], Prerequisites: []string{match[2]}})
		}
	}
	for _, rule := range written {
		for i, command := range rule.Commands {
			rule.Commands[i] = m.expand(command, 0)
		}
		needs := strings.Fields(m.expand(rule.Prerequisites[0], 0))
		for _, target := range strings.Fields(m.expand(rule.Target, 0)) {
			m.Rules = append(m.Rules, Rule{target, needs, rule.Commands})
		}
	}
}

func (m *Makefile) assign(name, operator, value string, perhaps bool) {
	old, set := m.variables[name]
	switch {
	case operator == "?" && set, operator == "+" && perhaps:
	case perhaps || operator == "!":
		m.variables[name] = Unknown
	case operator == "+":
		m.variables[name] = old + " " + value
	case release.MatchString(value):
		m.variables[name] = "⟦make:" + path.Base(m.Name) + ":" + name + "⟧"
	case strings.HasPrefix(operator, ":"):
		m.variables[name] = m.expand(value, 0)
	default:
		m.variables[name] = value
	}
}

var backquoted = regexp.MustCompile("`[^`]*`")

// expand fills in variables. Make's functions give Unknown, but for the commands that have a mark.
func (m *Makefile) expand(text string, depth int) string {
	if m.expansions++; depth > 16 || m.expansions > maxExpansions {
		return Unknown
	}
	var out strings.Builder
	for {
		before, rest, found := strings.Cut(text, "$")
		if out.WriteString(before); out.Len() > maxValue {
			return Unknown
		}
		if !found {
			return backquoted.ReplaceAllStringFunc(out.String(), func(command string) string { return markOf(strings.Trim(command, "`")) })
		}
		rest, forShell := strings.CutPrefix(rest, "$")
		end := closing(rest)
		if end < 0 {
			out.WriteString(Unknown)
			text = rest[min(1, len(rest)):]
			continue
		}
		inner := rest[1:end]
		command, runs := strings.CutPrefix(inner, "shell ")
		switch {
		case runs || forShell:
			out.WriteString(markOf(m.expand(command, depth+1)))
		case strings.HasPrefix(inner, "strip "):
			out.WriteString(strings.TrimSpace(m.expand(inner[len("strip "):], depth+1)))
		case strings.ContainsAny(inner, " :$") || inner == "CURDIR":
			out.WriteString(Unknown)
		default:
			out.WriteString(m.expand(m.variables[inner], depth+1))
		}
		text = rest[end+1:]
	}
}

// closing returns the index of the bracket that closes the one at the start of text, or -1.
func closing(text string) int {
	depth := 0
	for i, c := range text {
		switch c {
		case '(', '{':
			depth++
		case ')', '}':
			depth--
		}
		if depth <= 0 && i == 0 {
			break
		} else if depth == 0 {
			return i
		}
	}
	return -1
}

var commandMarks = []struct {
	command *regexp.Regexp
	mark    string
}{
	{regexp.MustCompile(`^git (?:-C \S+ )?describe [^|]*(?:\|\|[^|]*)?$`), markTag},
	{regexp.MustCompile(`^git (?:-C \S+ )?describe [^|]*\| *sed (?:-e )?['"]?s/\^?v//g?['"]?$`), markVersion},
	{regexp.MustCompile(`^git (?:-C \S+ )?rev-parse --short\S* HEAD[^|]*(?:\|\|[^|]*)?$`), markShort},
	{regexp.MustCompile(`^git (?:-C \S+ )?rev-parse HEAD[^|]*(?:\|\|[^|]*)?$`), markCommit},
	{regexp.MustCompile(`^cat (?:\./)?(\w[\w./-]*)$`), "⟦file:$1⟧"},
	{regexp.MustCompile(`^(?:which|command -v) go$`), "go"},
}

func markOf(command string) string {
	command = strings.TrimSpace(command)
	for _, known := range commandMarks {
		if known.command.MatchString(command) {
			return known.command.ReplaceAllString(command, known.mark)
		}
	}
	return Unknown
}

// Reach returns the rules of a target and of all that it needs.
func (m *Makefile) Reach(target string) []Rule {
	var rules []Rule
	seen := map[string]bool{}
	for queue := []string{target}; len(queue) > 0 && len(seen) < 200; queue = queue[1:] {
		for _, rule := range m.Rules {
			if rule.Target == queue[0] && !seen[queue[0]] {
				rules, queue = append(rules, rule), append(queue, rule.Prerequisites...)
			}
		}
		seen[queue[0]] = true
	}
	return rules
}

var (
	goCall      = regexp.MustCompile(`(?:^|[\s;&])go +(?:-C \S+ +)?(?:build|install) +([^;&|>]*)`)
	otherSystem = regexp.MustCompile(`GOOS="?(?:windows|darwin|js|wasip1|\w+bsd)|\bcd `)
)

// builds returns the calls of go build behind the first of the usual targets that has any.
func (m *Makefile) builds() (builds []Build) {
	targets := []string{"build", "all"}
	if at := slices.IndexFunc(m.Rules, func(r Rule) bool { return !strings.HasPrefix(r.Target, ".") }); at >= 0 {
		targets = append(targets, m.Rules[at].Target)
	}
	for _, target := range append(targets, "install") {
		for _, rule := range m.Reach(target) {
			for _, command := range rule.Commands {
				builds = append(builds, m.buildsOf(command)...)
			}
		}
		if len(builds) > 0 {
			break
		}
	}
	return builds
}

func (m *Makefile) buildsOf(command string) (builds []Build) {
	call := goCall.FindStringSubmatch(command)
	if call == nil || otherSystem.MatchString(command) {
		return nil
	}
	var build Build
	packages := build.readArguments(fields(call[1]))
	if len(packages) == 0 {
		packages = []string{"."}
	}
	for _, name := range packages {
		if below, own := strings.CutPrefix(name+"/", m.module+"/"); own && m.module != "" {
			name = "./" + below
		}
		if name = strings.TrimPrefix(name, Unknown+"/"); name != Unknown && !strings.Contains(name, "@") {
			build.Main = mainFolder(name)
			builds = append(builds, build)
		}
	}
	return builds
}
