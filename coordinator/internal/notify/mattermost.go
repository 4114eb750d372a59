package notify

import (
	"net/url"
	"regexp"
)

// A Mattermost server can be on any host, so only the form of its ids tells it.
var mattermostPath = regexp.MustCompile(`/hooks/[a-z0-9]{26}$`)

var mattermost = kind{
	name:    "mattermost",
	serves:  func(u *url.URL) bool { return mattermostPath.MatchString(u.Path) },
	maxText: 16383,
	escape:  breakMarkup,
	link:    "[%s](%s)",
	body:    textOnly,
}
