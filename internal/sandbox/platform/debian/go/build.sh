# Adds Go, with its standard library compiled.
set -eu
. ./toolchain.sh
begin
package=$(newest 'golang-1\.[0-9]+-go')
release=${package#golang-}
goroot=/usr/lib/go-${release%-go}
apt-get -qy install "$package"
ln -s "$goroot/bin/go" "$goroot/bin/gofmt" /usr/local/bin/

if [ -n "$ACCELERATE" ]; then
  "$home/fetch-host" get "$package"
  # Both go commands use the host's compiler and linker; go-wrapper chooses between the commands.
  mkdir "$goroot/pkg/host"
  mv "$home/stash$goroot/bin/go" "$goroot/pkg/host/go"
  sed "s|@GOROOT@|$goroot|" go-wrapper >"$home/stash$goroot/bin/go"
  chmod +x "$home/stash$goroot/bin/go"
  ln -s linux_riscv64 "$goroot/pkg/tool/linux_amd64"
fi
finish

if [ -n "$ACCELERATE" ]; then
  echo "Compiling Go's standard library."
  # Default plans build with -trimpath, and a recipe that was written by hand may not.
  go build -trimpath std
  go build std
  # Go touches a cache entry that it finds old, and that would copy the file into each container.
  find /root/.cache/go-build -type f -name '*-[ad]' -exec touch -d 2100-01-01 {} +
fi
