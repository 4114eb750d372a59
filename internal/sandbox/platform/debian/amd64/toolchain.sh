
# On amd64, newest prints the package that the riscv64 image has, which the file riscv64 lists with its
# version. It has apt prefer that version for every package that shares it.
newest() {
  package=$(cut -d ' ' -f 1 riscv64 | grep -xE "$1" | sort -rV | head -n 1)
  sed -E 's/\+b[0-9]+$//' riscv64 >sources
  version=$(awk -v package="$package" '$1 == package { print $2 }' sources)
  awk -v version="$version" '$2 == version { print "Package: " $1 "\nPin: version " version "*\nPin-Priority: 990\n" }' \
    sources >/etc/apt/preferences.d/portyard
  echo "${package:?the riscv64 image has no package that matches $1}"
}
trap 'rm -f /etc/apt/preferences.d/portyard' EXIT
