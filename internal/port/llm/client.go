package llm

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

// Client is shared by a node's jobs, so that only the first of them waits to learn of an outage.
type Client struct {
	cfg     Config
	http    *http.Client
	secrets []string
	now     func() time.Time

	mu       sync.Mutex
	pauses   map[model]pause
	dialects map[model]dialect
}

// pause keeps calls away from a model that has just failed.
type pause struct {
	until  time.Time
	reason string
}

// New returns a client. It makes no call.
func New(cfg Config) *Client {
	cfg.MaxOutputTokens = cmp.Or(cfg.MaxOutputTokens, defaultMaxOutputTokens)
	cfg.Timeout = cmp.Or(cfg.Timeout, defaultTimeout)
	cfg.RetryWait = cmp.Or(cfg.RetryWait, defaultRetryWait)
	cfg.Job = cfg.Job.or(Budget{defaultJobUSD, defaultJobTokens})
	secrets := slices.Concat([]string{cfg.Key}, cfg.Secrets, slices.Collect(maps.Values(cfg.ProviderKeys)))
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	return &Client{
		cfg: cfg,
		http: &http.Client{
			Timeout:       cfg.Timeout,
			Transport:     bufferedTransport{http.DefaultTransport},
			CheckRedirect: refuseRedirect,
		},
		secrets:  secrets,
		now:      time.Now,
		pauses:   map[model]pause{},
		dialects: map[model]dialect{},
	}
}

// refuseRedirect keeps prompts and keys at the configured address.
func refuseRedirect(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

// Models names the models that a role would try, in order. It is empty without a key.
func (c *Client) Models(role Role) []string {
	var names []string
	for _, m := range c.cfg.chain(role, nil) {
		names = append(names, m.name)
	}
	return names
}

// Local servers take any key, such as "none". Redacting so short a word from source code would
// corrupt it, so short keys are removed from errors only.
const (
	shortestSecretInText  = 8
	shortestSecretInError = 4
)

func (c *Client) redact(text string, shortest int) string {
	for _, secret := range c.secrets {
		if len(secret) >= shortest {
			text = strings.ReplaceAll(text, secret, "[redacted]")
		}
	}
	return text
}

// paused says why a model is not to be called now.
func (c *Client) paused(m model) (string, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.pauses[m]
	return p.reason, c.now().Before(p.until)
}

func (c *Client) pause(m model, f *fault) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pauses[m] = pause{c.now().Add(f.pause()), f.Error()}
}

// dialect is how a model's server wants to be asked, as learned from its refusals.
type dialect struct {
	completionTokens bool
	plainText        bool
}

func (c *Client) dialect(m model) dialect {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.dialects[m]
}

// adapt reports whether a refusal named a request field that can be sent another way.
func (c *Client) adapt(m model, used dialect, f *fault) bool {
	switch {
	case f.kind != refused:
		return false
	case !used.completionTokens && strings.Contains(f.detail, "max_completion_tokens"):
		used.completionTokens = true
	case !used.plainText && namesJSONMode.MatchString(f.detail):
		used.plainText = true
	default:
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dialects[m] = used
	return true
}
