package daemon

import (
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/coordinator/web"
	"github.com/portyard/portyard/internal/base/loopback"
	"github.com/portyard/portyard/internal/base/usage"
	"github.com/portyard/portyard/internal/home"
)

// listenHTTP opens the --http address, and returns nil if it is off.
func listenHTTP(address string) (net.Listener, error) {
	if address == "" || address == "off" {
		return nil, nil
	}
	if host, _, err := net.SplitHostPort(address); err != nil || !loopback.Is(host) {
		return nil, usage.Errorf("--http %q must be a loopback address such as 127.0.0.1:8420, "+
			"since it has no TLS or authentication: put a proxy in front to share it", address)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w: choose another address with --http", err)
	}
	return listener, nil
}

// serviceMux serves /healthz, which says what trouble returns, and /metrics.
func serviceMux(trouble func(*http.Request) error, metrics prometheus.Collector) *http.ServeMux {
	registry := prometheus.NewRegistry()
	registry.MustRegister(metrics, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, r *http.Request) {
		if err := trouble(r); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "ok") // It fails only if the caller has gone.
	})
	return mux
}

// ServeHTTP serves until stop is called. A nil listener serves nothing.
func ServeHTTP(listener net.Listener, handler http.Handler) (stop func()) {
	if listener == nil {
		return func() {}
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			slog.Error("the HTTP server stopped", "error", err)
		}
	}()
	slog.Info("serving HTTP", "url", "http://"+listener.Addr().String())
	return func() { _ = server.Close() }
}

// Dashboard describes the web dashboard of a coordinator or of the web command.
type Dashboard struct {
	web.Config
	// Home keeps the token that is used when Token is empty. It is made on first use.
	Home home.Home
}

// Handler serves the dashboard over a client.
func (d Dashboard) Handler(client *coordinator.Client) (http.Handler, error) {
	if d.Token == "" {
		path := filepath.Join(d.Home.Credentials(), "web-token")
		stored, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) || err == nil && len(stored) == 0 {
			stored = []byte(rand.Text() + "\n")
			err = errors.Join(os.MkdirAll(d.Home.Credentials(), 0o700), os.WriteFile(path, stored, 0o600))
		}
		if err != nil {
			return nil, err
		}
		d.Token = strings.TrimSpace(string(stored))
	}
	d.Client, d.SignOuts = client, filepath.Join(d.Home.Credentials(), "signed-out")
	return web.New(d.Config)
}

// ListenForDashboard listens on loopback, or with a certificate anywhere.
func ListenForDashboard(address, certFile, keyFile string) (listener net.Listener, scheme string, err error) {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, "", usage.Errorf("--address %q is not HOST:PORT", address)
	}
	var secure *tls.Config
	if certFile != "" || keyFile != "" {
		certificate, err := tls.LoadX509KeyPair(certFile, keyFile)
		if err != nil {
			return nil, "", usage.Errorf("--tls-cert and --tls-key must name a certificate and its key: %w", err)
		}
		secure = &tls.Config{Certificates: []tls.Certificate{certificate}}
	} else if !loopback.Is(host) {
		return nil, "", usage.Errorf("--address %s is beyond loopback, where the token must not travel in the clear: add --tls-cert and --tls-key", address)
	}
	if listener, err = net.Listen("tcp", address); err != nil {
		return nil, "", fmt.Errorf("%w: choose another with --address", err)
	}
	if secure != nil {
		return tls.NewListener(listener, secure), "https", nil
	}
	return listener, "http", nil
}
