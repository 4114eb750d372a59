package llm

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/portyard/portyard/protocol"
)

const (
	// bytesPerToken is low for prose and about right for code, so that estimates err upwards.
	bytesPerToken = 3
	// leastOutput is the smallest allowance of tokens that is worth a call.
	leastOutput  = 512
	spendTimeout = 10 * time.Second
)

// Budget caps spending. A zero field is no cap.
type Budget struct {
	USD    float64
	Tokens int
}

func (b Budget) or(fallback Budget) Budget {
	return Budget{cmp.Or(b.USD, fallback.USD), cmp.Or(b.Tokens, fallback.Tokens)}
}

func (b Budget) String() string {
	var caps []string
	if b.USD > 0 {
		caps = append(caps, fmt.Sprintf("$%g", b.USD))
	}
	if b.Tokens > 0 {
		caps = append(caps, fmt.Sprintf("%d tokens", b.Tokens))
	}
	return strings.Join(caps, " or ")
}

// room returns how many of the wanted output tokens fit after the prompt.
func (b Budget) room(spent protocol.Usage, price Price, tokensIn, wanted int) int {
	if b.Tokens > 0 {
		wanted = min(wanted, b.Tokens-spent.TokensIn-spent.TokensOut-tokensIn)
	}
	if b.USD > 0 && price != (Price{}) {
		left := b.USD - spent.CostUSD - price.cost(tokensIn, 0)
		if left <= 0 {
			return 0
		}
		if price.Out > 0 {
			wanted = int(min(float64(wanted), left/price.Out*1e6))
		}
	}
	return wanted
}

// allowance returns the most output tokens that a call may ask for without passing a cap.
func (j *Job) allowance(ctx context.Context, price Price, tokensIn int) (int, error) {
	if j.runCap != (Budget{}) {
		j.report(ctx, protocol.Usage{})
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	wanted := j.client.cfg.MaxOutputTokens
	least := min(wanted, leastOutput)
	for _, scope := range []struct {
		name   string
		budget Budget
		spent  protocol.Usage
	}{{"job", j.jobCap, j.spent}, {"run", j.runCap, j.runSpent}} {
		if wanted = scope.budget.room(scope.spent, price, tokensIn, wanted); wanted < least {
			return 0, protocol.Errorf(protocol.CauseBudget,
				"the %s has spent $%.4f and %d tokens, and another LLM call could pass its budget of %s: raise the %[1]s budget and retry",
				scope.name, scope.spent.CostUSD, scope.spent.TokensIn+scope.spent.TokensOut, scope.budget)
		}
	}
	return wanted, nil
}

// report books usage and learns the run's total. While the coordinator is away, the last known
// total stands, and the usage goes with the next report.
func (j *Job) report(ctx context.Context, usage protocol.Usage) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.spent, j.runSpent, j.unreported = j.spent.Plus(usage), j.runSpent.Plus(usage), j.unreported.Plus(usage)
	if j.cfg.Spend == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), spendTimeout)
	defer cancel()
	if total, err := j.cfg.Spend(ctx, j.unreported); err == nil {
		j.runSpent, j.unreported = total, protocol.Usage{}
	}
}
