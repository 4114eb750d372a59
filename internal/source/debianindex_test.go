package source

import (
	"bytes"
	"compress/gzip"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/portyard/portyard/protocol"
)

func TestAKeyringThatIsTooOldIsFound(t *testing.T) {
	root := signedMirror(t)
	server := httptest.NewServer(http.FileServer(http.Dir(root)))
	defer server.Close()
	check := func(keysFrom string) error {
		cfg := Config{CacheDir: t.TempDir(), DebianMirror: server.URL, DebianKeyring: filepath.Join(keysFrom, "keys.gpg")}
		return NewResolver(cfg).CheckDebian(t.Context(), "test")
	}
	must(t, check(root))
	wantFailure(t, check(signedMirror(t)), protocol.CauseNetwork, "update debian-archive-keyring")
}

func FuzzReadSources(f *testing.F) {
	sum := strings.Repeat("0", 64)
	f.Add("Package: a\nVersion: 1:1.0~rc1-1\nChecksums-Sha256:\n " + sum + " 1 a_1.0.orig.tar.xz\n\nPackage: a\nVersion: 1:2\nChecksums-Sha256:\n " + sum + " 1 a_2.tar.gz\n")
	f.Fuzz(func(t *testing.T, text string) {
		var compressed bytes.Buffer
		writer, _ := gzip.NewWriterLevel(&compressed, gzip.NoCompression)
		_, _ = writer.Write([]byte(text))
		must(t, writer.Close())
		tarballs, _ := readSources(&compressed)
		for name, file := range tarballs {
			if !sha256Pattern.MatchString(file.SHA256) || !nativeTarball.MatchString(file.Name) || !strings.Contains(text, file.Name) {
				t.Errorf("%q has the tarball %+v", name, file)
			}
		}
	})
}
