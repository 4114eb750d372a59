package packagelists

import (
	"encoding/json"
	"fmt"
	"net/mail"
	"strings"

	"github.com/portyard/portyard/internal/ship/naming"
	"github.com/portyard/portyard/protocol"
)

// shippingFields describe an entry's packages. Each returns its place, and checks a value that is not empty.
var shippingFields = map[string]struct {
	place func(*protocol.Shipping) *string
	check func(string) error
}{
	"ships_as":    {func(s *protocol.Shipping) *string { return &s.Name }, checkPackageName},
	"version":     {func(s *protocol.Shipping) *string { return &s.Version }, checkVersion},
	"maintainer":  {func(s *protocol.Shipping) *string { return &s.Maintainer }, checkMaintainer},
	"description": {place: func(s *protocol.Shipping) *string { return &s.Description }},
	"license":     {place: func(s *protocol.Shipping) *string { return &s.License }},
}

// setShipping only warns of a bad value, since lists had such columns before they had a meaning.
func (b *builder) setShipping(shipping *protocol.Shipping, name string, line int, value json.RawMessage) {
	text, err := asText(value)
	text = strings.Join(strings.Fields(text), " ")
	field := shippingFields[name]
	if err == nil && text != "" && field.check != nil {
		err = field.check(text)
	}
	if err != nil {
		b.warn(line, "%s is ignored: %v", name, err)
		return
	}
	*field.place(shipping) = fmt.Sprintf("%.300s", text)
}

func checkPackageName(name string) error {
	if fit := naming.Package(name); fit != name {
		return fmt.Errorf("%q cannot name a package, but %q can", name, fit)
	}
	return nil
}

func checkVersion(text string) error {
	_, err := naming.Version(text)
	return err
}

func checkMaintainer(text string) error {
	if address, err := mail.ParseAddress(text); err != nil || address.Name == "" {
		return fmt.Errorf("%q is not a name and an address, as in Example Boards <ports@example.com>", text)
	}
	return nil
}
