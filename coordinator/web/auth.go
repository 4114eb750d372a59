package web

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/portyard/portyard/internal/base/loopback"
)

const (
	shortestToken = 16
	cookieName    = "portyard"
	cookieSeconds = 30 * 24 * 60 * 60
)

var errNoToken = statusError{http.StatusUnauthorized, errors.New("this needs the dashboard's token: sign in, or send it as a bearer token")}

// cookieValue stands for the token in a browser, which shares its cookies among a host's ports.
func (s *server) cookieValue() string {
	sum := sha256.Sum256([]byte("cookie " + s.Token))
	return hex.EncodeToString(sum[:])
}

func same(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

func (s *server) signedIn(r *http.Request) bool {
	if token, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "); ok {
		return same(token, s.Token)
	}
	cookie, err := r.Cookie(cookieName)
	return err == nil && same(cookie.Value, s.cookieValue())
}

func (s *server) mayRead(r *http.Request) bool { return s.Public || isLocal(r) || s.signedIn(r) }

// isLocal also looks at the host asked for, which differs for a proxy's visitors and for a site
// that has pointed its own name at loopback.
func isLocal(r *http.Request) bool {
	proxied := r.Header.Get("Forwarded") != "" || r.Header.Get("X-Forwarded-For") != "" || r.Header.Get("X-Real-Ip") != ""
	return !proxied && loopback.Is(r.RemoteAddr) && loopback.Is(r.Host)
}

type loginView struct {
	Next    string
	Refused bool
}

// localPath keeps a redirect on this site.
func localPath(target string) string {
	if parsed, err := url.Parse(target); err != nil || parsed.Host != "" || !strings.HasPrefix(target, "/") ||
		strings.HasPrefix(target, "//") || strings.Contains(target, `\`) {
		return "/"
	}
	return target
}

func (s *server) loginPage(w http.ResponseWriter, r *http.Request) {
	s.show(w, r, http.StatusOK, page{Name: "login", Title: "Sign in", View: loginView{Next: localPath(r.FormValue("next"))}})
}

func (s *server) login(w http.ResponseWriter, r *http.Request) {
	next := localPath(r.PostFormValue("next"))
	if !same(strings.TrimSpace(r.PostFormValue("token")), s.Token) {
		s.show(w, r, http.StatusUnauthorized, page{Name: "login", Title: "Sign in", View: loginView{Next: next, Refused: true}})
		return
	}
	setCookie(w, r, s.cookieValue(), cookieSeconds)
	http.Redirect(w, r, next, http.StatusSeeOther)
}

func (s *server) logout(w http.ResponseWriter, r *http.Request) {
	setCookie(w, r, "", -1)
	http.Redirect(w, r, "/", http.StatusSeeOther)
}

func setCookie(w http.ResponseWriter, r *http.Request, value string, seconds int) {
	http.SetCookie(w, &http.Cookie{
		Name: cookieName, Value: value, Path: "/", MaxAge: seconds, HttpOnly: true, SameSite: http.SameSiteStrictMode,
		Secure: r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https",
	})
}

func askToSignIn(w http.ResponseWriter, r *http.Request, next string) {
	http.Redirect(w, r, "/login?next="+url.QueryEscape(localPath(next)), http.StatusSeeOther)
}
