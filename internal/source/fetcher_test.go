package source

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/portyard/portyard/internal/base/fileutil"
	"github.com/portyard/portyard/protocol"
)

func TestArchiveURL(t *testing.T) {
	cfg := testConfig(t)
	var served atomic.Pointer[[]byte]
	var downloads atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		data := *served.Load()
		tag := `"` + sumOf(data) + `"`
		w.Header().Set("ETag", tag)
		if r.Header.Get("If-None-Match") != tag && downloads.Add(1) == 1 {
			w.Header().Set("Content-Length", "1000")
			_, _ = w.Write(data[:10])
			return
		}
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
	}))
	defer server.Close()
	pkg := protocol.Package{URL: server.URL + "/x-1.0.tar.gz"}
	for i, content := range []string{"one", "two"} {
		data := tarball(t, content)
		served.Store(&data)
		for range 2 {
			dir, _, err := obtain(t, cfg, pkg)
			must(t, err)
			wantFile(t, dir, "main.c", content)
		}
		if got := downloads.Load(); got != int64(i+2) {
			t.Errorf("%d downloads, want the broken one and one a version", got)
		}
	}
	write(t, cfg.CacheDir, filepath.Join(downloadsDir, sumOf(*served.Load())), "damaged")
	dir, _, err := obtain(t, cfg, pkg)
	must(t, err)
	wantFile(t, dir, "main.c", "two")

	_, _, err = obtain(t, cfg, protocol.Package{URL: pkg.URL, SHA256: sumOf(nil)})
	wantFailure(t, err, protocol.CauseChecksum, sumOf(*served.Load()))
	_, _, err = obtain(t, Config{CacheDir: t.TempDir(), MaxBytes: 10}, pkg)
	wantFailure(t, err, protocol.CauseBadSource, "PORTYARD_SOURCE_MAX_MB")
}

func TestLocalArchive(t *testing.T) {
	cfg, root, data := testConfig(t), t.TempDir(), tarball(t, "one")
	path := write(t, root, "x.tgz", string(data))
	dir, _, err := obtain(t, cfg, protocol.Package{URL: path, SHA256: sumOf(data)})
	must(t, err)
	wantFile(t, dir, "main.c", "one")
	_, _, err = obtain(t, cfg, protocol.Package{URL: path, SHA256: sumOf(nil)})
	wantFailure(t, err, protocol.CauseChecksum, "x.tgz")
	for content, text := range map[string]string{string(data[:len(data)-9]): "x.tgz", "<!DOCTYPE html>": "web page", "": "not a tar"} {
		_, _, err = obtain(t, cfg, protocol.Package{URL: write(t, root, "x.tgz", content)})
		wantFailure(t, err, protocol.CauseBadSource, text)
	}
	_, _, err = obtain(t, cfg, protocol.Package{URL: root + "/gone"})
	wantFailure(t, err, protocol.CauseBadSource, "does not exist")
}

func TestFolder(t *testing.T) {
	cfg, root := testConfig(t), t.TempDir()
	file := write(t, root, "src/main.c", "one")
	cfg.Exclude = []string{write(t, root, ".env", "KEY=secret")}
	resolver, pkg := NewResolver(cfg), protocol.Package{URL: root}
	resolve := func() Resolved {
		must(t, os.Chtimes(file, time.Time{}, time.Unix(commitTime, 0)))
		resolved, err := resolver.Resolve(t.Context(), pkg)
		must(t, err)
		return resolved
	}
	before := resolve()
	write(t, root, ".git/index", "refreshed")
	if resolve() != before {
		t.Error("git's own files changed the revision")
	}
	write(t, root, "src/main.c", "two")
	edited := resolve()
	if edited == before {
		t.Error("an edit that kept size and time went unnoticed")
	}
	wantFailure(t, resolver.Pack(t.Context(), before, io.Discard), protocol.CauseChecksum, "changed after")
	must(t, os.Chmod(file, 0o755))
	if resolve() == edited {
		t.Error("an execute bit went unnoticed")
	}
	dir := t.TempDir()
	fetched, err := NewFetcher(cfg).fetchLocal(t.Context(), resolve(), dir)
	must(t, err)
	wantFile(t, dir, "src/main.c", "two")
	if fileutil.Exists(dir, ".env") || fileutil.Exists(dir, ".git") || fetched.Epoch != commitTime {
		t.Errorf("private files travelled, or the epoch %d is wrong", fetched.Epoch)
	}
}

func TestNodeOpensNoPath(t *testing.T) {
	repo, fetcher := t.TempDir(), NewFetcher(testConfig(t))
	data := tarball(t, "one")
	for _, src := range []protocol.Source{
		{Kind: protocol.SourceGit, URL: "file://" + repo, Revision: commit(t, repo, "x")},
		{Kind: protocol.SourceFolder, URL: repo, Revision: sumOf(nil)},
		{Kind: protocol.SourceArchive, URL: write(t, repo, "x.tgz", string(data)), Revision: sumOf(data)},
	} {
		_, err := fetcher.Fetch(t.Context(), src, t.TempDir(), nil)
		wantFailure(t, err, protocol.CauseBadSource, "not uploaded")
	}
}

func TestFullDiskIsNotThePackagesFault(t *testing.T) {
	src := protocol.Source{Kind: protocol.SourceArchive, Revision: sumOf(nil), Object: &protocol.Object{}}
	_, err := NewFetcher(testConfig(t)).Fetch(t.Context(), src, t.TempDir(), func(context.Context, protocol.Object, string) error {
		return os.WriteFile("/dev/full", []byte("x"), 0o600)
	})
	wantFailure(t, err, protocol.CauseDiskFull, "no space")
}

func TestCheck(t *testing.T) {
	root, data := t.TempDir(), tarball(t, "one")
	head := commit(t, filepath.Join(root, "repo"), "x")
	server := serveGit(t, root, func(w http.ResponseWriter, r *http.Request) bool {
		switch path := r.URL.Path; {
		case path == "/x.tar.gz", path == "/latest":
			_, _ = w.Write(data)
		case path == "/repo", path == "/page/", path == "/login.zip", strings.HasPrefix(path, "/catch-all"):
			_, _ = io.WriteString(w, "<!DOCTYPE html>\n<p>Welcome</p>\n")
		default:
			return true
		}
		return false
	})
	resolver := NewResolver(testConfig(t))
	for _, c := range []struct{ path, ref, problem string }{
		{"/repo", "", ""}, {"/repo", head, ""}, {"/x.tar.gz", "", ""},
		{"/repo", "nope", "no branch or tag"}, {"/gone.tar.gz", "", "404"}, {"/latest", "", "add its sha256"},
		{"/page/", "", "web page"}, {"/page/", head, "web page"}, {"/login.zip", "", "web page"}, {"/catch-all?group=x", "", "web page"},
	} {
		err := resolver.Check(t.Context(), protocol.Package{URL: server.URL + c.path, Ref: c.ref})
		if c.problem != "" {
			wantFailure(t, err, protocol.CauseBadSource, c.problem)
		} else if err != nil {
			t.Errorf("%s: %v", c.path, err)
		}
	}
}

// fetchLocal is Fetch for a caller who is the submitter, and so may open the source's path.
func (f *Fetcher) fetchLocal(ctx context.Context, resolved Resolved, dir string) (Fetched, error) {
	src := resolved.Source
	if src.Object = nil; resolved.LocalPath != "" {
		src.Object = &protocol.Object{}
	}
	return f.Fetch(ctx, src, dir, func(ctx context.Context, _ protocol.Object, path string) error {
		file, err := os.Create(path)
		if err != nil {
			return diskError(err)
		}
		return withCause(protocol.CauseBadSource, cmp.Or((&Resolver{f.c}).Pack(ctx, resolved, file), file.Close()))
	})
}
