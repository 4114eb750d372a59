package llm

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"github.com/sashabaranov/go-openai"
)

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
