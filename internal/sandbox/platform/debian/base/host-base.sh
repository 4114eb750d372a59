# Stashes the base image's host-speed tools in the root at $ROOT.
set -eu
home=$ROOT/usr/lib/portyard
trees=$home/download/trees
host=$ROOT/usr/lib/x86_64-linux-gnu
triplet=riscv64-linux-gnu

"$home/fetch-host" list
depends() { "$home/fetch-host" apt depends "$1" | sed -n "s/.*Depends: $2\$/\\1/p" | head -n 1; }
gcc=$(depends gcc 'gcc-\([0-9]*\)')
python=$(depends python3 '\(python3\.[0-9]*\)')

# The compiler and the linker share a plugin, so they switch together.
"$home/fetch-host" get "compiler:cpp-$gcc-$triplet" "compiler:gcc-$gcc-$triplet" "compiler:g++-$gcc-$triplet" \
  "compiler:binutils-$triplet" perl:perl-base perl:perl "python:$python-minimal" "python:$python" \
  apt bash bison bzip2 cmake coreutils dash debianutils diffutils dpkg file findutils flex gawk gettext \
  gettext-base git gperf grep gzip m4 make mawk ninja-build openssl patch pkgconf-bin sed sqv tar \
  util-linux xz-utils zstd
cp -a "$trees/libc6/usr/lib64" "$ROOT/usr/"
# gconv stays: msgfmt and git need it for any charset but UTF-8.
rm -rf "$host/security"

# Programs that report the machine stay riscv64.
sed -i -E '/\/(uname|arch|stdbuf|libstdbuf\.so)$/d' "$home/tools/coreutils"
sed -i -nE '1p; /\/(setsid|flock|getopt)$/p' "$home/tools/util-linux"
sed -i -nE '1p; /\/(dpkg-deb|dpkg-split|dpkg-realpath|update-alternatives)$/p' "$home/tools/dpkg"

# The cross compiler finds the native compiler's own headers and libraries.
mkdir -p "$ROOT/usr/libexec" "$ROOT/usr/$triplet/include"
ln -s gcc "$ROOT/usr/lib/gcc-cross"
ln -s gcc "$ROOT/usr/libexec/gcc-cross"
ln -s ../../include/c++ "$ROOT/usr/$triplet/include/c++"
mkdir -p "$ROOT/usr/include/c++/$gcc" "$ROOT/usr/lib/gcc/$triplet/$gcc" "$home/drivers"
ln -s "/usr/include/$triplet/c++/$gcc" "$ROOT/usr/include/c++/$gcc/$triplet"
# It never looks in /usr/local/include, but this folder has the same place in its order.
ln -s /usr/local/include "$ROOT/usr/lib/gcc/$triplet/$gcc/include-fixed"
sed -i /lto-dump/d "$home/tools/gcc-$gcc-$triplet"
rm -f "$home"/stash/usr/bin/*lto-dump*

# It also ignores LIBRARY_PATH, so the riscv64 driver takes those calls, and runs the same host-speed
# compiler and linker. A driver finds its folders from where it lies, and prints the name it is called by.
for driver in gcc g++; do
  path=/usr/bin/$triplet-$driver-$gcc
  mv "$home/stash$path" "$ROOT$path.host"
  for name in $driver $driver-$gcc $triplet-$driver $triplet-$driver-$gcc $(echo $driver | sed 's/gcc/cc/; s/g++/c++/'); do
    ln -s "$path.host" "$home/drivers/$name"
  done
  cat >"$home/stash$path" <<WRAPPER
#!/bin/sh
[ -z "\${LIBRARY_PATH:-}" ] || exec $path.emulated "\$@"
[ ! -e "/usr/lib/portyard/drivers/\${0##*/}" ] || exec "/usr/lib/portyard/drivers/\${0##*/}" "\$@"
exec $path.host "\$@"
WRAPPER
  chmod +x "$home/stash$path"
done

# pkgconf has the host's folders compiled in, and a personality replaces them.
mv "$home/stash/usr/bin/pkgconf" "$home/pkgconf"
cat >"$home/stash/usr/bin/pkgconf" <<WRAPPER
#!/bin/sh
case "\$*" in *pc_path* | *pc_system_*) exec /usr/bin/pkgconf.emulated "\$@" ;; esac
exec /usr/lib/portyard/pkgconf --personality=$triplet "\$@"
WRAPPER
chmod +x "$home/stash/usr/bin/pkgconf"

# Perl and Python describe themselves with their twins' configuration.
for config in "$host"/perl-base/Config*.pl "$host"/perl-base/Config.pm "$host"/perl/*.*.*/Config*.pl "$host"/perl/*.*.*/Config.pm; do
  ln -sf "/usr/lib/$triplet${config#"$host"}" "$config"
done
# Some modules without compiled code are installed among the compiled ones.
ln -sT "../$triplet/perl5" "$host/perl5"
mkdir -p "$ROOT/usr/lib/$python/lib-dynload"
cp -a "$trees"/lib"$python"-*/usr/lib/"$python"/lib-dynload/*.so "$ROOT/usr/lib/$python/lib-dynload/"
for system in '' _linux; do
  ln -s "_sysconfigdata__$triplet.py" "$ROOT/usr/lib/$python/_sysconfigdata_${system}_x86_64-linux-gnu.py"
done
cat >"$home/machine.py" <<'PYTHON'

# A host-speed interpreter reports the machine that it builds for.
import os as _os
if _os.uname().machine != "riscv64":
    _os.uname = lambda _real=_os.uname: _os.uname_result(_real()[:4] + ("riscv64",))
PYTHON

"$home/fetch-host" done
# This file comes last: the bootstrap takes it as the sign of success.
echo 'post-invoke=/usr/lib/portyard/switch' >"$home/hook.cfg"
