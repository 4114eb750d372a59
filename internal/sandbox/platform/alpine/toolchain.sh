# Shared by Alpine's layers.

# use_mirror URL points the image's repositories, which end in RELEASE/NAME, at a mirror.
use_mirror() {
  awk -F/ -v mirror="${1%/}" '/^http/ { print mirror "/" $(NF - 1) "/" $NF }' /etc/apk/repositories >repositories
  cat repositories >/etc/apk/repositories
}
