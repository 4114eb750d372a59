// Package llm asks OpenAI-compatible endpoints for validated JSON, along a chain of models and
// within a budget.
package llm

import (
	"errors"
	"fmt"
	"math"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"
)

// Role is the purpose of a call. Each role can have its own models.
type Role string

// The roles.
const (
	Analyst    Role = "analyst"
	Scout      Role = "scout"
	Fixer      Role = "fixer"
	Curator    Role = "curator"
	Summarizer Role = "summarizer"
	Optimizer  Role = "optimizer"
)

var roles = []Role{Analyst, Scout, Fixer, Curator, Summarizer, Optimizer}

const (
	defaultMaxOutputTokens = 8192
	defaultTimeout         = 120 * time.Second
	defaultRetryWait       = time.Second
	defaultJobUSD          = 1.0
	defaultJobTokens       = 1_000_000
)

// Config is a node's LLM settings. The zero value makes no call.
type Config struct {
	// URL and Key are an endpoint of the user's own.
	URL string
	Key string
	// Provider names the preset that serves when URL is empty.
	Provider string
	// ProviderKeys maps presets to their keys.
	ProviderKeys map[string]string
	// Models are tried in order; RoleModels replace them for a role, and Fallback follows either.
	// An entry is MODEL, PROVIDER:MODEL or PROVIDER.
	Models     []string
	RoleModels map[Role][]string
	Fallback   []string
	// Prices override the presets'. The name "*" stands for any model without a price.
	Prices          map[string]Price
	MaxOutputTokens int
	// Timeout bounds one request, and RetryWait is the first pause before another.
	Timeout   time.Duration
	RetryWait time.Duration
	// Job and Run are the caps for a run that sets none. A zero Run has no cap.
	Job Budget
	Run Budget
	// Secrets are redacted besides the keys.
	Secrets []string
}

// ConfigFromEnv reads PORTYARD_LLM_*, falling back to Atesor's variables.
func ConfigFromEnv() (Config, error) {
	var env environment
	cfg := Config{
		URL:             env.text("PORTYARD_LLM_URL"),
		Key:             env.key("PORTYARD_LLM_KEY"),
		Provider:        strings.ToLower(env.text("PORTYARD_LLM_PROVIDER", "LLM_PROVIDER")),
		ProviderKeys:    map[string]string{},
		Models:          splitList(env.text("PORTYARD_LLM_MODEL")),
		RoleModels:      map[Role][]string{},
		Fallback:        splitList(env.text("PORTYARD_LLM_FALLBACK")),
		Prices:          env.prices("PORTYARD_LLM_PRICES"),
		MaxOutputTokens: int(env.number("PORTYARD_LLM_MAX_OUTPUT_TOKENS", "ATESOR_MAX_OUTPUT_TOKENS")),
		Timeout:         env.duration("PORTYARD_LLM_TIMEOUT", "ATESOR_LLM_TIMEOUT"),
		Job:             Budget{env.number("PORTYARD_LLM_JOB_BUDGET_USD"), int(env.number("PORTYARD_LLM_JOB_BUDGET_TOKENS"))},
		Run:             Budget{env.number("PORTYARD_LLM_RUN_BUDGET_USD"), int(env.number("PORTYARD_LLM_RUN_BUDGET_TOKENS"))},
		Secrets:         []string{env.text("GIT_TOKEN"), env.text("GH_TOKEN")},
	}
	for _, pair := range splitList(env.text("PORTYARD_GIT_TOKENS")) {
		// A pair is HOST=TOKEN or HOST=USER:TOKEN.
		_, token, _ := strings.Cut(pair, "=")
		cfg.Secrets = append(cfg.Secrets, strings.TrimSpace(token[strings.Index(token, ":")+1:]))
	}
	for name, preset := range presets {
		cfg.ProviderKeys[name] = env.key(preset.keyVariable)
	}
	for _, role := range roles {
		cfg.RoleModels[role] = splitList(env.text("PORTYARD_LLM_MODEL_" + strings.ToUpper(string(role))))
	}
	if cfg.Provider == openRouter && cfg.URL == "" && len(cfg.Fallback) == 0 {
		cfg.Fallback = append(splitList(env.text("OPENROUTER_FALLBACK_MODELS")), openRouterFree)
		if len(cfg.Models) == 0 {
			cfg.Models = cfg.Fallback[:1]
		}
	}
	return cfg, errors.Join(append(env.problems, cfg.check())...)
}

func (c Config) check() error {
	if _, known := presets[c.Provider]; !known && c.Provider != "" && c.URL == "" {
		return fmt.Errorf("the LLM provider %q is unknown: use gemini, openai, openrouter or anthropic, or set PORTYARD_LLM_URL", c.Provider)
	}
	if c.URL == "" {
		if c.Key != "" && c.Provider == "" {
			return errors.New("PORTYARD_LLM_KEY has no endpoint: set PORTYARD_LLM_URL or PORTYARD_LLM_PROVIDER")
		}
		return nil
	}
	// The value is not quoted, as it may hold a password.
	address, err := url.Parse(c.URL)
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return errors.New("PORTYARD_LLM_URL is no http or https URL: give one such as http://localhost:11434/v1")
	}
	if address.User != nil || address.RawQuery != "" {
		return errors.New("PORTYARD_LLM_URL holds a user or a query: give the base URL alone, and the key in PORTYARD_LLM_KEY")
	}
	if c.Key != "" && len(c.Models)+len(c.RoleModels[Fixer]) == 0 {
		return errors.New("PORTYARD_LLM_URL has no model: set PORTYARD_LLM_MODEL")
	}
	return nil
}

// environment reads variables and gathers what is wrong with them.
type environment struct{ problems []error }

func (*environment) first(names []string) (name, value string) {
	for _, name := range names {
		if value := strings.TrimSpace(os.Getenv(name)); value != "" {
			return name, value
		}
	}
	return "", ""
}

func (e *environment) text(names ...string) string {
	_, value := e.first(names)
	return value
}

// key treats the placeholder in Atesor's sample .env as unset.
func (e *environment) key(name string) string {
	if key := e.text(name); key != "your_key_here" {
		return key
	}
	return ""
}

func (e *environment) number(names ...string) float64 {
	name, value := e.first(names)
	if value == "" {
		return 0
	}
	number, ok := parseAmount(value)
	if !ok || number == 0 {
		e.problems = append(e.problems, fmt.Errorf("%s is %q: give a number above 0", name, value))
	}
	return number
}

func (e *environment) duration(names ...string) time.Duration {
	if duration, err := time.ParseDuration(e.text(names...)); err == nil && duration > 0 {
		return duration
	}
	return time.Duration(min(e.number(names...), math.MaxInt32) * float64(time.Second))
}

func (e *environment) prices(name string) map[string]Price {
	prices := map[string]Price{}
	for _, entry := range splitList(e.text(name)) {
		model, amounts, _ := strings.Cut(entry, "=")
		inText, outText, _ := strings.Cut(amounts, "/")
		in, inOK := parseAmount(inText)
		out, outOK := parseAmount(outText)
		if !inOK || !outOK {
			e.problems = append(e.problems, fmt.Errorf("%s has %q: give MODEL=IN/OUT in dollars per million tokens, such as gpt-4o=2.50/10", name, entry))
		}
		prices[strings.TrimSpace(model)] = Price{in, out}
	}
	return prices
}

func parseAmount(text string) (float64, bool) {
	number, err := strconv.ParseFloat(strings.TrimPrefix(strings.TrimSpace(text), "$"), 64)
	return number, err == nil && number >= 0 && number < 1e15
}

func splitList(text string) []string {
	var items []string
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}
