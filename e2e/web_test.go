package e2e_test

import (
	"errors"
	"html"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestWeb(t *testing.T) {
	t.Parallel()
	// A source that cannot be unpacked fails without a container.
	u := newUser(t, map[string]string{"corrupt.tar.gz": "\x1f\x8b\x08 and no more"})
	run := u.run(1, "run", "corrupt.tar.gz", "--json").summary().Run

	web := u.start("web", "--address", "127.0.0.1:0")
	web.untilItSays("Press Ctrl-C")
	said := func(pattern string) string {
		return regexp.MustCompile(pattern).FindStringSubmatch(web.stderr.String())[1]
	}
	call := func(u *user, method, path string) string {
		request, err := http.NewRequest(method, said(`is at (\S+)/\.`)+path, nil)
		u.must(err)
		request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(u.read("home/credentials/web-token")))
		response, err := http.DefaultClient.Do(request)
		u.must(err)
		body, err := io.ReadAll(response.Body)
		u.must(errors.Join(err, response.Body.Close()))
		if response.StatusCode != http.StatusOK {
			u.Fatalf("%s %s: %s\n%s", method, path, response.Status, body)
		}
		return string(body)
	}

	u.step("it serves the home's runs", func(u *user) { u.contains(call(u, http.MethodGet, "/"), "corrupt") })
	u.step("a retry is built by a background process", func(u *user) {
		call(u, http.MethodPost, "/api/v1/runs/"+run+"/retry")
		web.untilItSays("builds in the background")
		stat := "/proc/" + said(`Process (\d+)`) + "/stat"
		u.eventually(func() bool {
			state, err := os.ReadFile(stat)
			return err != nil || strings.Contains(string(state), ") Z ")
		})
		u.contains(u.read("home/runs/"+run+"/console.log"), "1 failed")
	})
	web.pressCtrlC()
	web.wait(0)

	u.step("it exports a site", func(u *user) {
		u.run(0, "web", "--export", "site")
		u.contains(html.UnescapeString(u.read("site/index.html")), run)
	})
	u.step("a certificate needs its key", func(u *user) {
		u.contains(u.run(2, "web", "--address", "127.0.0.1:0", "--tls-cert", "none.pem").stderr.String(), "--tls-key")
	})
}
