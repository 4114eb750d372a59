// Package web is the dashboard and its JSON API. Pages are rendered on the server from a
// coordinator's client, and ask for nothing outside the binary.
package web

import (
	"bytes"
	"embed"
	"errors"
	"net/http"
	"strconv"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/coordinator/internal/summary"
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
	// SignOuts, when set, is a folder that remembers across restarts who has signed out.
	SignOuts string
	// Work, when set, starts nodes for a retried run, in a home that has no fleet.
	Work func(run protocol.Run) error
}

type server struct {
	Config
	site     *site
	sessions *sessions
}

const maxRequestBytes = 1 << 20

const contentPolicy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; frame-ancestors 'none'; base-uri 'none'"

// New returns the handler of every page and of /api/v1.
func New(cfg Config) (http.Handler, error) {
	if len(cfg.Token) < shortestToken {
		return nil, errors.New("the dashboard's token is too short: use at least 16 characters")
	}
	s := &server{Config: cfg, site: newSite(cfg.Client, nil), sessions: &sessions{token: cfg.Token, dir: cfg.SignOuts}}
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

func (s *server) routePages(mux *http.ServeMux) {
	get := func(pattern string, load func(r *http.Request) (page, error)) {
		mux.HandleFunc("GET "+pattern, func(w http.ResponseWriter, r *http.Request) {
			if !s.mayRead(r) {
				askToSignIn(w, r, r.URL.RequestURI())
				return
			}
			loaded, err := load(r)
			if err != nil {
				s.showError(w, r, err)
				return
			}
			s.show(w, r, http.StatusOK, loaded)
		})
	}
	get("/{$}", func(r *http.Request) (page, error) { return s.site.frontPage(r.Context(), r.FormValue("run")) })
	get("/runs", func(r *http.Request) (page, error) { return s.site.runsPage(r.Context()) })
	get("/runs/{run}", func(r *http.Request) (page, error) {
		number, _ := strconv.Atoi(r.FormValue("page")) // anything else is the first page
		return s.site.runPage(r.Context(), runOf(r), filterOf(r), number)
	})
	get("/jobs/{job}", func(r *http.Request) (page, error) { return s.site.jobPage(r.Context(), r.PathValue("job")) })
	mux.HandleFunc("GET /jobs/{job}/live-log", s.serveLivePiece)
	get("/fleet", func(r *http.Request) (page, error) { return s.site.fleetPage(r.Context()) })
	get("/", func(*http.Request) (page, error) {
		return page{}, statusError{http.StatusNotFound, errors.New("there is no such page")}
	})

	// Buttons are forms, so that they work without scripts.
	for path, act := range s.actions() {
		mux.HandleFunc("POST "+path, func(w http.ResponseWriter, r *http.Request) {
			back := localPath(r.PostFormValue("back"))
			if !s.signedIn(r) {
				askToSignIn(w, r, back)
			} else if _, err := act(r); err != nil {
				s.showError(w, r, err)
			} else {
				http.Redirect(w, r, back, http.StatusSeeOther)
			}
		})
	}
}

func filterOf(r *http.Request) summary.Filter {
	return summary.Filter{Search: r.FormValue("q"), Status: r.FormValue("status"), Cause: r.FormValue("cause"), Trait: r.FormValue("trait")}
}

func (s *server) showError(w http.ResponseWriter, r *http.Request, err error) {
	s.show(w, r, statusOf(err), page{Name: "error", Title: http.StatusText(statusOf(err)), View: err.Error()})
}

func (s *server) show(w http.ResponseWriter, r *http.Request, status int, shown page) {
	shown.SignedIn, shown.Path = s.signedIn(r), r.URL.RequestURI()
	var body bytes.Buffer
	if err := s.site.render(&body, shown); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = body.WriteTo(w) // a visitor who has gone needs no answer
}
