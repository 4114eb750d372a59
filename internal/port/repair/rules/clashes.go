package rules

import (
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/tree"
)

var (
	redeclared = anyOf(`conflicting types for '(\w+)'`, `'(\w+)' redeclared as different kind`, `static declaration of '(\w+)' follows non-static`)
	ownedByLib = regexp.MustCompile(`(?m)^/usr/include/\S+ note: previous (?:declaration|definition) of '(\w+)'`)
	// takenLater is the same clash when the project's declaration comes first.
	takenLater  = regexp.MustCompile(`(?m)^/usr/include/\S+ (error: .*)\n(?:[ \t].*\n|In file .*\n){0,12}(\S+?):(\d+):\d+: note: previous de`)
	takenStruct = regexp.MustCompile(`(?m)^(\S+?):(\d+):\d+: error: redefinition of 'struct (\w+)'\n(?:[ \t].*\n|In file .*\n){0,12}/usr/include/`)
	// oldDefinition is a K&R function whose name the C library declares with other arguments.
	oldDefinition = regexp.MustCompile(`(?m)In function '(\w+)':\n\S+ error: (?:.*argument .*|number of arguments) doesn't match prototype\n(?:[ \t].*\n|In file .*\n){0,12}/usr/include/`)
	// sizedTypedef supplies a type whose meaning a standard has since fixed.
	sizedTypedef = regexp.MustCompile(`^\s*typedef\s+[\w\s]+\s(?:u?_?int(?:8|16|32|64|ptr|max)_t|s?size_t|socklen_t|ptrdiff_t)\s*;\s*(?:/\*.*\*/\s*)?$`)
	oldExtern    = regexp.MustCompile(`^\s*(?:extern\s+)?(?:\w+\s+)*\w+[\s*]+\w+\s*\([^(){}]*\)\s*(?:,[\s*]*\w+\s*\(\s*\)\s*)*;`)
)

// libcClash is for a name that the C library has since taken, or declares otherwise.
func libcClash(b *failedBuild) []*draft {
	taken := captures(ownedByLib, b.Output)
	names := captures(oldDefinition, b.Output)
	var stale []site
	sites := b.sites(redeclared)
	for _, clash := range takenLater.FindAllStringSubmatch(b.Output, 100) {
		if redeclared.MatchString(clash[1]) {
			sites, taken = addNew(sites, b.siteAt(clash[2], clash[3], clash[1])...), addNew(taken, captures(redeclared, clash[1])...)
		}
	}
	for _, s := range sites {
		name := captures(redeclared, s.message)[0]
		if !slices.Contains(taken, name) {
			continue
		}
		name = b.asWritten(name, s)
		defines := definitionOf(name)
		defined := slices.ContainsFunc(b.grep(tree.IsC, name), func(file string) bool { return defines.MatchString(b.tree.Read(file)) })
		if defined || !strings.HasPrefix(s.message, "error: conflicting") {
			names = addNew(names, name)
		} else {
			stale = append(stale, s)
		}
	}
	renaming := func(names []string) *draft {
		d := b.draft("Keep clear of the C library's declarations").because("The C library declares the same names differently.").guess()
		for _, name := range names {
			for _, file := range b.grep(tree.IsC, name) {
				d.rename(file, name)
			}
		}
		return d
	}
	var copies []site
	for _, clash := range takenStruct.FindAllStringSubmatch(b.Output, 100) {
		copies = addNew(copies, b.siteAt(clash[1], clash[2], clash[3])...)
	}
	drafts := renaming(names).editSites(stale, dropDeclaration).editSites(copies, dropStruct).only()
	// If the project's structure cannot go, the name means something else there.
	own := slices.Clone(names)
	for _, s := range copies {
		own = addNew(own, s.message)
	}
	if len(own) > len(names) {
		drafts = append(drafts, renaming(own))
	}
	return drafts
}

var declaredFunction = regexp.MustCompile(`(\w+)\s*\(`)

// asWritten undoes a library's macro that gives a function a prefix.
func (b *failedBuild) asWritten(name string, s site) string {
	if line := b.lineOf(s); !strings.Contains(line, name) {
		for _, written := range captures(declaredFunction, line) {
			if strings.HasSuffix(name, "_"+written) {
				return written
			}
		}
	}
	return name
}

// dropStruct removes a definition that declares no variable, so that the C library's serves.
func dropStruct(source *cSource, at int, s site) {
	definition := regexp.MustCompile(`^\s*struct\s+` + s.message + `\s*\{[^{}]*\}\s*;[ \t\r]*\n`)
	rest := strings.Join(source.lines[at:], "")
	lines := strings.Count(rest[:len(definition.FindString(blankComments(rest)))], "\n")
	clear(source.lines[at : at+lines])
}

// dropDeclaration removes a function's declaration, which may share its line with those of variables.
func dropDeclaration(source *cSource, at int, s site) {
	if oldExtern.MatchString(source.lines[at]) || sizedTypedef.MatchString(source.lines[at]) {
		source.lines[at] = ""
		return
	}
	declarator := `[\s*]*\b` + captures(redeclared, s.message)[0] + `\s*\(\s*\)`
	source.lines[at] = regexp.MustCompile(`,`+declarator).ReplaceAllString(source.lines[at], "")
	source.lines[at] = regexp.MustCompile(declarator+`\s*,`).ReplaceAllString(source.lines[at], "")
}

func (d *draft) rename(file, name string) {
	use := regexp.MustCompile(`\b` + name + `\b(\.h)?`)
	d.edit(file, func(text string) string {
		// Strings keep the name, since the program prints or compares them.
		var changes []replacement
		for _, at := range use.FindAllStringIndex(blankLiterals(text), -1) {
			if text[at[0]:at[1]] == name {
				changes = append(changes, replacement{at[0], at[0], "local_"})
			}
		}
		return replaceAll(text, changes)
	})
}

var lateStatic = regexp.MustCompile(`(?m)^(\S+?):\d+:\d+: error: static declaration of '(\w+)' follows non-static.*\n(?:[ \t].*\n|In file .*\n){0,12}` +
	`(\S+?):(\d+):\d+: note: previous declaration`)

// staticClash keeps a name private to its file, as old compilers did when static followed extern.
func staticClash(b *failedBuild) []*draft {
	d := b.draft("Keep static names private to their files").because("Compilers no longer let a static definition follow an extern declaration.").guess()
	for _, clash := range lateStatic.FindAllStringSubmatch(b.Output, 100) {
		file, name := b.locate(clash[1]), clash[2]
		for _, earlier := range b.siteAt(clash[3], clash[4], name) {
			mentions := regexp.MustCompile(`\b`+name+`\b`).FindAllString(blankLiterals(b.tree.Read(earlier.file)), 2)
			if earlier.file != file && len(mentions) == 1 {
				d.rename(file, name)
			} else if earlier.file == file {
				d.editSites([]site{earlier}, func(source *cSource, at int, _ site) {
					if line := source.lines[at]; line != "" && line == strings.TrimLeft(line, " \t") && len(splitOutside(line, ',')) == 1 && !strings.HasPrefix(line, "static") {
						source.lines[at] = "static " + strings.TrimPrefix(line, "extern ")
					}
				})
			}
		}
	}
	return d.only()
}
