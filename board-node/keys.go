package boardnode

import (
	"bytes"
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
	"golang.org/x/crypto/ssh/agent"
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

// identities are the keys to offer one machine.
type identities struct {
	signers []ssh.Signer
	// skipped says of each key file that could not be used why not.
	skipped []string
	agent   net.Conn
}

// loadIdentities offers the named keys before the agent's others, since a server allows few tries.
func loadIdentities(h hop) *identities {
	found := &identities{}
	held := found.askAgent(h)
	for _, file := range h["identityfile"] {
		file = h.expand(file)
		signer, public, err := readKey(file)
		inAgent := slices.IndexFunc(held, func(other ssh.Signer) bool {
			return public != nil && bytes.Equal(other.PublicKey().Marshal(), public.Marshal())
		})
		switch {
		case inAgent >= 0:
			found.signers = append(found.signers, held[inAgent])
			held = slices.Delete(held, inAgent, inAgent+1)
		case err == nil:
			found.signers = append(found.signers, withCertificate(signer, file+"-cert.pub")...)
		case !errors.Is(err, os.ErrNotExist):
			found.skipped = append(found.skipped, err.Error())
		}
	}
	if h.get("identitiesonly") != "yes" {
		found.signers = append(found.signers, held...)
	}
	return found
}

func (i *identities) askAgent(h hop) []ssh.Signer {
	socket := "SSH_AUTH_SOCK"
	if len(h["identityagent"]) > 0 {
		socket = h.expand(h.get("identityagent"))
	}
	if socket == "SSH_AUTH_SOCK" || strings.HasPrefix(socket, "$") {
		socket = os.Getenv(strings.TrimPrefix(socket, "$"))
	}
	if socket == "" {
		return nil
	}
	var err error
	if i.agent, err = net.Dial("unix", socket); err != nil {
		i.skipped = append(i.skipped, fmt.Sprintf("the agent does not answer (%v)", err))
		return nil
	}
	signers, err := agent.NewClient(i.agent).Signers()
	if err != nil {
		i.skipped = append(i.skipped, fmt.Sprintf("the agent gave no keys (%v)", err))
	}
	return signers
}

func (i *identities) close() {
	if i.agent != nil {
		_ = i.agent.Close()
	}
}

// remedy says what to do about a refused login.
func (i *identities) remedy(h hop) string {
	remedy := fmt.Sprintf("passwords are not used, so install a key with `ssh-copy-id -p %s %s@%s`", h.get("port"), h.get("user"), h.get("hostname"))
	return cmp.Or(strings.Join(i.skipped, "; "), remedy)
}

// readKey returns the public half even of a key that it cannot use, so that the agent can.
func readKey(file string) (ssh.Signer, ssh.PublicKey, error) {
	public := readPublicKey(strings.TrimSuffix(file, ".pub") + ".pub")
	info, err := os.Stat(file)
	if err != nil {
		return nil, public, err
	}
	if info.Mode().Perm()&0o077 != 0 {
		return nil, public, fmt.Errorf("others can read the key %[1]s: run `chmod 600 %[1]s`", file)
	}
	content, err := os.ReadFile(file)
	if err != nil {
		return nil, public, err
	}
	signer, err := ssh.ParsePrivateKey(content)
	if locked, ok := errors.AsType[*ssh.PassphraseMissingError](err); ok {
		if locked.PublicKey != nil {
			public = locked.PublicKey
		}
		return nil, public, fmt.Errorf("the key %[1]s has a passphrase: run `ssh-add %[1]s`", file)
	}
	if err != nil {
		return nil, public, fmt.Errorf("the key %s cannot be read: %w", file, err)
	}
	return signer, signer.PublicKey(), nil
}

func readPublicKey(file string) ssh.PublicKey {
	content, _ := os.ReadFile(file)
	key, _, _, _, _ := ssh.ParseAuthorizedKey(content)
	return key
}

func withCertificate(signer ssh.Signer, file string) []ssh.Signer {
	if certificate, ok := readPublicKey(file).(*ssh.Certificate); ok {
		if certified, err := ssh.NewCertSigner(certificate, signer); err == nil {
			return []ssh.Signer{certified, signer}
		}
	}
	return []ssh.Signer{signer}
}
