package llm

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"github.com/sashabaranov/go-openai"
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

const (
	maxRetries       = 2
	maxResponseBytes = 4 << 20
)

// bufferedTransport reads each response whole, so that a body that breaks off is retried like any
// other network fault, and an error inside a 200 can be seen before go-openai decodes it.
type bufferedTransport struct{ next http.RoundTripper }

func (t bufferedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(io.LimitReader(response.Body, maxResponseBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxResponseBytes {
		return nil, fmt.Errorf("the response exceeds %d MiB", maxResponseBytes>>20)
	}
	response.Body = io.NopCloser(bytes.NewReader(data))
	return response, nil
}

// faultOf inspects a response and leaves its body readable.
func (c *Client) faultOf(response *http.Response, err error) *fault {
	var body []byte
	if err == nil {
		body, err = io.ReadAll(response.Body)
		err = errors.Join(err, response.Body.Close())
		response.Body = io.NopCloser(bytes.NewReader(body))
	}
	var f *fault
	if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() {
		f = &fault{kind: timedOut, detail: err.Error()}
	} else if err != nil {
		f = &fault{kind: unreachable, detail: err.Error()}
	} else if f = responseFault(response.StatusCode, response.Header, body); f == nil {
		return nil
	}
	f.detail = c.redact(f.detail, shortestSecretInError)
	return f
}

// send makes one request, and repeats it on transient faults, each of which retried is told of.
func (c *Client) send(ctx context.Context, m model, request openai.ChatCompletionRequest, retried func(*fault)) (openai.ChatCompletionResponse, *fault) {
	var last *fault
	waitedLong := false
	retrying := &retryablehttp.Client{
		HTTPClient:   c.http,
		RetryMax:     maxRetries,
		ErrorHandler: retryablehttp.PassthroughErrorHandler,
		CheckRetry: func(ctx context.Context, response *http.Response, err error) (bool, error) {
			last = c.faultOf(response, err)
			if last == nil || ctx.Err() != nil {
				return false, ctx.Err()
			}
			return last.transient() && (!waitedLong || last.retryAfter == 0), nil
		},
		Backoff: func(_, _ time.Duration, attempt int, _ *http.Response) time.Duration {
			retried(last)
			waitedLong = waitedLong || last.retryAfter > longestWait/4
			return max(last.retryAfter, c.cfg.RetryWait<<attempt)
		},
	}
	config := openai.DefaultConfig(m.key)
	config.BaseURL = m.url
	config.HTTPClient = &http.Client{Transport: &retryablehttp.RoundTripper{Client: retrying}, CheckRedirect: refuseRedirect}
	response, err := openai.NewClientWithConfig(config).CreateChatCompletion(ctx, request)
	if last == nil && err != nil {
		last = &fault{kind: refused, detail: c.redact(err.Error(), shortestSecretInError)}
	}
	return response, last
}

// newRequest sets no temperature, which reasoning models refuse.
//
//nolint:staticcheck // local servers know only the older name of the token limit
func newRequest(m model, d dialect, messages []openai.ChatCompletionMessage, maxTokens int) openai.ChatCompletionRequest {
	request := openai.ChatCompletionRequest{Model: m.name, Messages: messages, MaxTokens: maxTokens}
	if d.completionTokens || openai.NewReasoningValidator().Validate(request) != nil {
		request.MaxTokens, request.MaxCompletionTokens = 0, maxTokens
	}
	if !d.plainText {
		request.ResponseFormat = &openai.ChatCompletionResponseFormat{Type: openai.ChatCompletionResponseFormatTypeJSONObject}
	}
	return request
}
