package llm_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/portyard/portyard/internal/port/llm"
	"github.com/portyard/portyard/internal/port/llm/llmtest"
	"github.com/portyard/portyard/protocol"
)

func TestGeminisDelayIsWaitedOut(t *testing.T) {
	for name, body := range map[string]string{
		"in the details": `[{"error": {"code": 429, "message": "quota", "details": [{"@type": "google.rpc.RetryInfo", "retryDelay": "0.2s"}]}}]`,
		"in the message": `[{"error": {"code": 429, "message": "Please retry in 200.5ms."}}]`,
	} {
		began := time.Now()
		err := ask(t.Context(), llm.New(llmtest.New(t, llmtest.Raw(429, body), good).Config()).Job(llm.JobConfig{}))
		if waited := time.Since(began); err != nil || waited < 200*time.Millisecond {
			t.Errorf("%s: got %v after %s, want an answer after 200ms", name, err, waited)
		}
	}
}

func TestARequestThatIsTooLargeStopsNoOtherJob(t *testing.T) {
	server := llmtest.New(t, llmtest.Error(429, "Request too large for gpt-4o on tokens per min (TPM): Limit 30000, Requested 34102."), good)
	client := llm.New(server.Config())
	wantCause(t, ask(t.Context(), client.Job(llm.JobConfig{})), protocol.CauseLLMUnavailable, "MAX_OUTPUT_TOKENS")
	if err := ask(t.Context(), client.Job(llm.JobConfig{})); err != nil {
		t.Errorf("the next job got %v", err)
	}
}

func TestAReplyLimitAboveTheContextIsHalved(t *testing.T) {
	tooLarge := llmtest.Error(400, "'max_tokens' or 'max_completion_tokens' is too large: 8192. This model's maximum context length is 4096 tokens")
	for _, test := range []struct {
		script []llmtest.Reply
		limits []int
		fails  bool
	}{
		{script: []llmtest.Reply{tooLarge, tooLarge, good}, limits: []int{8192, 4096, 2048}},
		{script: []llmtest.Reply{tooLarge.Forever()}, limits: []int{8192, 4096, 2048, 1024, 512}, fails: true},
	} {
		server := llmtest.New(t, test.script...)
		err := ask(t.Context(), llm.New(server.Config()).Job(llm.JobConfig{}))
		var limits []int
		for _, request := range server.Requests() {
			limits = append(limits, request.MaxTokens) //nolint:staticcheck // the field that vLLM is sent
		}
		if !slices.Equal(limits, test.limits) || (err != nil) != test.fails {
			t.Errorf("asked for %v tokens and got %v, want %v", limits, err, test.limits)
		}
	}
}

func TestAServerThatDropsPartOfThePromptIsNoticed(t *testing.T) {
	for size, want := range map[int]int{4000: 0, 40000: 1} {
		job := llm.New(llmtest.New(t, good).Config()).Job(llm.JobConfig{})
		if _, err := llm.Ask[answer](t.Context(), job.Chat(llm.Fixer, "Reply in JSON."), strings.Repeat("x", size), nil); err != nil {
			t.Fatal(err)
		}
		if warnings := job.Warnings(); len(warnings) != want || want == 1 && !strings.Contains(warnings[0], "OLLAMA_CONTEXT_LENGTH") {
			t.Errorf("%d bytes counted as %d tokens gave the warnings %q", size, llmtest.TokensIn, warnings)
		}
	}
}
