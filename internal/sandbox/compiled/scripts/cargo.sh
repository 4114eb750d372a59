# Cargo judges the project's own files by their times, which say nothing between two checkouts. So all
# that is kept is dated before any of them: Cargo then builds the project's crates again, and reuses
# only the dependencies that it knows by version.
macros=/var/tmp/portyard-rust

# inputs digests what a dependency can be built from without Cargo knowing.
inputs() {
  {
    echo "$RECIPE"
    cat Cargo.lock /var/lib/dpkg/status /var/lib/dpkg/info/*.md5sums
    find "$TREE" -name .cargo-checksum.json -printf '%h\0' | find -files0-from - -type f -exec sha256sum {} + | sort
  } | sha256sum | cut -c 1-32
}

recall() {
  # A build that resumes has changed its inputs midway.
  if [ -e "$NOTES/cargo" ]; then : >"$NOTES/cargo"; return; fi
  cd "$DIR" && [ -f Cargo.toml ] && [ ! -e target ] && [ -z "$(find "$TREE" ! -newermt @0 -print -quit)" ] || return
  key=$(inputs)
  echo "$key" >"$NOTES/cargo"
  [ -d "$KEPT/cargo/$key" ] || return
  cp -a "$KEPT/cargo/$key/target" target && find target -exec touch -h -d @0 {} + || { rm -rf target; return; }
  cp -aT "$KEPT/cargo/$key/macros" $macros
}

keep() {
  read -r key <"$NOTES/cargo" && cd "$DIR" && [ -d target ] || return
  kept=$KEPT/cargo/$key
  rm -rf "$KEPT/cargo"
  mkdir -p "$kept"
  # Programs lie beside these folders, and an old one must not be installed.
  find target -mindepth 2 -maxdepth 2 \( -name deps -o -name build -o -name .fingerprint \) -exec cp -a --parents -t "$kept" {} + &&
    { [ ! -d $macros ] || cp -aT $macros "$kept/macros"; } && cd "$kept/target" || { rm -rf "$kept"; return; }
  find ./*/deps -type f -perm -100 ! -name '*.so' -delete
  # A build script that names a file of the project may have read it.
  for output in ./*/build/*/output; do
    if grep -F "$TREE" "$output" | grep -qvF "$DIR/target/"; then
      unit=${output%/output}
      rm -rf "$unit" "${unit%/build/*}/.fingerprint/${unit##*/}"
    fi
  done
}
