package e2e_test

import (
	"errors"
	"html"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"
)

func TestWeb(t *testing.T) {
	t.Parallel()
	// A source that cannot be unpacked fails without a container.
	u := newUser(t, map[string]string{"corrupt.tar.gz": "\x1f\x8b\x08 and no more"})
	run := u.run(1, "run", "corrupt.tar.gz", "--json").summary().Run

	u.step("it serves the home's runs until Ctrl-C", func(u *user) {
		web := u.start("web", "--address", "127.0.0.1:0")
		web.untilItSays("Press Ctrl-C")
		address := regexp.MustCompile(`is at (\S+/)\.`).FindStringSubmatch(web.stderr.String())[1]
		response, err := http.Get(address)
		u.must(err)
		page, err := io.ReadAll(response.Body)
		u.must(errors.Join(err, response.Body.Close()))
		u.contains(string(page), "corrupt")
		if strings.TrimSpace(u.read("home/credentials/web-token")) == "" {
			u.Error("the token is empty")
		}
		web.pressCtrlC()
		web.wait(0)
	})
	u.step("it exports a site", func(u *user) {
		u.run(0, "web", "--export", "site")
		u.contains(html.UnescapeString(u.read("site/index.html")), run)
	})
	u.step("a certificate needs its key", func(u *user) {
		u.contains(u.run(2, "web", "--address", "127.0.0.1:0", "--tls-cert", "none.pem").stderr.String(), "--tls-key")
	})
}
