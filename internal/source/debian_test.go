package source

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/clearsign"
	"github.com/ProtonMail/go-crypto/openpgp/packet"

	"github.com/portyard/portyard/internal/base/fileutil"
	"github.com/portyard/portyard/protocol"
)

// signedMirror writes a mirror with the suite "test", and its keyring as keys.gpg.
func signedMirror(t *testing.T) string {
	root, data := t.TempDir(), tarball(t, "upstream")
	write(t, root, "pool/main/libx/libx/libx_1.10+dfsg.orig.tar.xz", string(data))
	write(t, root, "pool/main/n/native/native_2.tar.xz", string(data))
	var sources, keyring, release bytes.Buffer
	compressor := gzip.NewWriter(&sources)
	_, err := fmt.Fprintf(compressor, `Package: libx
Version: 1.10+dfsg-1
Checksums-Sha256:
 %[2]s 1 libx_1.10+dfsg.orig-docs.tar.xz
 %[1]s 1 libx_1.10+dfsg.orig.tar.xz
 %[2]s 1 libx_1.10+dfsg.orig.tar.xz.asc
 %[2]s 1 libx_1.10+dfsg-1.debian.tar.xz

Package: libx
Version: 1.9-1
Checksums-Sha256:
 %[2]s 1 libx_1.9.orig.tar.gz

Package: native
Version: 2
Checksums-Sha256:
 %[2]s 1 native_2.dsc
 %[1]s 1 native_2.tar.xz
`, sumOf(data), sumOf(nil))
	must(t, err)
	must(t, compressor.Close())
	key, err := openpgp.NewEntity("archive", "", "", &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA})
	must(t, err)
	must(t, key.Serialize(&keyring))
	signer, err := clearsign.Encode(&release, key.PrivateKey, nil)
	must(t, err)
	_, err = fmt.Fprintf(signer, "Codename: test\nSHA256:\n %s 1 main/source/Sources.gz\n", sumOf(sources.Bytes()))
	must(t, err)
	must(t, signer.Close())
	write(t, root, "dists/test/main/source/Sources.gz", sources.String())
	write(t, root, "dists/test/InRelease", release.String())
	write(t, root, "dists/other/InRelease", release.String())
	write(t, root, "dists/forged/InRelease", strings.Replace(release.String(), "test", "forged", 1))
	write(t, root, "keys.gpg", keyring.String())
	return root
}

func TestDebian(t *testing.T) {
	root := signedMirror(t)
	server := httptest.NewServer(http.FileServer(http.Dir(root)))
	defer server.Close()
	fresh := func() Config {
		return Config{CacheDir: t.TempDir(), Rate: 1000, DebianMirror: server.URL, DebianKeyring: filepath.Join(root, "keys.gpg")}
	}
	cfg := fresh()
	fails := func(cfg Config, url string, cause protocol.Cause, text string) {
		t.Helper()
		_, _, err := obtain(t, cfg, protocol.Package{URL: url})
		wantFailure(t, err, cause, text)
	}
	works := func(cfg Config, url string) {
		t.Helper()
		dir, _, err := obtain(t, cfg, protocol.Package{URL: url})
		must(t, err)
		wantFile(t, dir, "main.c", "upstream")
	}
	works(cfg, "debian:test/libx")
	works(fresh(), "debian:test/native")
	fails(cfg, "debian:test/nope", protocol.CauseBadSource, "no source package")
	fails(cfg, "debian:nope/libx", protocol.CauseBadSource, "no suite")
	fails(cfg, "debian:forged/libx", protocol.CauseNetwork, "signature")
	fails(cfg, "debian:other/libx", protocol.CauseNetwork, "sent the index of")
	write(t, root, "pool/main/n/native/native_2.tar.xz", "changed")
	fails(fresh(), "debian:test/native", protocol.CauseChecksum, "native_2.tar.xz")
	write(t, root, "dists/test/main/source/Sources.gz", "changed")
	fails(fresh(), "debian:test/libx", protocol.CauseNetwork, "does not match")
	server.Close()
	works(cfg, "debian:test/libx")
}

func TestDebiansOwnArchive(t *testing.T) {
	if testing.Short() {
		t.Skip("needs Debian's mirror")
	}
	dir, _, err := obtain(t, ConfigFromEnv(), protocol.Package{URL: "debian:trixie/libinih"})
	must(t, err)
	if !fileutil.Exists(dir, "meson.build") || fileutil.Exists(dir, "debian") {
		t.Error("the tree is not upstream's")
	}
}
