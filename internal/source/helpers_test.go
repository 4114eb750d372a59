package source

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/portyard/portyard/internal/base/archive"
	"github.com/portyard/portyard/protocol"
)

const commitTime = 1600000000

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func testConfig(t testing.TB) Config { return Config{CacheDir: t.TempDir(), Rate: 1000} }

func write(t testing.TB, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(content), 0o644))
	return path
}

func wantFile(t *testing.T, dir, name, want string) {
	t.Helper()
	if got, err := os.ReadFile(filepath.Join(dir, name)); err != nil || string(got) != want {
		t.Errorf("%s = %q, %v; want %q", name, got, err, want)
	}
}

func wantFailure(t *testing.T, err error, cause protocol.Cause, text string) {
	t.Helper()
	if protocol.CauseOf(err, "") != cause || !strings.Contains(fmt.Sprint(err), text) {
		t.Errorf("got %q: %v; want %q with %q", protocol.CauseOf(err, ""), err, cause, text)
	}
}

func sumOf(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// tarball holds top/main.c.
func tarball(t *testing.T, content string) []byte {
	t.Helper()
	var out bytes.Buffer
	must(t, archive.Pack(t.Context(), &out, archive.Root{Dir: filepath.Dir(write(t, t.TempDir(), "main.c", content)), Prefix: "top"}))
	return out.Bytes()
}

// obtain takes a package the whole way: resolved, uploaded if local, and fetched by a node.
func obtain(t *testing.T, cfg Config, pkg protocol.Package) (dir string, fetched Fetched, err error) {
	t.Helper()
	resolver := NewResolver(cfg)
	resolved, err := resolver.Resolve(t.Context(), pkg)
	if err != nil {
		return "", fetched, err
	}
	var upload bytes.Buffer
	if resolved.LocalPath != "" {
		if err := resolver.Pack(t.Context(), resolved, &upload); err != nil {
			return "", fetched, err
		}
		resolved.Source.Object = &protocol.Object{SHA256: sumOf(upload.Bytes())}
	}
	dir = filepath.Join(t.TempDir(), "tree")
	fetched, err = NewFetcher(cfg).Fetch(t.Context(), resolved.Source, dir, func(_ context.Context, _ protocol.Object, path string) error {
		return os.WriteFile(path, upload.Bytes(), 0o600)
	})
	return dir, fetched, err
}

func git(t testing.TB, dir string, args ...string) string {
	t.Helper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=t", "-c", "user.email=t@example.org"}, args...)...)
	cmd.Dir, cmd.Env = dir, append(inherit("PATH"), fmt.Sprintf("GIT_COMMITTER_DATE=%d +0000", commitTime))
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("git %v: %v: %s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

// commit sets main.c in the repository at dir, which it creates if need be.
func commit(t testing.TB, dir, content string) string {
	t.Helper()
	write(t, dir, "main.c", content)
	git(t, dir, "init", "-q", "-b", "trunk")
	git(t, dir, "add", "main.c")
	git(t, dir, "commit", "-qm", content)
	return git(t, dir, "rev-parse", "HEAD")
}

func addSubmodule(t *testing.T, dir, url, commit string) {
	t.Helper()
	write(t, dir, ".gitmodules", "[submodule \"a.b\"]\npath = vendor/lib\nurl = "+url+"\n")
	git(t, dir, "update-index", "--add", "--cacheinfo", "160000,"+commit+",vendor/lib", ".gitmodules")
	git(t, dir, "commit", "-qm", "submodule")
}
