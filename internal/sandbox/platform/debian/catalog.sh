set -- -o Dir::State::Lists="$CATALOG" -o Dir::Cache::srcpkgcache="$CATALOG/srcpkgcache.bin" -o Dir::Cache::pkgcache= \
  -o Acquire::GzipIndexes=false -o Acquire::Languages=none -o APT::Sandbox::User=root -o APT::Architectures=riscv64
mkdir -p "$CATALOG/partial"
apt-get -q update --error-on=any "$@" && apt-cache gencaches "$@"
