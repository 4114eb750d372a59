package jetstream

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/portyard/portyard/protocol"
)

// maxRequestsPerNode keeps one node from filling the coordinator's memory.
const maxRequestsPerNode = 256

// Request is a call that reached the coordinator.
type Request struct {
	// Sender is a node's name or a protocol.SubmitterSender, taken from the subject that only it may use, or protocol.ClientSender.
	Sender    string
	Operation string
	message   message
}

// Decode reads the request's body.
func (r Request) Decode(value any) error { return r.message.decode(value, limitFor(r.Sender)) }

// Handler answers a request. Each runs in a goroutine of its own.
type Handler func(ctx context.Context, request Request) (any, error)

type service struct {
	conn     *Conn
	handler  Handler
	handlers sync.WaitGroup

	mu      sync.Mutex
	stopped bool
	partial map[string]*partialRequest
	// open counts each sender's requests that are partial or being handled.
	open map[string]int
}

type partialRequest struct {
	assembly
	sender string
	expiry *time.Timer
}

// Serve answers the calls of nodes and clients. Stop ends the handlers' context and waits for them.
func (c *Conn) Serve(handler Handler) (stop func(), err error) {
	ctx, cancel := context.WithCancel(context.Background())
	s := &service{conn: c, handler: handler, partial: map[string]*partialRequest{}, open: map[string]int{}}
	var subscriptions []*nats.Subscription
	stop = func() {
		for _, subscription := range subscriptions {
			_ = subscription.Unsubscribe() // It fails only on a closed connection.
		}
		s.mu.Lock()
		s.stopped = true
		s.mu.Unlock()
		cancel()
		s.handlers.Wait()
	}
	for _, subject := range []string{protocol.SubjectAPI + ".*", protocol.SubjectNode + ".*.*"} {
		subscription, err := c.nats.Subscribe(subject, func(part *nats.Msg) { s.receive(ctx, part) })
		if err != nil {
			stop()
			return nil, err
		}
		subscriptions = append(subscriptions, subscription)
	}
	if err := c.nats.Flush(); err != nil {
		stop()
		return nil, err
	}
	return stop, nil
}

func (s *service) receive(ctx context.Context, part *nats.Msg) {
	request := Request{Sender: protocol.ClientSender, Operation: strings.TrimPrefix(part.Subject, protocol.SubjectAPI+".")}
	if rest, fromNode := strings.CutPrefix(part.Subject, protocol.SubjectNode+"."); fromNode {
		request.Sender, request.Operation, _ = strings.Cut(rest, ".")
		if _, isSubmitter := protocol.SubmitterOf(request.Sender); !isSubmitter && protocol.CheckName("node", request.Sender) != nil {
			return
		}
		part.Reply = part.Header.Get(headerReplyTo)
	}
	// Replying anywhere else would lend the coordinator's rights to the sender.
	enrolling := part.Subject == joinSubject && strings.HasPrefix(part.Reply, importedReply)
	if !enrolling && !strings.HasPrefix(part.Reply, inbox(request.Sender)+".") {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped {
		return
	}
	var whole bool
	var err error
	if request.message, whole, err = s.assemble(request.Sender, part); err != nil {
		s.reply(part.Reply, encodeError(err))
	} else if whole {
		s.open[request.Sender]++
		s.handlers.Go(func() {
			s.answer(ctx, request, part.Reply)
			s.mu.Lock()
			defer s.mu.Unlock()
			s.release(request.Sender)
		})
	}
}

func (s *service) assemble(sender string, part *nats.Msg) (message, bool, error) {
	partial := s.partial[part.Reply]
	if partial == nil {
		if sender != protocol.ClientSender && s.open[sender] >= maxRequestsPerNode {
			return message{}, false, Errorf(ErrUnavailable, "node %s has %d requests open", sender, maxRequestsPerNode)
		}
		if part.Header.Get(headerPart) == "" {
			return message{part.Header, part.Data}, true, nil
		}
		partial = &partialRequest{sender: sender, expiry: time.AfterFunc(silenceLimit, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.forget(part.Reply)
		})}
		s.partial[part.Reply] = partial
		s.open[sender]++
	}
	partial.expiry.Reset(silenceLimit)
	m, whole, err := partial.add(part, limitFor(sender))
	if whole || err != nil {
		s.forget(part.Reply)
	} else {
		s.sayWorking(part.Reply)
	}
	return m, whole, err
}

func (s *service) forget(replyTo string) {
	if partial := s.partial[replyTo]; partial != nil {
		partial.expiry.Stop()
		delete(s.partial, replyTo)
		s.release(partial.sender)
	}
}

func (s *service) release(sender string) {
	if s.open[sender]--; s.open[sender] == 0 {
		delete(s.open, sender)
	}
}

func (s *service) answer(ctx context.Context, request Request, replyTo string) {
	answered := make(chan struct{})
	defer close(answered)
	slow := time.AfterFunc(workingInterval, func() {
		for {
			s.sayWorking(replyTo)
			select {
			case <-answered:
				return
			case <-time.After(workingInterval):
			}
		}
	})
	defer slow.Stop()

	value, err := s.handle(ctx, request)
	if errors.Is(err, ErrDeposed) {
		return // The successor has the same request, and two answers would mix.
	}
	var reply message
	if err == nil {
		reply, err = encode(value)
	}
	if errors.Is(err, context.Canceled) {
		err = Errorf(ErrUnavailable, "the coordinator is stopping")
	}
	if err != nil {
		reply = encodeError(err)
	}
	s.reply(replyTo, reply)
}

// handle turns a handler's panic into an error, so that one bad request does not stop the fleet.
func (s *service) handle(ctx context.Context, request Request) (value any, err error) {
	defer func() {
		if problem := recover(); problem != nil {
			s.conn.logger.Error("a request made the coordinator panic",
				"operation", request.Operation, "sender", request.Sender, "panic", problem, "stack", string(debug.Stack()))
			err = fmt.Errorf("the coordinator has a bug in its %q request, and its log has the details: %v", request.Operation, problem)
		}
	}()
	return s.handler(ctx, request)
}

func (s *service) sayWorking(replyTo string) {
	s.reply(replyTo, message{header: nats.Header{headerWorking: {"1"}}})
}

// reply drops errors: a caller that hears nothing asks again.
func (s *service) reply(replyTo string, m message) { _ = m.send(s.conn.nats, replyTo, "") }

func limitFor(sender string) int {
	if sender == protocol.ClientSender {
		return maxMessageBytes
	}
	return maxNodeMessageBytes
}
