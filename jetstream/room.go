package jetstream

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/nats-io/nats-server/v2/server"
)

// refusingMessageSize is a limit that no chunk meets.
const refusingMessageSize = 1

// Refuse makes every upload fail with ErrFull, or lets them in again.
func (s *Staging) Refuse(ctx context.Context, refuse bool) error {
	stream, err := s.conn.js.Stream(ctx, stagingStream)
	if err != nil {
		return storeError("inspect the staging area", err)
	}
	config := stream.CachedInfo().Config
	if refuse == (config.MaxMsgSize == refusingMessageSize) {
		return nil
	}
	if config.MaxMsgSize = -1; refuse {
		config.MaxMsgSize = refusingMessageSize
	}
	_, err = s.conn.js.UpdateStream(ctx, config)
	return storeError("limit the staging area", err)
}

// AdmitWith has Put ask admit before it writes a new object of some size.
func (o *Objects) AdmitWith(admit func(size int64) error) { o.admit.Store(&admit) }

// Broken says why the server has stopped storing, as it does for good once a write has failed.
// Only a new server on the same store mends that.
func (s *Server) Broken() error {
	s.mu.Lock()
	needsMending := s.needsMending
	s.mu.Unlock()
	if needsMending {
		return errors.New("a file of the store is damaged, and is mended when the store is opened again")
	}
	if !s.nats.JetStreamEnabled() {
		return errors.New("JetStream has shut down after a failed write")
	}
	if health := s.nats.Healthz(&server.HealthzOptions{}); health.StatusCode != http.StatusOK && health.Error != "" {
		return fmt.Errorf("the store is unsound: %s", health.Error)
	}
	return nil
}
