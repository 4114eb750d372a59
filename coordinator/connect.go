package coordinator

import (
	"github.com/portyard/portyard/internal/source"
	"github.com/portyard/portyard/jetstream"
)

// Option says how sources are read: by a Client if they are local, and otherwise by the coordinator.
type Option func(*source.Config)

// WithSourceCache names the folder for downloads and git mirrors. The default is in the user's cache folder.
func WithSourceCache(dir string) Option { return func(c *source.Config) { c.CacheDir = dir } }

// WithMaxSourceBytes limits the size of one source.
func WithMaxSourceBytes(limit int64) Option { return func(c *source.Config) { c.MaxBytes = limit } }

// Sources returns a value for Config.Sources. It does not read the environment.
func Sources(options ...Option) (config source.Config) {
	for _, option := range options {
		option(&config)
	}
	return config
}

// Connect returns a client on a connection that was dialled without a node's name. The caller closes the connection.
func Connect(conn *jetstream.Conn, options ...Option) *Client {
	return NewClient(conn, Sources(options...))
}
