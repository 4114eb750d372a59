package boardnode

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"
	xknownhosts "golang.org/x/crypto/ssh/knownhosts"
)

// hostKeys checks one machine's key against known_hosts.
type hostKeys struct {
	hop     hop
	known   *knownhosts.HostKeyDB
	confirm func(host, fingerprint string) bool
	// name is the machine's name in known_hosts, with its port.
	name string
	// file is where a new key is recorded.
	file string
}

func loadHostKeys(h hop, confirm func(host, fingerprint string) bool) (*hostKeys, error) {
	keys := &hostKeys{hop: h, confirm: confirm, name: h.address()}
	if alias := h.get("hostkeyalias"); alias != "" {
		keys.name = net.JoinHostPort(alias, "22")
	}
	own := strings.Fields(h.get("userknownhostsfile"))
	if len(own) > 0 {
		keys.file = h.expand(own[0])
	}
	// OpenSSH skips a line that it cannot parse, where the library would refuse the whole file.
	usable, err := os.CreateTemp("", "portyard-known-hosts-")
	if err != nil {
		return nil, err
	}
	defer os.Remove(usable.Name())
	defer usable.Close()
	for _, file := range slices.Concat(own, strings.Fields(h.get("globalknownhostsfile"))) {
		content, err := os.ReadFile(h.expand(file))
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			return nil, err
		}
		for line := range strings.Lines(string(content)) {
			if _, _, _, _, _, err := ssh.ParseKnownHosts([]byte(line)); err != nil {
				continue
			}
			if _, err := fmt.Fprintln(usable, strings.TrimSpace(line)); err != nil {
				return nil, err
			}
		}
	}
	if keys.known, err = knownhosts.NewDB(usable.Name()); err != nil {
		return nil, fmt.Errorf("read %s: %w", keys.file, err)
	}
	return keys, nil
}

// algorithms puts the types of the known keys first. Otherwise a server might show another of its
// keys, which would look like a change. The rest follow so that a real change is reported as one.
func (k *hostKeys) algorithms() []string {
	return slices.Concat(k.known.HostKeyAlgorithms(k.name), []string{
		ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256,
	})
}

func (k *hostKeys) check(_ string, _ net.Addr, key ssh.PublicKey) error {
	// Only the name counts: behind a jump host, there is no address to check.
	err := k.known.HostKeyCallback()(k.name, &net.TCPAddr{IP: net.IPv4zero}, key)
	host, fingerprint := knownhosts.Normalize(k.name), ssh.FingerprintSHA256(key)
	switch {
	case knownhosts.IsHostKeyChanged(err):
		return &refusal{
			fmt.Sprintf("the host key of %s has changed to %s, so someone may be posing as it", host, fingerprint),
			fmt.Sprintf("if it was reinstalled, forget the old key with `ssh-keygen -f %s -R '%s'`", cmp.Or(k.file, "FILE"), host),
		}
	case !knownhosts.IsHostUnknown(err):
		return err
	}
	policy := k.hop.get("stricthostkeychecking")
	if policy == "accept-new" || policy == "false" || k.confirm != nil && k.confirm(host, fingerprint) {
		return k.record(host, key)
	}
	return &refusal{
		fmt.Sprintf("the host key of %s is not known: %s %s", host, key.Type(), fingerprint),
		"compare it with `ssh-keygen -lf` of the keys in its /etc/ssh, then log in once with ssh, or set PORTYARD_HOST_KEY=" + fingerprint,
	}
}

func (k *hostKeys) record(host string, key ssh.PublicKey) error {
	if k.file == "" {
		return nil
	}
	if k.hop.get("hashknownhosts") == "yes" {
		host = xknownhosts.HashHostname(host)
	}
	line := host + " " + string(ssh.MarshalAuthorizedKey(key))
	if content, _ := os.ReadFile(k.file); len(content) > 0 && content[len(content)-1] != '\n' {
		line = "\n" + line
	}
	if err := os.MkdirAll(filepath.Dir(k.file), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(k.file, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return fmt.Errorf("record the host key: %w", err)
	}
	_, err = file.WriteString(line)
	return errors.Join(err, file.Close())
}
