# Adds Rust. Debian's newest compiler is the one that it keeps for building web browsers.
set -eu
. ./toolchain.sh
begin
rustc=$(newest 'rustc(-web)?')
flavour=${rustc#rustc}
apt-get -qy install "$rustc" "cargo$flavour"

if [ -n "$ACCELERATE" ]; then
  "$home/fetch-host" get "rust:$rustc" "rust:cargo$flavour" "rust:libstd-rust$flavour-dev" binutils-x86-64-linux-gnu
  # Procedural macros are loaded into the compiler, so they need the host's standard library and linker.
  cp -a "$trees/libstd-rust$flavour-dev/usr/lib/rustlib/x86_64-unknown-linux-gnu" /usr/lib/rustlib/
  mkdir "$home/link"
  mv "$home/stash/usr/bin/x86_64-linux-gnu-ld.bfd" "$home/link/ld"
  rm -f "$home/tools/binutils-x86-64-linux-gnu" "$home"/stash/usr/bin/x86_64-linux-gnu-*
  for library in c.so.6 m.so.6 dl.so.2 rt.so.1 util.so.1 pthread.so.0 gcc_s.so.1; do
    ln -s "/usr/lib/x86_64-linux-gnu/lib$library" "$home/link/lib${library%.*}"
  done
  for tool in rustc rustdoc; do
    mv "$home/stash/usr/bin/$tool" "/usr/bin/$tool.host"
    sed "s|@TOOL@|$tool|" rust-wrapper >"$home/stash/usr/bin/$tool"
    chmod +x "$home/stash/usr/bin/$tool"
  done
fi
finish
