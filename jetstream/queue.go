package jetstream

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/portyard/portyard/protocol"
)

const (
	// A node acknowledges an offer as soon as its claim is answered; leases cover the build.
	offerAckWait = 10 * time.Second
	pullWait     = 10 * time.Second
	// maxPullers is the most nodes that may wait on one lane.
	maxPullers = 16384
)

// Queue is the coordinator's end of the work queue: one subject and one shared consumer a lane.
type Queue struct {
	store  *Store
	conn   *Conn
	stream natsjs.Stream

	mu    sync.Mutex
	lanes map[protocol.Lane]natsjs.Consumer
}

func laneSubject(lane protocol.Lane) string {
	return protocol.SubjectQueue + "." + string(lane.Platform) + "." + string(lane.Target)
}

func laneConsumer(lane protocol.Lane) string {
	return string(lane.Platform) + "_" + string(lane.Target)
}

// Open makes a lane ready for nodes to pull from.
func (q *Queue) Open(ctx context.Context, lane protocol.Lane) error {
	_, err := q.consumer(ctx, lane)
	return err
}

func (q *Queue) consumer(ctx context.Context, lane protocol.Lane) (natsjs.Consumer, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if consumer := q.lanes[lane]; consumer != nil {
		return consumer, nil
	}
	consumer, err := q.stream.CreateOrUpdateConsumer(ctx, natsjs.ConsumerConfig{
		Durable:       laneConsumer(lane),
		FilterSubject: laneSubject(lane),
		AckPolicy:     natsjs.AckExplicitPolicy,
		AckWait:       offerAckWait,
		MaxAckPending: -1,
		MaxWaiting:    maxPullers,
	})
	if err != nil {
		return nil, storeError("open the queue of "+lane.String(), err)
	}
	q.lanes[lane] = consumer
	return consumer, nil
}

// Offer publishes a job in its lane.
func (q *Queue) Offer(ctx context.Context, lane protocol.Lane, job string) error {
	data, err := json.Marshal(protocol.Offer{Version: protocol.Version, Job: job})
	if err != nil {
		return err
	}
	_, err = q.conn.js.Publish(ctx, laneSubject(lane), data)
	return storeError("offer "+job, err)
}

// Depth counts a lane's offers that no node has acknowledged.
func (q *Queue) Depth(ctx context.Context, lane protocol.Lane) (int, error) {
	consumer, err := q.consumer(ctx, lane)
	if err != nil {
		return 0, err
	}
	info, err := consumer.Info(ctx)
	if err != nil {
		return 0, storeError("inspect the queue of "+lane.String(), err)
	}
	return int(info.NumPending) + info.NumAckPending, nil
}

// Clear drops every offer. The coordinator makes them anew from the job records.
func (q *Queue) Clear(ctx context.Context) error {
	var info natsjs.StreamInfo
	// Even an empty purge writes, which a full disk would refuse.
	if err := q.conn.askLeader(ctx, "STREAM.INFO."+queueStream, struct{}{}, &info); err != nil || info.State.Msgs == 0 {
		return err
	}
	return storeError("clear the queue", q.store.purge(ctx, q.stream, ""))
}

// Puller is a node's end of one lane.
type Puller struct {
	conn     *Conn
	lane     protocol.Lane
	consumer natsjs.Consumer
}

// Puller returns the node's end of a lane. It is for one goroutine.
func (c *Conn) Puller(lane protocol.Lane) *Puller { return &Puller{conn: c, lane: lane} }

// Delivery is an offer in a node's hands.
type Delivery struct {
	Offer   protocol.Offer
	message natsjs.Msg
}

// Next waits for one offer, and takes no more, so that other nodes get the rest.
// It returns ErrNotFound when none came in a while.
func (p *Puller) Next(ctx context.Context) (Delivery, error) {
	if p.consumer == nil {
		consumer, err := p.conn.js.Consumer(ctx, queueStream, laneConsumer(p.lane))
		if err != nil {
			return Delivery{}, storeError("join the queue of "+p.lane.String(), err)
		}
		p.consumer = consumer
	}
	pull, cancel := context.WithTimeout(ctx, pullWait)
	defer cancel()
	// A server that restarts forgets the pull.
	defer context.AfterFunc(p.conn.currentLink(), cancel)()
	m, err := p.consumer.Next(natsjs.FetchContext(pull))
	if err != nil {
		if ctx.Err() == nil && (pull.Err() != nil || errors.Is(err, nats.ErrTimeout)) {
			return Delivery{}, ErrNotFound
		}
		return Delivery{}, storeError("pull from "+p.lane.String(), err)
	}
	delivery := Delivery{message: m}
	_ = json.Unmarshal(m.Data(), &delivery.Offer) // A claim without an offer still gets the lane's best job.
	return delivery, nil
}

// Done removes the offer from the queue. If that is lost, a second claim does no harm.
func (d Delivery) Done() { _ = d.message.Ack() }

// Return gives the offer to another node. If that is lost, the server does so a little later.
func (d Delivery) Return() { _ = d.message.Nak() }
