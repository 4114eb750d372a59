// Package web is the dashboard and its JSON API. Pages are rendered on the server from a
// coordinator's client, and ask for nothing outside the binary.
package web

import (
	"embed"
	"errors"
	"net/http"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/protocol"
)

//go:embed templates static
var assets embed.FS

// Config describes a dashboard.
type Config struct {
	Client *coordinator.Client
	// Token allows changes, and reading from beyond loopback.
	Token string
	// Public lets anyone read.
	Public bool
	// Work, when set, starts nodes for a retried run, in a home that has no fleet.
	Work func(run protocol.Run) error
}

type server struct {
	Config
	site *site
}

const contentPolicy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; frame-ancestors 'none'; base-uri 'none'"

// New returns the handler of every page and of /api/v1.
func New(cfg Config) (http.Handler, error) {
	if len(cfg.Token) < shortestToken {
		return nil, errors.New("the dashboard's token is too short: use at least 16 characters")
	}
	s := &server{Config: cfg, site: newSite(cfg.Client, nil)}
	mux := http.NewServeMux()
	mux.Handle("GET /static/", http.FileServerFS(assets))
	mux.HandleFunc("GET /login", s.loginPage)
	mux.HandleFunc("POST /login", s.login)
	mux.HandleFunc("POST /logout", s.logout)
	s.routePages(mux)
	s.routeAPI(mux)
	guarded := http.NewCrossOriginProtection().Handler(mux)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		r.Body = http.MaxBytesReader(w, r.Body, maxRequestBytes)
		guarded.ServeHTTP(w, r)
	}), nil
}

const maxRequestBytes = 1 << 20

// statusError is an error that knows its HTTP status.
type statusError struct {
	status int
	error
}

func statusOf(err error) int {
	if known, ok := errors.AsType[statusError](err); ok {
		return known.status
	}
	if errors.Is(err, coordinator.ErrNotFound) {
		return http.StatusNotFound
	}
	return http.StatusServiceUnavailable
}
