package jetstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"

	"github.com/portyard/portyard/protocol"
)

// storeTimeout bounds one exchange with JetStream.
const storeTimeout = 15 * time.Second

// DialConfig says how to reach the fleet.
type DialConfig struct {
	// URL lists NATS servers, with commas. Socket is a state home's socket instead.
	URL    string
	Socket string
	// Node is the name that the connection speaks under; empty for a client or the coordinator.
	Node string
	// Submitter is the name that it speaks under instead, if it has that role.
	Submitter string
	// Options carry credentials and TLS settings.
	Options []nats.Option
	Logger  *slog.Logger
}

// Conn is a connection that mends itself for as long as it is open.
type Conn struct {
	nats   *nats.Conn
	js     natsjs.JetStream
	sender string
	logger *slog.Logger
	// server is set if it runs in this process.
	server *Server
	// replies is the root of the subjects on which this connection's calls are answered.
	replies string

	mu       sync.Mutex
	calls    map[string]*pendingCall
	lastCall uint64
	// link ends, and is replaced, each time the server is lost.
	link    context.Context
	endLink context.CancelFunc
}

// Dial connects, and fails at once if it cannot.
func Dial(ctx context.Context, config DialConfig) (*Conn, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if config.Node != "" {
		if err := protocol.CheckName("node", config.Node); err != nil {
			return nil, err
		}
	}
	c := &Conn{
		sender: cmp.Or(config.Node, protocol.ClientSender),
		logger: cmp.Or(config.Logger, slog.New(slog.DiscardHandler)),
		calls:  map[string]*pendingCall{},
	}
	if config.Submitter != "" {
		c.sender = protocol.SubmitterSender(config.Submitter)
	}
	c.link, c.endLink = context.WithCancel(context.Background())
	c.replies = inbox(c.sender) + ".call." + nuid.Next()
	options := []nats.Option{
		nats.Name("portyard " + c.sender),
		nats.CustomInboxPrefix(inbox(c.sender)),
		nats.Timeout(20 * time.Second),
		nats.MaxReconnects(-1),
		nats.ReconnectWait(500 * time.Millisecond),
		// A request that was given up must not arrive after the outage.
		nats.ReconnectBufSize(-1),
		nats.PingInterval(10 * time.Second),
		nats.DisconnectErrHandler(func(*nats.Conn, error) { c.linkBroke() }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			c.logger.Warn("NATS reported an error", "error", err)
		}),
	}
	url := config.URL
	if config.Socket != "" {
		url = nats.DefaultURL // Never dialled: the socket stands in for it.
		options = append(options, nats.SetCustomDialer(socketDialer(config.Socket)), nats.SkipHostLookup(),
			nats.IgnoreDiscoveredServers(), nats.ReconnectWait(50*time.Millisecond), nats.ReconnectJitter(0, 0))
	} else if url == "" {
		return nil, errors.New("no server to connect to: give its address")
	}
	var err error
	if c.nats, err = nats.Connect(url, append(options, config.Options...)...); err != nil {
		return nil, fmt.Errorf("connect to the fleet: %w", err)
	}
	if c.js, err = natsjs.New(c.nats, natsjs.WithDefaultTimeout(storeTimeout)); err == nil {
		_, err = c.nats.Subscribe(c.replies+".*", c.receiveReply)
	}
	if err != nil {
		c.nats.Close()
		return nil, fmt.Errorf("connect to the fleet: %w", err)
	}
	return c, nil
}

// Close ends the connection.
func (c *Conn) Close() { c.nats.Close() }

// Connected reports whether a server is in reach now.
func (c *Conn) Connected() bool { return c.nats.IsConnected() }

// Lost returns a channel that is closed when the present link to the server breaks.
func (c *Conn) Lost() <-chan struct{} { return c.currentLink().Done() }

// Node is the name that the connection speaks under.
func (c *Conn) Node() string { return c.sender }

// Wake asks a node for a heartbeat now. It may be lost, which only costs time.
func (c *Conn) Wake(node string) { _ = c.nats.Publish(inbox(node)+".wake", nil) }

// OnWake calls woken for each Wake of this connection's node, until stop is called.
func (c *Conn) OnWake(woken func()) (stop func(), err error) {
	subscription, err := c.nats.Subscribe(inbox(c.sender)+".wake", func(*nats.Msg) { woken() })
	if err != nil {
		return nil, err
	}
	return func() { _ = subscription.Unsubscribe() }, nil
}

func (c *Conn) currentLink() context.Context {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.link
}

func (c *Conn) linkBroke() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.endLink()
	c.link, c.endLink = context.WithCancel(context.Background())
}

func inbox(sender string) string { return protocol.SubjectInbox + "." + sender }
