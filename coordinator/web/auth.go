package web

import (
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/portyard/portyard/internal/base/loopback"
)

const (
	shortestToken = 16
	cookieName    = "portyard"
)

var errNoToken = statusError{http.StatusUnauthorized, errors.New("this needs the dashboard's token: sign in, or send it as a bearer token")}

func same(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

func (s *server) signedIn(r *http.Request) bool {
	if token, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "); ok {
		return same(token, s.Token)
	}
	cookie, err := r.Cookie(cookieName)
	return err == nil && s.sessions.valid(cookie.Value, time.Now())
}

func (s *server) mayRead(r *http.Request) bool { return s.Public || isLocal(r) || s.signedIn(r) }

// isLocal also looks at the host asked for, which differs for a proxy's visitors and for a site
// that has pointed its own name at loopback.
func isLocal(r *http.Request) bool {
	proxied := r.Header.Get("Forwarded") != "" || r.Header.Get("X-Forwarded-For") != "" || r.Header.Get("X-Real-Ip") != ""
	return !proxied && loopback.Is(r.RemoteAddr) && loopback.Is(r.Host)
}

type loginView struct {
	Next string
	// Refused is a wrong token, and Dropped an action that was asked for while signed out.
	Refused, Dropped bool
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
	view := loginView{Next: localPath(r.FormValue("next")), Dropped: r.URL.Query().Has("dropped")}
	s.show(w, r, http.StatusOK, page{Name: "login", Title: "Sign in", View: view})
}

func (s *server) login(w http.ResponseWriter, r *http.Request) {
	next := localPath(r.PostFormValue("next"))
	if !same(strings.TrimSpace(r.PostFormValue("token")), s.Token) {
		s.show(w, r, http.StatusUnauthorized, page{Name: "login", Title: "Sign in", View: loginView{Next: next, Refused: true}})
		return
	}
	setCookie(w, r, s.sessions.begin(time.Now()), int(sessionLength.Seconds()))
	http.Redirect(w, r, next, http.StatusSeeOther)
}

func (s *server) logout(w http.ResponseWriter, r *http.Request) {
	setCookie(w, r, "", -1)
	if cookie, err := r.Cookie(cookieName); err == nil {
		if err := s.sessions.end(cookie.Value, time.Now()); err != nil {
			s.showError(w, r, fmt.Errorf("you are signed out, but a copy of your cookie would work after a restart: %w", err))
			return
		}
	}
	http.Redirect(w, r, "/", http.StatusSeeOther)
}

func setCookie(w http.ResponseWriter, r *http.Request, value string, seconds int) {
	http.SetCookie(w, &http.Cookie{
		Name: cookieName, Value: value, Path: "/", MaxAge: seconds, HttpOnly: true, SameSite: http.SameSiteStrictMode,
		Secure: r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https",
	})
}

func askToSignIn(w http.ResponseWriter, r *http.Request, next string) {
	target := "/login?next=" + url.QueryEscape(localPath(next))
	if r.Method == http.MethodPost {
		target += "&dropped"
	}
	http.Redirect(w, r, target, http.StatusSeeOther)
}
