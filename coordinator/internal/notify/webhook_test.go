package notify

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/portyard/portyard/coordinator/internal/compare"
	"github.com/portyard/portyard/protocol"
)

func TestAURLTellsItsKind(t *testing.T) {
	for address, want := range map[string]string{
		"https://hooks.slack.com/services/T0/B0/x":                  "slack",
		"https://chat.example.org/hooks/" + strings.Repeat("a", 26): "mattermost",
		"https://Discord.com/api/webhooks/1/x":                      "discord",
		"https://discord.com/api/webhooks/1/x/slack":                "json",
		"https://chat.googleapis.com/v1/spaces/A/messages?key=x":    "google-chat",
		"https://notdiscord.com/api/webhooks/1/x":                   "json",
		"https://ci.example.org/hooks/portyard":                     "json",
	} {
		parsed, _ := url.Parse(address)
		if got, err := kindOf("", parsed); err != nil || got.name != want {
			t.Errorf("%s is of kind %q (%v), want %q", address, got.name, err, want)
		}
	}
	if err := (Webhook{URL: "https://example.org", Kind: "teams"}).Check(); err == nil || !strings.Contains(err.Error(), "google-chat") {
		t.Errorf("an unknown kind gave %v", err)
	}
}

func regressions(failures ...string) message {
	var comparison compare.Comparison
	for i, failure := range failures {
		comparison.NewlyFailing = append(comparison.NewlyFailing, compare.Difference{
			Name: fmt.Sprint("p", i), Platform: "debian", Target: protocol.TargetQEMU,
			After: &compare.Verdict{Job: protocol.JobID("night", i), Status: protocol.StatusFail, Cause: protocol.CauseLink, Error: failure},
		})
	}
	comparison.NewlyFailingTests = []compare.Difference{{
		Name: "tested", After: &compare.Verdict{Job: "night.99", Status: protocol.StatusUnverified}, Notes: []string{"t1 fails only on RISC-V"},
	}}
	return runMessage(protocol.Run{ID: "night"}, nil, comparison)
}

func TestEachKindGetsItsOwnBody(t *testing.T) {
	for _, test := range []struct{ kind, fields, link string }{
		{"slack", "text", "<https://farm.test/jobs/night.0|p0>"},
		{"mattermost", "text", "[p0](https://farm.test/jobs/night.0)"},
		{"discord", "allowed_mentions content flags", "[p0](https://farm.test/jobs/night.0)"},
		{"google-chat", "text", "<https://farm.test/jobs/night.0|p0>"},
		{"", "event id text version", "p0 https://farm.test/jobs/night.0"},
	} {
		bodies := make(chan []byte, 1)
		receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			bodies <- body
		}))
		t.Cleanup(receiver.Close)
		hook := Webhook{URL: receiver.URL, Kind: test.kind, Dashboard: "https://farm.test/"}
		var body map[string]any
		if err := hook.post(t.Context(), notification{}, regressions("no `crc' <!channel> <users/all> @everyone"), 0); err != nil {
			t.Fatal(err)
		} else if err := json.Unmarshal(<-bodies, &body); err != nil {
			t.Fatal(err)
		}
		if fields := strings.Join(slices.Sorted(maps.Keys(body)), " "); fields != test.fields {
			t.Errorf("%s has the fields %s, want %s", test.kind, fields, test.fields)
		}
		text := fmt.Sprint(body["text"], body["content"])
		for _, want := range []string{test.link + " (debian/qemu): FAIL link-error\n`no 'crc' ", "`t1 fails only on RISC-V`"} {
			if !strings.Contains(text, want) {
				t.Errorf("%s lacks %q:\n%s", test.kind, want, text)
			}
		}
		for _, mention := range []string{"<!channel>", "<users/all>", "@everyone"} {
			if strings.Contains(text, mention) {
				t.Errorf("%s mentions %s", test.kind, mention)
			}
		}
	}
}

func TestAMessageFitsAndAccountsForEveryRegression(t *testing.T) {
	failure := rapid.StringOfN(rapid.RuneFrom([]rune("a<&@`\n😀")), 0, 400, -1)
	rapid.Check(t, func(t *rapid.T) {
		m := regressions(rapid.SliceOfN(failure, 0, 30).Draw(t, "errors")...)
		for _, k := range kinds {
			text, more := m.text(k, "https://farm.test"), 0
			if _, rest, cut := strings.Cut(text, "… and "); cut {
				_, _ = fmt.Sscan(rest, &more)
			}
			shown := strings.Count(text, "/jobs/")
			if len(text) > k.maxText || !utf8.ValidString(text) || shown == 0 || shown+more != len(m.regressions) {
				t.Fatalf("%s: %d bytes, and %d + %d of %d regressions:\n%s", k.name, len(text), shown, more, len(m.regressions), text)
			}
		}
	})
}

func TestARefusalGivesItsReasonWithoutTheToken(t *testing.T) {
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, `{"message": "Unknown Webhook", "url": "`+r.URL.String()+`"}`, http.StatusNotFound)
	}))
	defer receiver.Close()
	err := Webhook{URL: receiver.URL + "/hooks/s3cr3t-path?token=s3cr3t%3Dquery"}.post(t.Context(), notification{}, message{}, 0)
	if !errors.Is(err, errRejected) || !strings.Contains(err.Error(), "Unknown Webhook") || strings.Contains(err.Error(), "s3cr3t") {
		t.Errorf("got %v", err)
	}
}
