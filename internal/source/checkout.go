package source

import (
	"context"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/portyard/portyard/internal/base/archive"
	"github.com/portyard/portyard/protocol"
)

const (
	fetchTimeout  = time.Hour
	maxNesting    = 8
	maxSubmodules = 1000
)

// checkout lays out one commit with its submodules. It keeps their totals, so the limits hold for the whole.
type checkout struct {
	*client
	bytes      int64
	entries    int
	submodules int
}

// checkOut lays the commit in dir, and returns its time. Every file gets that time, so that make
// never finds a generated file older than its input.
func (c *client) checkOut(ctx context.Context, l location, commit, ref, dir string) (time.Time, error) {
	if err := (&checkout{client: c}).repository(ctx, l, commit, ref, dir, 0); err != nil {
		return time.Time{}, err
	}
	out, err := gitCall{dir: dir}.run(ctx, "log", "-1", "--format=%ct")
	if err != nil {
		return time.Time{}, err
	}
	seconds, _ := strconv.ParseInt(strings.TrimSpace(out), 10, 64)
	committed := time.Unix(seconds, 0)
	err = archive.Root{Dir: dir}.Walk(ctx, func(name string, _ fs.FileInfo) error {
		return archive.SetModTime(filepath.Join(dir, name), committed)
	})
	return committed, diskError(err)
}

func (c *checkout) repository(ctx context.Context, l location, commit, ref, dir string, depth int) error {
	if err := c.copyFromMirror(ctx, l, commit, ref, dir); err != nil {
		return err
	}
	git := gitCall{dir: dir}
	listing, err := git.run(ctx, "ls-tree", "-r", "-l", "-z", commit)
	if err != nil {
		return err
	}
	pinned := map[string]string{}
	for entry := range strings.SplitSeq(listing, "\x00") {
		meta, name, _ := strings.Cut(entry, "\t")
		if fields := strings.Fields(meta); len(fields) == 4 {
			size, _ := strconv.ParseInt(fields[3], 10, 64)
			c.bytes, c.entries = c.bytes+size, c.entries+1
			if fields[1] == "commit" {
				pinned[name] = fields[2]
			}
		}
	}
	if c.bytes > c.cfg.MaxBytes || c.entries > archive.DefaultMaxEntries {
		return badSource("the checkout is larger than %d MiB (PORTYARD_SOURCE_MAX_MB) or %d files", c.cfg.MaxBytes>>20, archive.DefaultMaxEntries)
	}
	if _, err := git.run(ctx, "checkout", "--quiet", "--detach", commit); err != nil || len(pinned) == 0 {
		return err
	}
	urls := submoduleURLs(ctx, git)
	for _, name := range sortedKeys(pinned) {
		if urls[name] == "" {
			continue
		}
		if c.submodules++; depth >= maxNesting || c.submodules > maxSubmodules {
			return badSource("submodules nest more than %d deep, or number more than %d", maxNesting, maxSubmodules)
		}
		sub, err := c.cfg.submoduleLocation(l, urls[name])
		if err == nil && !isRealFolder(dir, name) {
			err = badSource("its path is not a plain folder")
		}
		if err == nil {
			err = c.repository(ctx, sub, pinned[name], "", filepath.Join(dir, name), depth+1)
		}
		if err != nil {
			return fmt.Errorf("submodule %q: %w", name, err)
		}
	}
	return ctx.Err()
}

// copyFromMirror makes dir a repository that holds the commit. It shares no file with the mirror
// and does not name it, so a build can reach neither the mirror nor a credential.
func (c *checkout) copyFromMirror(ctx context.Context, l location, commit, ref, dir string) error {
	unlock, err := c.cache.lock(ctx, l.gitURL())
	if err != nil {
		return err
	}
	defer unlock()
	mirror, err := c.cache.path(mirrorsDir, keyOf(l.gitURL()))
	if err != nil {
		return err
	}
	touch(mirror)
	pin := "refs/pinned/" + commit
	copyCommit := func() error {
		if err := initRepository(ctx, dir, commit); err != nil {
			return err
		}
		_, err := gitCall{dir: dir}.run(ctx, "fetch", "--quiet", "--depth=1", "--no-tags", "--no-write-fetch-head", "--", mirror, pin)
		return err
	}
	if _, err := os.Stat(filepath.Join(mirror, pin)); err != nil || copyCommit() != nil {
		// A mirror that a crash has damaged is made anew.
		if locks, _ := filepath.Glob(filepath.Join(mirror, "*.lock")); ctx.Err() == nil && (err == nil || len(locks) > 0) {
			_ = os.RemoveAll(mirror)
		}
		if err := c.updateMirror(ctx, l, mirror, commit, pin); err != nil {
			return err
		}
		if err := copyCommit(); err != nil {
			return err
		}
	}
	if err := c.tagRelease(ctx, l, mirror, commit, ref, dir); err != nil {
		return err
	}
	_, err = gitCall{dir: dir}.run(ctx, "config", "--", "remote.origin.url", l.raw)
	return err
}

// tagRelease gives the checkout an annotated tag if ref is a tag upstream, since builds often take their
// version from git describe. The mirror remembers the host's answer.
func (c *checkout) tagRelease(ctx context.Context, l location, mirror, commit, ref, dir string) error {
	tag := strings.TrimPrefix(ref, "refs/tags/")
	if !digits.MatchString(tag) || badRefPattern.MatchString(tag) || strings.HasPrefix(tag, "refs/") || commitPattern.MatchString(tag) {
		return nil
	}
	answer := filepath.Join(mirror, "tag-"+keyOf(commit+tag))
	isTag, _ := os.ReadFile(answer)
	if len(isTag) == 0 {
		listing, err := c.gitRemote(ctx, l, "", listTimeout, "ls-remote", "--tags", "--", l.gitURL(), "refs/tags/"+tag)
		if err != nil {
			return err
		}
		refs, _ := parseRefs(listing)
		isTag = strconv.AppendBool(nil, refs["refs/tags/"+tag] != "")
		_ = os.WriteFile(answer, isTag, 0o600) // Without it, the host is asked again.
	}
	if string(isTag) != "true" {
		return nil
	}
	tagger := []string{"GIT_COMMITTER_NAME=Portyard", "GIT_COMMITTER_EMAIL=portyard@portyard.invalid", fmt.Sprintf("GIT_COMMITTER_DATE=@%d +0000", earliestEpoch)}
	_, err := gitCall{dir: dir, env: tagger}.run(ctx, "tag", "--annotate", "--message", tag, "--", tag, commit)
	return err
}

func initRepository(ctx context.Context, dir, commit string, flags ...string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return diskError(err)
	}
	if sha256Pattern.MatchString(commit) {
		flags = append(flags, "--object-format=sha256")
	}
	_, err := gitCall{dir: dir}.run(ctx, append([]string{"init", "--quiet", "--template="}, flags...)...)
	return err
}

func (c *checkout) updateMirror(ctx context.Context, l location, mirror, commit, pin string) error {
	if err := initRepository(ctx, mirror, commit, "--bare"); err != nil {
		return err
	}
	_, err := c.gitRemote(ctx, l, mirror, fetchTimeout, "fetch", "--quiet", "--no-tags", "--depth=1", "--", l.gitURL(), "+"+commit+":"+pin)
	if protocol.CauseOf(err, "") != protocol.CauseBadSource {
		return err
	}
	// Older servers give out neither shallow history nor a commit by its id.
	args := []string{"fetch", "--quiet", "--no-tags", "--prune"}
	if _, err := os.Stat(filepath.Join(mirror, "shallow")); err == nil {
		args = append(args, "--unshallow")
	}
	args = append(args, "--", l.gitURL(), "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
	if _, err := c.gitRemote(ctx, l, mirror, fetchTimeout, args...); err != nil {
		return err
	}
	_, err = gitCall{dir: mirror}.run(ctx, "update-ref", pin, commit+"^{commit}")
	if protocol.CauseOf(err, "") == protocol.CauseBadSource {
		return badSource("%s has no commit %s", l.raw, commit)
	}
	return err
}

// submoduleURLs maps the path of each wanted submodule to its URL.
func submoduleURLs(ctx context.Context, git gitCall) map[string]string {
	// Without a readable .gitmodules, git too leaves the folders empty.
	listing, _ := git.run(ctx, "config", "--no-includes", "--blob", "HEAD:.gitmodules", "--list", "-z")
	settings, urls := map[string]string{}, map[string]string{}
	for entry := range strings.SplitSeq(listing, "\x00") {
		key, value, _ := strings.Cut(entry, "\n")
		settings[key] = value
	}
	for key, value := range settings {
		if section, ok := strings.CutSuffix(key, ".path"); ok && settings[section+".update"] != "none" {
			urls[path.Clean(value)] = settings[section+".url"]
		}
	}
	return urls
}

// submoduleLocation resolves a submodule's URL against its parent's. Only a local repository,
// which its own submitter checks out, may name another local one.
func (c Config) submoduleLocation(parent location, address string) (location, error) {
	if strings.HasPrefix(address, "./") || strings.HasPrefix(address, "../") {
		if parent.local() {
			address = path.Join(parent.path, address)
		} else if u, err := url.Parse(parent.raw); err == nil && u.Host != "" {
			address = u.JoinPath(address).String()
		} else {
			host, repo, _ := strings.Cut(parent.raw, ":")
			address = host + ":" + path.Join(repo, address)
		}
	}
	// The user name in upstream's URL is its author's, and a public repository needs none.
	if u, err := url.Parse(address); err == nil && u.User != nil && (u.Scheme == "https" || u.Scheme == "http") {
		u.User = nil
		address = u.String()
	}
	l, err := parseLocation(address)
	switch {
	case err != nil:
		return l, badSource("%w", err)
	case l.scheme == "debian", l.local() && (!parent.local() || !filepath.IsAbs(l.path)):
		return l, badSource("%q is not an https, http, ssh or git URL", address)
	case l.scheme == "ssh" && c.SSHKeys[l.host] == "" && !strings.Contains(l.host, ":"):
		// Public projects often give submodules SSH URLs, which only their authors can use.
		return parseLocation("https://" + l.host + l.path)
	}
	return l, nil
}

func isRealFolder(root, name string) bool {
	if !filepath.IsLocal(name) {
		return false
	}
	for ; name != "."; name = filepath.Dir(name) {
		if info, err := os.Lstat(filepath.Join(root, name)); err != nil || !info.IsDir() {
			return false
		}
	}
	return true
}
