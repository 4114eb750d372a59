package jetstream

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/portyard/portyard/internal/base/wait"
	"github.com/portyard/portyard/protocol"
)

const (
	// The coordinator gives a sign of life this often while it works on a request.
	workingInterval = 2 * time.Second
	silenceLimit    = 15 * time.Second
	fullPatience    = 30 * time.Minute
)

type pendingCall struct {
	parts assembly
	alive chan struct{}
	done  chan callOutcome
}

type callOutcome struct {
	reply message
	err   error
}

// Call sends one request to the coordinator, and decodes its answer into reply, which may be nil.
// After ErrUnavailable, the request may or may not have taken effect.
func (c *Conn) Call(ctx context.Context, operation string, request, reply any) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	m, err := encode(request)
	if err != nil {
		return err
	}
	subject := protocol.SubjectNode + "." + c.sender + "." + operation
	if c.sender == protocol.ClientSender {
		subject = protocol.SubjectAPI + "." + operation
	}
	call := &pendingCall{alive: make(chan struct{}, 1), done: make(chan callOutcome, 1)}
	c.mu.Lock()
	c.lastCall++
	replyTo := c.replies + "." + strconv.FormatUint(c.lastCall, 36)
	c.calls[replyTo] = call
	link := c.link
	c.mu.Unlock()
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.calls, replyTo)
	}()

	if c.sender != protocol.ClientSender {
		m.header.Set(headerReplyTo, replyTo)
	}
	if err := m.send(c.nats, subject, replyTo); errors.Is(err, nats.ErrConnectionClosed) {
		return errors.Join(errors.New("the connection to the fleet is closed"), c.nats.LastError())
	} else if err != nil {
		return Errorf(ErrUnavailable, "the fleet's server is out of reach")
	}
	for {
		select {
		case outcome := <-call.done:
			if outcome.err != nil {
				return outcome.err
			}
			return outcome.reply.decode(reply, maxMessageBytes)
		case <-call.alive:
		case <-link.Done():
			return Errorf(ErrUnavailable, "the link to the fleet's server broke")
		case <-time.After(silenceLimit):
			return Errorf(ErrUnavailable, "the coordinator did not answer %q: check that it runs, and that these credentials allow the request", operation)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (c *Conn) receiveReply(part *nats.Msg) {
	c.mu.Lock()
	defer c.mu.Unlock()
	call := c.calls[part.Subject]
	if call == nil {
		return
	}
	var outcome callOutcome
	ended := false
	switch {
	case part.Header.Get("Status") == "503":
		outcome.err = Errorf(ErrUnavailable, "no coordinator is running: start one with 'portyard coordinator'")
	case part.Header.Get(headerWorking) == "":
		outcome.reply, ended, outcome.err = call.parts.add(part, maxMessageBytes)
	}
	if ended || outcome.err != nil {
		delete(c.calls, part.Subject)
		call.done <- outcome
		return
	}
	select {
	case call.alive <- struct{}{}:
	default:
	}
}

// Persist repeats try for as long as it fails with ErrUnavailable, up to patience.
// Without a patience, it goes on until ctx ends, and also gives a full store time to make room.
func Persist(ctx context.Context, patience time.Duration, try func() error) error {
	var firstFailure time.Time
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		err := try()
		limit := patience
		if errors.Is(err, ErrFull) && patience == 0 {
			limit = fullPatience
		} else if !errors.Is(err, ErrUnavailable) {
			return err
		}
		if firstFailure.IsZero() {
			firstFailure = time.Now()
		}
		if limit > 0 && time.Since(firstFailure) > limit {
			return err
		}
		if !wait.For(ctx, pause) {
			return errors.Join(ctx.Err(), err)
		}
	}
}
