package llm_test

import (
	"context"
	"errors"
	"math"
	"testing"

	"github.com/portyard/portyard/internal/port/llm"
	"github.com/portyard/portyard/internal/port/llm/llmtest"
	"github.com/portyard/portyard/protocol"
)

// pricedClient's calls cost 11 cents each, and the least that is worth asking for about 5.
func pricedClient(server *llmtest.Server, fallback ...string) *llm.Client {
	cfg := server.Config()
	cfg.Prices = map[string]llm.Price{llmtest.Model: {In: 100, Out: 100}}
	cfg.Fallback = fallback
	return llm.New(cfg)
}

func TestJobStopsAtItsCap(t *testing.T) {
	for name, test := range map[string]struct {
		job   llm.JobConfig
		calls int
	}{
		"a dollar by default":     {llm.JobConfig{}, 9},
		"the run's own cost cap":  {llm.JobConfig{Options: protocol.Options{JobBudgetUSD: 0.25}}, 2},
		"tokens":                  {llm.JobConfig{Options: protocol.Options{JobBudgetTokens: 3500}}, 3},
		"spent before a resume":   {llm.JobConfig{Spent: protocol.Usage{CostUSD: 0.88}}, 1},
		"too small for any reply": {llm.JobConfig{Options: protocol.Options{JobBudgetUSD: 0.001}}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			server := llmtest.New(t, good.Forever())
			job := pricedClient(server).Job(test.job)
			for range test.calls {
				if err := ask(t.Context(), job); err != nil {
					t.Fatal(err)
				}
			}
			wantCause(t, ask(t.Context(), job), protocol.CauseBudget, "job budget")
			want := test.job.Spent.CostUSD + 0.11*float64(test.calls)
			if usage := job.Usage(); len(server.Requests()) != test.calls || usage.Calls != test.calls || math.Abs(usage.CostUSD-want) > 1e-9 {
				t.Errorf("%d requests and usage %+v, want %d and $%g", len(server.Requests()), usage, test.calls, want)
			}
		})
	}
}

func TestReplyIsLimitedToWhatIsLeft(t *testing.T) {
	server := llmtest.New(t, good)
	if err := ask(t.Context(), pricedClient(server).Job(llm.JobConfig{Options: protocol.Options{Model: "gpt-5", JobBudgetTokens: 1000}})); err != nil {
		t.Fatal(err)
	}
	if got := server.Requests()[0].MaxCompletionTokens; got < 900 || got >= 1000 {
		t.Errorf("asked for %d tokens, want what 1000 leaves after the prompt", got)
	}
}

func TestRunCapIsSharedAndSurvivesAnOutage(t *testing.T) {
	for name, options := range map[string]protocol.Options{"cost": {RunBudgetUSD: 0.35}, "tokens": {RunBudgetTokens: 3500}} {
		t.Run(name, func(t *testing.T) {
			server := llmtest.New(t, good, good, good)
			client := pricedClient(server)
			var total protocol.Usage
			var outage error
			cfg := llm.JobConfig{Options: options, Spend: func(_ context.Context, usage protocol.Usage) (protocol.Usage, error) {
				if outage == nil {
					total = total.Plus(usage)
				}
				return total, outage
			}}
			first := client.Job(cfg)
			for _, outage = range []error{nil, errors.New("no coordinator"), nil} {
				if err := ask(t.Context(), first); err != nil {
					t.Fatal(err)
				}
			}
			if total.Calls != 3 {
				t.Errorf("the run was told of %d calls", total.Calls)
			}
			wantCause(t, ask(t.Context(), client.Job(cfg)), protocol.CauseBudget, "run budget")
		})
	}
}

func TestFreeModelServesPastTheCostCap(t *testing.T) {
	server := llmtest.New(t, good)
	job := pricedClient(server, "small:free").Job(llm.JobConfig{Spent: protocol.Usage{CostUSD: 1}})
	if err := ask(t.Context(), job); err != nil || server.Requests()[0].Model != "small:free" || job.Usage().CostUSD != 1 {
		t.Fatalf("got %v and usage %+v", err, job.Usage())
	}
}

func TestUnreportedUsageIsEstimated(t *testing.T) {
	server := llmtest.New(t, llmtest.Raw(200, `{"choices": [{"message": {"content": "{\"word\": \"yes\"}"}}], "usage": {"prompt_tokens": -5}}`))
	job := pricedClient(server).Job(llm.JobConfig{})
	if err := ask(t.Context(), job); err != nil || job.Usage().TokensIn <= 0 || job.Usage().TokensOut <= 0 {
		t.Fatalf("got %v and usage %+v", err, job.Usage())
	}
}
