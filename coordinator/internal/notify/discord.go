package notify

import (
	"net/url"
	"strings"
)

const discordSuppressEmbeds = 1 << 2

var discord = kind{
	name: "discord",
	serves: func(u *url.URL) bool {
		// With this suffix Discord takes a body that has "text".
		return (hostIs(u, "discord.com") || hostIs(u, "discordapp.com")) && !strings.HasSuffix(u.Path, "/slack")
	},
	maxText: 2000,
	escape:  breakMarkup,
	link:    "[%s](%s)",
	body: func(n notification) any {
		return map[string]any{"content": n.Text, "allowed_mentions": map[string][]string{"parse": {}}, "flags": discordSuppressEmbeds}
	},
}
