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

	"github.com/portyard/portyard/protocol"
)

// packChanges archives what was installed since the container started, as far as programs need it to
// run. Where the host-speed layer took a file's place, its riscv64 twin goes instead.
const packChanges = `cd / && folders='usr/local opt'
if [ "$DATABASE" -nt ` + startMark + ` ]; then folders="usr etc opt lib bin sbin ${DATABASE#/}"; fi
find $folders \( -path usr/include -o -path usr/lib/portyard -o -path etc/hosts -o -path etc/hostname -o -path etc/resolv.conf -o -path etc/mtab \) -prune \
  -o ! -type d -cnewer ` + startMark + ` ! -name '*.a' -print 2>/dev/null >"$ARCHIVE.all"
[ -s "$ARCHIVE.all" ] || exit 0
sed -n 's/\.emulated$//p' "$ARCHIVE.all" >"$ARCHIVE.replaced"
grep -vxFf "$ARCHIVE.replaced" "$ARCHIVE.all" | tar -cf "$ARCHIVE" --hard-dereference --transform 's/\.emulated$//' -T - && echo packed`

// Bare implements Box. The second container starts from the image without the layer, while the first
// packs what it has gained.
func (c *container) Bare(ctx context.Context, isa string) (Box, error) {
	spec := c.spec
	spec.NoAccel = true
	img, err := c.pool.image(ctx, spec)
	if err != nil {
		return nil, err
	}
	bare := &container{pool: c.pool, engine: c.engine, spec: spec, image: img, name: containerName(), scratch: c.scratch, parent: c}
	c.children.Add(1)
	// Nothing waits for a bare box to go but its parent's Close.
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
	if err := bare.inherit(ctx, isa); err != nil {
		return nil, errors.Join(err, bare.Close())
	}
	return bare, nil
}

func (c *container) inherit(ctx context.Context, isa string) error {
	archive := "changes-" + rand.Text()
	env := map[string]string{"ARCHIVE": scratchMount + "/" + archive, "DATABASE": c.image.profile.Scripts.Database}
	defer os.Remove(filepath.Join(c.scratch, archive))
	var packed string
	var packErr error
	var packing sync.WaitGroup
	packing.Go(func() { packed, packErr = c.parent.script(ctx, packChanges, env) })
	err := c.start(ctx, []string{"--network=none"})
	packing.Wait()
	if err = errors.Join(err, packErr); err != nil {
		return err
	}
	if strings.HasSuffix(packed, "packed\n") {
		if _, err := c.script(ctx, `exec tar -xf "$ARCHIVE" -C /`, env); err != nil {
			return err
		}
	}
	if !c.pool.emulated() {
		return nil
	}
	return c.useISA(ctx, isa)
}

// script runs one of the sandbox's own scripts, which must succeed, and returns its output.
func (c *container) script(ctx context.Context, script string, env map[string]string) (string, error) {
	var output tail
	exit, err := c.exec(ctx, Command{Script: script, Dir: "/", Env: env, Output: &output})
	if err == nil && exit.Code != 0 {
		cause := protocol.CauseSandbox
		if exit.Limit != "" {
			cause = protocol.CauseResourceLimit
		}
		err = &protocol.Error{Cause: cause, Err: fmt.Errorf("a sandbox script exited with %d: %s", exit.Code, output.String())}
	}
	return output.String() + "\n", err
}
