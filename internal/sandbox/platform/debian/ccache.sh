# Copies ccache into $CATALOG with its libraries and their loader, so that it needs nothing of an image.
set -e
home=/usr/lib/portyard
if [ -x $home/fetch-host ]; then
  $home/fetch-host list
  $home/fetch-host get ccache
  program=$home/stash/usr/bin/ccache loader=/lib64/ld-linux-x86-64.so.2
else
  apt-get -q update --error-on=any
  DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends ccache
  program=/usr/bin/ccache loader=$(ldd /usr/bin/ccache | awk '$1 ~ /^\// { print $1 }')
fi
cp -L "$program" $("$loader" --list "$program" | awk '$2 == "=>" { print $3 }') "$CATALOG/"
cp -L "$loader" "$CATALOG/loader"
"$CATALOG/loader" --library-path "$CATALOG" "$CATALOG/ccache" --version
