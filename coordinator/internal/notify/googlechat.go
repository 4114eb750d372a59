package notify

import "net/url"

// Google Chat refuses a body with any field that it does not know.
var googleChat = kind{
	name:    "google-chat",
	serves:  func(u *url.URL) bool { return hostIs(u, "chat.googleapis.com") },
	maxText: 4096,
	escape:  breakMarkup,
	link:    "<%[2]s|%[1]s>",
	body:    textOnly,
}
