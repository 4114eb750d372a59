package repository

import (
	"bytes"
	"crypto"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/clearsign"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"github.com/gofrs/flock"

	"github.com/portyard/portyard/internal/base/fileutil"
	"github.com/portyard/portyard/internal/base/usage"
)

const (
	// OwnKeyFile is the key that Portyard makes, in a home's credentials.
	OwnKeyFile = "publish-key.asc"
	// PassphraseVariable unlocks a user's key.
	PassphraseVariable = "PORTYARD_PUBLISH_PASSPHRASE"

	// clockAllowance backdates keys and signatures, since apt refuses those from its future.
	clockAllowance = time.Hour
)

// signer holds a private key.
type signer struct{ entity *openpgp.Entity }

func signing() *packet.Config {
	return &packet.Config{
		Algorithm: packet.PubKeyAlgoEdDSA, DefaultHash: crypto.SHA512,
		Time: func() time.Time { return time.Now().Add(-clockAllowance) },
	}
}

// makeKey writes a new key, unless another process just has.
func makeKey(file string) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(filepath.Dir(file), ".publish-key.lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer func() { _ = lock.Unlock() }() // it ends with the process
	if fileutil.Exists(file) {
		return nil
	}
	entity, err := openpgp.NewEntity("Portyard repository", "", "", signing())
	if err != nil {
		return err
	}
	var text bytes.Buffer
	w, err := armor.Encode(&text, openpgp.PrivateKeyType, nil)
	if err != nil {
		return err
	}
	if err := errors.Join(entity.SerializePrivate(w, signing()), w.Close()); err != nil {
		return err
	}
	return fileutil.Replace(file, 0o600, fileutil.Bytes(text.Bytes()))
}

func readKey(file string) (signer, error) {
	content, err := os.ReadFile(file)
	if err != nil {
		return signer{}, usage.Errorf("cannot read the signing key: %v", err)
	}
	entities, err := openpgp.ReadArmoredKeyRing(bytes.NewReader(content))
	if err != nil {
		entities, err = openpgp.ReadKeyRing(bytes.NewReader(content))
	}
	if err != nil || len(entities) != 1 {
		return signer{}, usage.Errorf("%s does not hold one OpenPGP key: write it with `gpg --armor --export-secret-keys ID`", file)
	}
	key, found := entities[0].SigningKey(time.Now())
	if !found || key.PrivateKey == nil || key.PrivateKey.Dummy() {
		return signer{}, usage.Errorf("%s has no private key that can sign today: write one with `gpg --armor --export-secret-keys ID`", file)
	}
	if key.PrivateKey.Encrypted && key.PrivateKey.Decrypt([]byte(os.Getenv(PassphraseVariable))) != nil {
		return signer{}, usage.Errorf("the key in %s is locked: set %s to its passphrase", file, PassphraseVariable)
	}
	return signer{entities[0]}, nil
}

func (s signer) fingerprint() string { return fmt.Sprintf("%X", s.entity.PrimaryKey.Fingerprint) }

func (s signer) publicKey() ([]byte, error) {
	var text bytes.Buffer
	w, err := armor.Encode(&text, openpgp.PublicKeyType, nil)
	if err != nil {
		return nil, err
	}
	err = errors.Join(s.entity.Serialize(w), w.Close())
	return append(text.Bytes(), '\n'), err
}

// sign returns text with its signature in one file, so that the two are replaced together.
func (s signer) sign(text []byte) ([]byte, error) {
	key, _ := s.entity.SigningKey(time.Now()) // readKey has checked
	config := signing()
	if made := key.PublicKey.CreationTime; made.After(config.Now()) {
		config.Time = func() time.Time { return made }
	}
	var signed bytes.Buffer
	w, err := clearsign.Encode(&signed, key.PrivateKey, config)
	if err != nil {
		return nil, err
	}
	_, err = w.Write(bytes.TrimSuffix(text, []byte("\n")))
	if err = errors.Join(err, w.Close()); err != nil {
		return nil, err
	}
	return withChecksum(signed.Bytes())
}

// withChecksum armors a signature again with the checksum that clearsign leaves out. GnuPG misreads some without it.
func withChecksum(signed []byte) ([]byte, error) {
	at := bytes.LastIndex(signed, []byte("-----BEGIN "+openpgp.SignatureType))
	block, err := armor.Decode(bytes.NewReader(signed[at:]))
	if err != nil {
		return nil, err
	}
	whole := bytes.NewBuffer(bytes.Clone(signed[:at]))
	w, err := armor.Encode(whole, openpgp.SignatureType, nil)
	if err != nil {
		return nil, err
	}
	_, err = io.Copy(w, block.Body)
	err = errors.Join(err, w.Close())
	return append(whole.Bytes(), '\n'), err
}
