package images

import (
	"context"
	"io"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/sandbox/engine"
	"github.com/portyard/portyard/internal/sandbox/platform"
)

// buildRootScript unpacks a layer's files, runs its script, and then its arguments. All that they write
// lies in one folder, which is locked for as long as any of them lives. It is open to all because an
// unprivileged bootstrap works under another user id. It lies in memory where there is plenty, since
// the root is written three times before it is an image.
const buildRootScript = `set -e
if [ -z "${TMPDIR:-}" ] && grep ' /dev/shm tmpfs ' /proc/mounts | grep -qv noexec &&
  df -Pk /dev/shm | awk 'END { exit $4 < 4 * 2^20 }' && awk '/^MemAvailable/ { free = $2 } END { exit free < 10 * 2^20 }' /proc/meminfo; then
  TMPDIR=/dev/shm
fi
dir=$(mktemp -d "${TMPDIR:-/var/tmp}/portyard-build.XXXXXX")
exec 8<"$dir"; flock 8
trap 'remove_build "$dir" || true' EXIT
trap 'exit 143' TERM HUP INT PIPE
export TMPDIR="$dir/tmp"
chmod 755 "$dir"; mkdir -m 1777 "$TMPDIR"; cd "$dir"; tar -xf -
# Root's bootstrap mounts parts of the host. In a namespace of its own, they go when it is killed.
private=; ! unshare --mount true 2>/dev/null || private='unshare --mount'
$private sh ` + platform.BuildScript + ` "$dir/root.tar" >&2 </dev/null
echo "I: importing the image" >&2
"$@"`

// removeBuild deletes a build's folder, unless a part of the host is still mounted in it. The root
// of an unprivileged bootstrap belongs to ids that only its own kind of namespace can act for.
const removeBuild = `remove_build() {
  ! grep -qF "/${1##*/}/" /proc/mounts || return
  rm -rf "$1" 2>/dev/null || { mmdebstrap --unshare-helper rm -rf "$1"/tmp/mmdebstrap.* && rm -rf "$1"; }
}
`

// sweepBuildsScript prints a line for each abandoned folder that it removes. One without tmp may not be locked yet.
const sweepBuildsScript = `if [ -n "${TMPDIR:-}" ]; then set -- "$TMPDIR"; else set -- /dev/shm /var/tmp; fi
for place; do
  for dir in "$place"/portyard-build.??????; do
    [ ! -L "$dir" ] && [ -O "$dir" ] && [ -d "$dir/tmp" ] || continue
    (flock -n 8 && remove_build "$dir" && echo removed) 8<"$dir"
  done
done
exit 0`

func (l *Library) buildRoot(ctx context.Context, layer platform.Layer, img Image, log io.Writer) error {
	_, _ = l.SweepBuilds(ctx) // this build needs the room, and reports a host that is out of order
	args := slices.Concat([]string{"env"}, layer.Env, []string{"sh", "-c", removeBuild + buildRootScript, "build"},
		l.importArgs("root.tar", img.Name, img.Profile.Arch))
	return l.Engine.StreamDownload(ctx, "", engine.Process{Args: args, Stdin: packFiles(layer.Files), Stderr: log})
}

// SweepBuilds removes what this user's killed image builds left in memory and on disk, and counts them.
func (l *Library) SweepBuilds(ctx context.Context) (int, error) {
	output, err := engine.Capture(ctx, l.Engine.Host, nil, "sh", "-c", removeBuild+sweepBuildsScript)
	return strings.Count(output, "removed\n"), err
}
