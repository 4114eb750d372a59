package rules

import (
	"regexp"
	"strings"

	"github.com/portyard/portyard/internal/base/tree"
	"github.com/portyard/portyard/internal/port/buildsys"
)

var (
	// clashWithKernel is a header of the C library that defines again what one of the kernel's has.
	clashWithKernel = regexp.MustCompile(`(?m)^/usr/include/((?:netinet|net|netipx)/\w+\.h):\d+:\d+: error: re(?:definition|declaration) .*\n(?:[ \t].*\n|In file .*\n){0,16}/usr/include/linux/`)
	includer        = regexp.MustCompile(`(?m)^(?:In file included| +) from (\S+?):\d+`)
	kernelInclude   = regexp.MustCompile(`(?m)^[ \t]*#[ \t]*include[ \t]*<linux/`)
)

// kernelHeaders puts the C library's header first, since only the kernel's can tell that the other has been read.
func kernelHeaders(b *failedBuild) []*draft {
	headers := captures(clashWithKernel, b.Output)
	if len(headers) == 0 {
		return nil
	}
	d := b.draft("Include %s before the kernel's headers", strings.Join(headers, ", ")).because("In the other order, both define the same names.").guess()
	includes := includeDirectives(headers...)
	for _, cited := range captures(includer, b.Output) {
		d.edit(b.locate(cited), func(text string) string {
			at := kernelInclude.FindStringIndex(text)
			if at == nil || strings.HasSuffix(text[:at[0]], includes) {
				return text
			}
			return text[:at[0]] + includes + text[at[0]:]
		})
	}
	return d.only()
}

// retiredHeader leaves out a header that Linux no longer exports. The compiler then names whatever the code took from it.
func retiredHeader(b *failedBuild) []*draft {
	d := b.draft("Leave out a header that Linux has retired").because("No current kernel exports it.").guess()
	for _, header := range captures(missingHeader, b.errors) {
		if !strings.HasPrefix(header, "linux/") || b.ships(header) || len(b.providers(need{buildsys.KindHeader, header})) > 0 {
			continue
		}
		include := regexp.MustCompile(`(?m)^[ \t]*#[ \t]*include[ \t]*<` + regexp.QuoteMeta(header) + `>[ \t\r]*(?:/\*.*\*/|//.*)?\n`)
		for _, name := range b.grep(tree.IsC, header) {
			d.edit(name, func(text string) string { return include.ReplaceAllString(text, "") })
		}
	}
	return d.only()
}
