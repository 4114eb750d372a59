# Adds $PACKAGES to an Alpine image.
set -eu
. ./toolchain.sh
[ -z "${MIRROR:-}" ] || use_mirror "$MIRROR"
apk add --no-cache --no-progress $PACKAGES
