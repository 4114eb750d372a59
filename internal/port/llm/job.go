package llm

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sashabaranov/go-openai"

	"github.com/portyard/portyard/protocol"
)

// JobConfig ties calls to one job.
type JobConfig struct {
	// Options supplies NoLLM, Model and the budgets.
	Options protocol.Options
	// Spent is what the job had used at its checkpoint.
	Spent protocol.Usage
	// Spend adds usage to the run's total and returns that total. It may be nil.
	Spend func(ctx context.Context, usage protocol.Usage) (protocol.Usage, error)
	// Event is told of every request. It may be nil.
	Event func(event protocol.Event)
}

// Job makes one job's calls and keeps them within its budget. A nil Job has no LLM.
type Job struct {
	client         *Client
	cfg            JobConfig
	jobCap, runCap Budget

	mu                          sync.Mutex
	spent, runSpent, unreported protocol.Usage
	// dropped is set once a server seems to have read only part of a prompt.
	dropped string
}

// Job returns nil when the client is nil, the run forbids an LLM, or no model has a key.
func (c *Client) Job(cfg JobConfig) *Job {
	if c == nil || cfg.Options.NoLLM {
		return nil
	}
	job := &Job{
		client: c, cfg: cfg, spent: cfg.Spent, runSpent: cfg.Spent,
		jobCap: Budget{cfg.Options.JobBudgetUSD, cfg.Options.JobBudgetTokens}.or(c.cfg.Job),
		runCap: Budget{cfg.Options.RunBudgetUSD, cfg.Options.RunBudgetTokens}.or(c.cfg.Run),
	}
	if !slices.ContainsFunc(roles, job.Has) {
		return nil
	}
	return job
}

// Has reports whether the role has a model.
func (j *Job) Has(role Role) bool { return j.Model(role) != "" }

// Model names the role's first model, or nothing.
func (j *Job) Model(role Role) string {
	if j == nil {
		return ""
	}
	if chain := j.chain(role); len(chain) > 0 {
		return chain[0].name
	}
	return ""
}

// Usage is what the job has spent, including JobConfig.Spent.
func (j *Job) Usage() protocol.Usage {
	if j == nil {
		return protocol.Usage{}
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.spent
}

func (j *Job) chain(role Role) []model {
	return j.client.cfg.chain(role, splitList(j.cfg.Options.Model))
}

type completion struct {
	model  string
	text   string
	cutOff bool
}

// complete returns the answer of the first model in the role's chain that gives one.
func (j *Job) complete(ctx context.Context, role Role, messages []openai.ChatCompletionMessage) (completion, error) {
	if !j.Has(role) {
		return completion{}, protocol.Errorf(protocol.CauseLLMUnavailable, "the %s has no model: set PORTYARD_LLM_KEY and PORTYARD_LLM_MODEL", role)
	}
	var reasons []string
	var overBudget error
	remedy := "check the endpoint, key and quota"
	for _, m := range j.chain(role) {
		if reason, paused := j.client.paused(m); paused {
			reasons = append(reasons, m.name+": "+reason)
			continue
		}
		answer, err := j.completeWith(ctx, role, m, messages)
		if ctx.Err() != nil {
			return completion{}, ctx.Err()
		}
		if err == nil {
			return answer, nil
		}
		if f, ok := errors.AsType[*fault](err); ok {
			j.client.pause(m, f)
			reasons = append(reasons, m.name+": "+f.Error())
			if f.kind == tooLarge {
				remedy = "use a model or a plan that takes more tokens, or lower PORTYARD_LLM_MAX_OUTPUT_TOKENS"
			}
		} else {
			// A cheaper model further on may still fit.
			overBudget = err
		}
	}
	if len(reasons) == 0 {
		return completion{}, overBudget
	}
	return completion{}, protocol.Errorf(protocol.CauseLLMUnavailable,
		"no model answered the %s: %s; %s, then retry", role, strings.Join(reasons, "; "), remedy)
}

// completeWith asks one model, again after an empty reply or a refusal that it can adapt to.
func (j *Job) completeWith(ctx context.Context, role Role, m model, messages []openai.ChatCompletionMessage) (completion, error) {
	ceiling := j.client.cfg.MaxOutputTokens
	for askedAgain := false; ctx.Err() == nil; {
		maxTokens, err := j.allowance(ctx, j.client.cfg.price(m.name), estimateTokens(messages))
		if err != nil {
			return completion{}, err
		}
		maxTokens = min(maxTokens, ceiling)
		dialect := j.client.dialect(m)
		answer, f := j.call(ctx, role, m, newRequest(m, dialect, messages, maxTokens))
		switch {
		case f == nil:
			return answer, nil
		case f.kind == emptyReply && !askedAgain:
			askedAgain = true
		case f.kind == tooLarge && namesReplyLimit.MatchString(f.detail) && maxTokens/2 >= leastOutput:
			// The prompt and the longest reply must fit in the context together.
			ceiling = maxTokens / 2
		case !j.client.adapt(m, dialect, f):
			return completion{}, f
		}
	}
	return completion{}, ctx.Err()
}

// call sends a request, books its cost and logs it.
func (j *Job) call(ctx context.Context, role Role, m model, request openai.ChatCompletionRequest) (completion, *fault) {
	started := time.Now()
	log := func(call protocol.LLMCall, f *fault) {
		call.ID, call.Role, call.Model, call.Prompt = strings.ToLower(rand.Text()[:12]), string(role), m.name, newestPrompt(request.Messages)
		if f != nil {
			call.Error = f.Error()
		}
		if j.cfg.Event != nil {
			j.cfg.Event(protocol.Event{
				Version: protocol.Version, Time: started, Kind: protocol.EventLLM,
				Name: string(role), Seconds: time.Since(started).Seconds(), LLM: &call,
			})
		}
		started = time.Now()
	}
	response, f := j.client.send(ctx, m, request, func(f *fault) { log(protocol.LLMCall{}, f) })
	if f != nil {
		log(protocol.LLMCall{}, f)
		return completion{}, f
	}
	answer := completion{model: m.name}
	if len(response.Choices) > 0 {
		choice := response.Choices[0]
		answer.text = j.client.redact(textOf(choice.Message), shortestSecretInText)
		answer.cutOff = choice.FinishReason == openai.FinishReasonLength
	}
	if strings.TrimSpace(answer.text) == "" && !answer.cutOff {
		f = &fault{kind: emptyReply, detail: "HTTP 200 without text"}
	}
	usage := j.usageOf(m, response.Usage, request.Messages, answer.text)
	j.report(ctx, usage)
	j.checkWhole(m, usage.TokensIn, estimateTokens(request.Messages))
	log(protocol.LLMCall{Response: answer.text, Usage: usage}, f)
	return answer, f
}

// checkWhole notices a server that, like Ollama, drops the oldest messages of a long prompt without an error.
func (j *Job) checkWhole(m model, counted, estimated int) {
	const smallestContext = 4096
	j.mu.Lock()
	defer j.mu.Unlock()
	if estimated > smallestContext && counted < estimated/2 {
		j.dropped = fmt.Sprintf("%s counted %d tokens in a prompt of about %d, so its server may have dropped the rest: "+
			"give it a larger context (for Ollama, OLLAMA_CONTEXT_LENGTH=64000)", m.name, counted, estimated)
	}
}

// Warnings are the doubts that the job's calls have raised.
func (j *Job) Warnings() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.dropped == "" {
		return nil
	}
	return []string{j.dropped}
}

// usageOf estimates what a server leaves out. Some count reasoning tokens in the total alone.
func (j *Job) usageOf(m model, reported openai.Usage, messages []openai.ChatCompletionMessage, text string) protocol.Usage {
	in := cmp.Or(max(reported.PromptTokens, 0), estimateTokens(messages))
	out := cmp.Or(max(reported.CompletionTokens, reported.TotalTokens-in, 0), len(text)/bytesPerToken)
	return protocol.Usage{Calls: 1, TokensIn: in, TokensOut: out, CostUSD: j.client.cfg.price(m.name).cost(in, out)}
}

func textOf(message openai.ChatCompletionMessage) string {
	parts := []string{message.Content}
	for _, part := range message.MultiContent {
		parts = append(parts, part.Text)
	}
	return strings.Join(parts, "")
}

func estimateTokens(messages []openai.ChatCompletionMessage) int {
	const perMessage = 8
	tokens := 0
	for _, message := range messages {
		tokens += len(message.Content)/bytesPerToken + perMessage
	}
	return tokens
}

// newestPrompt is what follows the model's last answer; the log has the rest already.
func newestPrompt(messages []openai.ChatCompletionMessage) string {
	var parts []string
	for _, message := range messages {
		parts = append(parts, message.Content)
		if message.Role == openai.ChatMessageRoleAssistant {
			parts = nil
		}
	}
	return strings.Join(parts, "\n\n")
}
