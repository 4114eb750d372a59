package source

import (
	"context"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/portyard/portyard/internal/base/fileutil"
	"github.com/portyard/portyard/protocol"
)

// userInURL matches the token that a CI service leaves in a checkout's remote.
var userInURL = regexp.MustCompile(`^(https?://)[^/]*@`)

// describeCheckout returns the commit of a folder that is a clean git checkout, and the project that it was
// cloned from. Either is empty if git cannot tell.
func (c Config) describeCheckout(ctx context.Context, dir string) (commit, upstream string) {
	if !fileutil.Exists(dir, ".git") {
		return "", ""
	}
	git := gitCall{
		dir: dir, settings: []string{"core.fsmonitor=false"},
		env: append(inherit("HOME", "XDG_CONFIG_HOME"), "GIT_OPTIONAL_LOCKS=0"),
	}
	remote, _ := git.run(ctx, "config", "--get", "remote.origin.url") // It may have none.
	if l, err := parseLocation(userInURL.ReplaceAllString(strings.TrimSpace(remote), "$1")); err == nil {
		if l.local() {
			l.path = fileutil.Absolute(dir, l.path)
		}
		upstream = l.project(protocol.SourceGit, "")
	}
	status := []string{"status", "--porcelain", "--untracked-files=normal", "--", "."}
	for _, excluded := range c.Exclude {
		if inside, err := filepath.Rel(dir, excluded); err == nil && filepath.IsLocal(inside) {
			status = append(status, ":(exclude,literal)"+inside)
		}
	}
	if changes, err := git.run(ctx, status...); err != nil || changes != "" {
		return "", upstream
	}
	head, _ := git.run(ctx, "rev-parse", "--verify", "HEAD") // It may have no commit yet.
	return strings.TrimSpace(head), upstream
}
