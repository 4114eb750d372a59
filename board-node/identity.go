package boardnode

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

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
		file = h.expandPath(file)
		signer, public, err := readKey(file)
		inAgent := slices.IndexFunc(held, func(other ssh.Signer) bool {
			return public != nil && bytes.Equal(other.PublicKey().Marshal(), public.Marshal())
		})
		switch {
		case inAgent >= 0:
			signer = held[inAgent]
			held = slices.Delete(held, inAgent, inAgent+1)
		case errors.Is(err, os.ErrNotExist):
			continue
		case err != nil:
			found.skipped = append(found.skipped, err.Error())
			continue
		}
		found.offer(signer, append(certificatesOf(h), readPublicKey(strings.TrimSuffix(file, ".pub")+"-cert.pub")), held)
	}
	if h.get("identitiesonly") != "yes" {
		for _, signer := range held {
			found.offer(signer, certificatesOf(h), nil)
		}
	}
	return found
}

func certificatesOf(h hop) (certificates []ssh.PublicKey) {
	for _, file := range h["certificatefile"] {
		certificates = append(certificates, readPublicKey(h.expandPath(file)))
	}
	return certificates
}

// offer adds a key after its certificates: those in files, and those that the agent holds.
func (i *identities) offer(signer ssh.Signer, certificates []ssh.PublicKey, held []ssh.Signer) {
	for _, other := range held {
		key, _ := ssh.ParsePublicKey(other.PublicKey().Marshal()) // The agent's own type hides a certificate.
		certificates = append(certificates, key)
	}
	add := func(signer ssh.Signer) {
		key := signer.PublicKey().Marshal()
		if !slices.ContainsFunc(i.signers, func(other ssh.Signer) bool { return bytes.Equal(other.PublicKey().Marshal(), key) }) {
			i.signers = append(i.signers, signer)
		}
	}
	for _, key := range certificates {
		if certificate, ok := key.(*ssh.Certificate); ok {
			// This fails for another key's certificate.
			if certified, err := ssh.NewCertSigner(certificate, signer); err == nil {
				add(certified)
			}
		}
	}
	add(signer)
}

func (i *identities) askAgent(h hop) []ssh.Signer {
	socket := "SSH_AUTH_SOCK"
	if len(h["identityagent"]) > 0 {
		socket = h.expandPath(h.get("identityagent"))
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
