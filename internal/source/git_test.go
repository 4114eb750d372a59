package source

import (
	"io/fs"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/portyard/portyard/internal/base/archive"
	"github.com/portyard/portyard/protocol"
)

// serveGit serves the repositories under root. The gate may answer a request itself, and then returns false.
func serveGit(t testing.TB, root string, gate func(http.ResponseWriter, *http.Request) bool) *httptest.Server {
	t.Helper()
	program, err := exec.LookPath("git")
	must(t, err)
	backend := &cgi.Handler{Path: program, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1"}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if gate == nil || gate(w, r) {
			backend.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return server
}

func TestGitRefs(t *testing.T) {
	root, cfg := t.TempDir(), testConfig(t)
	repo := filepath.Join(root, "x")
	first := commit(t, repo, "nine")
	git(t, repo, "tag", "v1.9")
	commit(t, repo, "ten")
	git(t, repo, "tag", "-am", "release", "v1.10")
	commit(t, repo, "head")
	git(t, repo, "tag", "v2.0-rc1")
	url := serveGit(t, root, nil).URL + "/x"
	for _, url := range []string{url, "file://" + repo} {
		for ref, want := range map[string]string{"": "head", "trunk": "head", "v1.9": "nine", first: "nine", latestReleaseRef: "ten"} {
			dir, fetched, err := obtain(t, cfg, protocol.Package{URL: url, Ref: ref})
			must(t, err)
			wantFile(t, dir, "main.c", want)
			if fetched.Epoch != commitTime {
				t.Errorf("%s at %q: epoch %d", url, ref, fetched.Epoch)
			}
			if ref == latestReleaseRef && git(t, dir, "describe", "--tags", "--dirty") != "v1.10" {
				t.Error("git describe does not name the release")
			}
		}
	}
	for ref, text := range map[string]string{"nope": "no branch or tag", first[:8]: "all its digits", strings.Repeat("a", 40): "has no commit"} {
		_, _, err := obtain(t, cfg, protocol.Package{URL: url, Ref: ref})
		wantFailure(t, err, protocol.CauseBadSource, text)
	}
	_, _, err := obtain(t, cfg, protocol.Package{URL: url + "-rate-limit"})
	wantFailure(t, err, protocol.CauseBadSource, "not found")
}

func TestServerWithoutShallowFetches(t *testing.T) {
	repo := t.TempDir()
	first := commit(t, repo, "old")
	commit(t, repo, "new")
	git(t, repo, "update-server-info")
	server := httptest.NewServer(http.FileServer(http.Dir(repo)))
	defer server.Close()
	dir, _, err := obtain(t, testConfig(t), protocol.Package{URL: server.URL + "/.git", Ref: first})
	must(t, err)
	wantFile(t, dir, "main.c", "old")
}

func TestMirrorOutlivesTheHostAndTheBuild(t *testing.T) {
	root, cfg := t.TempDir(), testConfig(t)
	server := serveGit(t, root, nil)
	pkg := protocol.Package{URL: server.URL + "/x", Ref: commit(t, filepath.Join(root, "x"), "good")}
	damage := func(dir string) {
		must(t, archive.Root{Dir: dir}.Walk(t.Context(), func(name string, info fs.FileInfo) error {
			if info.IsDir() || !strings.Contains(name, "objects") {
				return nil
			}
			must(t, os.Chmod(filepath.Join(dir, name), 0o600))
			return os.WriteFile(filepath.Join(dir, name), []byte("damaged"), 0o600)
		}))
	}
	for _, then := range []func(string){func(string) { damage(cfg.CacheDir) }, func(tree string) { damage(tree); server.Close() }, func(string) {}} {
		dir, _, err := obtain(t, cfg, pkg)
		must(t, err)
		wantFile(t, dir, "main.c", "good")
		then(dir)
	}
	_, _, err := obtain(t, cfg, protocol.Package{URL: pkg.URL})
	wantFailure(t, err, protocol.CauseNetwork, "connect")
}

func TestSubmodules(t *testing.T) {
	root, cfg := t.TempDir(), testConfig(t)
	url, lib, app := serveGit(t, root, nil).URL+"/app", filepath.Join(root, "lib"), filepath.Join(root, "app")
	pinned := commit(t, lib, "pinned")
	commit(t, lib, "later")
	commit(t, app, "app")
	addSubmodule(t, app, "../lib", pinned)
	for _, url := range []string{url, "file://" + app} {
		dir, _, err := obtain(t, cfg, protocol.Package{URL: url})
		must(t, err)
		wantFile(t, dir, "vendor/lib/main.c", "pinned")
	}
	for _, local := range []string{lib, "file://" + lib} {
		addSubmodule(t, app, local, pinned)
		_, _, err := obtain(t, cfg, protocol.Package{URL: url})
		wantFailure(t, err, protocol.CauseBadSource, "is not an https")
	}
}

func TestTokenGoesOnlyToItsHost(t *testing.T) {
	const token = "s3cr3t-t0ken"
	root, cfg := t.TempDir(), testConfig(t)
	commit(t, filepath.Join(root, "x"), "private")
	var leaked atomic.Bool
	other := serveGit(t, root, func(w http.ResponseWriter, r *http.Request) bool {
		leaked.CompareAndSwap(false, r.Header.Get("Authorization") != "")
		w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
		w.WriteHeader(http.StatusUnauthorized)
		return false
	})
	server := serveGit(t, root, func(w http.ResponseWriter, r *http.Request) bool {
		if _, password, _ := r.BasicAuth(); password != token {
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			w.WriteHeader(http.StatusUnauthorized)
		} else if strings.HasPrefix(r.URL.Path, "/moved") {
			http.Redirect(w, r, other.URL+r.URL.RequestURI(), http.StatusFound)
		} else {
			return true
		}
		return false
	})
	cfg.Tokens = map[string]string{server.Listener.Addr().String(): token}
	dir, _, err := obtain(t, cfg, protocol.Package{URL: server.URL + "/x"})
	must(t, err)
	wantFile(t, dir, "main.c", "private")
	if out, _ := exec.Command("grep", "-rlF", "-e", token, "-e", cfg.CacheDir, dir, cfg.CacheDir).Output(); len(out) > 0 {
		t.Errorf("the token or the mirror's path is stored in %s", out)
	}
	for _, url := range []string{other.URL + "/x", server.URL + "/moved"} {
		_, _, err = obtain(t, cfg, protocol.Package{URL: url})
		wantFailure(t, err, protocol.CauseBadSource, "PORTYARD_GIT_TOKENS")
	}
	if leaked.Load() {
		t.Error("another host got the token")
	}
}

func TestLatestRelease(t *testing.T) {
	for tags, want := range map[string]string{
		"v1.9.0 v1.10.0 v2.0.0-rc.1 v2.0.0b1": "v1.10.0",
		"v1.0.0 api/v3.0.0 python-9.0":        "v1.0.0",
		"libx2-8_9_1 libx2-8_10_0":            "libx2-8_10_0",
		"3.5 3.5a 3.4":                        "3.5a",
		"V_9_9_P1 V_9_9_P2":                   "V_9_9_P2",
		"20190101 2019-05-01 v0.2":            "v0.2",
		"v9 v59":                              "v59",
		"nightly v1.0-beta.2 1.1-dev":         "",
	} {
		refs := map[string]string{}
		for tag := range strings.FieldsSeq(tags) {
			refs["refs/tags/"+tag] = "commit"
		}
		if got := latestRelease(refs, "libx2"); got != want {
			t.Errorf("%s: got %q, want %q", tags, got, want)
		}
	}
}

func TestSettings(t *testing.T) {
	t.Setenv("GIT_TOKEN", "")
	t.Setenv("GH_TOKEN", "hub")
	t.Setenv("PORTYARD_GIT_TOKENS", "Git.Example.org=me:a=b")
	if cfg := ConfigFromEnv(); cfg.Err() != nil || len(cfg.Tokens) != 2 || cfg.Tokens["github.com"] != "hub" || cfg.Tokens["git.example.org"] != "me:a=b" {
		t.Errorf("got %v, %v", cfg.Tokens, cfg.Err())
	}
	if call, _ := ConfigFromEnv().gitAccess(location{scheme: "http", host: "github.com"}); call.secret != "" {
		t.Error("a token would travel in the clear")
	}
	t.Setenv("PORTYARD_GIT_TOKENS", "bare-secret")
	if err := ConfigFromEnv().Err(); err == nil || strings.Contains(err.Error(), "bare-secret") {
		t.Errorf("got %v, want an error that keeps the secret", err)
	}
}
