package workbench

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/portyard/portyard/internal/base/archive"
	"github.com/portyard/portyard/internal/base/diskfull"
	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/internal/base/shellword"
	"github.com/portyard/portyard/internal/port/repair/rules"
	"github.com/portyard/portyard/internal/port/verify"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/protocol"
)

// gatherScript copies the programs and libraries that the build wrote outside its tree and stage,
// as `go install` does, to where they can be inspected. Caches and bulky data folders are skipped.
const gatherScript = `[ -e %[1]s ] || exit 0
mkdir -p %[2]s
find / %[3]s -xdev \( -path %[2]s -o -path %[4]s -o -path %[5]s -o -path '%[3]s/scratch-*' -o -path /tmp/portyard-wrappers \
    -o -path /proc -o -path /sys -o -path /var -o -path /etc -o -path /usr/share -o -path /usr/include -o -path '/usr/lib/*/*/*' \
    -o -path '/.*' -o -name .cache -o -name 'go-build*' -o -path '*/pkg/mod' -o -path '*/.cargo/registry' \) -prune \
  -o -type f -newer %[1]s \( -perm -100 -o -name '*.a' -o -name '*.so' -o -name '*.so.*' \) -exec sh -c 'cp -p --parents "$@" "$0"' %[2]s {} +
`

// gatherError blames the package only for a limit that it passed.
func gatherError(exit sandbox.Exit, output string) error {
	cause := protocol.CauseSandbox
	if exit.Limit != "" {
		cause = protocol.CauseResourceLimit
	} else if diskfull.Message.MatchString(output) {
		cause = protocol.CauseDiskFull
	}
	return protocol.Errorf(cause, "cannot gather what the build wrote outside its tree (exit code %d): %s", exit.Code, plain.TailBytes(output, 500))
}

func (b *Build) folders() []verify.Folder { return []verify.Folder{b.Tree(), b.stage(), b.system()} }

// verify fills in the trial of a build whose steps have all succeeded.
func (b *Build) verify(ctx context.Context) error {
	b.Journal.Enter("verify")
	script := fmt.Sprintf(gatherScript, buildMark, b.system().InBox, sandbox.Workspace, shellword.Quote(b.Tree().InBox), b.stage().InBox)
	var complaints strings.Builder
	if exit, err := b.Box.Exec(ctx, sandbox.Command{Script: script, Output: &complaints}); err != nil {
		return err
	} else if exit.Code != 0 || exit.Limit != "" {
		return gatherError(exit, complaints.String())
	}
	if err := b.inspect(ctx); err != nil {
		return err
	}
	if b.Spec.Arch == "" && len(b.Expect) == 0 {
		b.Outputs.CheckPurpose(verify.Project{Name: b.Name, Recipe: b.Recipe, Pristine: b.Pristine, Stage: b.stage().Local})
	}
	if b.Spec.Arch != "" {
		b.Outputs = b.Outputs.OfTwin()
	} else if b.Outputs.Cause == "" {
		if err := b.load(ctx); err != nil {
			return err
		}
		b.Outputs.RefuseFor(protocol.CauseUnsupportedArch, rules.MissingFence(b.Pristine, b.Tree().Local))
		b.Outputs.RefuseFor(protocol.CauseNewerCompiler,
			rules.UndeclaredResult(rules.Case{Name: b.Name, Recipe: b.Recipe, Source: b.Tree().Local, Output: b.trial.Printed}))
	}
	b.trial.Objects, b.trial.Verification = b.Outputs.Objects, &b.Outputs.Verification
	if b.Outputs.Cause != "" {
		b.trial.Output, b.trial.Failure = b.Journal.Last.Output(), b.Journal.Failure(b.Outputs.Cause, b.Outputs.Verification.Reason)
		if b.Outputs.Cause == protocol.CauseNewerCompiler || b.Outputs.Cause == protocol.CauseNoOutput {
			b.trial.Output = b.trial.Printed
		}
	} else {
		b.Journal.Printf("==> verified: %s", b.Outputs.Verification.Reason)
	}
	return nil
}

// checkFolder refuses a folder of the workspace that the build has replaced by a link, which would
// lead the node to read its own files.
func (b *Build) checkFolder(dir string) error {
	workspace, err := filepath.EvalSymlinks(b.workspace)
	if err != nil {
		return err
	}
	relative, err := filepath.Rel(b.workspace, dir)
	if err != nil {
		return err
	}
	resolved, err := filepath.EvalSymlinks(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil || resolved != filepath.Join(workspace, relative) {
		return protocol.Errorf(protocol.CauseBuild, "the build replaced %s/%s by a link: it must stay a folder", sandbox.Workspace, relative)
	}
	return nil
}

// Roots lists what goes into protocol.ObjectOutputs.
func (b *Build) Roots() ([]archive.Root, error) {
	if b.kept != nil {
		return b.kept, nil
	}
	if err := b.baseline.Restore(); err != nil {
		return nil, err
	}
	var roots []archive.Root
	for _, folder := range b.folders() {
		if err := b.checkFolder(folder.Local); err != nil {
			return nil, err
		}
		if entries, _ := os.ReadDir(folder.Local); len(entries) > 0 {
			roots = append(roots, archive.Root{Dir: folder.Local, Prefix: folder.Name, Skip: isGitData})
		}
	}
	return roots, nil
}

func isGitData(_ string, entry fs.DirEntry) bool { return entry.Name() == ".git" }
