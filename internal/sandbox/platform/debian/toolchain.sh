# Shared by the toolchain layers.
export DEBIAN_FRONTEND=noninteractive
home=/usr/lib/portyard
trees=$home/download/trees

# begin fetches the package lists, with the backports, which stay out of the finished image.
begin() {
  awk '$1 == "deb" { $(NF - 1) = $(NF - 1) "-backports"; print; exit }' /etc/apt/sources.list >/etc/apt/sources.list.d/backports.list
  if ! apt-get -qq update --error-on=any; then
    echo "The mirror has no backports; going on without them."
    rm /etc/apt/sources.list.d/backports.list
    apt-get -qq update --error-on=any
  fi
  [ -z "$ACCELERATE" ] || "$home/fetch-host" list
}

candidate() { sed -nE 's/^ *Candidate: //p' | sed -E 's/\+b[0-9]+$//'; }

# newest PATTERN prints the newest package of that name that can be installed and, for the host-speed
# layer, has the same version on amd64.
newest() {
  for package in $(apt-cache pkgnames "${1%%[[(\\]*}" | grep -xE "$1" | sort -rV); do
    version=$(apt-cache policy "$package" | candidate)
    if [ -n "$ACCELERATE" ] && [ "$version" != "$("$home/fetch-host" apt policy "$package" | candidate)" ]; then continue; fi
    if apt-get -qq --simulate install "$package" >/dev/null 2>&1; then
      echo "$package"
      return
    fi
  done
  echo "No package that matches $1 can be installed." >&2
  return 1
}

finish() {
  if [ -n "$ACCELERATE" ]; then
    "$home/switch"
    "$home/fetch-host" done
  fi
  rm -rf /etc/apt/sources.list.d/backports.list /var/lib/apt/lists/* /var/cache/apt/*.bin /var/cache/apt/archives/*.deb
}
