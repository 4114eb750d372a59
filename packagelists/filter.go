package packagelists

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/portyard/portyard/protocol"
)

// Filter selects packages. A package must match one value of each field that has any, in any case.
type Filter struct {
	Only   []string
	Groups []string
	Tags   []string
	Langs  []string
}

// Apply returns the selected packages in order, with all that they depend on. A value that matches no
// package is an error, as it is most likely a typing mistake.
func (f Filter) Apply(packages []protocol.Package) ([]protocol.Package, error) {
	criteria := []struct {
		flag   string
		values []string
		normal func(string) string
		of     func(protocol.Package) []string
	}{
		{"--only", f.Only, strings.ToLower, func(p protocol.Package) []string { return []string{p.Name} }},
		{"--group", f.Groups, strings.ToLower, func(p protocol.Package) []string { return []string{p.Group} }},
		{"--tag", f.Tags, strings.ToLower, func(p protocol.Package) []string { return p.Tags }},
		{"--lang", f.Langs, normalLang, func(p protocol.Package) []string { return []string{p.Lang} }},
	}
	selected := slices.Clone(packages)
	for _, c := range criteria {
		if len(c.values) == 0 {
			continue
		}
		present, wanted := map[string]bool{}, map[string]bool{}
		for _, pkg := range packages {
			for _, value := range c.of(pkg) {
				present[c.normal(value)] = true
			}
		}
		for _, value := range c.values {
			key := c.normal(strings.TrimSpace(value))
			if wanted[key] = true; !present[key] {
				return nil, fmt.Errorf("%s %q matches no package of the list; `portyard list check` shows them", c.flag, value)
			}
		}
		selected = slices.DeleteFunc(selected, func(pkg protocol.Package) bool {
			return !slices.ContainsFunc(c.of(pkg), func(value string) bool { return wanted[c.normal(value)] })
		})
	}
	if len(selected) == 0 {
		return nil, errors.New("no package matches all of --only, --group, --tag and --lang together")
	}
	return withDependencies(selected, packages), nil
}
