package jetstream

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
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
	lease    atomic.Pointer[Lease]
	// damage is for an external server; the embedded one has a log of its own.
	damage   *damageLog
	misreads atomic.Int64
}

// OpenStore creates the streams that are missing.
func OpenStore(ctx context.Context, conn *Conn, config StoreConfig) (*Store, error) {
	s := &Store{conn: conn, replicas: config.Replicas, damage: &damageLog{}}
	queue, err := s.stream(ctx, queueStream, 0)
	if err != nil {
		return nil, err
	}
	staging, err := s.stream(ctx, stagingStream, config.StagingBytes)
	if err != nil {
		return nil, err
	}
	objects, err := s.stream(ctx, objectStream, config.ObjectBytes)
	if err != nil {
		return nil, err
	}
	s.Queue = &Queue{store: s, conn: conn, stream: queue, lanes: map[protocol.Lane]natsjs.Consumer{}}
	s.Staging = &Staging{store: s, conn: conn, stream: staging}
	s.Objects = &Objects{
		store: s, conn: conn, stream: objects,
		busy: map[string]chan struct{}{}, used: map[string]time.Time{}, writing: map[string]bool{},
	}
	return s, nil
}

// streamConfig describes one of Portyard's streams. Each refuses writes when it is full, and evicts nothing.
func streamConfig(name string) (config natsjs.StreamConfig, ours bool) {
	config = natsjs.StreamConfig{Name: name, Discard: natsjs.DiscardNew}
	switch {
	case name == queueStream:
		config.Subjects, config.Retention = []string{protocol.SubjectQueue + ".*.*"}, natsjs.WorkQueuePolicy
	case name == stagingStream:
		config.Subjects = []string{protocol.SubjectStage + ".>"}
		config.MaxAge, config.AllowDirect = stagingAge, true
	case name == objectStream:
		config.Subjects = []string{chunkSubject + ">", metaSubject + ">"}
		config.AllowRollup, config.AllowDirect = true, true
		fenceable(&config, objectSubjects+">")
	case name == leaseStream:
		config.Subjects, config.MaxMsgsPerSubject = []string{leaseSubject}, 1
	case strings.HasPrefix(name, bucketStreamPrefix):
		config.Subjects, config.MaxMsgsPerSubject = []string{"$KV." + strings.TrimPrefix(name, "KV_") + ".>"}, 1
		config.AllowRollup, config.AllowDirect, config.DenyDelete = true, true, true
		fenceable(&config, config.Subjects[0])
	default:
		return config, false
	}
	return config, true
}

// stream opens or creates a stream.
func (s *Store) stream(ctx context.Context, name string, maxBytes int64) (stream natsjs.Stream, err error) {
	wanted, _ := streamConfig(name)
	wanted.Replicas, wanted.MaxBytes = s.replicas, maxBytes
	err = Persist(ctx, electionPatience, func() error {
		stream, err = s.conn.js.Stream(ctx, wanted.Name)
		if errors.Is(err, natsjs.ErrStreamNotFound) {
			// A stream that a later release adds is as safe as the others, even if --replicas is not repeated.
			if wanted.Replicas == 0 && s.Objects != nil {
				wanted.Replicas = s.Objects.stream.CachedInfo().Config.Replicas
			}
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
