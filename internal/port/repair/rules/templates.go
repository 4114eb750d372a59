package rules

import (
	"regexp"
	"strings"
)

var (
	bareSpecialization = regexp.MustCompile(`specializing member .* requires 'template<>' syntax`)
	// inTemplateMember is the errors of one member function of a class template, as it is first read.
	inTemplateMember = regexp.MustCompile(`(?m): In (?:member function|constructor|destructor) '[^'\n]*>::[^'\n]*':\n(?:(?:\S+:\d+:\d+: | ).*\n)+`)
	unknownMember    = regexp.MustCompile(`(?m)^(\S+?):(\d+):\d+: error: '(\w+)' was not declared in this scope`)
)

// templateSyntax is for C++ from before GCC 3.4, which no dialect accepts today.
func templateSyntax(b *failedBuild) []*draft {
	marks := b.draft("Mark specializations with template<>").because("Standard C++ requires it.")
	marks.editSites(b.sites(bareSpecialization), func(source *cSource, at int, _ site) {
		source.lines[at] = "template<> " + source.lines[at]
	})
	return []*draft{marks, b.inheritedMembers()}
}

// inheritedMembers is for a template that names the members of its base as if it were a plain class.
func (b *failedBuild) inheritedMembers() *draft {
	d := b.draft("Reach inherited members through this").guess().because("Standard C++ does not look for a plain name in a base that depends on a template's parameter.")
	for _, report := range inTemplateMember.FindAllString(b.Output, 200) {
		for _, unknown := range unknownMember.FindAllStringSubmatch(report, -1) {
			use := regexp.MustCompile(`(^|[^\w.>:]|[^-]>)\b` + unknown[3] + `\b`)
			d.editSites(b.siteAt(unknown[1], unknown[2], ""), func(source *cSource, at int, _ site) {
				// The compiler reports a name once in a block.
				for depth := 0; at < len(source.lines) && depth >= 0; at++ {
					code := blankLiterals(source.lines[at])
					depth += strings.Count(code, "{") - strings.Count(code, "}")
					var changes []replacement
					for _, found := range use.FindAllStringSubmatchIndex(code, -1) {
						changes = append(changes, replacement{found[3], found[3], "this->"})
					}
					if !strings.HasPrefix(strings.TrimSpace(code), "#") {
						source.lines[at] = replaceAll(source.lines[at], changes)
					}
				}
			})
		}
	}
	return d
}

var (
	ambiguousAbs = regexp.MustCompile(`call of overloaded 'abs\(.*\)' is ambiguous`)
	absCall      = regexp.MustCompile(`(?:\bstd)?(?:::)?\babs\s*\(`)
)

// unsignedAbs is for abs of an unsigned difference, which C++ libraries once read as signed.
func unsignedAbs(b *failedBuild) []*draft {
	d := b.draft("Read the argument of abs as signed").because("The C++ library now has several abs, and none for unsigned numbers.")
	return d.editSites(b.sites(ambiguousAbs), func(source *cSource, at int, s site) {
		signed := ""
		switch {
		case strings.Contains(s.message, "abs(unsigned int") || strings.Contains(s.message, "int32_t"):
			signed = "int"
		case strings.Contains(s.message, "long unsigned int") || strings.Contains(s.message, "size_t") || strings.Contains(s.message, "int64_t"):
			signed = "long"
		}
		// Another call on the line may be of a float.
		if signed != "" && len(absCall.FindAllString(source.lines[at], 2)) == 1 {
			source.lines[at] = absCall.ReplaceAllStringFunc(source.lines[at], func(call string) string {
				return "static_cast<" + signed + " (*)(" + signed + ")>(" + strings.TrimRight(call, " \t(") + ")("
			})
		}
	}).only()
}
