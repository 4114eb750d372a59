package jetstream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/portyard/portyard/internal/base/wait"
	"github.com/portyard/portyard/protocol"
)

const (
	queueStream   = "PORTYARD_QUEUE"
	stagingStream = "PORTYARD_STAGING"
	objectBucket  = "portyard-objects"
	objectStream  = "OBJ_" + objectBucket

	// stagingAge removes what a vanished sender left behind.
	stagingAge = 48 * time.Hour
	// electionPatience is how long a cluster gets to choose a new leader.
	electionPatience = 30 * time.Second
)

// StoreConfig sizes the streams. A zero field leaves an existing stream as it is.
type StoreConfig struct {
	// Replicas is the number of servers of a cluster that hold each stream.
	Replicas int
	// ObjectBytes and StagingBytes cap stored objects and uploads, which leaves room for records.
	// A negative value lifts the cap.
	ObjectBytes  int64
	StagingBytes int64
}

// Store is the coordinator's access to JetStream. Nobody else writes to it, but for staging.
type Store struct {
	Queue   *Queue
	Staging *Staging
	Objects *Objects

	conn     *Conn
	replicas int
}

// OpenStore creates the streams that are missing.
func OpenStore(ctx context.Context, conn *Conn, config StoreConfig) (*Store, error) {
	s := &Store{conn: conn, replicas: config.Replicas}
	queue, err := s.stream(ctx, natsjs.StreamConfig{
		Name:      queueStream,
		Subjects:  []string{protocol.SubjectQueue + ".*.*"},
		Retention: natsjs.WorkQueuePolicy,
	})
	if err != nil {
		return nil, err
	}
	staging, err := s.stream(ctx, natsjs.StreamConfig{
		Name:        stagingStream,
		Subjects:    []string{protocol.SubjectStage + ".>"},
		MaxAge:      stagingAge,
		MaxBytes:    config.StagingBytes,
		AllowDirect: true,
	})
	if err != nil {
		return nil, err
	}
	objects, err := s.stream(ctx, natsjs.StreamConfig{
		Name:        objectStream,
		Subjects:    []string{chunkSubject + ">", metaSubject + ">"},
		MaxBytes:    config.ObjectBytes,
		AllowRollup: true,
		AllowDirect: true,
	})
	if err != nil {
		return nil, err
	}
	s.Queue = &Queue{conn: conn, stream: queue, lanes: map[protocol.Lane]natsjs.Consumer{}}
	s.Staging = &Staging{conn: conn, stream: staging}
	s.Objects = &Objects{conn: conn, stream: objects, busy: map[string]chan struct{}{}, used: map[string]time.Time{}, writing: map[string]bool{}}
	return s, nil
}

// stream opens or creates a stream that refuses writes when it is full, and evicts nothing.
func (s *Store) stream(ctx context.Context, wanted natsjs.StreamConfig) (stream natsjs.Stream, err error) {
	wanted.Discard = natsjs.DiscardNew
	wanted.Replicas = s.replicas
	err = Persist(ctx, electionPatience, func() error {
		stream, err = s.conn.js.Stream(ctx, wanted.Name)
		if errors.Is(err, natsjs.ErrStreamNotFound) {
			stream, err = s.conn.js.CreateStream(ctx, wanted)
		} else if err == nil {
			if config, changed := resized(stream.CachedInfo().Config, wanted); changed {
				stream, err = s.conn.js.UpdateStream(ctx, config)
			}
		}
		// A setting that the server refuses will not mend itself.
		if api, ok := errors.AsType[*natsjs.APIError](err); ok && api.Code == 500 {
			return fmt.Errorf("open stream %s: %w", wanted.Name, err)
		}
		return storeError("open stream "+wanted.Name, err)
	})
	return stream, err
}

func resized(config, wanted natsjs.StreamConfig) (natsjs.StreamConfig, bool) {
	changed := false
	if wanted.Replicas != 0 && wanted.Replicas != config.Replicas {
		config.Replicas, changed = wanted.Replicas, true
	}
	if wanted.MaxBytes != 0 && wanted.MaxBytes != config.MaxBytes {
		config.MaxBytes, changed = wanted.MaxBytes, true
	}
	return config, changed
}

// storedMessage is a message as JetStream's API returns it.
type storedMessage struct {
	Sequence uint64 `json:"seq"`
	Data     []byte `json:"data"`
}

// lastMessage asks a stream's leader, since a direct get may reach a replica that is behind.
func (c *Conn) lastMessage(ctx context.Context, stream, subject string) (storedMessage, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	request, err := json.Marshal(map[string]string{"last_by_subj": subject})
	if err != nil {
		return storedMessage{}, err
	}
	var response struct {
		Message storedMessage    `json:"message"`
		Error   *natsjs.APIError `json:"error"`
	}
	reply, err := c.nats.RequestWithContext(ctx, "$JS.API.STREAM.MSG.GET."+stream, request)
	if err == nil {
		err = json.Unmarshal(reply.Data, &response)
	}
	if err == nil && response.Error != nil {
		if response.Error.ErrorCode == natsjs.JSErrCodeMessageNotFound {
			return storedMessage{}, ErrNotFound
		}
		err = response.Error
	}
	return response.Message, storeError("read "+stream, err)
}

// nextMessage returns the first message on subject after the sequence number cursor.
func nextMessage(ctx context.Context, stream natsjs.Stream, subject string, cursor uint64) (*natsjs.RawStreamMsg, error) {
	m, err := stream.GetMsg(ctx, cursor+1, natsjs.WithGetMsgSubject(subject))
	if errors.Is(err, natsjs.ErrMsgNotFound) {
		return nil, ErrNotFound
	}
	return m, storeError("read a chunk", err)
}

// expectedMessage is nextMessage for a message that was acknowledged, which a replica may still lack.
func expectedMessage(ctx context.Context, stream natsjs.Stream, subject string, cursor uint64) (*natsjs.RawStreamMsg, error) {
	replicated := stream.CachedInfo().Config.Replicas > 1
	for pause := 5 * time.Millisecond; ; pause *= 2 {
		m, err := nextMessage(ctx, stream, subject, cursor)
		if !errors.Is(err, ErrNotFound) || !replicated || pause > 2*time.Second || !wait.For(ctx, pause) {
			return m, err
		}
	}
}
