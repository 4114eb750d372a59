package web

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/protocol"
)

// actions are the changes that pages and the API share, by path.
func (s *server) actions() map[string]func(*http.Request) (any, error) {
	drain := func(drained bool) func(*http.Request) (any, error) {
		return func(r *http.Request) (any, error) {
			node := r.PathValue("node")
			return map[string]any{"node": node, "drained": drained}, refusal(s.Client.Drain(r.Context(), node, drained))
		}
	}
	return map[string]func(*http.Request) (any, error){
		"/runs/{run}/retry": s.retry,
		"/runs/{run}/cancel": func(r *http.Request) (any, error) {
			run, err := s.Client.Cancel(r.Context(), runOf(r))
			return map[string]any{"run": run}, refusal(err)
		},
		"/nodes/{node}/drain":  drain(true),
		"/nodes/{node}/resume": drain(false),
	}
}

// refusal marks what the coordinator would not do as the request's fault.
func refusal(err error) error {
	if err == nil || errors.Is(err, coordinator.ErrNotFound) {
		return err
	}
	return statusError{http.StatusConflict, err}
}

type retryRequest struct {
	Names        []string         `json:"names"`
	Causes       []protocol.Cause `json:"causes"`
	SameRevision bool             `json:"same_revision"`
}

func (s *server) retry(r *http.Request) (any, error) {
	request, err := readRetry(r)
	if err != nil {
		return nil, statusError{http.StatusBadRequest, err}
	}
	run, jobs, err := s.Client.Retry(r.Context(), protocol.Retry{
		Run: runOf(r), Names: request.Names, Causes: request.Causes, SameRevision: request.SameRevision, Attached: s.Work != nil,
	})
	if err == nil && s.Work != nil && len(jobs) > 0 {
		err = s.Work(run)
	}
	return map[string]any{"run": run, "jobs": orEmpty(jobs)}, refusal(err)
}

func readRetry(r *http.Request) (retryRequest, error) {
	var request retryRequest
	if !strings.HasPrefix(r.URL.Path, apiRoot) {
		request.Names = slices.Clone(r.PostForm["name"])
		for _, cause := range r.PostForm["cause"] {
			request.Causes = append(request.Causes, protocol.Cause(cause))
		}
		return request, nil
	}
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&request); err != nil && !errors.Is(err, io.EOF) {
		return request, errors.New("the body must be empty, or JSON with names, causes and same_revision: " + err.Error())
	}
	return request, nil
}
