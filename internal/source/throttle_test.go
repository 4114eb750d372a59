package source

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/time/rate"

	"github.com/portyard/portyard/protocol"
)

// resolveThrottled resolves repositories, all at once, on a server that allows perSecond listings.
func resolveThrottled(t testing.TB, cfg Config, repositories int, perSecond rate.Limit) (refused int64) {
	root := t.TempDir()
	want := commit(t, filepath.Join(root, "x"), "x")
	allowed := rate.NewLimiter(perSecond, 2)
	var refusals atomic.Int64
	server := serveGit(t, root, func(w http.ResponseWriter, r *http.Request) bool {
		body, _ := io.ReadAll(r.Body)
		if r.Body = io.NopCloser(bytes.NewReader(body)); bytes.Contains(body, []byte("want ")) {
			t.Error("resolving fetched objects")
		}
		if !allowed.Allow() {
			refusals.Add(1)
			w.WriteHeader(http.StatusTooManyRequests)
			return false
		}
		return true
	})
	resolver := NewResolver(cfg)
	var all sync.WaitGroup
	for i := range repositories {
		must(t, os.Symlink("x", filepath.Join(root, fmt.Sprint(i))))
		all.Go(func() {
			resolved, err := resolver.Resolve(t.Context(), protocol.Package{URL: fmt.Sprint(server.URL, "/", i)})
			if err != nil || resolved.Source.Revision != want {
				t.Errorf("repository %d: %q, %v", i, resolved.Source.Revision, err)
			}
		})
	}
	all.Wait()
	return refusals.Load()
}

func TestThrottlingFailsNothing(t *testing.T) {
	if resolveThrottled(t, Config{CacheDir: t.TempDir()}, 8, 1) == 0 {
		t.Error("the server never throttled")
	}
}

func TestEndlessThrottlingIsTheNetworksFault(t *testing.T) {
	cfg := testConfig(t)
	cfg.Patience = 300 * time.Millisecond
	server := serveGit(t, "", func(w http.ResponseWriter, _ *http.Request) bool {
		w.WriteHeader(http.StatusTooManyRequests)
		return false
	})
	for _, path := range []string{"/x", "/x.tar.gz"} {
		_, _, err := obtain(t, cfg, protocol.Package{URL: server.URL + path})
		wantFailure(t, err, protocol.CauseNetwork, "keeps throttling")
	}
}

func BenchmarkResolve700ThrottledRepositories(b *testing.B) {
	for b.Loop() {
		b.ReportMetric(float64(resolveThrottled(b, Config{CacheDir: b.TempDir()}, 700, 7)), "refusals")
	}
}

func BenchmarkResolve700Folders(b *testing.B) {
	root, resolver := b.TempDir(), NewResolver(testConfig(b))
	for i := range 700 * 5 {
		write(b, root, fmt.Sprintf("%d/%d.c", i/5, i), strings.Repeat("x", 4096))
	}
	for b.Loop() {
		for i := range 700 {
			_, err := resolver.Resolve(b.Context(), protocol.Package{URL: fmt.Sprint(root, "/", i)})
			must(b, err)
		}
	}
}
