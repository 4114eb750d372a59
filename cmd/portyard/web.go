package main

import (
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/coordinator/web"
	"github.com/portyard/portyard/internal/loopback"
	"github.com/portyard/portyard/protocol"
)

func init() { register(newWebCommand) }

func newWebCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "web",
		Short: "Serve the dashboard, or export it as a static site",
		Long: "Serve the dashboard and its API over this state home, or over a fleet with --server. It works beside a run.\n" +
			"Changes need the token in credentials/web-token, and beyond loopback so does reading, unless --public.",
		Example: `  portyard web
  portyard web --address 0.0.0.0:8443 --tls-cert cert.pem --tls-key key.pem --public
  portyard web --export public`,
		Args: cobra.NoArgs,
	}
	flags := cmd.Flags()
	flags.String("address", "127.0.0.1:8421", "`address` to listen on; beyond loopback it needs a certificate")
	flags.String("tls-cert", "", "PEM `file` of the certificate to serve HTTPS with")
	flags.String("tls-key", "", "PEM `file` of that certificate's key")
	addPublicFlag(cmd)
	export := flags.String("export", "", "write a static site into this `folder` instead of serving")
	runs := flags.Int("runs", 3, "`number` of the newest runs whose pages an export has")
	commandLineOnly(flags, "export", "runs")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *runs < 1 {
			return usageError("--runs must be at least 1")
		}
		if *export == "" {
			return serveDashboard(cmd)
		}
		client, disconnect, err := connect(cmd)
		if err != nil {
			return err
		}
		defer disconnect()
		if err := web.Export(cmd.Context(), client, *export, *runs); err != nil {
			return err
		}
		say(cmd, "The site starts at %s.", filepath.Join(*export, "index.html"))
		return nil
	}
	return cmd
}

func addPublicFlag(cmd *cobra.Command) {
	cmd.Flags().Bool("public", false, "let anyone who can reach the dashboard read it")
}

func serveDashboard(cmd *cobra.Command) error {
	listener, scheme, err := listenForDashboard(cmd)
	if err != nil {
		return err
	}
	defer listener.Close()
	fleet, err := openFleet(cmd)
	if err != nil {
		return err
	}
	defer fleet.Close()
	var work func(protocol.Run) error
	if fleet.Embedded {
		work = func(run protocol.Run) error { return new(waitFlags).resumeInBackground(cmd, run) }
	}
	handler, err := newDashboard(cmd, fleet.Client, work)
	if err != nil {
		return err
	}
	defer serveHTTP(listener, handler)()
	say(cmd, "The dashboard is at %s://%s/. Press Ctrl-C to stop.", scheme, listener.Addr())
	<-cmd.Context().Done()
	return nil
}

func listenForDashboard(cmd *cobra.Command) (listener net.Listener, scheme string, err error) {
	address, certFile, keyFile := flagText(cmd, "address"), flagText(cmd, "tls-cert"), flagText(cmd, "tls-key")
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, "", usageError("--address %q is not HOST:PORT", address)
	}
	if certFile == "" && keyFile == "" {
		if !loopback.Is(host) {
			return nil, "", usageError("--address %s is beyond loopback, where the token must not travel in the clear: add --tls-cert and --tls-key", address)
		}
		listener, err = net.Listen("tcp", address)
		scheme = "http"
	} else {
		certificate, loadErr := tls.LoadX509KeyPair(certFile, keyFile)
		if loadErr != nil {
			return nil, "", usageError("--tls-cert and --tls-key must name a certificate and its key: %w", loadErr)
		}
		listener, err = tls.Listen("tcp", address, &tls.Config{Certificates: []tls.Certificate{certificate}})
		scheme = "https"
	}
	if err != nil {
		return nil, "", fmt.Errorf("%w: choose another with --address", err)
	}
	return listener, scheme, nil
}

func newDashboard(cmd *cobra.Command, client *coordinator.Client, work func(protocol.Run) error) (http.Handler, error) {
	token, err := dashboardToken(cmd)
	if err != nil {
		return nil, err
	}
	return web.New(web.Config{Client: client, Token: token, Public: flagIsOn(cmd, "public"), Work: work})
}

// dashboardToken returns PORTYARD_WEB_TOKEN, or the home's token, which it makes on first use.
func dashboardToken(cmd *cobra.Command) (string, error) {
	if token := os.Getenv("PORTYARD_WEB_TOKEN"); token != "" {
		return token, nil
	}
	state, err := stateHome(cmd)
	if err != nil {
		return "", err
	}
	path := filepath.Join(state.Credentials(), "web-token")
	stored, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(stored) == 0 {
		stored = []byte(rand.Text() + "\n")
		err = errors.Join(os.MkdirAll(state.Credentials(), 0o700), os.WriteFile(path, stored, 0o600))
	}
	return strings.TrimSpace(string(stored)), err
}
