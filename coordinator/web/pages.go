package web

import (
	"bytes"
	"errors"
	"net/http"
	"strconv"
)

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

func filterOf(r *http.Request) filter {
	return filter{Search: r.FormValue("q"), Status: r.FormValue("status"), Cause: r.FormValue("cause")}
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
