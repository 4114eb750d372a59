package ship

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/github/go-spdx/v2/spdxexp"
	"github.com/google/licensecheck"
)

// Licence returns the list's licence, else the detected one, else nothing.
func (p *Package) Licence() string {
	if listed := line(p.Shipping.License); listed != "" {
		return listed
	}
	return p.Payload.detect(p.Payload.Notices)
}

// gnuWithoutChoice is a GNU licence's text alone, which does not say whether later versions may be chosen.
var gnuWithoutChoice = regexp.MustCompile(`^(?:[AL]?GPL|GFDL)-\d\.\d$`)

// detect returns an SPDX expression of all licences whose text is found. Whether they are a choice is not known.
func (p *Payload) detect(text string) string {
	if known, seen := p.licences[text]; seen || text == "" {
		return known
	}
	var ids []string
	for _, match := range licensecheck.Scan([]byte(text)).Match {
		id := match.ID
		if gnuWithoutChoice.MatchString(id) {
			id += "-only"
		}
		if !match.IsURL && isExpression(id) {
			ids = append(ids, id)
		}
	}
	p.licences[text] = strings.Join(sortedSet(ids), " AND ")
	return p.licences[text]
}

func isExpression(licence string) bool {
	valid, _ := spdxexp.ValidateLicenses([]string{licence})
	return valid && !strings.Contains(licence, "Ref-")
}

// notices is the text that goes into a package: the project's licence files, and those of the code compiled in.
func (p *Package) notices() string {
	const none = "No licence file was found.\n"
	var text strings.Builder
	fmt.Fprintf(&text, "%s\n%s\n", p.Name, p.origin())
	if p.Shipping.License != "" {
		fmt.Fprintf(&text, "License: %s\n", p.Licence())
	}
	fmt.Fprintf(&text, "\n%s", cmp.Or(p.Payload.Notices, none))
	for _, component := range p.Payload.Components {
		fmt.Fprintf(&text, "\n==== Includes %s %s ====\n\n%s", line(component.Name), line(component.Version), cmp.Or(component.Notices, none))
	}
	return text.String()
}
