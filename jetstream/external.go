package jetstream

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
)

const (
	externalDir     = "nats"
	accountsFile    = "accounts.conf"
	certificateFile = "server.pem"
	fleetAccount    = "PORTYARD"
	// An account that does not import this gets the server's own JetStream imports, which answer
	// every request with "not enabled". No member may publish to it.
	accountInfoSubject = "$JS.API.INFO"
)

// writeServerConfig keeps what an external server needs: a certificate, and the members' accounts.
func (a *Authority) writeServerConfig(members []Member) error {
	dir := filepath.Join(a.dir, externalDir)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return fmt.Errorf("create %s: %w", dir, err)
	}
	_, err := loadPair(filepath.Join(dir, certificateFile), true, func() ([]byte, error) { return newServerCertificate(&a.ca) })
	if err != nil {
		return err
	}
	return writePrivate(filepath.Join(dir, accountsFile), []byte(accountsConfig(members)))
}

// accountsConfig renders members in nats-server's configuration language. Names and keys have been
// checked, so Go's quoting is also the server's.
func accountsConfig(members []Member) string {
	var fleet, confined strings.Builder
	fmt.Fprintf(&fleet, "# Written by portyard. Include it inside the server's accounts block.\n%s {\n  jetstream: enabled\n  exports: [\n", fleetAccount)
	for _, service := range exportedServices {
		response := "singleton"
		if service.response == server.Streamed {
			response = "stream"
		}
		fmt.Fprintf(&fleet, "    {service: %q, response_type: %s, response_threshold: %q}\n", service.subject, response, service.patience)
	}
	fmt.Fprintf(&fleet, "    {service: %q}\n    {stream: %q}\n  ]\n  users: [\n", accountInfoSubject, noticeSubjects)
	for _, member := range members {
		rights := member.rights()
		if !rights.confined {
			fmt.Fprintf(&fleet, "    %s\n", userConfig(member))
			continue
		}
		fmt.Fprintf(&confined, "%s {\n  users: [%s]\n  imports: [\n", member.account(), userConfig(member))
		for _, subject := range append(rights.publish, accountInfoSubject) {
			fmt.Fprintf(&confined, "    {service: {account: %s, subject: %q}}\n", fleetAccount, subject)
		}
		if rights.notices != "" {
			fmt.Fprintf(&confined, "    {stream: {account: %s, subject: %q}}\n", fleetAccount, rights.notices)
		}
		confined.WriteString("  ]\n}\n")
	}
	return fleet.String() + "  ]\n}\n" + confined.String()
}

func userConfig(member Member) string {
	rights := member.rights()
	if rights.publish == nil {
		return fmt.Sprintf("{nkey: %s}", member.Key)
	}
	list := func(subjects []string) string { return `["` + strings.Join(subjects, `", "`) + `"]` }
	return fmt.Sprintf("{nkey: %s, permissions: {publish: %s, subscribe: %s}}", member.Key, list(rights.publish), list(rights.subscribe))
}
