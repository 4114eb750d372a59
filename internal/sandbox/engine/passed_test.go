package engine

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestPassedSettingsLoseTheirCredentials(t *testing.T) {
	node := map[string]string{
		"HTTPS_PROXY":    "http://me:p@ss,word@proxy:3128",
		"http_proxy":     "me:secret@proxy:3128",
		"GOPROXY":        "https://me:secret@a/go,https://token@b|direct",
		"OPENAI_API_KEY": "secret",
	}
	want := []string{
		"GOTOOLCHAIN=local", "http_proxy=proxy:3128", "https_proxy=http://proxy:3128", "HTTPS_PROXY=http://proxy:3128",
		"GOPROXY=https://a/go,https://b|direct",
	}
	if diff := cmp.Diff(want, passedEnv(func(name string) string { return node[name] })); diff != "" {
		t.Error(diff)
	}
}
