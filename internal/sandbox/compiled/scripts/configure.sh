# What the steps before the build made of the tree is used again if they would meet the same: the
# recipe, the system packages, the names in the tree, and the content of each file that they read.
# A file's access time says whether they did. Every list here is of names that end in a NUL.
kept=$KEPT/configured notes=$NOTES/configure
cd "$TREE"

# Only these may change unread. A makefile could act on the mere age of others.
changeable='\.(c|cc|cpp|cxx|h|hh|hpp|s|S|go|rs|py|md|rst)$|/(README|NEWS|ChangeLog)$'
# The date is no file, and differs between revisions.
dated='SOURCE_DATE_EPOCH|\( *TIMESTAMP|\<date +["'\'']?[-+]|["'\'']date["'\'']'

outside_git() { find . -mindepth 1 -path '*/.git/*' -prune -o "$@"; }
states() { find . -mindepth 1 -type d -printf '0 0 %p\0' -o -printf '%i %C@,%T@ %p\0' | sort -z; }
names() { cut -z -d ' ' -f 3- "$@" | sort -z; }
digest() { sha256sum | cut -c 1-32; }

# inputs UNREAD digests the source as it was before the steps, but for the files in that list.
inputs() {
  awk -v RS='\0' 'FILENAME == ARGV[1] { unread[$0]; next } !(substr($0, 67) in unread)' "$1" "$notes/sums" | cat "$notes/setting" - | digest
}

# pack ARCHIVE TEST... stores the written files that pass find's tests, oldest first.
pack() {
  archive=$1
  shift
  find -files0-from "$notes/written" -maxdepth 0 "$@" -printf '%T@ - %p\0' | sort -zn | cut -z -d ' ' -f 3- |
    tar -cf "$archive" --format=posix --null --no-recursion -T -
}

refuse() {
  echo "$1"
  exit 1
}

# recall prints what the steps printed. It exits 1 if they must run, and 2 if it has left half a tree.
recall() {
  mkdir "$notes" && outside_git -type f -exec sha256sum --zero {} + >"$notes/unsorted" || exit 1
  sort -z "$notes/unsorted" >"$notes/sums"
  {
    echo "$RECIPE $TREE ${QEMU_CPU:-}"
    cat /var/lib/dpkg/status /var/lib/dpkg/info/*.md5sums
    outside_git -type f -empty -printf 'empty %m %p\0' -o -printf '%y %m %p %l\0' | sort -z
  } | digest >"$notes/setting"
  # The steps may have downloaded something, so nothing is kept for good.
  if [ -n "$(find "$kept/inputs" -mtime -7)" ] && [ "$(inputs "$kept/unread")" = "$(cat "$kept/inputs")" ]; then
    # What the steps wrote is dated now, in the order that they wrote it.
    xargs -0r rm -rf <"$kept/removed" && tar -xpf "$kept/backdated.tar" --no-same-owner &&
      tar -xpmf "$kept/written.tar" --no-same-owner && exec cat "$kept/printed"
    rm -rf "$kept"
    exit 2
  fi
  rm -rf "$kept"
  # Some file systems record no reads, and some none by a copy.
  probe=$TREE.probe
  echo probe >"$probe" && touch -a -d @0 "$probe" && cp "$probe" "$probe.copy" && [ "$(stat -c %X "$probe")" != 0 ] &&
    find . -type f -exec touch -a -d @0 {} + && states >"$notes/before" && : >"$notes/watched"
  rm -f "$probe" "$probe.copy"
  exit 1
}

# keep reads what the steps printed. It says why, if it keeps nothing.
keep() {
  set -e
  [ -e "$notes/watched" ] || refuse "this file system does not record which files are read"
  states >"$notes/after"
  comm -z -12 "$notes/before" "$notes/after" | names >"$notes/unchanged"
  find . -type f ! -newerat @1 -print0 | sort -z | comm -z -12 - "$notes/unchanged" >"$notes/untouched"
  find . -type f -print0 | sort -z | comm -z -23 - "$notes/untouched" >"$notes/used"
  if grep -qzF /.git/ "$notes/used"; then refuse "it reads git's data"; fi
  # config.guess and libtool read the year only to word their messages.
  found=$(xargs -0r grep -lIE "$dated" <"$notes/used" | grep -vE '/(config\.guess|libtool|ltmain\.sh)$' | head -n 1)
  [ -z "$found" ] || refuse "$found may use the date"
  # A temporary file dates the folders above it, and Python compiles what it imports.
  found=$(find / "${TREE%/*/*}" -xdev \( -path "$TREE" -o -path "$NOTES" -o -path '/tmp/portyard-wrappers' -o -path '/tmp/.portyard-*' -o -name __pycache__ \) -prune \
    -o \( -newer "$notes/sums" -o ! -type d -cnewer "$notes/sums" \) ! -path "${TREE%/*}" ! -path / ! -path /tmp ! -path /var ! -path /var/tmp -print -quit)
  [ -z "$found" ] || refuse "it writes $found, outside the source"

  new=$KEPT/configuring
  rm -rf "$new"
  mkdir "$new"
  grep -zE "$changeable" "$notes/untouched" >"$new/unread" || [ $? = 1 ]
  names "$notes/after" >"$notes/names"
  names "$notes/before" | comm -z -23 - "$notes/names" >"$new/removed"
  outside_git ! -type d -print0 | sort -z | comm -z -23 - "$notes/unchanged" >"$notes/written"
  outside_git -type d -print0 >>"$notes/written"
  pack "$new/backdated.tar" ! -newer "$notes/sums"
  pack "$new/written.tar" -newer "$notes/sums"
  cat >"$new/printed"
  inputs "$new/unread" >"$new/inputs"
  mv -T "$new" "$kept"
}
