package jetstream

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// A large store is recovered before the server is ready.
const serverStartLimit = 10 * time.Minute

// ServerConfig describes an embedded NATS server.
type ServerConfig struct {
	// Dir holds the store and its lock.
	Dir string
	// Socket, when set, is a Unix socket through which the same user's other processes join.
	Socket string
	// Configure may add a listener, TLS and users. Without it, no port is opened.
	Configure func(*server.Options)
	// ClientOptions go to the connections of Server.Connect, for the credentials that Configure requires.
	ClientOptions []nats.Option
	Logger        *slog.Logger
}

// Server is an embedded NATS server that holds the lock on its store.
type Server struct {
	config ServerConfig
	lock   *flock.Flock
	nats   *server.Server
	socket *socket
}

// StartServer opens the store, or fails with ErrBusy. Its streams sync before they acknowledge.
func StartServer(ctx context.Context, config ServerConfig) (*Server, error) {
	if config.Logger == nil {
		config.Logger = slog.New(slog.DiscardHandler)
	}
	if err := os.MkdirAll(config.Dir, 0o700); err != nil {
		return nil, fmt.Errorf("create the store: %w", err)
	}
	s := &Server{config: config, lock: flock.New(filepath.Join(config.Dir, "lock"))}
	locked, err := s.lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("lock the store in %s: %w", config.Dir, err)
	}
	if !locked {
		return nil, fmt.Errorf("%s: %w", config.Dir, ErrBusy)
	}
	if err := s.start(ctx); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Server) start(ctx context.Context) error {
	options := &server.Options{
		ServerName: "portyard",
		Host:       "127.0.0.1",
		DontListen: true,
		NoSigs:     true,
		JetStream:  true,
		StoreDir:   s.config.Dir,
		SyncAlways: true,
		// The default is a share of what was free at the start, which would outlast a full disk.
		JetStreamMaxStore: 1 << 60,
		// Boards under load are slow to answer.
		AuthTimeout: 20,
		TLSTimeout:  20,
	}
	if s.config.Configure != nil {
		s.config.Configure(options)
	}
	var err error
	if s.nats, err = server.NewServer(options); err != nil {
		return fmt.Errorf("configure the NATS server: %w", err)
	}
	log := &serverLog{logger: s.config.Logger, fatal: make(chan error, 1)}
	s.nats.SetLoggerV2(log, false, false, false)
	s.nats.Start()
	for began := time.Now(); ; {
		select {
		case err := <-log.fatal:
			if strings.Contains(err.Error(), "address already in use") {
				return fmt.Errorf("another program listens on %s:%d: stop it, or choose another address with --listen", options.Host, options.Port)
			}
			return fmt.Errorf("start the NATS server on %s: %w", s.config.Dir, err)
		case <-ctx.Done():
			return ctx.Err()
		default:
		}
		if s.nats.ReadyForConnections(50 * time.Millisecond) {
			break
		}
		if time.Since(began) > serverStartLimit {
			return errors.New("the NATS server did not become ready")
		}
	}
	if s.config.Socket != "" {
		s.socket, err = serveSocket(s.config.Socket, s.nats.InProcessConn)
	}
	return err
}

// Connect opens an in-process connection, as the named node or, without a name, as a client.
func (s *Server) Connect(ctx context.Context, node string) (*Conn, error) {
	options := append(slices.Clone(s.config.ClientOptions), nats.InProcessServer(s.nats))
	return Dial(ctx, DialConfig{URL: nats.DefaultURL, Node: node, Options: options, Logger: s.config.Logger})
}

// URL is where the server listens, if ServerConfig.Configure made it.
func (s *Server) URL() string { return s.nats.ClientURL() }

// Close stops the server, and then lets another process have the store.
func (s *Server) Close() {
	if s.socket != nil {
		s.socket.close()
	}
	if s.nats != nil {
		s.nats.Shutdown()
		s.nats.WaitForShutdown()
	}
	_ = s.lock.Close() // The kernel drops the lock with the process anyway.
}

// serverLog replaces the stock logger, which ends the process on a fatal error.
type serverLog struct {
	logger *slog.Logger
	fatal  chan error
}

func (l *serverLog) log(level slog.Level, format string, args []any) {
	l.logger.Log(context.Background(), level, fmt.Sprintf(format, args...), "from", "nats")
}

func (l *serverLog) Noticef(format string, args ...any) { l.log(slog.LevelDebug, format, args) }
func (l *serverLog) Warnf(format string, args ...any)   { l.log(slog.LevelWarn, format, args) }
func (l *serverLog) Errorf(format string, args ...any)  { l.log(slog.LevelError, format, args) }
func (l *serverLog) Debugf(string, ...any)              {}
func (l *serverLog) Tracef(string, ...any)              {}

func (l *serverLog) Fatalf(format string, args ...any) {
	l.log(slog.LevelError, format, args)
	select {
	case l.fatal <- fmt.Errorf(format, args...):
	default:
	}
}
