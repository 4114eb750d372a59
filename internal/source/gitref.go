package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/portyard/portyard/protocol"
)

const listTimeout = 2 * time.Minute

var (
	// A stable tag: an optional prefix, numbers, and at most a patch letter or level as in 3.5a and 9.9p2.
	stableTag   = regexp.MustCompile(`^(.*?)(\d+(?:[._-]\d+)*)([a-z]|[._-]?[pP]\d+|[._-](?i:release|stable|final))?$`)
	unstableTag = regexp.MustCompile(`(?i)(?:^|[^a-z])(?:rc|alpha|beta|pre|preview|dev|nightly|snapshot|test|canary|weekly)(?:[^a-z]|$)|\d[ab]\d+$`)
	dateVersion = regexp.MustCompile(`^(?:19|20)\d\d`)
	digits      = regexp.MustCompile(`\d+`)
	shortCommit = regexp.MustCompile(`^[0-9a-f]{7,39}$`)
)

var errNoRepository = errors.New("no git repository can be read there")

// gitURL is the address to give to git.
func (l location) gitURL() string {
	if l.local() {
		return l.path
	}
	return l.raw
}

// resolveRef returns the commit that ref names, and the branch or tag that led to it.
func (c *client) resolveRef(ctx context.Context, l location, ref string) (commit, name string, err error) {
	if commitPattern.MatchString(strings.ToLower(ref)) {
		return strings.ToLower(ref), "", nil
	}
	// The flags keep a forge from listing every pull request.
	args := []string{"ls-remote", "--tags", "--heads", "--", l.gitURL()}
	var prefix, listing string
	if ref == "" || ref == "HEAD" {
		prefix, args = "HEAD", []string{"ls-remote", "--symref", "--", l.gitURL(), "HEAD"}
	} else if strings.HasPrefix(ref, "refs/") {
		prefix, args = ref, []string{"ls-remote", "--", l.gitURL(), ref, ref + "^{}"}
	}
	if prefix != "" && l.web() {
		listing, err = c.listPrefix(ctx, l, prefix)
	}
	if listing == "" && err == nil {
		listing, err = c.gitRemote(ctx, l, "", listTimeout, args...)
	}
	if protocol.CauseOf(err, "") == protocol.CauseBadSource {
		return "", "", fmt.Errorf("%w: %w", errNoRepository, err)
	} else if err != nil {
		return "", "", err
	}
	refs, branch := parseRefs(listing)
	if len(refs) == 0 && !strings.HasPrefix(ref, "refs/") {
		return "", "", badSource("%w: %s lists no default branch; check the URL, or name a ref", errNoRepository, l.raw)
	}
	switch ref {
	case "", "HEAD":
		if refs["HEAD"] == "" {
			return "", "", badSource("%s has no default branch: name a ref", l.raw)
		}
		return refs["HEAD"], branch, nil
	case latestReleaseRef:
		tag := latestRelease(refs, lastSegment(repoProject("", l.path)))
		if tag == "" {
			return "", "", badSource("%s has no stable release tag: name a branch, tag or commit as its ref", l.raw)
		}
		return refs["refs/tags/"+tag], tag, nil
	}
	if commit := cmp.Or(refs[ref], refs["refs/tags/"+ref], refs["refs/heads/"+ref]); commit != "" {
		return commit, ref, nil
	}
	if shortCommit.MatchString(ref) {
		return "", "", badSource("%s has no branch or tag %q: if that is a commit, give all its digits", l.raw, ref)
	}
	return "", "", badSource("%s has no branch or tag %q", l.raw, ref)
}

// parseRefs maps the refs that ls-remote listed to their commits, and names the default branch.
func parseRefs(listing string) (refs map[string]string, branch string) {
	refs = map[string]string{}
	for line := range strings.Lines(listing) {
		value, name, _ := strings.Cut(strings.TrimSpace(line), "\t")
		if target, ok := strings.CutPrefix(value, "ref: refs/heads/"); ok && name == "HEAD" {
			branch = target
		} else if commitPattern.MatchString(value) {
			// An annotated tag's commit follows the tag itself, and replaces it.
			refs[strings.TrimSuffix(name, "^{}")] = value
		}
	}
	return refs, branch
}

// latestRelease returns the tag with the highest stable version. Tags that look like the
// project's own releases rank above those of its components, and dotted versions above dates.
func latestRelease(refs map[string]string, project string) string {
	var best string
	var bestRank []int
	for _, ref := range sortedKeys(refs) {
		tag, isTag := strings.CutPrefix(ref, "refs/tags/")
		// The project's name may hold digits, as libxml2 does, or a word such as test.
		rest, named := strings.CutPrefix(strings.ToLower(tag), strings.ToLower(project))
		if !named || project == "" {
			rest = tag
		}
		m := stableTag.FindStringSubmatch(rest)
		if !isTag || m == nil || unstableTag.MatchString(rest) || digits.MatchString(strings.TrimRight(m[1], "vV")) && !strings.Contains(m[1], "/") {
			continue
		}
		own := slices.Contains([]string{"", "v", "r", "n", "rel", "release", "releases", "version", "ver"}, strings.ToLower(strings.Trim(m[1], "-_./")))
		numbers := digits.FindAllString(m[2], -1)
		rank := []int{oneIf(own), oneIf(len(numbers) > 1), oneIf(!dateVersion.MatchString(m[2]) || strings.Contains(m[2], "."))}
		for _, number := range numbers {
			n, _ := strconv.Atoi(number)
			rank = append(rank, n)
		}
		// The -1 keeps 1.2a below 1.2.1.
		rank = append(rank, -1)
		if level, err := strconv.Atoi(digits.FindString(m[3])); err == nil {
			rank = append(rank, level)
		} else if len(m[3]) == 1 {
			rank = append(rank, int(m[3][0]))
		}
		if slices.Compare(rank, bestRank) > 0 {
			best, bestRank = tag, rank
		}
	}
	return best
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
