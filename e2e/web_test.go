package e2e_test

import (
	"errors"
	"html"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/portyard/portyard/internal/base/fileutil"
	"github.com/portyard/portyard/internal/testing/browser"
	"github.com/portyard/portyard/internal/testing/testbed"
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
		u.eventually(func() bool { return !fileutil.Exists("/proc", said(`Process (\d+)`)) })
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

func TestRetryInABrowserEndsWithAVerdict(t *testing.T) {
	testbed.NeedContainers(t)
	t.Parallel()
	b := browser.Start(t)
	for name, serve := range map[string]func(u *user, address string){
		"portyard web": func(u *user, address string) { u.start("web", "--address", address).untilItSays("Press Ctrl-C") },
		"a coordinator": func(u *user, address string) {
			u.start("coordinator", "--listen", "127.0.0.1:0", "--http", address, "--reserve", "0").untilItSays("coordinator ready")
			u.start("agent-node", "--slots", "1", "--platform", "debian")
		},
	} {
		t.Run(name, func(t *testing.T) {
			// The source is missing at first, which fails without a container.
			u := newUser(t, map[string]string{"list.txt": "./tool\n"})
			u.run(1, "run", "list.txt", "--no-tests")
			u.write("tool/Makefile", makefile)
			u.write("tool/main.c", mainC)
			free, err := net.Listen("tcp", "127.0.0.1:0")
			u.must(err)
			u.must(free.Close())
			serve(u, free.Addr().String())

			b := b.In(t)
			b.Open("http://" + free.Addr().String() + "/login")
			b.Await(`document.activeElement.id === "token"`)
			b.Type(strings.TrimSpace(u.read("home/credentials/web-token")) + "\r")
			b.Await(`text("#newly-failing").includes("bad-source")`)
			b.Press("#retry")
			b.Await(`text("main").includes("Fixed by a retry") && text("main").includes("evidence: loads") && text(".bar").includes("finished")`)
		})
	}
}
