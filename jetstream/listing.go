package jetstream

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"
)

// A listing keeps no state on a server, so it outlasts any change of leader. It takes three steps:
//
//  1. The stream's leader names the subjects that match, and its last sequence number.
//  2. Messages up to that number are read in batches, from any replica. Where that one has no more, the leader
//     is asked, since the replica may be behind.
//  3. A subject that has not been met was overwritten, purged or damaged meanwhile. The leader says which.
//
// A consumer would not do. Its count of pending messages is an estimate, it waits for ever at a damaged
// message, and in a cluster it lives on one server, which may miss the first pull.
const (
	// The server counts what is left for each batch, so batches are large.
	batchMessages = 64 << 10
	batchBytes    = 8 << 20
	// firstAnswerWait is how long a server may be silent before the request is made again.
	firstAnswerWait = 2 * time.Second
	// lookups is how often a listed subject must fail to be read to count as damaged, and not as purged and
	// written again.
	lookups = 3
	// Up to fewSubjects are looked up one by one, if the stream has had over sparseness messages for each. A batch
	// would search through all of those.
	fewSubjects = 256
	sparseness  = 1000
)

// storedMessage is a message as JetStream's API returns it.
type storedMessage struct {
	Subject  string `json:"subject"`
	Sequence uint64 `json:"seq"`
	Data     []byte `json:"data"`
}

// subjectList is what a stream's leader holds under a filter.
type subjectList struct {
	// met says of each subject whether the listing has visited it.
	met        map[string]bool
	last       uint64
	replicated bool
	// total counts the subjects. Of a very long list, met starts with only the first page.
	total int
}

// each visits the message of every subject that matches filter, if it is there from the start of the call to
// its end. One that is overwritten meanwhile may be visited twice, in a cluster or a very long list.
// It returns the subjects whose messages the server counts and cannot read.
func (c *Conn) each(ctx context.Context, stream, filter string, visit func(storedMessage) error) ([]string, error) {
	list, err := c.subjects(ctx, stream, filter, false)
	if err != nil {
		return nil, err
	}
	// Without all the names, reading goes on to the very end, where every overwritten subject has moved.
	partial, unmet := len(list.met) < list.total, list.total
	reader := batchReader{conn: c, stream: stream, filter: filter, patience: firstAnswerWait}
	sparse := list.total <= fewSubjects && uint64(list.total)*sparseness < list.last
	for cursor := uint64(0); partial || (!sparse && cursor < list.last && (unmet > 0 || list.replicated)); {
		batch, err := reader.after(ctx, cursor)
		if err != nil {
			return nil, err
		}
		if len(batch) == 0 {
			break
		}
		for _, m := range batch {
			cursor = m.Sequence
			met, listed := list.met[m.Subject]
			if !partial && (!listed || cursor > list.last) {
				continue
			}
			if !met {
				list.met[m.Subject] = true
				unmet--
			}
			if err := visit(m); err != nil {
				return nil, err
			}
		}
	}
	if unmet <= 0 {
		return nil, nil
	}
	names := list
	if partial {
		if names, err = c.subjects(ctx, stream, filter, true); err != nil {
			return nil, err
		}
	}
	rest := slices.DeleteFunc(slices.Sorted(maps.Keys(names.met)), func(subject string) bool { return list.met[subject] })
	return c.eachOf(ctx, stream, filter, rest, visit)
}

// eachOf is the third step.
func (c *Conn) eachOf(ctx context.Context, stream, filter string, subjects []string, visit func(storedMessage) error) ([]string, error) {
	var found []storedMessage
	for round := 0; round < lookups && len(subjects) > 0; round++ {
		list, err := c.subjects(ctx, stream, filter, true)
		if err != nil {
			return nil, err
		}
		var unread []string
		for _, subject := range subjects {
			if _, listed := list.met[subject]; !listed {
				continue
			}
			m, err := c.leadersMessage(ctx, stream, map[string]any{"last_by_subj": subject})
			if errors.Is(err, ErrNotFound) {
				unread = append(unread, subject)
			} else if err != nil {
				return nil, err
			} else {
				found = append(found, m)
			}
		}
		subjects = unread
	}
	slices.SortFunc(found, func(a, b storedMessage) int { return cmp.Compare(a.Sequence, b.Sequence) })
	for _, m := range found {
		if err := visit(m); err != nil {
			return nil, err
		}
	}
	return subjects, nil
}

func (c *Conn) subjects(ctx context.Context, stream, filter string, allPages bool) (subjectList, error) {
	list := subjectList{met: map[string]bool{}}
	for offset := 0; ; {
		var page struct {
			natsjs.StreamInfo
			Total int `json:"total"`
		}
		request := map[string]any{"subjects_filter": filter, "offset": offset}
		if err := c.askLeader(ctx, "STREAM.INFO."+stream, request, &page); err != nil {
			return list, err
		}
		for subject := range page.State.Subjects {
			list.met[subject] = false
		}
		list.last, list.replicated, list.total = page.State.LastSeq, page.Config.Replicas > 1, page.Total
		if offset += len(page.State.Subjects); !allPages || offset >= page.Total || len(page.State.Subjects) == 0 {
			return list, nil
		}
	}
}

// batchReader is the second step.
type batchReader struct {
	conn           *Conn
	stream, filter string
	// patience grows each time a replica stays silent, as it may only be slow.
	patience time.Duration
}

// after returns the next messages, and none only if the leader has none.
func (r *batchReader) after(ctx context.Context, cursor uint64) ([]storedMessage, error) {
	if batch := r.fromReplica(ctx, cursor); len(batch) > 0 {
		return batch, nil
	}
	m, err := r.conn.leadersMessage(ctx, r.stream, map[string]any{"seq": cursor + 1, "next_by_subj": r.filter})
	if errors.Is(err, ErrNotFound) {
		return nil, nil
	}
	return []storedMessage{m}, err
}

// fromReplica returns as many messages as some replica sends without a gap. Any failure only ends the batch.
func (r *batchReader) fromReplica(ctx context.Context, cursor uint64) (batch []storedMessage) {
	replies, err := r.conn.nats.SubscribeSync(r.conn.nats.NewInbox())
	if err != nil {
		return nil
	}
	defer func() { _ = replies.Unsubscribe() }()
	request, err := json.Marshal(map[string]any{
		"seq": cursor + 1, "next_by_subj": r.filter, "batch": batchMessages, "max_bytes": batchBytes,
	})
	if err != nil || r.conn.nats.PublishRequest("$JS.API.DIRECT.GET."+r.stream, replies.Subject, request) != nil {
		return nil
	}
	for previous := "0"; ctx.Err() == nil; {
		m, err := replies.NextMsg(r.patience)
		if errors.Is(err, nats.ErrTimeout) {
			r.patience = min(2*r.patience, storeTimeout)
		}
		if err != nil || m.Header.Get("Status") != "" || m.Header.Get(nats.JSLastSequence) != previous {
			break
		}
		previous = m.Header.Get(nats.JSSequence)
		sequence, err := strconv.ParseUint(previous, 10, 64)
		if err != nil {
			break
		}
		batch = append(batch, storedMessage{Subject: m.Header.Get(nats.JSSubject), Sequence: sequence, Data: m.Data})
	}
	return batch
}

func (c *Conn) leadersMessage(ctx context.Context, stream string, request any) (storedMessage, error) {
	var reply struct{ Message storedMessage }
	err := c.askLeader(ctx, "STREAM.MSG.GET."+stream, request, &reply)
	return reply.Message, err
}

// lastMessage asks a stream's leader once, since a direct get may reach a replica that is behind.
func (c *Conn) lastMessage(ctx context.Context, stream, subject string) (storedMessage, error) {
	var reply struct{ Message storedMessage }
	err := c.ask(ctx, storeTimeout, "STREAM.MSG.GET."+stream, map[string]any{"last_by_subj": subject}, &reply)
	return reply.Message, err
}

// askLeader repeats a request through an election, during which a cluster drops requests without a word.
func (c *Conn) askLeader(ctx context.Context, operation string, request, reply any) error {
	timeout := firstAnswerWait
	var last error
	err := Persist(ctx, 2*electionPatience, func() error {
		last = c.ask(ctx, timeout, operation, request, reply)
		if errors.Is(last, context.DeadlineExceeded) {
			timeout = min(2*timeout, storeTimeout)
		}
		if errors.Is(last, nats.ErrConnectionClosed) {
			return nil // No later try can succeed.
		}
		return last
	})
	return cmp.Or(err, last)
}

// ask makes one request of JetStream's API.
func (c *Conn) ask(ctx context.Context, timeout time.Duration, operation string, request, reply any) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	answer, err := c.nats.RequestWithContext(ctx, "$JS.API."+operation, body)
	if err != nil {
		return storeError("read the store ("+operation+")", err)
	}
	var outcome struct {
		Error   *natsjs.APIError
		Cluster *struct{ Leader string }
	}
	if err := json.Unmarshal(answer.Data, &outcome); err != nil {
		return err
	}
	switch {
	case outcome.Error != nil && outcome.Error.ErrorCode == natsjs.JSErrCodeMessageNotFound:
		return ErrNotFound
	case outcome.Error != nil:
		return storeError("read the store ("+operation+")", outcome.Error)
	case outcome.Cluster != nil && outcome.Cluster.Leader == "":
		// Without a leader, any replica describes the stream.
		return Errorf(ErrUnavailable, "read the store (%s): the stream has no leader", operation)
	}
	return json.Unmarshal(answer.Data, reply)
}
