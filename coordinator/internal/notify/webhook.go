package notify

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/portyard/portyard/coordinator/internal/compare"
	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/protocol"
)

// The events of a webhook.
const (
	eventRunFinished    = "run.finished"
	eventScheduleFailed = "schedule.failed"
)

const (
	webhookTimeout = 20 * time.Second
	webhookMaxWait = 30 * time.Second
	// namesInText is how many regressions the chat message names.
	namesInText = 10
)

// Webhook is where summaries are posted. Both fields are secrets.
type Webhook struct {
	URL string
	// Secret, when set, signs each body.
	Secret string
}

// notification is the body of a webhook's request.
type notification struct {
	Version int `json:"version"`
	// ID is the same when a notification is delivered twice.
	ID    string `json:"id"`
	Event string `json:"event"`
	// Text is the field that chat services show.
	Text     string              `json:"text"`
	Schedule string              `json:"schedule,omitempty"`
	Run      *protocol.Run       `json:"run,omitempty"`
	Diff     *compare.Comparison `json:"diff,omitempty"`
}

// chatText keeps a name or an error from becoming a mention or a link.
var chatText = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "@", "@\u200b", "](", "]\u200b(")

func runNotification(id string, run protocol.Run, comparison compare.Comparison) notification {
	text := fmt.Sprintf("Run %s %s: %d of %d passed. %s.",
		run.ID, run.State, run.Tally.Passed, run.Tally.Total-run.Tally.Parked, comparison.Headline())
	for _, d := range comparison.NewlyFailing[:min(len(comparison.NewlyFailing), namesInText)] {
		text += fmt.Sprintf("\n%s (%s/%s): %s %s", plain.Line(d.Name), d.Platform, d.Target, d.After.Status, d.After.Cause)
	}
	return notification{protocol.Version, id, eventRunFinished, chatText.Replace(text), run.Schedule, &run, &comparison}
}

// errRejected means that the receiver will not take a notification however often it is sent.
var errRejected = errors.New("the webhook rejected the notification")

// post delivers one notification. Its errors never hold the URL's path, which is often the token.
func (h Webhook) post(ctx context.Context, n notification, firstWait time.Duration) error {
	body, err := json.Marshal(n)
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
	_ = response.Body.Close() // Only the status matters.
	switch code := response.StatusCode; {
	case code < 300:
		return nil
	case code >= 500 || code == http.StatusTooManyRequests || code == http.StatusRequestTimeout:
		return fmt.Errorf("the webhook answered %d", code)
	default:
		return fmt.Errorf("%w with status %d: check PORTYARD_WEBHOOK_URL", errRejected, code)
	}
}
