package llm

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/portyard/portyard/protocol"
)

// SkipTime moves the client's clock forward.
func (c *Client) SkipTime(by time.Duration) {
	c.now = func() time.Time { return time.Now().Add(by) }
}

func configFrom(t *testing.T, settings string) (Config, error) {
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if strings.Contains(name, "LLM_") || strings.HasSuffix(name, "_API_KEY") || strings.HasPrefix(name, "ATESOR_") || strings.HasPrefix(name, "OPENROUTER_") {
			t.Setenv(name, "")
		}
	}
	for entry := range strings.FieldsSeq(strings.ReplaceAll(settings, "@", "PORTYARD_LLM_")) {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
	return ConfigFromEnv()
}

func TestChains(t *testing.T) {
	const own = "@URL=http://localhost/v1/chat/completions/ @KEY=k "
	gemini, openAI, anthropic, router := presets["gemini"].url, presets["openai"].url, presets["anthropic"].url, presets[openRouter].url
	for _, test := range []struct {
		settings string
		role     Role
		want     []model
	}{
		{"", Fixer, nil},
		{"GOOGLE_API_KEY=your_key_here", Fixer, nil},
		{"OPENAI_API_KEY=meant-for-something-else", Fixer, nil},
		{"@URL=http://localhost @MODEL=m GOOGLE_API_KEY=g", Fixer, nil},
		{"GOOGLE_API_KEY=g", Fixer, []model{{gemini, "g", "gemini-3.5-flash-lite"}}},
		{"LLM_PROVIDER=OpenAI OPENAI_API_KEY=o", Scout, []model{{openAI, "o", "gpt-4o"}}},
		{"LLM_PROVIDER=gemini @PROVIDER=openai @KEY=k", Curator, []model{{openAI, "k", "gpt-4o-mini"}}},
		{"LLM_PROVIDER=anthropic ANTHROPIC_API_KEY=a", Fixer, []model{{anthropic, "a", "claude-sonnet-5-5"}}},
		{
			"LLM_PROVIDER=openrouter OPENROUTER_API_KEY=r OPENROUTER_FALLBACK_MODELS=a:free,b:free", Fixer,
			[]model{{router, "r", "a:free"}, {router, "r", "b:free"}, {router, "r", "openrouter/free"}},
		},
		{own + "@MODEL=llama3:8b @MODEL_FIXER=big", Scout, []model{{"http://localhost/v1", "k", "llama3:8b"}}},
		{
			own + "@MODEL=small @MODEL_FIXER=big @FALLBACK=anthropic,openai:o3,gemini OPENAI_API_KEY=o GOOGLE_API_KEY=g", Fixer,
			[]model{{"http://localhost/v1", "k", "big"}, {openAI, "o", "o3"}, {gemini, "g", "gemini-3.5-flash-lite"}},
		},
	} {
		t.Run(test.settings, func(t *testing.T) {
			cfg, err := configFrom(t, test.settings)
			if got := cfg.chain(test.role, nil); err != nil || !slices.Equal(got, test.want) {
				t.Fatalf("got %v, %v; want %v", got, err, test.want)
			}
			if job := New(cfg).Job(JobConfig{}); (job == nil) != (test.want == nil) {
				t.Errorf("the job is %v", job)
			}
			if New(cfg).Job(JobConfig{Options: protocol.Options{NoLLM: true}}) != nil {
				t.Error("NoLLM left the job an LLM")
			}
		})
	}
}

func TestNumbersAndPrices(t *testing.T) {
	cfg, err := configFrom(t, "ATESOR_LLM_TIMEOUT=30 ATESOR_MAX_OUTPUT_TOKENS=100 @MAX_OUTPUT_TOKENS=200 @PRICES=gpt-4o=1/$2,*=0/0.5")
	if err != nil || cfg.Timeout != 30*time.Second || cfg.MaxOutputTokens != 200 {
		t.Fatalf("got %+v, %v", cfg, err)
	}
	for name, want := range map[string]Price{"gpt-4o": {1, 2}, "gpt-4o-mini": {0.15, 0.60}, "other": {0, 0.5}, "x:free": {}} {
		if got := cfg.price(name); got != want {
			t.Errorf("%s costs %v, want %v", name, got, want)
		}
	}
}

func TestGitTokensAreSecrets(t *testing.T) {
	cfg, err := configFrom(t, "PORTYARD_GIT_TOKENS=a.example=first-token,b.example=me:second=token")
	if err != nil || !slices.Contains(cfg.Secrets, "first-token") || !slices.Contains(cfg.Secrets, "second=token") {
		t.Errorf("got %q, %v", cfg.Secrets, err)
	}
}

func TestBadSettingsNameTheirRemedy(t *testing.T) {
	for settings, want := range map[string]string{
		"LLM_PROVIDER=bard":                 "use gemini, openai",
		"@KEY=hunter2":                      "set PORTYARD_LLM_URL",
		"@URL=localhost:8080":               "http or https",
		"@URL=http://localhost?key=hunter2": "base URL alone",
		"@URL=http://localhost @KEY=k":      "set PORTYARD_LLM_MODEL",
		"@TIMEOUT=soon":                     "PORTYARD_LLM_TIMEOUT",
		"@JOB_BUDGET_USD=NaN":               "above 0",
		"@PRICES=m=3":                       "MODEL=IN/OUT",
	} {
		t.Run(settings, func(t *testing.T) {
			if _, err := configFrom(t, settings); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("got %v, want %q", err, want)
			}
		})
	}
}

func FuzzReplies(f *testing.F) {
	f.Add("</think> { x {\"a\": [1]}")
	f.Add(`[{"error": {"code": "429"}}]`)
	f.Fuzz(func(t *testing.T, text string) {
		if reply, err := decode[map[string]any](text); err == nil && reply == nil {
			t.Error("accepted a reply without an object")
		}
		if responseFault(500, nil, []byte(text)) == nil {
			t.Error("accepted a server error")
		}
	})
}

func TestEveryPresetModelHasItsOwnPrice(t *testing.T) {
	for provider, preset := range presets {
		for _, name := range []string{preset.light, preset.strong} {
			if _, priced := presetPrices[name]; name != "" && (!priced || strings.HasSuffix(name, "-latest")) {
				t.Errorf("%s's %s has no price, or is an alias whose price can change", provider, name)
			}
		}
	}
}
