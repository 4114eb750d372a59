package source

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/portyard/portyard/protocol"
)

func TestAThrottleInBandIsTheNetworksAndATokenLiftsIt(t *testing.T) {
	root, cfg := t.TempDir(), testConfig(t)
	pinned := commit(t, filepath.Join(root, "x"), "public")
	server := serveGit(t, root, func(w http.ResponseWriter, r *http.Request) bool {
		if _, password, _ := r.BasicAuth(); password == "token" || r.Method == http.MethodGet {
			return true
		}
		const refusal = "ERR This host is temporarily limiting some unauthenticated downloads. Please retry later or authenticate."
		w.Header().Set("Content-Type", "application/x-git-upload-pack-result")
		fmt.Fprintf(w, "%04x%s", len(refusal)+4, refusal)
		return false
	})
	cfg.Patience = 100 * time.Millisecond
	for _, ref := range []string{"", pinned} {
		_, _, err := obtain(t, cfg, protocol.Package{URL: server.URL + "/x", Ref: ref})
		wantFailure(t, err, protocol.CauseNetwork, "keeps throttling")
	}
	cfg.Tokens = map[string]string{server.Listener.Addr().String(): "token"}
	_, _, err := obtain(t, cfg, protocol.Package{URL: server.URL + "/x"})
	must(t, err)
}

func TestAPublicRepositoryOutlivesAMoveAndAnExpiredToken(t *testing.T) {
	root, cfg := t.TempDir(), testConfig(t)
	commit(t, filepath.Join(root, "x"), "public")
	other := serveGit(t, root, func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Header.Get("Authorization") != "" {
			t.Error("the token followed a redirect")
		}
		return true
	})
	server := serveGit(t, root, func(w http.ResponseWriter, r *http.Request) bool {
		if rest, moved := strings.CutPrefix(r.URL.RequestURI(), "/moved"); moved {
			http.Redirect(w, r, other.URL+"/x"+rest, http.StatusMovedPermanently)
		} else if r.Header.Get("Authorization") != "" {
			w.WriteHeader(http.StatusUnauthorized)
		} else {
			return true
		}
		return false
	})
	cfg.Tokens = map[string]string{server.Listener.Addr().String(): "expired"}
	for _, path := range []string{"/moved", "/x"} {
		_, _, err := obtain(t, cfg, protocol.Package{URL: server.URL + path})
		must(t, err)
	}
}

func TestResolvingTheDefaultBranchListsNoPullRequest(t *testing.T) {
	root := t.TempDir()
	head := commit(t, filepath.Join(root, "x"), "x")
	var unfiltered atomic.Bool
	server := serveGit(t, root, func(_ http.ResponseWriter, r *http.Request) bool {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		unfiltered.CompareAndSwap(false, !bytes.Contains(body, []byte("ref-prefix HEAD")))
		return true
	})
	resolved, err := NewResolver(testConfig(t)).Resolve(t.Context(), protocol.Package{URL: server.URL + "/x"})
	if got := resolved.Source; err != nil || got.Revision != head || got.Ref != "trunk" || unfiltered.Load() {
		t.Errorf("got %+v and %v; an unfiltered request was made: %t", got, err, unfiltered.Load())
	}
}

func TestGitDescribeNamesTagsAndNoBranch(t *testing.T) {
	root, cfg := t.TempDir(), testConfig(t)
	repo := filepath.Join(root, "x")
	head := commit(t, repo, "x")
	git(t, repo, "tag", "-am", "release", "v1.2.3")
	git(t, repo, "branch", "stable-2.x")
	url := serveGit(t, root, nil).URL + "/x"
	for ref, want := range map[string]string{"v1.2.3": "v1.2.3", "refs/tags/v1.2.3": "v1.2.3", "stable-2.x": head[:7]} {
		dir, _, err := obtain(t, cfg, protocol.Package{URL: url, Ref: ref})
		must(t, err)
		if plain, tags := git(t, dir, "describe", "--always"), git(t, dir, "describe", "--always", "--tags"); plain != want || tags != want {
			t.Errorf("at %s, git describes %q and with --tags %q, want %q", ref, plain, tags, want)
		}
	}
}

func TestASubmodulesUserNameIsLeftOut(t *testing.T) {
	root := t.TempDir()
	url, app := serveGit(t, root, nil).URL, filepath.Join(root, "app")
	commit(t, app, "app")
	addSubmodule(t, app, strings.Replace(url, "//", "//someone@", 1)+"/lib", commit(t, filepath.Join(root, "lib"), "lib"))
	dir, _, err := obtain(t, testConfig(t), protocol.Package{URL: url + "/app"})
	must(t, err)
	wantFile(t, dir, "vendor/lib/main.c", "lib")
}

func TestAUsedUpRequestQuotaIsTheNetworks(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("x-ratelimit-remaining", "0")
		w.Header().Set("x-ratelimit-reset", fmt.Sprint(time.Now().Add(time.Hour).Unix()))
		w.WriteHeader(http.StatusForbidden)
	}))
	defer server.Close()
	_, _, err := obtain(t, testConfig(t), protocol.Package{URL: server.URL + "/x.tar.gz"})
	wantFailure(t, err, protocol.CauseNetwork, "keeps throttling")
}

func TestASilentGitServerIsGivenUp(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	cfg := testConfig(t)
	cfg.gitStall = 300 * time.Millisecond
	_, _, err = obtain(t, cfg, protocol.Package{URL: "git://" + listener.Addr().String() + "/x", Ref: strings.Repeat("a", 40)})
	wantFailure(t, err, protocol.CauseNetwork, "stopped sending")
}

func TestFilesFromTheFutureAreBackdatedInOrder(t *testing.T) {
	source, names := t.TempDir(), []string{"old", "configure.ac", "configure"}
	for i, name := range names {
		at := time.Now().Add(time.Duration(2*i-1) * time.Hour)
		must(t, os.Chtimes(write(t, source, name, name), at, at))
	}
	dir, _, err := obtain(t, testConfig(t), protocol.Package{URL: source})
	must(t, err)
	var previous time.Time
	for _, name := range names {
		info, err := os.Stat(filepath.Join(dir, name))
		must(t, err)
		if at := info.ModTime(); !at.After(previous) || at.After(time.Now()) {
			t.Errorf("%s is dated %s, and the file before it %s", name, at, previous)
		}
		previous = info.ModTime()
	}
}

func FuzzParseLsRefs(f *testing.F) {
	f.Add("004e" + strings.Repeat("a", 40) + " HEAD symref-target:refs/heads/m\n0000")
	f.Fuzz(func(t *testing.T, reply string) {
		if listing := parseLsRefs(reply); listing != "" && !strings.HasSuffix(reply, "0000") {
			t.Errorf("a reply without its end gave %q", listing)
		}
	})
}
