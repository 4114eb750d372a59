package systemtest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// ownCertificate writes a self-signed certificate for loopback, alone and with its key.
func ownCertificate(t *testing.T) (caFile, pairFile string) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	template := &x509.Certificate{
		NotAfter: time.Now().Add(24 * time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}
	template.Subject.CommonName = "the site's own CA"
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	check(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	check(t, err)
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	caFile, pairFile = filepath.Join(t.TempDir(), "ca.pem"), filepath.Join(t.TempDir(), "pair.pem")
	check(t, os.WriteFile(caFile, certificate, 0o600))
	check(t, os.WriteFile(pairFile, append(certificate, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})...), 0o600))
	return caFile, pairFile
}

func TestAHomeMovesToAServerWithItsOwnCA(t *testing.T) {
	t.Parallel()
	old, backup := []string{"PORTYARD_HOME=" + t.TempDir()}, filepath.Join(t.TempDir(), "backup")
	cli(t, old, 1, "run", missingList(t, 3), "--no-llm")
	cli(t, old, 0, "backup", backup)

	caFile, pairFile := ownCertificate(t)
	address := freeAddress(t)
	f := newFarm(t, "--nats", "tls://"+address, "--nats-ca", caFile)
	cli(t, f.coordinator.env, 0, append(f.coordinator.args, "--init")...)
	config := f.credentials("nats/server.conf")
	check(t, os.WriteFile(config, fmt.Appendf(nil, `
listen: %q
jetstream {store_dir: %q}
tls {cert_file: %[3]q, key_file: %[3]q, timeout: 20}
authorization {timeout: 20}
accounts {
  include accounts.conf
}
`, address, t.TempDir(), pairFile), 0o600))
	newProcess(t, "nats", "peer", "nats", config).start(t)

	restore := "restore " + backup + " --nats tls://" + address
	says(t, f.coordinator.env, 2, restore, "--nats-ca")
	says(t, f.coordinator.env, 0, restore+" --nats-ca "+caFile, "Restored 4 records")
	says(t, f.coordinator.env, 1, restore+" --nats-ca "+caFile, "already holds")
	f.start(t)
	says(t, f.env, 0, "status", "3 failed")
	says(t, f.env, 0, "fsck", "The store is sound.")

	t.Run("a second coordinator is refused", func(t *testing.T) {
		f.addStandby(t)
		says(t, f.standby.env, 1, "coordinator --http off --nats tls://"+address+" --nats-ca "+caFile, "already serves")
	})
}
