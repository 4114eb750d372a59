package rules

import (
	"fmt"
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

// emptyVersion is all that shows of git's failure where a script hides its messages.
var emptyVersion = anyOf(`AC_INIT should be called with package and version`, `VERSION keyword not followed by a value`, `VERSION "" format invalid`)

// gitHistory is for an archive whose build insists on asking git for its version. The tag is no
// real version, since the recipe will serve later releases too.
func gitHistory(b *failedBuild) []*draft {
	if !strings.Contains(b.Output, "fatal: not a git repository") &&
		(!emptyVersion.MatchString(b.Output) || len(b.grep(func(name string) bool { return !tree.IsC(name) }, "describe")) == 0) {
		return nil
	}
	var drafts []*draft
	for _, tag := range []string{"0.0.0", "v0.0.0"} {
		drafts = append(drafts, b.draft("Give the source a git history, tagged %s", tag).prepareFirst(fmt.Sprintf(commitSource, tag)).guess().
			concede("its version reads %s, since the build asks git and the source has no history: port it from its repository", tag))
	}
	return drafts
}
