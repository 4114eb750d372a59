# Makes the amd64 image $IMAGE: Debian's packages $PACKAGES, with package lists and Go's library compiled.
set -eu
dir=$(mktemp -d "${TMPDIR:-/var/tmp}/portyard-bench.XXXXXX")
trap 'rm -rf "$dir"' EXIT
chmod 755 "$dir"
mmdebstrap --arch=amd64 --variant=apt --include="$PACKAGES" --dpkgopt=force-unsafe-io --skip=cleanup/apt/lists \
  --setup-hook='awk "{ \$(NF - 1) = \$(NF - 1) \"-backports\"; print; exit }" "$1/etc/apt/sources.list" >"$1/etc/apt/sources.list.d/backports.list"' \
  --customize-hook='chroot "$1" sh -ec "ln -s /usr/lib/go-*/bin/go /usr/local/bin/; HOME=/root GOROOT=\$(echo /usr/lib/go-1*) go build std
    find /root/.cache/go-build -type f -name \"*-[ad]\" -exec touch -d 2100-01-01 {} +"' \
  trixie "$dir/root.tar" ${PORTYARD_DEBIAN_MIRROR:+"$PORTYARD_DEBIAN_MIRROR"}
podman import --quiet "$dir/root.tar" "$IMAGE"
