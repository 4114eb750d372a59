package main

import (
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/coordinator/web"
	"github.com/portyard/portyard/internal/base/usage"
	"github.com/portyard/portyard/internal/daemon"
	"github.com/portyard/portyard/protocol"
)

type webFlags struct {
	address, certFile, keyFile string
	dashboard                  daemon.Dashboard
}

func newWebCommand() *cobra.Command {
	var f webFlags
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
	flags.StringVar(&f.address, "address", "127.0.0.1:8421", "`address` to listen on; beyond loopback it needs a certificate")
	flags.StringVar(&f.certFile, "tls-cert", "", "PEM `file` of the certificate to serve HTTPS with")
	flags.StringVar(&f.keyFile, "tls-key", "", "PEM `file` of that certificate's key")
	addPublicFlag(cmd, &f.dashboard)
	export := flags.String("export", "", "write a static site into this `folder` instead of serving")
	runs := flags.Int("runs", 3, "`number` of the newest runs whose pages an export has")
	commandLineOnly(flags, "export", "runs")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *runs < 1 {
			return usage.Errorf("--runs must be at least 1")
		}
		if *export == "" {
			return f.serve(cmd)
		}
		return useClient(cmd, func(client *coordinator.Client) error {
			if err := web.Export(cmd.Context(), client, *export, *runs); err != nil {
				return err
			}
			say(cmd, "The site starts at %s.", filepath.Join(*export, "index.html"))
			return nil
		})
	}
	return cmd
}

func addPublicFlag(cmd *cobra.Command, dashboard *daemon.Dashboard) {
	cmd.Flags().BoolVar(&dashboard.Public, "public", false, "let anyone who can reach the dashboard read it")
}

// findDashboardToken takes PORTYARD_WEB_TOKEN, and else points the dashboard to the home's token.
func findDashboardToken(dashboard *daemon.Dashboard) (err error) {
	dashboard.Token = os.Getenv("PORTYARD_WEB_TOKEN")
	dashboard.Home, err = stateHome()
	return err
}

func (f *webFlags) serve(cmd *cobra.Command) error {
	listener, scheme, err := daemon.ListenForDashboard(f.address, f.certFile, f.keyFile)
	if err != nil {
		return err
	}
	defer listener.Close()
	fleet, err := openFleet(cmd)
	if err != nil {
		return err
	}
	defer fleet.Close()
	if fleet.Embedded {
		f.dashboard.Work = func(run protocol.Run) error { return new(waitFlags).resumeInBackground(cmd, run) }
	}
	if err := findDashboardToken(&f.dashboard); err != nil {
		return err
	}
	handler, err := f.dashboard.Handler(fleet.Client)
	if err != nil {
		return err
	}
	defer daemon.ServeHTTP(listener, handler)()
	say(cmd, "The dashboard is at %s://%s/. Press Ctrl-C to stop.", scheme, listener.Addr())
	<-cmd.Context().Done()
	return nil
}
