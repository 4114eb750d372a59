package rules

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/tree"
)

// commitSource is a format of the tag. The commit's dates are fixed, so that its hash is too.
const commitSource = `cd "$SRC"
if [ ! -e .git ]; then
  export GIT_AUTHOR_DATE="@$SOURCE_DATE_EPOCH +0000" GIT_COMMITTER_DATE="@$SOURCE_DATE_EPOCH +0000"
  git init -q
  git config user.name source
  git config user.email source@localhost
  git add -A
  git commit -qm source
  git tag -am source %s
fi`

// lacksVersion is all that shows where a build hides git's messages, or first looks for its folder.
var (
	lacksVersion = anyOf(`AC_INIT should be called with package and version`, `VERSION keyword not followed by a value`, `VERSION "" format invalid`,
		`(?i:error: .*version.* git\b)`, `(?i:error: [\w./-]*(?:version|commit|revision)\w*\.h(?:pp)?: No such file)`)
	asksGit = regexp.MustCompile(`(?i)git\S* +(?:\S+ +)?(?:describe|log|rev-parse)\b`)
)

// gitHistory is for an archive whose build insists on asking git for its version. The tag is no
// real version, since the recipe will serve later releases too.
func gitHistory(b *failedBuild) []*draft {
	isAsking := func(name string) bool { return !tree.IsC(name) && asksGit.MatchString(b.tree.Read(name)) }
	if !strings.Contains(b.Output, "fatal: not a git repository") && (!lacksVersion.MatchString(b.Output) || !slices.ContainsFunc(b.tree.Files(), isAsking)) {
		return nil
	}
	var drafts []*draft
	for _, tag := range []string{"0.0.0", "v0.0.0"} {
		drafts = append(drafts, b.draft("Give the source a git history, tagged %s", tag).prepareFirst(fmt.Sprintf(commitSource, tag)).guess().
			concede("its version reads %s, since the build asks git and the source has no history: port it from its repository", tag))
	}
	return drafts
}
