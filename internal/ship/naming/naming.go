// Package naming fits names and versions to the rules of distributions' packages.
package naming

import (
	"fmt"
	"regexp"
	"strings"
)

var (
	notInName   = regexp.MustCompile(`[^a-z0-9+.-]+`)
	versionForm = regexp.MustCompile(`^\d[A-Za-z0-9.+~_-]{0,59}$`)
	preRelease  = regexp.MustCompile(`(?i)(\d)[._-]?(rc|alpha|beta|pre|dev|snapshot|[ab]\d+$)`)
	separators  = strings.NewReplacer("_", ".", "-", ".")
)

// Package returns text as a name that Debian and Alpine allow.
func Package(text string) string {
	name := strings.TrimLeft(notInName.ReplaceAllString(strings.ToLower(text), "-"), "-+.")
	if name = strings.TrimRight(name[:min(len(name), 100)], "-."); len(name) < 2 {
		return strings.TrimPrefix(name+"-package", "-")
	}
	return name
}

// Version writes a project's version so that it orders rightly: v1.2-rc1 becomes 1.2~rc1.
func Version(text string) (string, error) {
	version := strings.TrimLeft(text, "vV")
	if !versionForm.MatchString(version) {
		return "", fmt.Errorf("%.80q is not a version such as 1.2.0 or 2.0-rc1", text)
	}
	return separators.Replace(preRelease.ReplaceAllString(version, "$1~$2")), nil
}
