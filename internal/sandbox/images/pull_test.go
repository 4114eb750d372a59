package images

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/portyard/portyard/internal/sandbox/engine"
	"github.com/portyard/portyard/internal/sandbox/platform"
)

// registry serves one image for amd64 and riscv64 under every name, and returns its host.
func registry(t *testing.T) string {
	const oci = "application/vnd.oci.image."
	type blob struct{ kind, content string }
	blobs := map[string]blob{}
	add := func(kind, content string) (descriptor, digest string) {
		digest = fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(content)))
		blobs[digest] = blob{oci + kind, content}
		return fmt.Sprintf(`"mediaType": %q, "digest": %q, "size": %d`, oci+kind, digest, len(content)), digest
	}
	var variants []string
	for _, arch := range []string{platform.AMD64, platform.RISCV64} {
		root, _ := io.ReadAll(packFiles(map[string][]byte{arch: nil}))
		layer, digest := add("layer.v1.tar", string(root))
		machine := fmt.Sprintf(`"os": "linux", "architecture": %q`, arch)
		config, _ := add("config.v1+json", fmt.Sprintf(`{%s, "rootfs": {"type": "layers", "diff_ids": [%q]}}`, machine, digest))
		manifest, _ := add("manifest.v1+json", fmt.Sprintf(`{"schemaVersion": 2, "config": {%s}, "layers": [{%s}]}`, config, layer))
		variants = append(variants, fmt.Sprintf(`{%s, "platform": {%s}}`, manifest, machine))
	}
	blobs["1"] = blob{oci + "index.v1+json", `{"schemaVersion": 2, "manifests": [` + strings.Join(variants, ",") + `]}`}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		found := blobs[path.Base(r.URL.Path)]
		w.Header().Set("Content-Type", found.kind)
		_, _ = io.WriteString(w, found.content)
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// privateLibrary has a podman store of its own, and may pull from host without TLS.
func privateLibrary(t *testing.T, host string) *Library {
	if testing.Short() {
		t.Skip("needs podman")
	}
	// Podman limits the length of its run folder's path.
	dir, err := os.MkdirTemp("/tmp", "portyard-store-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	for variable, text := range map[string]string{
		"CONTAINERS_STORAGE_CONF":    fmt.Sprintf("[storage]\ndriver = 'vfs'\ngraphroot = '%s/store'\nrootless_storage_path = '%[1]s/store'\nrunroot = '%[1]s/run'\n", dir),
		"CONTAINERS_REGISTRIES_CONF": fmt.Sprintf("[[registry]]\nlocation = %q\ninsecure = true\n", host),
	} {
		t.Setenv(variable, filepath.Join(dir, variable))
		if err := os.WriteFile(filepath.Join(dir, variable), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	e := engine.New(engine.Config{Host: engine.Local{}, Wanted: engine.Podman, CacheDir: t.TempDir()})
	t.Cleanup(func() { _ = e.Close() })
	if err := e.Ready(t.Context()); err != nil {
		t.Fatal(err)
	}
	return &Library{Engine: e}
}

func TestAPullLeavesTheUsersOwnNamesAlone(t *testing.T) {
	host := registry(t)
	l, held, absent := privateLibrary(t, host), host+"/held:1", host+"/absent:1"
	if _, err := l.Engine.Output(t.Context(), "pull", "--platform=linux/amd64", held); err != nil {
		t.Fatal(err)
	}
	wantArch := func(name, want string) {
		t.Helper()
		if l.Forget(); l.find(t.Context(), name).arch != want {
			t.Errorf("%s is for %q, want %q", name, l.find(t.Context(), name).arch, want)
		}
	}
	ensure := func(img Image, err error) Image {
		t.Helper()
		if err == nil {
			img, err = l.ensure(t.Context(), img, engine.Quiet)
		}
		if err != nil {
			t.Fatal(err)
		}
		wantArch(img.Container("").Image, platform.RISCV64)
		return img
	}
	if own := ensure(l.Plan(Request{Image: held})); own.Name != held {
		t.Errorf("results would name the image %s", own.Name)
	}
	wantArch(held, platform.AMD64)
	for name, want := range map[string]string{held: platform.AMD64, absent: ""} {
		l.Sources.AlpineImage = name
		base, err := l.Plan(Request{Platform: platform.Alpine})
		ensure(l.parent(base), err)
		wantArch(name, want)
	}
}
