# Of Go's build cache, only compiled packages are kept, which Go finds by the content of their sources.
# Its other entries can go stale: test results, linked programs, and an index that trusts file times.
# So can a package with C code, since Go does not know which headers that includes.
cache=/root/.cache/go-build

# Nor does it know what assembly includes from another folder.
assembly() {
  cd "$TREE" && if [ -n "$(find . -name '*.s' -print -quit)" ]; then
    find . -type f \( -name '*.s' -o -name '*.h' -o -name '*.inc' \) -exec sha256sum {} + | sort
  fi | sha256sum | cut -c 1-32
}

recall() {
  command -v go >/dev/null && [ ! -e "$NOTES/go" ] || return
  assembly >"$NOTES/go"
  mkdir -p $cache
  # Go would otherwise drop the entries that its first command leaves unused.
  date +%s >$cache/trim.txt
  cp -Rsn "$KEPT/go/$(cat "$NOTES/go")/." $cache/
}

keep() {
  read -r key <"$NOTES/go" && [ "$(assembly)" = "$key" ] && mkdir -p "$KEPT/go/$key" && cd $cache || return
  new() { find . -maxdepth 2 -type f -name "$1" -cnewer "$NOTES/go"; }
  new '*-d' | xargs -r awk '{ if ($0 == "!<arch>") print FILENAME; nextfile }' |
    xargs -r grep -LaF '_x001.o         0 ' >"$NOTES/packages"
  if [ -s "$NOTES/packages" ]; then
    # An action's file names its output.
    new '*-a' | xargs -r awk 'NR == FNR { kept[$0]; print; next } ("./" substr($3, 1, 2) "/" $3 "-d") in kept { print FILENAME }' "$NOTES/packages" |
      sort -u | xargs -r cp --parents -t "$KEPT/go/$key"
  fi
  # Go dates an entry when it uses it.
  find "$KEPT/go" -type f \( -mtime +7 -o ! -path "$KEPT/go/$key/*" \) -delete
  echo "Go packages: $(wc -l <"$NOTES/packages") newly kept"
}
