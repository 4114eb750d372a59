export DEBIAN_FRONTEND=noninteractive
packages=$*
# Install scripts make caches that no build needs, and take minutes over it when they are emulated.
# TeX makes a format when it is first asked for.
skipped=/var/lib/portyard-skipped
mkdir -p $skipped
for tool in fc-cache fmtutil update-icon-caches gtk-update-icon-cache; do echo '#!/bin/sh' >$skipped/$tool; done
# Only Python at host speed compiles whole packages. Any other compiles a module when it imports it.
cat >$skipped/py3compile <<'SCRIPT'
#!/bin/sh
for displaced in /usr/bin/python3.*.emulated; do [ ! -e "$displaced" ] || exec /usr/bin/py3compile "$@"; done
SCRIPT
chmod +x $skipped/*
# Images leave out documents, but a package that is compiled in must ship with its licence.
apt_install() {
  apt-get install -qy --no-install-recommends --no-upgrade -o APT::Cmd::Pattern-Only=true -o Dpkg::Use-Pty=false \
    -o DPkg::Path=$skipped:/usr/sbin:/usr/bin:/sbin:/bin -o 'Dpkg::Options::=--path-include=/usr/share/doc/*/copyright' "$@" $packages
}

if [ -n "${CATALOG:-}" ]; then
  mkdir -p "$DOWNLOADS/partial"
  ln -sf "$CACHED"/*.deb "$DOWNLOADS/"
  set -- -o Dir::Cache::pkgcache= -o Dir::Cache::Archives="$DOWNLOADS" -o APT::Sandbox::User=root -o APT::Architectures=riscv64
  # Narrowed lists serve unless a conflict or an error needs the whole picture.
  if [ -n "${NARROW:-}" ] && apt_install "$@" -o Dir::State::Lists="$NARROW" -o Dir::Cache::srcpkgcache= --no-remove --simulate >/dev/null 2>&1; then
    set -- "$@" -o Dir::State::Lists="$NARROW" -o Dir::Cache::srcpkgcache=
  else
    set -- "$@" -o Dir::State::Lists="$CATALOG" -o Dir::Cache::srcpkgcache="$CATALOG/srcpkgcache.bin"
  fi
  apt_install "$@" && exit
  status=$?
  # Fresh lists cure only a failed download: the archive may have moved on since the shared ones were made.
  if ! apt_install "$@" --simulate >/dev/null 2>&1 || apt_install "$@" --download-only >/dev/null 2>&1; then exit $status; fi
  rm -f /var/lib/apt/lists/updated
fi
if [ ! -e /var/lib/apt/lists/updated ]; then
  apt-get -q update --error-on=any || exit
  : >/var/lib/apt/lists/updated
fi
apt_install
