# Writes the base image's root to $1 as a tar. Runs on the host, in this folder.
set -eu
archive=$1

# dpkg's settings come after the extraction, which mmdebstrap would filter slowly.
set -- --arch=riscv64 --variant=apt --format=tar --skip=check/qemu --include="$PACKAGES" \
  --aptopt="$PWD/apt.conf" \
  --extract-hook='upload dpkg.cfg /etc/dpkg/dpkg.cfg.d/portyard' --customize-hook='rm -f "$1/etc/apt/apt.conf.d/70debconf"'
if [ -n "$ACCELERATE" ]; then
  # The host's tools arrive beside the riscv64 download and are switched in before the first
  # maintainer script, so that the bootstrap itself runs at host speed. At the end the host's
  # loader leaves /usr/lib64, which configure scripts take for a sign of another distribution.
  # /lib64 stays a link into /usr/lib, or systemd would refuse to be installed, and GTK with it.
  set -- "$@" \
    --setup-hook='mkdir -p "$1/usr/lib/portyard"' \
    --setup-hook='copy-in fetch-host switch host-base.sh /usr/lib/portyard' \
    --setup-hook='exec 9>"$1/fetching"; flock 9
      ROOT=$1 APT_CONFIG=$MMDEBSTRAP_APT_CONFIG sh "$1/usr/lib/portyard/host-base.sh" >"$1/fetching" 2>&1 </dev/null &' \
    --extract-hook='flock "$1/fetching" cat "$1/fetching" && rm "$1/fetching" "$1/usr/lib/portyard/host-base.sh" &&
      mv "$1/usr/lib/portyard/hook.cfg" "$1/etc/dpkg/dpkg.cfg.d/portyard-switch" &&
      ln -s usr/lib64 "$1/lib64" && perl "$1/usr/lib/portyard/switch" "$1"' \
    --customize-hook='cat "$1/usr/lib/portyard/machine.py" >>"$(echo "$1"/etc/python3.*/sitecustomize.py)"' \
    --customize-hook='cd "$1" && loader=usr/lib/portyard/lib64 && mkdir $loader &&
      ln -s /usr/lib/x86_64-linux-gnu/ld-linux-x86-64.so.2 $loader/ && rm -r lib64 usr/lib64 && ln -s $loader lib64'
fi
exec mmdebstrap "$@" "$SUITE" "$archive" ${MIRROR:+"$MIRROR"}
