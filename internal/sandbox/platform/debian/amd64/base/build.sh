# Writes the amd64 base image's root to $1 as a tar. Runs on the host, in this folder.
set -eu
exec mmdebstrap --arch=amd64 --variant=apt --format=tar --include="$PACKAGES" --aptopt="$PWD/apt.conf" \
  --extract-hook='upload dpkg.cfg /etc/dpkg/dpkg.cfg.d/portyard' \
  --customize-hook='rm -f "$1/etc/apt/apt.conf.d/70debconf" && mkdir "$1/usr/lib/portyard" &&
    chroot "$1" cc -O2 -shared -fPIC -xc - -o /usr/lib/portyard/emulate.so <emulate.c' \
  "$SUITE" "$1" ${MIRROR:+"$MIRROR"}
