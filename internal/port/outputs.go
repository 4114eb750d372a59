package port

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"

	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/internal/shellword"
	"github.com/portyard/portyard/internal/verify"
	"github.com/portyard/portyard/protocol"
)

// gatherScript copies the programs and libraries that the build wrote outside its tree and stage,
// as `go install` does, to where they can be inspected. Caches and bulky data folders are skipped.
const gatherScript = `[ -e %[1]s ] || exit 0
mkdir -p %[2]s
find / %[3]s -xdev \( -path %[2]s -o -path %[4]s -o -path %[5]s -o -path '%[3]s/scratch-*' -o -path /tmp/portyard-wrappers \
    -o -path /proc -o -path /sys -o -path /var -o -path /etc -o -path /usr/share -o -path /usr/include -o -path '/usr/lib/*/*/*' \
    -o -path '/.*' -o -name .cache -o -name 'go-build*' -o -path '*/pkg/mod' -o -path '*/.cargo/registry' \) -prune \
  -o -type f -newer %[1]s \( -perm -100 -o -name '*.a' -o -name '*.so' -o -name '*.so.*' \) -exec cp -p --parents {} %[2]s \;
`

func (a *attempt) folders() []verify.Folder { return []verify.Folder{a.tree(), a.stage(), a.system()} }

// verify fills in the trial of a build whose steps have all succeeded.
func (a *attempt) verify(ctx context.Context) (err error) {
	w := a.bench
	w.journal.enter("verify")
	script := fmt.Sprintf(gatherScript, buildMark, a.system().InBox, sandbox.Workspace, shellword.Quote(a.tree().InBox), a.stage().InBox)
	if _, err := a.box.Exec(ctx, sandbox.Command{Script: script, Output: io.Discard}); err != nil {
		return err
	}
	if err := a.box.Pull(ctx); err != nil {
		return err
	}
	for _, folder := range a.folders() {
		if err := a.checkFolder(folder.Local); err != nil {
			return err
		}
	}
	if a.outputs, err = verify.Inspect(ctx, a.baseline, w.job.Package.Expect, a.folders()...); err != nil {
		return err
	}
	if a.outputs.Cause == "" {
		isa := w.isa()
		if err := a.outputs.Load(ctx, func() (sandbox.Box, error) { return a.box.Bare(ctx, isa) }, isa, w.journal); err != nil {
			return err
		}
	}
	a.trial.Objects = a.outputs.Objects
	if a.outputs.Cause != "" {
		a.trial.Output, a.trial.Failure = w.last.output.String(), w.failure(a.outputs.Cause, a.outputs.Verification.Reason)
		w.refusals[a.trial.Failure.Signature] = &a.outputs.Verification
	} else {
		w.journal.printf("==> verified: %s", a.outputs.Verification.Reason)
	}
	return nil
}

// checkFolder refuses a folder of the workspace that the build has replaced by a link, which would
// lead the node to read its own files.
func (a *attempt) checkFolder(dir string) error {
	workspace, err := filepath.EvalSymlinks(a.workspace)
	if err != nil {
		return err
	}
	relative, err := filepath.Rel(a.workspace, dir)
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
