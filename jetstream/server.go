package jetstream

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/portyard/portyard/jetstream/internal/storefiles"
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
	folder storefiles.Folder
	marks  *storefiles.Marks
	damage damageLog
	// spare is the room that was given up for a full disk.
	spare   int64
	closing sync.Once

	mu sync.Mutex
	// suspects are the streams in which damage has been met since the start.
	suspects     []string
	needsMending bool
}

// StartServer opens the store, or fails with ErrBusy. It first mends the files that are damaged, and empties
// the queue. Its streams sync before they acknowledge.
func StartServer(ctx context.Context, config ServerConfig) (*Server, error) {
	if config.Logger == nil {
		config.Logger = slog.New(slog.DiscardHandler)
	}
	if err := os.MkdirAll(config.Dir, 0o700); err != nil {
		return nil, fmt.Errorf("create the store: %w", err)
	}
	lock, err := lockStore(config.Dir)
	if err != nil {
		return nil, err
	}
	s := &Server{config: config, lock: lock, folder: storeFolder(config.Dir)}
	s.marks, s.damage.folder = s.folder.Marks(), &s.folder
	if err := s.start(ctx); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Server) mendFiles() error {
	s.spare = s.folder.UseSpare()
	found, err := s.folder.Mend()
	for _, damage := range found {
		logDamage(s.config.Logger, damage)
	}
	if err == nil {
		s.damage.known, err = s.folder.Logged()
	}
	return err
}

func (s *Server) start(ctx context.Context) error {
	if err := s.mendFiles(); err != nil {
		return err
	}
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
	log := &serverLog{logger: s.config.Logger, fatal: make(chan error, 1), damage: &s.damage}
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
	conn, err := Dial(ctx, DialConfig{URL: nats.DefaultURL, Node: node, Options: options, Logger: s.config.Logger})
	if err == nil {
		conn.server = s
	}
	return conn, err
}

// URL is where the server listens, if ServerConfig.Configure made it.
func (s *Server) URL() string { return s.nats.ClientURL() }

// Close stops the server, and then lets another process have the store.
func (s *Server) Close() { s.closing.Do(s.close) }

func (s *Server) close() {
	if s.socket != nil {
		s.socket.close()
	}
	if s.nats != nil {
		s.nats.Shutdown()
		s.nats.WaitForShutdown()
		s.mu.Lock()
		defer s.mu.Unlock()
		_ = s.folder.Seal(s.suspects) // Without a seal, the next start reads every file.
	}
	_ = s.marks.Close()
	s.folder.KeepSpare(s.spare)
	_ = s.lock.Close() // The kernel drops the lock with the process anyway.
}

// serverLog replaces the stock logger, which ends the process on a fatal error.
type serverLog struct {
	logger *slog.Logger
	fatal  chan error
	damage *damageLog
}

func (l *serverLog) log(level slog.Level, format string, args []any) {
	text := fmt.Sprintf(format, args...)
	l.logger.Log(context.Background(), level, text, "from", "nats")
	// The server cuts off a block whose lengths go bad while it runs, and only this warning tells of it.
	if level >= slog.LevelWarn && strings.Contains(text, "corrupt record state") {
		l.damage.note(l.logger, Damage{At: time.Now().UTC(), Where: "the NATS server", Problem: text, Lost: true})
	}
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
