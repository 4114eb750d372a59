package llm

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/portyard/portyard/internal/base/plain"
)

type faultKind string

const (
	unreachable faultKind = "unreachable"
	timedOut    faultKind = "no answer in time"
	serverError faultKind = "server error"
	rateLimited faultKind = "rate limit"
	noQuota     faultKind = "quota exhausted"
	badKey      faultKind = "key refused"
	notFound    faultKind = "no such model or path"
	refused     faultKind = "request refused"
	tooLarge    faultKind = "request too large"
	emptyReply  faultKind = "empty reply"
)

const (
	// longestWait is the longest Retry-After that a job waits out.
	longestWait  = 65 * time.Second
	outagePause  = time.Minute
	accountPause = 10 * time.Minute
	maxDetail    = 400
)

// fault is a provider's failure to answer.
type fault struct {
	kind       faultKind
	detail     string
	retryAfter time.Duration
}

func (f *fault) Error() string {
	detail := plain.CutBytes(strings.Join(strings.Fields(f.detail), " "), maxDetail, "...")
	return string(f.kind) + " (" + detail + ")"
}

// transient reports whether the same request may succeed in a moment.
func (f *fault) transient() bool {
	return (f.kind == unreachable || f.kind == serverError || f.kind == rateLimited) && f.retryAfter <= longestWait
}

// pause is how long other calls should avoid the model. A fault of one prompt stops no other.
func (f *fault) pause() time.Duration {
	switch f.kind {
	case refused, tooLarge, emptyReply:
		return 0
	case noQuota, badKey, notFound:
		return accountPause
	default:
		return min(max(outagePause, f.retryAfter), accountPause)
	}
}

var (
	namesQuota  = regexp.MustCompile(`(?i)insufficient[_ ](quota|credits|funds|balance)|credit balance|billing_hard_limit|per[-_ ]?day`)
	namesBadKey = regexp.MustCompile(`(?i)api[_ ]key[_ ](not valid|invalid)|invalid[_ ]api[_ ]key`)
	namesSize   = regexp.MustCompile(`(?i)(request|tokens'?( is)?) too large|` +
		`context[_ ](length|size|window)|prompt is too long`)
	namesReplyLimit = regexp.MustCompile(`(?i)max_(completion_)?tokens|in the completion|output tokens`)
	// namesDelay is how Gemini, which sends no Retry-After, says how long to wait.
	namesDelay    = regexp.MustCompile(`(?i)(?:"retryDelay"\s*:\s*"|retry in )([\d.]+m?s)`)
	namesJSONMode = regexp.MustCompile(`(?i)response_format|json[_ ](object|mode)`)
)

// providerError is the error object of OpenAI, Gemini and OpenRouter, or a bare string.
type providerError struct {
	Message string `json:"message"`
	Code    any    `json:"code"`
}

func (e *providerError) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, &e.Message) == nil {
		return nil
	}
	type fields providerError
	return json.Unmarshal(data, (*fields)(e))
}

// errorIn finds an error at the top of a body, in the array that Gemini wraps it in, or in a choice.
func errorIn(body []byte) (found *providerError, isJSON bool) {
	var envelope struct {
		Error   *providerError `json:"error"`
		Choices []struct {
			Error *providerError `json:"error"`
		} `json:"choices"`
	}
	var wrapped []json.RawMessage
	if json.Unmarshal(body, &wrapped) == nil && len(wrapped) > 0 {
		body = wrapped[0]
	}
	if json.Unmarshal(body, &envelope) != nil {
		return nil, false
	}
	for _, choice := range envelope.Choices {
		envelope.Error = cmp.Or(envelope.Error, choice.Error)
	}
	return envelope.Error, true
}

// responseFault returns nil for a response that holds a completion.
func responseFault(status int, header http.Header, body []byte) *fault {
	reported, isJSON := errorIn(body)
	if status == http.StatusOK && isJSON && reported == nil {
		return nil
	}
	message := string(bytes.TrimSpace(body))
	if reported != nil {
		message = cmp.Or(reported.Message, message)
	}
	f := &fault{detail: fmt.Sprintf("HTTP %d: %s", status, message), retryAfter: retryAfter(header, body)}
	if status == http.StatusOK && reported != nil {
		if code, err := strconv.Atoi(fmt.Sprint(reported.Code)); err == nil && code >= 400 && code < 600 {
			status = code
		}
	}
	switch {
	// OpenAI gives this the status of a rate limit, though no wait will help.
	case status == http.StatusRequestEntityTooLarge || status >= 400 && status < 500 && namesSize.Match(body):
		f.kind = tooLarge
	case status == http.StatusPaymentRequired || namesQuota.Match(body):
		f.kind = noQuota
	case status == http.StatusUnauthorized || namesBadKey.Match(body):
		f.kind = badKey
	case status == http.StatusTooManyRequests:
		f.kind = rateLimited
	case status == http.StatusNotFound:
		f.kind = notFound
	case status == http.StatusOK || status == http.StatusRequestTimeout || status >= 500:
		f.kind = serverError
	default:
		f.kind = refused
	}
	return f
}

func retryAfter(header http.Header, body []byte) time.Duration {
	value := header.Get("Retry-After")
	if seconds, ok := parseAmount(value); ok {
		return time.Duration(min(seconds, accountPause.Seconds()) * float64(time.Second))
	}
	if at, err := http.ParseTime(value); err == nil {
		return max(time.Until(at), 0)
	}
	// The message's delay is more exact than that of the details, which is rounded down.
	var longest time.Duration
	for _, match := range namesDelay.FindAllSubmatch(body, 4) {
		if delay, err := time.ParseDuration(string(match[1])); err == nil {
			longest = max(longest, min(delay, accountPause))
		}
	}
	return longest
}
