package jetstream

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/portyard/portyard/internal/base/wait"
)

// ErrRefused means that the fleet and a join file do not accept each other, which waiting cannot mend.
var ErrRefused = errors.New("the join file was revoked, or belongs to another fleet")

// Await is Dial for a service: it waits for a server to come up. Lost is called if the connection
// ends for good, as it does when its key is revoked.
func Await(ctx context.Context, config DialConfig, lost func(error)) (*Conn, error) {
	config.Options = append(slices.Clone(config.Options), nats.ClosedHandler(func(conn *nats.Conn) {
		if err := conn.LastError(); err != nil {
			lost(ExplainRefusal(err))
		}
	}))
	for tries := 0; ; tries++ {
		conn, err := Dial(ctx, config)
		if err = ExplainRefusal(err); err == nil || errors.Is(err, ErrRefused) {
			return conn, err
		}
		if tries%120 == 0 && config.Logger != nil && ctx.Err() == nil {
			config.Logger.Warn("waiting for the fleet's server", "error", err)
		}
		if !wait.For(ctx, 500*time.Millisecond) {
			return nil, ctx.Err()
		}
	}
}

// ExplainRefusal turns a failed handshake into ErrRefused, and returns any other error as it is.
func ExplainRefusal(err error) error {
	_, foreign := errors.AsType[*tls.CertificateVerificationError](err)
	if foreign || errors.Is(err, nats.ErrAuthorization) || errors.Is(err, nats.ErrSecureConnWanted) {
		return fmt.Errorf("%w; issue a new one with `portyard node add` (%w)", ErrRefused, err)
	}
	return err
}
