package llm

import (
	"cmp"
	"slices"
	"strings"
)

const (
	defaultProvider = "gemini"
	openRouter      = "openrouter"
	openRouterFree  = "openrouter/free"
)

// preset is a hosted provider. Its strong model serves strongRoles, and its light one the rest.
type preset struct {
	url           string
	keyVariable   string
	light, strong string
	strongRoles   []Role
}

var presets = map[string]preset{
	"gemini": {
		url: "https://generativelanguage.googleapis.com/v1beta/openai", keyVariable: "GOOGLE_API_KEY",
		// A fixed name, since the model behind an alias changes, and its price with it.
		light: "gemini-3.5-flash-lite",
	},
	"openai": {
		url: "https://api.openai.com/v1", keyVariable: "OPENAI_API_KEY",
		light: "gpt-4o-mini", strong: "gpt-4o", strongRoles: []Role{Analyst, Scout, Fixer, Optimizer},
	},
	"anthropic": {
		url: "https://api.anthropic.com/v1", keyVariable: "ANTHROPIC_API_KEY",
		light: "claude-haiku-5-5", strong: "claude-sonnet-5-5", strongRoles: []Role{Fixer, Optimizer},
	},
	openRouter: {
		url: "https://openrouter.ai/api/v1", keyVariable: "OPENROUTER_API_KEY",
		light: openRouterFree,
	},
}

// Price is in US dollars per million tokens.
type Price struct{ In, Out float64 }

func (p Price) cost(tokensIn, tokensOut int) float64 {
	return (p.In*float64(tokensIn) + p.Out*float64(tokensOut)) / 1e6
}

var presetPrices = map[string]Price{
	"gemini-3.5-flash-lite":    {0.30, 2.50},
	"gemini-flash-lite-latest": {0.30, 2.50},
	"gpt-4o":                   {2.50, 10},
	"gpt-4o-mini":              {0.15, 0.60},
	"claude-sonnet-5-5":        {2, 10},
	"claude-haiku-5-5":         {0.10, 0.50},
	openRouterFree:             {},
}

// unknownPrice is high, so that a model without a price reaches a cap early.
var unknownPrice = Price{3, 12}

func (c Config) price(name string) Price {
	for _, prices := range []map[string]Price{c.Prices, presetPrices} {
		if price, ok := prices[name]; ok {
			return price
		}
	}
	if strings.HasSuffix(name, ":free") {
		return Price{}
	}
	if price, ok := c.Prices["*"]; ok {
		return price
	}
	return unknownPrice
}

// model is one link of a chain.
type model struct{ url, key, name string }

// chain returns the models to try for a role, leaving out those without a key. A run's own choice
// replaces the node's models, but not its fallbacks.
func (c Config) chain(role Role, chosen []string) []model {
	entries := []string{""}
	for _, preferred := range [][]string{c.Models, c.RoleModels[role], chosen} {
		if len(preferred) > 0 {
			entries = preferred
		}
	}
	var chain []model
	for _, entry := range slices.Concat(entries, c.Fallback) {
		if m := c.resolve(entry, role); m.key != "" && m.name != "" && !slices.Contains(chain, m) {
			chain = append(chain, m)
		}
	}
	return chain
}

// resolve pairs each key with its own endpoint only.
func (c Config) resolve(entry string, role Role) model {
	provider, name, _ := strings.Cut(entry, ":")
	if _, named := presets[provider]; !named {
		if c.URL != "" {
			base := strings.TrimSuffix(strings.TrimRight(c.URL, "/"), "/chat/completions")
			return model{base, c.Key, entry}
		}
		provider, name = cmp.Or(c.Provider, defaultProvider), entry
	}
	preset, key := presets[provider], c.ProviderKeys[provider]
	if c.URL == "" && provider == c.Provider {
		key = cmp.Or(c.Key, key)
	}
	if slices.Contains(preset.strongRoles, role) {
		name = cmp.Or(name, preset.strong)
	}
	return model{preset.url, key, cmp.Or(name, preset.light)}
}
