package source

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/clearsign"
	"pault.ag/go/debian/version"

	"github.com/portyard/portyard/internal/base/archive"
	"github.com/portyard/portyard/internal/base/stanza"
	"github.com/portyard/portyard/protocol"
)

const (
	defaultKeyring = "/usr/share/keyrings/debian-archive-keyring.gpg"
	indexLifetime  = time.Hour
	// failureLifetime spares each entry of a long list the same wait for a mirror that is down.
	failureLifetime = 10 * time.Second
	maxReleaseBytes = 16 << 20
)

var (
	upstreamTarball = regexp.MustCompile(`\.orig\.tar\.(gz|xz|bz2|zst)$`)
	nativeTarball   = regexp.MustCompile(`\.tar\.(gz|xz|bz2|zst)$`)
)

// sourceIndex holds the fields in use of one component's verified Sources file.
type sourceIndex struct {
	CheckedAt time.Time             `json:"checked_at"`
	SHA256    string                `json:"sha256"`
	Tarballs  map[string]debianFile `json:"tarballs"`
}

type loadedIndex struct {
	index sourceIndex
	err   error
	until time.Time
}

func (c *client) debianIndex(ctx context.Context, suite, component string) (sourceIndex, error) {
	key := strings.Join([]string{c.cfg.DebianMirror, c.cfg.DebianKeyring, suite, component}, "\n")
	remembered := func() (loadedIndex, bool) {
		entry, _ := c.debian.indexes.Load(key)
		loaded, _ := entry.(loadedIndex)
		return loaded, time.Now().Before(loaded.until)
	}
	if loaded, ok := remembered(); ok {
		return loaded.index, loaded.err
	}
	unlock, err := c.cache.lock(ctx, key)
	if err != nil {
		return sourceIndex{}, err
	}
	defer unlock()
	if loaded, ok := remembered(); ok {
		return loaded.index, loaded.err
	}
	var loaded loadedIndex
	if !c.cache.load(indexesDir, key, &loaded.index) || time.Since(loaded.index.CheckedAt).Abs() > indexLifetime {
		fresh, err := c.refreshIndex(ctx, suite, component, loaded.index)
		_, offline := errors.AsType[*transientError](err)
		switch {
		case ctx.Err() != nil:
			return sourceIndex{}, ctx.Err()
		case err == nil:
			loaded.index, loaded.err = fresh, c.cache.store(indexesDir, key, fresh)
		case !offline || loaded.index.SHA256 == "":
			loaded = loadedIndex{err: err}
		}
	}
	loaded.until = loaded.index.CheckedAt.Add(indexLifetime)
	if loaded.err != nil || time.Until(loaded.until) < failureLifetime {
		loaded.until = time.Now().Add(failureLifetime)
	}
	c.debian.indexes.Store(key, loaded)
	return loaded.index, loaded.err
}

// refreshIndex follows the chain of trust from the keyring through InRelease to Sources.
func (c *client) refreshIndex(ctx context.Context, suite, component string, old sourceIndex) (sourceIndex, error) {
	sums, err := c.debianRelease(ctx, suite)
	if err != nil {
		return old, err
	}
	for _, name := range []string{"Sources.xz", "Sources.gz"} {
		sum := sums[component+"/source/"+name]
		if sum == "" {
			continue
		}
		index := sourceIndex{CheckedAt: time.Now().UTC(), SHA256: sum, Tarballs: old.Tarballs}
		if sum == old.SHA256 {
			return index, nil
		}
		address, err := c.mirrorURL("dists", suite, component, "source", name)
		if err != nil {
			return old, err
		}
		path, err := c.download(ctx, address, sum)
		if protocol.CauseOf(err, "") == protocol.CauseChecksum {
			return old, protocol.Errorf(protocol.CauseNetwork, "%s of Debian %s does not match its signed index: "+
				"the mirror may be in mid-update, so retry later", name, suite)
		} else if err != nil {
			return old, err
		}
		file, err := os.Open(path)
		if err != nil {
			return old, diskError(err)
		}
		index.Tarballs, err = readSources(file)
		return index, cmp.Or(err, file.Close())
	}
	return old, badSource("the sources of Debian %s/%s were %w on the mirror", suite, component, errNotFound)
}

// debianRelease returns the hashes that a suite's InRelease file lists, once its signature holds.
func (c *client) debianRelease(ctx context.Context, suite string) (map[string]string, error) {
	keyringPath := cmp.Or(c.cfg.DebianKeyring, defaultKeyring)
	keyring, err := readKeyring(keyringPath)
	if err != nil {
		return nil, protocol.Errorf(protocol.CauseInternal,
			"debian: sources need Debian's keys; install debian-archive-keyring, or set PORTYARD_DEBIAN_KEYRING: %w", err)
	}
	address, err := c.mirrorURL("dists", suite, "InRelease")
	if err != nil {
		return nil, err
	}
	var signed []byte
	err = c.get(ctx, address, nil, func(response *http.Response) (err error) {
		signed, err = io.ReadAll(io.LimitReader(response.Body, maxReleaseBytes))
		return err
	})
	if missing(err) {
		return nil, badSource("the Debian mirror has no suite %q: check its name, or set PORTYARD_DEBIAN_MIRROR", suite)
	} else if err != nil {
		return nil, err
	}
	block, _ := clearsign.Decode(signed)
	if block == nil {
		return nil, protocol.Errorf(protocol.CauseNetwork, "the mirror's index of Debian %s is not signed", suite)
	}
	if _, err := block.VerifySignature(keyring, nil); err != nil {
		return nil, protocol.Errorf(protocol.CauseNetwork,
			"the signature on Debian %s does not verify with %s; update debian-archive-keyring: %w", suite, keyringPath, err)
	}
	var release stanza.Stanza
	if err := stanza.Read(bytes.NewReader(block.Plaintext), func(s stanza.Stanza) { release = cmp.Or(release, s) }); err != nil {
		return nil, fmt.Errorf("read the index of Debian %s: %w", suite, err)
	}
	if codename := release.Field("Codename"); release.Field("Suite") != suite && codename != suite {
		return nil, protocol.Errorf(protocol.CauseNetwork, "asked for Debian %s, the mirror sent the index of %q", suite, codename)
	}
	return checksums(release.Lines("SHA256")), nil
}

func readKeyring(path string) (openpgp.EntityList, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if bytes.HasPrefix(data, []byte("-----BEGIN")) {
		return openpgp.ReadArmoredKeyRing(bytes.NewReader(data))
	}
	return openpgp.ReadKeyRing(bytes.NewReader(data))
}

// checksums maps file names to hashes, from "HASH SIZE NAME" lines.
func checksums(lines []string) map[string]string {
	sums := map[string]string{}
	for _, line := range lines {
		if parts := strings.Fields(line); len(parts) == 3 && sha256Pattern.MatchString(parts[0]) {
			sums[parts[2]] = parts[0]
		}
	}
	return sums
}

// readSources returns the upstream tarball of each package's highest version. A package that is
// native to Debian has a single tarball, which counts as upstream's.
func readSources(compressed io.Reader) (map[string]debianFile, error) {
	text, err := archive.Decompress(compressed)
	if err != nil {
		return nil, err
	}
	defer text.Close()
	tarballs, versions := map[string]debianFile{}, map[string]version.Version{}
	err = stanza.Read(text, func(s stanza.Stanza) {
		name := s.Field("Package")
		current, err := version.Parse(s.Field("Version"))
		if best, seen := versions[name]; err != nil || seen && version.Compare(current, best) <= 0 {
			return
		}
		files := checksums(s.Lines("Checksums-Sha256"))
		for file, sum := range files {
			if upstreamTarball.MatchString(file) || len(files) <= 2 && !strings.Contains(file, ".debian.tar.") && nativeTarball.MatchString(file) {
				tarballs[name], versions[name] = debianFile{Name: file, SHA256: sum}, current
			}
		}
	})
	if err != nil {
		return nil, fmt.Errorf("read Debian's index of sources: %w", err)
	}
	return tarballs, nil
}
