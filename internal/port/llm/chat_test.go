package llm_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/portyard/portyard/internal/port/llm"
	"github.com/portyard/portyard/internal/port/llm/llmtest"
	"github.com/portyard/portyard/protocol"
)

type answer struct {
	Word string `json:"word"`
}

var good = llmtest.Say(`{"word": "yes"}`)

func ask(ctx context.Context, job *llm.Job) error {
	_, err := llm.Ask(ctx, job.Chat(llm.Fixer, "Reply in JSON."), "Well?", func(a answer) error {
		if a.Word != "yes" {
			return errors.New("the word must be yes")
		}
		return nil
	})
	return err
}

func wantCause(t *testing.T, err error, cause protocol.Cause, text string) {
	t.Helper()
	if protocol.CauseOf(err, "") != cause || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want cause %s and %q", err, cause, text)
	}
}

func TestRecoversFromAFault(t *testing.T) {
	for name, test := range map[string]struct {
		first llmtest.Reply
		told  string
	}{
		"rate limit":            {first: llmtest.Error(429, "slow down").WithHeader("Retry-After", "0.01")},
		"server error":          {first: llmtest.Error(503, "overloaded")},
		"error inside a 200":    {first: llmtest.Raw(200, `{"error": {"code": 502, "message": "upstream"}}`)},
		"error inside a choice": {first: llmtest.Raw(200, `{"choices": [{"error": {"code": 429}, "message": {"content": "{"}}]}`)},
		"HTML inside a 200":     {first: llmtest.Raw(200, `<html>gateway</html>`)},
		"body breaks off":       {first: llmtest.Raw(200, `{"choi`).WithHeader("Content-Length", "500")},
		"no choices":            {first: llmtest.Raw(200, `{"choices": []}`)},
		"empty text":            {first: llmtest.Say(" \n")},
		"cut off":               {llmtest.CutOff(`{"word": "ye`), "cut off"},
		"cut off in thought":    {llmtest.CutOff(""), "cut off"},
		"cut off but parsable":  {llmtest.CutOff(`{"word": "yes"}`), "cut off"},
		"prose":                 {llmtest.Say("Certainly!"), "no JSON object"},
		"wrong type":            {llmtest.Say(`{"word": 3}`), "does not fit"},
		"misspelt field":        {llmtest.Say(`{"wort": "yes"}`), "wort"},
		"refused by the check":  {llmtest.Say(`{"word": "no"}`), "must be yes"},
	} {
		t.Run(name, func(t *testing.T) {
			server := llmtest.New(t, test.first, good.Expecting(test.told))
			var events []protocol.Event
			job := llm.New(server.Config()).Job(llm.JobConfig{Event: func(e protocol.Event) { events = append(events, e) }})
			if err := ask(t.Context(), job); err != nil {
				t.Fatal(err)
			}
			if len(server.Requests()) != 2 || len(events) != 2 {
				t.Fatalf("%d requests and %d events, want 2 of each", len(server.Requests()), len(events))
			}
			if call := events[1].LLM; call.Role != "fixer" || call.Model != llmtest.Model || call.Usage.TokensIn != llmtest.TokensIn || call.Response == "" {
				t.Errorf("logged %+v", call)
			}
		})
	}
}

var lastingFaults = map[string]struct {
	reply    llmtest.Reply
	requests int
	reason   string
}{
	"outage":             {llmtest.Error(500, "down"), 3, "server error"},
	"lasting rate limit": {llmtest.Error(429, "slow down"), 3, "rate limit"},
	"long Retry-After":   {llmtest.Error(429, "slow down").WithHeader("Retry-After", "3600"), 1, "rate limit"},
	"OpenAI quota":       {llmtest.Raw(429, `{"error": {"message": "pay", "code": "insufficient_quota"}}`), 1, "quota exhausted"},
	"Gemini daily quota": {llmtest.Raw(429, `[{"error": {"code": 429, "message": "RequestsPerDay exceeded"}}]`), 1, "quota exhausted"},
	"no credit":          {llmtest.Error(402, "add funds"), 1, "quota exhausted"},
	"402 inside a 200":   {llmtest.Raw(200, `{"error": {"code": 402, "message": "add funds"}}`), 1, "quota exhausted"},
	"bad key":            {llmtest.Error(401, "who?"), 1, "key refused"},
	"unknown model":      {llmtest.Raw(404, `{"error": "model not found"}`), 1, "model not found"},
	"prompt too long":    {llmtest.Error(400, "context length exceeded"), 1, "context length"},
	"redirect":           {llmtest.Raw(307, "").WithHeader("Location", "/v1/chat/completions"), 1, "HTTP 307"},
	"always empty":       {llmtest.Say(""), 2, "empty reply"},
	"endless body":       {llmtest.Raw(200, strings.Repeat(" ", 5<<20)), 3, "exceeds 4 MiB"},
}

func TestLastingFaultIsUnavailable(t *testing.T) {
	for name, test := range lastingFaults {
		t.Run(name, func(t *testing.T) {
			server := llmtest.New(t, test.reply.Forever())
			wantCause(t, ask(t.Context(), llm.New(server.Config()).Job(llm.JobConfig{})), protocol.CauseLLMUnavailable, test.reason)
			if got := len(server.Requests()); got != test.requests {
				t.Errorf("%d requests, want %d", got, test.requests)
			}
		})
	}
}

func TestLastingFaultFallsBack(t *testing.T) {
	for name, test := range lastingFaults {
		t.Run(name, func(t *testing.T) {
			server := llmtest.New(t)
			for range test.requests {
				server.Add(test.reply)
			}
			server.Add(good)
			cfg := server.Config()
			cfg.Fallback = []string{"spare"}
			if err := ask(t.Context(), llm.New(cfg).Job(llm.JobConfig{})); err != nil {
				t.Fatal(err)
			}
			if got := server.Requests()[test.requests].Model; got != "spare" {
				t.Errorf("the answer came from %s", got)
			}
		})
	}
}

func TestSilentAndAbsentServers(t *testing.T) {
	cfg := llmtest.New(t, llmtest.Hang()).Config()
	cfg.Timeout = 100 * time.Millisecond
	wantCause(t, ask(t.Context(), llm.New(cfg).Job(llm.JobConfig{})), protocol.CauseLLMUnavailable, "no answer in time")

	hangsUp := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer hangsUp.Close()
	cfg.URL, cfg.Timeout = hangsUp.URL, 0
	wantCause(t, ask(t.Context(), llm.New(cfg).Job(llm.JobConfig{})), protocol.CauseLLMUnavailable, "unreachable")
}

func TestLaterJobsSkipAnOutageUntilItMayBeOver(t *testing.T) {
	down := llmtest.Error(500, "down")
	server := llmtest.New(t, down, down, down, good)
	client := llm.New(server.Config())
	for range 5 {
		wantCause(t, ask(t.Context(), client.Job(llm.JobConfig{})), protocol.CauseLLMUnavailable, "down")
	}
	client.SkipTime(2 * time.Minute)
	if err := ask(t.Context(), client.Job(llm.JobConfig{})); err != nil {
		t.Fatal(err)
	}
}

func TestCancellingIsNoOutage(t *testing.T) {
	server := llmtest.New(t, llmtest.Error(429, "later").WithHeader("Retry-After", "60"), good)
	client := llm.New(server.Config())
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if err := ask(ctx, client.Job(llm.JobConfig{Event: func(protocol.Event) { cancel() }})); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	if err := ask(t.Context(), client.Job(llm.JobConfig{})); err != nil {
		t.Fatal(err)
	}
}

func TestCorrectionsAreBounded(t *testing.T) {
	server := llmtest.New(t, llmtest.Say("no").Forever())
	err := ask(t.Context(), llm.New(server.Config()).Job(llm.JobConfig{}))
	if !errors.Is(err, llm.ErrBadReply) || len(server.Requests()) != 3 {
		t.Fatalf("got %v after %d requests", err, len(server.Requests()))
	}
}

func TestFindsTheObjectInAWordyReply(t *testing.T) {
	for _, text := range []string{
		"```json\n{\"word\": \"yes\"}\n```",
		"Since main() { return 0; } is fine:\n{ \"word\": \"yes\" }\nHope that helps.",
		`<think>maybe {"word": "no"}</think>{"word": "yes"}`,
	} {
		server := llmtest.New(t, llmtest.Say(text))
		if err := ask(t.Context(), llm.New(server.Config()).Job(llm.JobConfig{})); err != nil {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestAdaptsToTheServersDialect(t *testing.T) {
	server := llmtest.New(t, llmtest.Error(400, "use max_completion_tokens instead"), llmtest.Error(400, "response_format is unsupported"), good, good)
	client := llm.New(server.Config())
	for range 2 {
		if err := ask(t.Context(), client.Job(llm.JobConfig{})); err != nil {
			t.Fatal(err)
		}
	}
	if last := server.Requests()[3]; last.MaxCompletionTokens != 8192 || last.ResponseFormat != nil {
		t.Errorf("the second job sent %+v", last)
	}

	server.Add(good)
	if err := ask(t.Context(), client.Job(llm.JobConfig{Options: protocol.Options{Model: "gpt-5"}})); err != nil {
		t.Errorf("a reasoning model: %v", err)
	}
}

func TestKeysReachNoPromptLogOrError(t *testing.T) {
	const wrongKey, token = "sk-wrong-0123456789", "token-for-git-0123"
	server := llmtest.New(t, llmtest.Say(`{"word": "`+llmtest.Key+`"}`), good)
	var seen strings.Builder
	job := llm.JobConfig{Event: func(e protocol.Event) {
		if err := json.NewEncoder(&seen).Encode(e); err != nil {
			t.Error(err)
		}
	}}
	cfg := server.Config()
	cfg.Secrets = []string{token}
	reply, err := llm.Ask[answer](t.Context(), llm.New(cfg).Job(job).Chat(llm.Scout, "JSON"), "log: "+llmtest.Key+" "+token, nil)
	if err != nil {
		t.Fatal(err)
	}
	cfg.Key = wrongKey
	err = ask(t.Context(), llm.New(cfg).Job(job))
	wantCause(t, err, protocol.CauseLLMUnavailable, "Bearer [redacted]")
	all := seen.String() + reply.Word + err.Error() + server.Requests()[0].Text()
	for _, secret := range []string{llmtest.Key, wrongKey, token} {
		if strings.Contains(all, secret) {
			t.Errorf("%s leaked into:\n%s", secret, all)
		}
	}
}
