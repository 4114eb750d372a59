package sandbox

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/portyard/portyard/internal/sandbox/engine"
	"github.com/portyard/portyard/internal/sandbox/images"
	"github.com/portyard/portyard/protocol"
)

// packChanges archives what was installed since the container started, as far as programs need it to
// run. Where the host-speed layer took a file's place, the riscv64 file is archived instead. Images
// without that layer may have BusyBox's tools alone.
const packChanges = `cd / && folders='usr/local opt'
if [ "$DATABASE" -nt ` + startMark + ` ]; then folders="usr etc opt lib bin sbin ${DATABASE#/}"; fi
files() {
  find $folders \( -path usr/include -o -path usr/lib/portyard \
    -o -path etc/hosts -o -path etc/hostname -o -path etc/resolv.conf -o -path etc/mtab \) -prune \
    -o ! -type d ! -name '*.a' "$@" 2>/dev/null
}
if find ` + startMark + ` -cnewer / >/dev/null 2>&1; then
  # Packages change the folders of their files in /usr, and it has far fewer folders than files.
  case $folders in "usr "*)
    folders="usr/local ${folders#usr }"
    find usr \( -path usr/include -o -path usr/lib/portyard \) -prune -o -type d -cnewer ` + startMark + ` \
      -exec sh -c 'find "$@" -maxdepth 1 ! -type d ! -name "*.a" -cnewer "$0"' ` + startMark + ` {} + 2>/dev/null
  esac
  files -cnewer ` + startMark + ` -print
else
  files -exec stat -c '%Z %n' {} + | awk -v start="$(stat -c %Y ` + startMark + `)" '$1 >= start { sub(/[0-9]* /, ""); print }'
fi | LC_ALL=C sort -u >"$ARCHIVE.all"
[ -s "$ARCHIVE.all" ] || exit 0
sed -n 's/\.emulated$//p' "$ARCHIVE.all" >"$ARCHIVE.replaced"
if [ -s "$ARCHIVE.replaced" ]; then
  grep -vxFf "$ARCHIVE.replaced" "$ARCHIVE.all" | tar -cf "$ARCHIVE" --hard-dereference --transform 's/\.emulated$//' -T -
elif tar --version 2>&1 | grep -q GNU; then
  tar -cf "$ARCHIVE" -T "$ARCHIVE.all"
else
  set -f; IFS='
'
  tar -cf "$ARCHIVE" $(cat "$ARCHIVE.all")
fi && echo packed`

// Bare implements Box. The second container starts from the image without the layer, while the first
// packs what it has gained.
func (c *container) Bare(ctx context.Context, isa string) (Box, error) {
	archive := "changes-" + rand.Text()
	env := map[string]string{"ARCHIVE": scratchMount + "/" + archive, "DATABASE": c.image.Profile.Scripts.Database}
	defer os.Remove(filepath.Join(c.scratch, archive))
	var packed string
	var packErr error
	var packing sync.WaitGroup
	packing.Go(func() { packed, packErr = c.script(ctx, packChanges, env) })
	bare, err := c.takeSpare(ctx, isa)
	if bare == nil && err == nil {
		bare, err = c.startBare(ctx, isa)
	}
	packing.Wait()
	if err != nil {
		return nil, err
	}
	if err = packErr; err == nil && strings.HasSuffix(packed, "packed\n") {
		_, err = bare.script(ctx, `exec tar -xf "$ARCHIVE" -C /`, env)
	}
	if err != nil {
		return nil, errors.Join(err, bare.Close())
	}
	return bare, nil
}

// startBare starts a container that has none of c's changes yet.
func (c *container) startBare(ctx context.Context, isa string) (*container, error) {
	spec := c.spec
	spec.NoAccel = true
	img, err := c.pool.images.Get(ctx, spec.request())
	if err != nil {
		return nil, err
	}
	bare := &container{pool: c.pool, engine: c.engine, spec: spec, image: img, name: engine.NewName(), scratch: c.scratch, parent: c}
	c.children.Add(1)
	// A bare box is removed in the background, and only its parent's Close waits for that.
	bare.close = sync.OnceValue(func() error {
		if bare.shell != nil {
			bare.killAll()
		}
		go func() {
			defer c.children.Done()
			_ = bare.end() // a sweep finds what is left
		}()
		return nil
	})
	if err = bare.start(ctx); err == nil && c.emulated() {
		err = bare.useISA(ctx, isa)
	}
	if err != nil {
		return nil, errors.Join(err, bare.Close())
	}
	return bare, nil
}

// startSpare starts the bare box of Spec.BareISA while the build leaves a core idle.
func (c *container) startSpare() {
	ctx, cancel := context.WithCancel(context.Background())
	spare := make(chan *container, 1)
	c.spare, c.dropSpare = spare, cancel
	go func() {
		var bare *container
		// The job is not told of this wait or of a failure, since Bare tries again and reports.
		if _, err := c.pool.images.Get(ctx, c.plainRequest()); err == nil {
			bare, _ = c.startBare(ctx, c.spec.BareISA)
		}
		spare <- bare
	}()
}

// plainRequest asks quietly for the image of c's bare boxes.
func (c *container) plainRequest() images.Request {
	return images.Request{
		Platform: c.spec.Platform, Arch: c.spec.Arch, Image: c.spec.Image, Toolchains: c.spec.Toolchains, NoAccel: true, Progress: engine.Quiet,
	}
}

// takeSpare returns the bare box that was started ahead for isa, or nil.
func (c *container) takeSpare(ctx context.Context, isa string) (*container, error) {
	if c.spare == nil || isa != c.spec.BareISA {
		return nil, nil
	}
	select {
	case bare := <-c.spare:
		c.spare = nil
		c.dropSpare()
		return bare, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (c *container) closeSpare() {
	if c.spare == nil {
		return
	}
	c.dropSpare()
	if bare := <-c.spare; bare != nil {
		_ = bare.Close() // it never fails
	}
}

// script runs one of the sandbox's own scripts, which must succeed, and returns its output.
func (c *container) script(ctx context.Context, script string, env map[string]string) (string, error) {
	var output engine.Tail
	exit, err := c.exec(ctx, Command{Script: script, Dir: "/", Env: env, Output: &output, own: true})
	if err == nil && exit.Code != 0 {
		cause := protocol.CauseSandbox
		if exit.Limit != "" {
			cause = protocol.CauseResourceLimit
		}
		err = &protocol.Error{Cause: cause, Err: fmt.Errorf("a sandbox script exited with %d: %s", exit.Code, output.String())}
	}
	return output.String() + "\n", err
}
