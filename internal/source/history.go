package source

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/portyard/portyard/protocol"
)

// maxHistory is how far back from a revision its history is read.
const maxHistory = 10_000

// ErrNoHistory marks two revisions with no line of commits from the one to the other.
var ErrNoHistory = errors.New("no history leads from the one revision to the other")

// Commit is one step of a repository's history.
type Commit struct {
	ID      string
	Parents []string
	Author  string
	Subject string
}

// Commits returns the first-parent history of to, without what from has too, oldest first.
// There is at least one commit, and each has a parent.
func (r *Resolver) Commits(ctx context.Context, url, from, to string) ([]Commit, error) {
	l, err := parseLocation(url)
	if err != nil {
		return nil, err
	}
	if !commitPattern.MatchString(from) || !commitPattern.MatchString(to) {
		return nil, fmt.Errorf("%.80q and %.80q are not both commits", from, to)
	}
	git := gitCall{dir: l.path, env: inherit("HOME", "XDG_CONFIG_HOME")}
	if !l.local() {
		dir, err := r.c.cache.scratch()
		if err != nil {
			return nil, err
		}
		defer os.RemoveAll(dir)
		if err := r.c.fetchHistory(ctx, l, dir, from, to); err != nil {
			return nil, fmt.Errorf("fetch the history of %s: %w", url, err)
		}
		git = gitCall{dir: dir}
	} else if _, err := os.Stat(l.path); err != nil {
		return nil, fmt.Errorf("the repository's history is needed on this machine: %w", err)
	}
	listing, err := git.run(ctx, "log", "--first-parent", "--no-show-signature", "--no-use-mailmap", "-z",
		"--max-count="+strconv.Itoa(maxHistory), "--format=%H %P%n%an%n%s", from+".."+to, "--")
	if err != nil {
		return nil, fmt.Errorf("read the history of %s: %w", url, err)
	}
	var commits []Commit
	for entry := range strings.SplitSeq(listing, "\x00") {
		if lines := strings.SplitN(entry, "\n", 3); len(lines) == 3 && lines[0] != "" {
			ids := strings.Fields(lines[0])
			commits = append(commits, Commit{ID: ids[0], Parents: ids[1:], Author: lines[1], Subject: lines[2]})
		}
	}
	slices.Reverse(commits)
	if len(commits) == 0 || len(commits[0].Parents) == 0 {
		return nil, fmt.Errorf("%w within %d commits: %.12s, %.12s", ErrNoHistory, maxHistory, from, to)
	}
	return commits, nil
}

// fetchHistory fetches commits without their files, where the server can leave those out.
func (c *client) fetchHistory(ctx context.Context, l location, dir, from, to string) error {
	if err := initRepository(ctx, dir, to, "--bare"); err != nil {
		return err
	}
	if _, err := (gitCall{dir: dir}).run(ctx, "remote", "add", "--", "origin", l.gitURL()); err != nil {
		return err
	}
	_, err := c.gitRemote(ctx, l, dir, fetchTimeout,
		"fetch", "--quiet", "--no-tags", "--filter=tree:0", "--depth="+strconv.Itoa(maxHistory), "origin", from, to)
	if protocol.CauseOf(err, "") == protocol.CauseBadSource {
		// Older servers give out neither shallow history nor a commit by its id.
		_, err = c.gitRemote(ctx, l, dir, fetchTimeout, "fetch", "--quiet", "--tags", "origin")
	}
	return err
}
