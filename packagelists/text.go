package packagelists

import (
	"os"
	"regexp"
	"strings"
	"unicode"

	"github.com/portyard/portyard/internal/base/fileutil"
	"github.com/portyard/portyard/internal/source"
	"github.com/portyard/portyard/protocol"
)

var (
	trailingComment = regexp.MustCompile(`(?:^|\s)#.*`)
	trailingDepends = regexp.MustCompile(`(?i)^(.*\S)\s+depends\s*[=:](.*)$`)
)

// readText reads one source a line, which may end in depends=NAME,NAME.
func (b *builder) readText(text string) {
	number := 0
	for line := range strings.Lines(text) {
		number++
		url := trim(strings.Trim(trim(trailingComment.ReplaceAllString(trim(line), "")), `"`))
		if url == "" {
			continue
		}
		var depends string
		if match := trailingDepends.FindStringSubmatch(url); match != nil {
			url, depends = strings.Trim(match[1], `"`), match[2]
		}
		// A table without its header, or prose, must not pass for a list of paths.
		if strings.ContainsFunc(url, unicode.IsSpace) || strings.ContainsAny(url, ",;") && source.IsLocal(url) {
			if _, err := os.Stat(fileutil.Absolute(b.dir, url)); err != nil {
				b.fail(number, "not a URL or an existing path: write one source a line, start comments with #, or give a table the header name,url")
				continue
			}
		}
		b.addEntry(protocol.Package{}, number, []field{{"url", number, textValue(url)}, {"depends", number, textValue(depends)}})
	}
}
