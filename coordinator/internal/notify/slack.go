package notify

import (
	"net/url"
	"strings"
)

var slack = kind{
	name:   "slack",
	serves: func(u *url.URL) bool { return hostIs(u, "hooks.slack.com") || hostIs(u, "hooks.slack-gov.com") },
	// Slack splits a longer text into several messages.
	maxText: 4000,
	escape:  strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "@", "@\u200b", "](", "]\u200b("),
	link:    "<%[2]s|%[1]s>",
	body:    textOnly,
}
