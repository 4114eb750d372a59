package rules

import (
	"context"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/tree"
)

// C takes an undeclared function to return an int, which cuts a pointer in half and garbles a float.
var (
	implicitUse = regexp.MustCompile(`(?m)^(\S+?):(\d+):\d+: (?:error|warning): implicit declaration of function '(\w+)'`)
	// wideResult matches the C library's functions that return a pointer or a float, but for those that GCC knows itself.
	wideResult = regexp.MustCompile(`^(?:getenv|[ac]s?c?time|(?:local|gm)time(?:_r)?|strptime|inet_ntoa|inet_ntop|get(?:pw|gr|host|serv|proto)(?:nam|[ug]id|by\w+|ent)|` +
		`getlogin|getpass|getc?wd|get_current_dir_name|ttyname|ptsname|cuserid|crypt|strerror|strsignal|strtok(?:_r)?|strsep|strcasestr|strchrnul|` +
		`mem(?:mem|rchr)|(?:base|dir)name|realpath|mk[d]?temp|te?mpnam|popen|fdopen|opendir|readdir|bsearch|setlocale|mmap|sbrk|tgetstr|tgoto|` +
		`atof|strtod|[de]rand48|difftime)$`)
	wideFunction = regexp.MustCompile(`(?m)^(?:extern[ \t]+)?((?:\w+[ \t]+)*(?:\w+[ \t]*\*[\s*]*|(?:double|float)\s+))(\w+)\s*\(`)
	notExported  = regexp.MustCompile(`^(?:static|return|typedef)\b`)
	lateFunction = anyOf(`error: conflicting types for '(\w+)'`, `error: static declaration of '(\w+)' follows non-static`)
)

// undeclaredCalls returns the calls that cannot go without a declaration. A site's message is the function's name.
func (b *failedBuild) undeclaredCalls() []site {
	uses := implicitUse.FindAllStringSubmatch(b.Output, 2000)
	if len(uses) == 0 {
		return nil
	}
	wide := map[string]bool{}
	for _, file := range b.grep(tree.IsC, "(") {
		for _, match := range wideFunction.FindAllStringSubmatch(b.tree.Read(file), -1) {
			if !notExported.MatchString(match[1]) && !tree.IsSideFile(file) {
				wide[match[2]] = true
			}
		}
	}
	late := captures(lateFunction, b.errors)
	var found []site
	for _, use := range uses {
		name := use[3]
		builtIn := strings.Contains(b.Output, "built-in function '"+name+"'")
		if builtIn || !wide[name] && !wideResult.MatchString(name) && !slices.Contains(late, name) {
			continue
		}
		for _, s := range b.siteAt(use[1], use[2], name) {
			if slices.Contains(late, name) || usesResult(b.tree.Read(s.file), name) {
				found = addNew(found, s)
			}
		}
	}
	return found
}

func usesResult(text, function string) bool {
	return regexp.MustCompile(`(?:[=(,?+*/<>!&|-]|\breturn|\*\s*\)|\b(?:double|float|int|long)\s*\))\s*` + function + `\s*\(`).MatchString(blankLiterals(text))
}

// UndeclaredResult says where a build with -fpermissive uses a result that has been cut short, if it does.
// The case's Output is what all steps printed.
func UndeclaredResult(c Case) string {
	if !slices.Contains(c.Recipe.Compiler.C, "-fpermissive") {
		return ""
	}
	for _, s := range newFailedBuild(context.Background(), c).undeclaredCalls() {
		if !tree.IsSideFile(s.file) {
			return fmt.Sprintf("%s:%d: '%s' is called without a declaration, so its result is taken for an int", s.file, s.line, s.message)
		}
	}
	return ""
}

// missingDeclaration declares a function before its first call, by its header or else by its definition.
func missingDeclaration(b *failedBuild) []*draft {
	calls := b.undeclaredCalls()
	var names []string
	for _, s := range calls {
		names = addNew(names, s.message)
	}
	var drafts []*draft
	for _, byHeader := range []bool{true, false} {
		d := b.draft("Declare %s", strings.Join(first(names, 6), ", ")).guess().
			because("C takes an undeclared function to return an int, which holds neither a pointer nor a float.")
		// From the end, so that the lines above keep their numbers.
		for _, s := range slices.SortedStableFunc(slices.Values(calls), func(x, y site) int { return y.line - x.line }) {
			d.declare(s, byHeader)
		}
		if len(drafts) == 0 || d.patchText() != drafts[0].patchText() || !slices.Equal(d.Recipe.Compiler.C, drafts[0].Recipe.Compiler.C) {
			drafts = append(drafts, d)
		}
	}
	return drafts
}

func (d *draft) declare(call site, byHeader bool) {
	b, name := d.from, call.message
	holders := b.grep(tree.IsC, name)
	if prototype := prototypeIn(b.tree.Read(call.file), name); prototype != "" {
		d.declareAbove(call, prototype)
		return
	}
	for _, file := range holders {
		declared := regexp.MustCompile(`(?m)^\w[\w \t*]*\b` + name + `\s*\([^{}]*?\)\s*;`)
		if relative, err := filepath.Rel(path.Dir(call.file), file); byHeader && err == nil && path.Ext(file) == ".h" && declared.MatchString(b.tree.Read(file)) {
			d.edit(call.file, func(text string) string { return withInclude(text, relative, `#include "`+relative+"\"\n", call.line) })
			return
		}
	}
	for _, file := range holders {
		if prototype := prototypeIn(b.tree.Read(file), name); prototype != "" && !strings.HasPrefix(prototype, "static") && !wideResult.MatchString(name) {
			d.declareAbove(call, prototype)
			return
		}
	}
	switch header := headerOf(name); {
	case header == "":
		for _, file := range holders {
			for _, match := range wideFunction.FindAllStringSubmatch(b.tree.Read(file), -1) {
				if match[2] == name && !notExported.MatchString(match[1]) {
					d.declareAbove(call, oneLine(match[1]+name)+"();\n")
					return
				}
			}
		}
	case strings.Contains(b.tree.Read(call.file), "<"+header+">") && !byHeader || gnuOnly.MatchString(name):
		d.cFlags("-D_GNU_SOURCE=").include(call.file, header, call.line)
	default:
		d.include(call.file, header, call.line)
	}
}

var (
	gnuOnly = regexp.MustCompile(`^(?:strptime|ptsname|cuserid|get_current_dir_name|strchrnul|mem(?:mem|rchr))$`)
	// namesOnly is the parameter list of a definition in the style before ANSI C.
	namesOnly = regexp.MustCompile(`^\(\s*\w*(?:\s*,\s*\w+)*\s*\)$`)
)

// prototypeIn returns the declaration of a function that the text defines.
func prototypeIn(text, function string) string {
	code := blankComments(text)
	at := regexp.MustCompile(`(?m)^(\w[\w \t*]*[\s*]\s*` + function + `)\s*\([^;{}]*\)[^;{}()]*(?:;[^{}()]*)?\{`).FindStringSubmatchIndex(code)
	if at == nil {
		return ""
	}
	open := at[3] + strings.IndexByte(code[at[3]:], '(')
	end := closingParen(code, open) + 1
	if end == 0 || strings.HasPrefix(strings.TrimSpace(code[end:]), ";") {
		return ""
	}
	parameters := oneLine(code[open:end])
	if namesOnly.MatchString(parameters) && parameters != "(void)" {
		parameters = "()"
	}
	return oneLine(code[at[2]:at[3]]) + parameters + ";\n"
}

// declareAbove puts a declaration after the last definition or #include that ends above a call.
func (d *draft) declareAbove(call site, declaration string) {
	d.edit(call.file, func(text string) string {
		source := parseC(text)
		for at := min(call.line, len(source.lines)) - 2; at >= 0; at-- {
			line := strings.TrimSpace(source.lines[at])
			if includeLine.MatchString(line) {
				break
			}
			if source.lines[at] != "" && source.lines[at][0] == '}' && (line == "}" || strings.HasSuffix(line, ";")) && !source.isConditional(at+1) {
				return strings.Join(slices.Insert(source.lines, at+1, declaration), "")
			}
		}
		return withInclude(text, declaration, declaration, call.line)
	})
}

var (
	emptyListClash = regexp.MustCompile(`(?m)^(\S+?):(\d+):\d+: error: conflicting types for '(\w+)'.*\n(?:[ \t].*\n)*` +
		`\S+ note: .* cannot match an empty parameter name list.*\n(?:[ \t].*\n|In file .*\n)*(\S+?):(\d+):\d+: note: previous de`)
	// emptyList is a line that declares one function, and says nothing of its parameters.
	emptyList = regexp.MustCompile(`^\s*\w[\w\s*]*[\s*](\w+)\s*\(\s*\)\s*;\s*$`)
)

// emptyParameters is for f(), which may not declare a function that takes a char, a float or any number of arguments.
func emptyParameters(b *failedBuild) []*draft {
	d := b.draft("Declare functions with their parameters").guess().
		because("An empty parameter list promises arguments as wide as an int or a double, and no ellipsis.")
	for _, clash := range emptyListClash.FindAllStringSubmatch(b.Output, 100) {
		name := clash[3]
		replace := func(sites []site, with string) {
			d.editSites(sites, func(source *cSource, at int, _ site) {
				if slices.Contains(captures(emptyList, blankComments(source.lines[at])), name) {
					source.lines[at] = with
				}
			})
		}
		later := b.siteAt(clash[1], clash[2], name)
		replace(later, "\n")
		for _, s := range later {
			if prototype := prototypeIn(b.tree.Read(s.file), name); prototype != "" {
				replace(b.siteAt(clash[4], clash[5], name), prototype)
			}
		}
	}
	return d.only()
}

var mangledReference = regexp.MustCompile(`undefined reference to .(\w+)\(`)

// cLinkage is for C++ that declares a function of C by itself, and so asks the linker for another name.
func cLinkage(b *failedBuild) []*draft {
	d := b.draft(`Declare functions of C as extern "C"`).because("C++ gives the function another name otherwise.").guess()
	for _, name := range first(captures(mangledReference, b.errors), 20) {
		if slices.ContainsFunc(b.findCode(definitionOf(name)), func(s site) bool { return path.Ext(s.file) != ".c" }) {
			continue
		}
		declaration := regexp.MustCompile(`(?m)^extern(\s+[\w \t*]+\b` + name + `\b[^;{}]*\)\s*;)`)
		for _, file := range b.grep(cxxSource.MatchString, name) {
			d.edit(file, func(text string) string { return declaration.ReplaceAllString(text, `extern "C"$1`) })
		}
	}
	return d.only()
}
