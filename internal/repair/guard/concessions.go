package guard

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/protocol"
)

var (
	switchedOff = regexp.MustCompile(`(?i)^--(disable|without)-[\w-]+$|^--(enable|with)-[\w-]+=no$|^--no-default-features$|^CGO_ENABLED=0$|` +
		`^(-D[\w-]+(:BOOL)?|\w*(USE|WITH|ENABLE|HAVE|BUILD)_\w+)=(off|false|no|disabled)$|^(-D)?\w*(USE|WITH|ENABLE|BUILD)_\w+=0$`)
	negationOn = regexp.MustCompile(`(?i)^(-D)?(\w+_)?(NO|DISABLE|WITHOUT)_\w+(:BOOL)?=(on|true|yes|1)$`)
	notFeature = regexp.MustCompile(`(?i)werror|warning|dependency-tracking|maintainer-mode|silent-rules|option-checking`)
	optionOff  = regexp.MustCompile(`(?i)^\s*option\s*\(\s*'?([\w-]+).*\b(OFF|false)\s*\)`)
)

// Concessions describes the features that after turns off and before did not, leaving out those
// whose switch after.Concessions names already.
func Concessions(before, after protocol.Recipe) []string {
	known := switches(before)
	var concessions []string
	for _, name := range switches(after) {
		listed := slices.ContainsFunc(after.Concessions, func(text string) bool { return strings.Contains(text, name) })
		if !listed && !slices.Contains(known, name) {
			known = append(known, name)
			concessions = append(concessions, "built with "+name)
		}
	}
	return concessions
}

func switches(recipe protocol.Recipe) []string {
	var words []string
	for _, c := range placedCommands(recipe, protocol.PhasePrepare, protocol.PhaseConfigure, protocol.PhaseBuild) {
		words = append(words, c.args...)
	}
	for _, name := range slices.Sorted(maps.Keys(recipe.Env)) {
		words = append(words, name+"="+recipe.Env[name])
	}
	for _, patch := range recipe.Patches {
		for _, c := range changesIn(patch.Diff) {
			for _, line := range c.added {
				if match := optionOff.FindStringSubmatch(line); match != nil && !slices.Contains(c.removed, line) {
					words = append(words, "-D"+match[1]+"="+match[2])
				}
			}
		}
	}
	return slices.DeleteFunc(words, func(word string) bool {
		// DISABLE_X=OFF turns a feature on.
		off := negationOn.MatchString(word) || switchedOff.MatchString(word) && (strings.HasPrefix(word, "--") || !negative.MatchString(word))
		return !off || notFeature.MatchString(word)
	})
}
