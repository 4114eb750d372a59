# C and C++ go through ccache. It takes the place of the links /usr/bin/gcc and g++, so that a build
# finds its compiler, and records it, at the usual path.

recall() {
  rm -f "$NOTES/compiler"
  [ -x "$CCACHE/ccache" ] || return
  # ccache cannot see a file that inline assembly includes.
  if grep -rqsI --exclude-dir=.git '\.include[[:space:]]*\\"' "$TREE"; then return; fi
  triplet=$(cd /usr/lib/gcc && echo ./*-linux-gnu)
  intercept gcc cc "${triplet#./}-gcc"
  intercept g++ c++ "${triplet#./}-g++"
  dpkg_versions='/^Package: / { name = $2 } /^Version: / && name ~ /^(gcc|g\+\+|cpp|binutils|libbinutils|libgmp|libmp[cf]|libisl)/ { print name, $2 }'
  awk "$dpkg_versions" /var/lib/dpkg/status >"$NOTES/compiler"
}

# intercept NAME ALIAS...
intercept() {
  [ -L "/usr/bin/$1" ] || return
  driver=$(readlink -f "/usr/bin/$1")
  mkdir -p "$NOTES/drivers"
  # A driver prints the name that it is called by.
  for name; do ln -sf "$driver" "$NOTES/drivers/$name"; done
  {
    echo '#!/bin/sh'
    echo "driver=$driver notes=$NOTES ccache=$CCACHE kept=$KEPT/ccache limit=$LIMIT"
    cat <<'WRAPPER'
[ ! -e "$notes/drivers/${0##*/}" ] || driver=$notes/drivers/${0##*/}
# A step may have become another user, or installed another compiler.
[ -O $notes/compiler ] && [ ! /var/lib/dpkg/status -nt $notes/compiler ] || exec "$driver" "$@"
compiles= unit=
for argument; do
  case $argument in
    -c) compiles=yes ;;
    # A configure test is not worth a look. Assembly can include files unseen.
    conftest.* | */CMakeScratch/* | */CMakeTmp/* | */meson-private/* | *.[sS] | *assembler* | @*) exec "$driver" "$@" ;;
    -*) ;;
    *.c | *.cc | *.cpp | *.cxx | *.C) unit=$argument ;;
  esac
done
[ -n "$compiles" ] && [ -n "$unit" ] || exec "$driver" "$@"
# Each file is preprocessed, since direct mode misses a header that has newly appeared. The preprocessor
# drops spaces and comments, which warnings and debugging data depend on, so the file itself counts too.
exec $ccache/loader --library-path $ccache $ccache/ccache cache_dir=$kept max_size=${limit}KiB stats_log=$notes/ccache.log \
  direct_mode=false inode_cache=false sloppiness= base_dir= hash_dir=true compiler_check=none compiler_type=gcc \
  extra_files_to_hash="$notes/compiler:$unit" "$driver" "$@"
WRAPPER
  } >"$NOTES/wrapper"
  chmod 755 "$NOTES/wrapper"
  # An old date keeps it from passing for one of the build's outputs.
  touch -r "$driver" "$NOTES/wrapper"
  for name; do
    if [ "/usr/bin/$name" -ef "$driver" ]; then cp -p --remove-destination "$NOTES/wrapper" "/usr/bin/$name"; fi
  done
}

keep() {
  rm -rf "$KEPT/ccache/tmp"
  awk '/^preprocessed_cache_hit/ { hits++ } /^cache_miss/ { misses++ }
    END { if (hits + misses) print "C and C++ files: " hits + 0 " reused, " misses + 0 " compiled" }' "$NOTES/ccache.log"
}
