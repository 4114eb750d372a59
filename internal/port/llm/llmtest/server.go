// Package llmtest is a scripted OpenAI-compatible endpoint on loopback.
package llmtest

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sashabaranov/go-openai"

	"github.com/portyard/portyard/internal/port/llm"
)

// Key is the only key that a Server accepts, and Model the one that Config names.
const (
	Key   = "sk-scripted-0123456789abcdef"
	Model = "scripted"
)

// The usage that each completion reports.
const (
	TokensIn  = 1000
	TokensOut = 100
)

// Request is a call that the server received.
type Request struct{ openai.ChatCompletionRequest }

// Prompt is the last message.
func (r Request) Prompt() string { return r.Messages[len(r.Messages)-1].Content }

// Text is the whole conversation.
func (r Request) Text() string {
	var text strings.Builder
	for _, message := range r.Messages {
		text.WriteString(message.Content + "\n")
	}
	return text.String()
}

// Server answers each request with the next reply of its script.
type Server struct {
	// URL is the value for PORTYARD_LLM_URL.
	URL string

	t        testing.TB
	mu       sync.Mutex
	script   []Reply
	requests []Request
}

// New starts a server that stops with the test. A request past the script's end fails the test.
func New(t testing.TB, script ...Reply) *Server {
	s := &Server{t: t, script: script}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/chat/completions", s.serve)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	s.URL = server.URL + "/v1"
	return s
}

// Config points a client at the server, with short pauses between retries.
func (s *Server) Config() llm.Config {
	return llm.Config{URL: s.URL, Key: Key, Models: []string{Model}, RetryWait: time.Millisecond}
}

// Env points a process at the server.
func (s *Server) Env() []string {
	return []string{"PORTYARD_LLM_URL=" + s.URL, "PORTYARD_LLM_KEY=" + Key, "PORTYARD_LLM_MODEL=" + Model}
}

// Add extends the script.
func (s *Server) Add(replies ...Reply) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.script = append(s.script, replies...)
}

// Requests returns the calls so far.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

func (s *Server) next(request Request) Reply {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, request)
	if len(s.script) == 0 {
		s.t.Errorf("LLM call %d is past the end of the script:\n%s", len(s.requests), request.Prompt())
		return Error(http.StatusBadRequest, "the script has ended")
	}
	reply := s.script[0]
	if !reply.forever {
		s.script = s.script[1:]
	}
	return reply
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	var request Request
	if err := json.NewDecoder(r.Body).Decode(&request.ChatCompletionRequest); err != nil || len(request.Messages) == 0 {
		http.Error(w, "no messages", http.StatusBadRequest)
		return
	}
	reply := s.next(request)
	for _, want := range reply.expect {
		if !strings.Contains(request.Prompt(), want) {
			s.t.Errorf("the prompt lacks %q:\n%s", want, request.Prompt())
		}
	}
	if given := r.Header.Get("Authorization"); given != "Bearer "+Key {
		reply = Error(http.StatusUnauthorized, "unknown key: "+given)
	}
	if reply.hang {
		<-r.Context().Done()
		return
	}
	w.Header().Set("Content-Type", "application/json")
	for name, value := range reply.header {
		w.Header().Set(name, value)
	}
	w.WriteHeader(cmp.Or(reply.status, http.StatusOK))
	_, _ = w.Write([]byte(reply.body))
}
