package rules

import (
	"regexp"
	"strings"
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
