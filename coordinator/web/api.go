package web

import (
	"encoding/json"
	"errors"
	"io"
	"mime"
	"net/http"
	"slices"
	"strconv"

	"github.com/portyard/portyard/internal/report"
	"github.com/portyard/portyard/protocol"
)

const apiRoot = "/api/v1"

// runOf returns the run that a path names, as the client wants it.
func runOf(r *http.Request) string {
	if run := r.PathValue("run"); run != "latest" {
		return run
	}
	return ""
}

// orEmpty keeps an empty list from becoming JSON's null.
func orEmpty[T any](items []T) []T { return append([]T{}, items...) }

func (s *server) routeAPI(mux *http.ServeMux) {
	stream := func(path string, serve func(http.ResponseWriter, *http.Request) error) {
		mux.HandleFunc("GET "+apiRoot+path, func(w http.ResponseWriter, r *http.Request) {
			if !s.mayRead(r) {
				writeJSON(w, nil, errNoToken)
			} else if err := serve(w, r); err != nil {
				writeJSON(w, nil, err)
			}
		})
	}
	get := func(path string, load func(*http.Request) (any, error)) {
		stream(path, func(w http.ResponseWriter, r *http.Request) error {
			value, err := load(r)
			writeJSON(w, value, err)
			return nil
		})
	}
	get("/runs", func(r *http.Request) (any, error) {
		runs, err := s.Client.Runs(r.Context())
		return map[string]any{"runs": orEmpty(runs)}, err
	})
	get("/runs/{run}", func(r *http.Request) (any, error) { return s.Client.Run(r.Context(), runOf(r)) })
	get("/runs/{run}/jobs", func(r *http.Request) (any, error) {
		jobs, err := s.Client.Jobs(r.Context(), runOf(r))
		wanted := filterOf(r)
		return map[string]any{"jobs": orEmpty(slices.DeleteFunc(jobs, func(job protocol.JobRecord) bool { return !wanted.Admits(job) }))}, err
	})
	get("/runs/{run}/diff", func(r *http.Request) (any, error) {
		return s.Client.Diff(r.Context(), r.FormValue("previous"), runOf(r))
	})
	get("/jobs/{job}", func(r *http.Request) (any, error) {
		port, err := s.site.loadPort(r.Context(), r.PathValue("job"))
		return map[string]any{"job": port.Job, "result": port.Result}, err
	})
	get("/jobs/{job}/trace", func(r *http.Request) (any, error) {
		job, err := s.Client.Job(r.Context(), r.PathValue("job"))
		if err != nil {
			return nil, err
		}
		return map[string]any{"events": orEmpty(s.site.loadTrace(r.Context(), job))}, nil
	})
	get("/packages/{name}", func(r *http.Request) (any, error) {
		jobs, err := s.Client.History(r.Context(), r.PathValue("name"))
		return map[string]any{"jobs": orEmpty(jobs)}, err
	})
	get("/nodes", func(r *http.Request) (any, error) {
		nodes, err := s.Client.Nodes(r.Context())
		return map[string]any{"nodes": orEmpty(nodes)}, err
	})
	get("/stats", func(r *http.Request) (any, error) { return s.Client.Stats(r.Context()) })
	get("/", func(*http.Request) (any, error) {
		return nil, statusError{http.StatusNotFound, errors.New("there is no such route")}
	})
	stream("/jobs/{job}/log", s.serveLog)
	stream("/jobs/{job}/files/{file}", s.serveFile)

	for path, act := range s.actions() {
		mux.HandleFunc("POST "+apiRoot+path, func(w http.ResponseWriter, r *http.Request) {
			if !s.signedIn(r) {
				writeJSON(w, nil, errNoToken)
				return
			}
			value, err := act(r)
			writeJSON(w, value, err)
		})
	}
}

func writeJSON(w http.ResponseWriter, value any, err error) {
	w.Header().Set("Content-Type", "application/json")
	if err != nil {
		w.WriteHeader(statusOf(err))
		value = map[string]string{"error": err.Error()}
	}
	_ = json.NewEncoder(w).Encode(value) // a caller that has gone needs no answer
}

// flusher sends each piece of a live log at once.
type flusher struct{ w http.ResponseWriter }

func (f flusher) Write(text []byte) (int, error) {
	n, err := f.w.Write(text)
	return n, errors.Join(err, http.NewResponseController(f.w).Flush())
}

// serveLog follows a running job's log until the job ends.
func (s *server) serveLog(w http.ResponseWriter, r *http.Request) error {
	job, err := s.Client.Job(r.Context(), r.PathValue("job"))
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	if !r.URL.Query().Has("earlier") {
		abortOn(s.Client.FollowLog(r.Context(), job.ID, flusher{w}))
		return nil
	}
	var log io.ReadCloser
	if index, err := strconv.Atoi(r.FormValue("earlier")); err == nil && index >= 0 && index < len(job.Earlier) {
		log = s.site.open(r.Context(), protocol.JobRecord{Attempt: job.Earlier[index]}, protocol.ObjectLog)
	}
	if log == nil {
		return statusError{http.StatusNotFound, errors.New("the job has no log of such a try")}
	}
	defer log.Close()
	_, err = io.Copy(w, log)
	abortOn(err)
	return nil
}

// serveLivePiece answers at once with what a running job has logged since a job's page last asked.
func (s *server) serveLivePiece(w http.ResponseWriter, r *http.Request) {
	if !s.mayRead(r) {
		writeJSON(w, nil, errNoToken)
		return
	}
	text, next, err := s.Client.LiveLog(r.Context(), r.PathValue("job"), r.FormValue("after"))
	if err != nil {
		writeJSON(w, nil, err)
		return
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("Portyard-After", next)
	_, _ = w.Write(text) // a visitor who has gone needs no answer
}

func (s *server) serveFile(w http.ResponseWriter, r *http.Request) error {
	port, err := s.site.loadPort(r.Context(), r.PathValue("job"))
	if err != nil {
		return err
	}
	manifest, err := s.Client.Manifest(r.Context(), port.Job.Run)
	if err != nil {
		return err
	}
	port.Spec = specOf(manifest, port.Job)
	name := r.PathValue("file")
	files := downloadsOf(port)
	index := slices.IndexFunc(files, func(file download) bool { return file.Name == name })
	if index < 0 {
		return statusError{http.StatusNotFound, errors.New("the job has no such file")}
	}
	filename, write := port.Job.Name+"-"+name, func(w io.Writer) error { _, err := w.Write(files[index].content(port)); return err }
	if name == zipFile {
		outputs, err := s.Client.Open(r.Context(), port.Job.Objects[protocol.ObjectOutputs])
		if err != nil {
			return err
		}
		outputs.Close()
		filename, write = report.ZipName(port), func(w io.Writer) error { return report.Zip(r.Context(), w, s.Client, port) }
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": filename}))
	abortOn(write(w))
	return nil
}

// abortOn breaks the connection, so that half a download does not look whole.
func abortOn(err error) {
	if err != nil {
		panic(http.ErrAbortHandler)
	}
}
