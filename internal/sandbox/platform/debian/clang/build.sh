# Adds Clang, with its linker, its archiver and what profile-guided builds need.
set -eu
. ./toolchain.sh
begin
clang=$(newest 'clang-[0-9]+')
release=${clang#clang-}
llvm=/usr/lib/llvm-$release
apt-get -qy install "$clang" "lld-$release" "llvm-$release" "libclang-rt-$release-dev"
for tool in clang clang++ lld ld.lld llvm-ar llvm-nm llvm-ranlib llvm-objcopy llvm-strip llvm-profdata; do
  ln -s "$llvm/bin/$tool" /usr/local/bin/
done

if [ -n "$ACCELERATE" ]; then
  "$home/fetch-host" get "clang:$clang" "clang:lld-$release"
  # The host's libraries must not be links into the folder that holds their riscv64 twins.
  for library in "$trees"/lib*"$llvm"/lib/*.so.*; do
    [ -L "$library" ] || cp --remove-destination "$library" /usr/lib/x86_64-linux-gnu/
  done
  # Clang reads the settings named after its default target, which only the host's has.
  echo --target=riscv64-unknown-linux-gnu >"$llvm/bin/x86_64-pc-linux-gnu.cfg"
fi
finish
