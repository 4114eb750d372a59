package notify

import (
	"fmt"
	"net/url"
	"strings"
)

// kind is one form of request body.
type kind struct {
	name string
	// serves reports whether a URL is one of this service's.
	serves func(*url.URL) bool
	// maxText is in bytes, which is never fewer than a service's own count of characters.
	maxText int
	// escape keeps untrusted text from becoming a mention or a link.
	escape *strings.Replacer
	// link is a format of a label and a URL.
	link string
	body func(notification) any
}

// kinds are tried in order; the last serves any URL.
var kinds = []kind{slack, mattermost, discord, googleChat, wholeJSON}

// kindOf returns the kind of the given name, or else the one that a URL looks like.
func kindOf(name string, address *url.URL) (kind, error) {
	var names []string
	for _, k := range kinds {
		if strings.EqualFold(name, k.name) || name == "" && k.serves(address) {
			return k, nil
		}
		names = append(names, k.name)
	}
	return kind{}, fmt.Errorf("PORTYARD_WEBHOOK_KIND is %q: choose one of %s", name, strings.Join(names, ", "))
}

func hostIs(address *url.URL, domain string) bool {
	return strings.HasSuffix("."+strings.ToLower(address.Hostname()), "."+domain)
}

func textOnly(n notification) any { return map[string]string{"text": n.Text} }

// breakMarkup is for services that know no escapes: a zero-width space ends a mention or a link.
var breakMarkup = strings.NewReplacer("<", "<\u200b", "@", "@\u200b", "](", "]\u200b(")
