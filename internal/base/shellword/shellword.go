// Package shellword writes text so that a POSIX shell reads it back as text.
package shellword

import (
	"regexp"
	"strings"
)

var plainWord = regexp.MustCompile(`^[\w@%+:,./-][\w@%+=:,./-]*$`)

// Quote returns text as one argument, in quotes only if it needs them.
func Quote(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return Join(text)
}

// Join quotes every word, so that even the first is no keyword or assignment.
func Join(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(quoted, " ")
}
