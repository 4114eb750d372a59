package notify

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/portyard/portyard/internal/base/plain"
)

// The events of a webhook.
const (
	eventRunFinished    = "run.finished"
	eventScheduleFailed = "schedule.failed"
)

const (
	webhookTimeout = 20 * time.Second
	webhookMaxWait = 30 * time.Second
)

// Webhook is where summaries are posted. URL and Secret are secrets.
type Webhook struct {
	URL string
	// Secret, when set, signs each body.
	Secret string
	// Kind is slack, mattermost, discord, google-chat or json. When it is empty, the URL tells.
	Kind string
	// Dashboard is the URL that links in messages start with.
	Dashboard string
}

// Check refuses settings that cannot work. Its errors name their variables, and never hold the URL.
func (h Webhook) Check() error {
	isWeb := func(address string) bool {
		parsed, err := url.Parse(address)
		return err == nil && parsed.Host != "" && (parsed.Scheme == "https" || parsed.Scheme == "http")
	}
	if !isWeb(h.URL) {
		return errors.New("PORTYARD_WEBHOOK_URL must start with https:// or http:// and name a host")
	}
	if h.Dashboard != "" && !isWeb(h.Dashboard) {
		return errors.New("PORTYARD_DASHBOARD_URL must start with https:// or http:// and name a host")
	}
	_, err := kindOf(h.Kind, &url.URL{})
	return err
}

// errRejected means that the receiver will not take a notification however often it is sent.
var errRejected = errors.New("the webhook rejected the notification")

// post delivers one notification. Its errors never hold the URL's path, which is often the token.
func (h Webhook) post(ctx context.Context, n notification, m message, firstWait time.Duration) error {
	address, err := url.Parse(h.URL)
	if err != nil {
		return fmt.Errorf("%w: its URL is malformed", errRejected)
	}
	form, err := kindOf(h.Kind, address)
	if err != nil {
		return err
	}
	n.Text = m.text(form, h.Dashboard)
	body, err := json.Marshal(form.body(n))
	if err != nil {
		return err
	}
	request, err := retryablehttp.NewRequestWithContext(ctx, http.MethodPost, h.URL, body)
	if err != nil {
		return fmt.Errorf("%w: its URL is malformed", errRejected)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Portyard-Delivery", n.ID)
	if h.Secret != "" {
		mac := hmac.New(sha256.New, []byte(h.Secret))
		mac.Write(body)
		request.Header.Set("Portyard-Signature", fmt.Sprintf("sha256=%x", mac.Sum(nil)))
	}
	client := retryablehttp.NewClient()
	defer client.HTTPClient.CloseIdleConnections()
	client.Logger, client.ErrorHandler = nil, retryablehttp.PassthroughErrorHandler
	client.RetryWaitMin, client.RetryWaitMax = firstWait, webhookMaxWait
	client.Backoff = func(least, most time.Duration, try int, response *http.Response) time.Duration {
		return min(most, retryablehttp.DefaultBackoff(least, most, try, response)) // It obeys any Retry-After.
	}
	client.HTTPClient.Timeout = webhookTimeout
	// A redirect would turn the POST into a GET that seems to succeed.
	client.HTTPClient.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	response, err := client.Do(request)
	if response == nil {
		if withURL, ok := errors.AsType[*url.Error](err); ok {
			err = withURL.Err
		}
		return fmt.Errorf("reach the webhook: %w", err)
	}
	defer response.Body.Close()
	switch code := response.StatusCode; {
	case code < 300:
		return nil
	case code >= 500 || code == http.StatusTooManyRequests || code == http.StatusRequestTimeout:
		return fmt.Errorf("the webhook answered %d: %s", code, reasonIn(response.Body, address))
	default:
		return fmt.Errorf("%w of kind %s with status %d (%s): check PORTYARD_WEBHOOK_URL and PORTYARD_WEBHOOK_KIND",
			errRejected, form.name, code, reasonIn(response.Body, address))
	}
}

// reasonIn returns the start of an answer, without any part of the URL that could be a token.
func reasonIn(answer io.Reader, address *url.URL) string {
	const shortestToken, mostBytes = 9, 8 << 10
	start, _ := io.ReadAll(io.LimitReader(answer, mostBytes)) // Part of a reason is better than none.
	reason := string(start)
	parts := strings.FieldsFunc(address.EscapedPath()+"/"+address.RawQuery, func(r rune) bool { return strings.ContainsRune("/&=", r) })
	for _, part := range parts {
		decoded, err := url.QueryUnescape(part)
		if len(part) >= shortestToken {
			reason = strings.ReplaceAll(reason, part, "…")
			if err == nil {
				reason = strings.ReplaceAll(reason, decoded, "…")
			}
		}
	}
	return cmp.Or(plain.Cut(plain.Line(reason), 300), "it gave no reason")
}
