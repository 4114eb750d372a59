package source

import (
	"errors"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/portyard/portyard/protocol"
)

// newHistory makes a repository, and returns it with a function that runs git there.
func newHistory(t *testing.T) (string, func(...string) string) {
	dir := filepath.Join(t.TempDir(), "project")
	git := func(args ...string) string {
		t.Helper()
		args = append([]string{"-C", dir, "-c", "user.name=Ada", "-c", "user.email=a@example.org", "-c", "commit.gpgsign=false"}, args...)
		output, err := exec.Command("git", args...).CombinedOutput()
		if err != nil {
			t.Fatalf("git %v: %v: %s", args, err, output)
		}
		return strings.TrimSpace(string(output))
	}
	if err := errors.Join(os.Mkdir(dir, 0o755), os.WriteFile(filepath.Join(dir, "a.c"), nil, 0o644)); err != nil {
		t.Fatal(err)
	}
	git("init")
	git("add", ".")
	git("commit", "-m", "first")
	return dir, git
}

func TestCommitsComeFromARemoteRepository(t *testing.T) {
	dir, git := newHistory(t)
	from := git("rev-parse", "HEAD")
	git("commit", "--allow-empty", "-m", "second")
	git("commit", "--allow-empty", "-m", "third\n\nwith a body")
	to := git("rev-parse", "HEAD")
	server := httptest.NewServer(&cgi.Handler{
		Path: filepath.Join(git("--exec-path"), "git-http-backend"),
		Env:  []string{"GIT_PROJECT_ROOT=" + filepath.Dir(dir), "GIT_HTTP_EXPORT_ALL=1"},
	})
	defer server.Close()
	resolver := NewResolver(Config{CacheDir: t.TempDir()})
	for _, filters := range []string{"false", "true"} {
		git("config", "uploadpack.allowFilter", filters)
		commits, err := resolver.Commits(t.Context(), server.URL+"/project", from, to)
		if err != nil || len(commits) != 2 || commits[0].Parents[0] != from || commits[1].Subject != "third" || commits[1].Author != "Ada" {
			t.Errorf("with filters %s: got %+v, %v", filters, commits, err)
		}
	}
	if _, err := resolver.Commits(t.Context(), dir, to, from); !errors.Is(err, ErrNoHistory) {
		t.Errorf("backwards: got %v", err)
	}
}

func TestOnlyACleanCheckoutHasACommit(t *testing.T) {
	dir, git := newHistory(t)
	git("remote", "add", "origin", "https://ci:secret@example.org/Group/project.git")
	resolver := NewResolver(Config{CacheDir: t.TempDir(), Exclude: []string{filepath.Join(dir, "home")}})
	for _, c := range []struct{ written, commit string }{{"home", git("rev-parse", "HEAD")}, {"new.c", ""}} {
		if err := os.WriteFile(filepath.Join(dir, c.written), nil, 0o644); err != nil {
			t.Fatal(err)
		}
		resolved, err := resolver.Resolve(t.Context(), protocol.Package{Name: "project", URL: dir})
		if got := resolved.Source; err != nil || got.Commit != c.commit || got.Upstream != "example.org/group/project" {
			t.Errorf("after writing %s: got %+v, %v", c.written, got, err)
		}
	}
}
