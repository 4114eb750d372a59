package main

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/spf13/cobra"

	"github.com/portyard/portyard/internal/loopback"
)

// addServiceFlags adds the flags of a command that keeps running.
func addServiceFlags(cmd *cobra.Command, httpAddress string) {
	cmd.Flags().String("http", httpAddress, "loopback `address` for /healthz and /metrics, or off")
	cmd.Flags().String("log-format", "text", "`format` of the log on stderr: text or json")
}

func setUpServiceLog(cmd *cobra.Command) error {
	switch format := flagText(cmd, "log-format"); format {
	case "text":
	case "json":
		options := &slog.HandlerOptions{}
		if flagIsOn(cmd, "verbose") {
			options.Level = slog.LevelDebug
		}
		slog.SetDefault(slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), options)))
	default:
		return usageError("unknown log format %q: choose text or json", format)
	}
	return nil
}

// listenHTTP opens the --http address, and returns nil if it is off.
func listenHTTP(cmd *cobra.Command) (net.Listener, error) {
	address := flagText(cmd, "http")
	if address == "" || address == "off" {
		return nil, nil
	}
	if host, _, err := net.SplitHostPort(address); err != nil || !loopback.Is(host) {
		return nil, usageError("--http %q must be a loopback address such as 127.0.0.1:8420, since it has no TLS or authentication: put a proxy in front to share it", address)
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
		_, _ = fmt.Fprintln(w, "ok") // A caller that has gone needs no answer.
	})
	return mux
}

// serveHTTP serves until stop is called. A nil listener serves nothing.
func serveHTTP(listener net.Listener, handler http.Handler) (stop func()) {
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
