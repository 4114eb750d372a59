# Bisects the later releases of $module for the first with which $package builds, and the program
# links if $link is true. It starts with the very next release, which is the usual answer, or with
# $learned, the answer for another project: a release, whose predecessor is then tried, or none.
current=$(go list -m -f '{{.Version}}' "$module")
later=$( (versions "$module"; echo "$current") | grep -v -e '-\(rc\|alpha\|beta\)' |
  sed 's/-/~/' | sort -uV | sed 's/~/-/' | awk -v current="$current" 'seen; $0 == current { seen = 1 }')
set -- ${later:-latest}
touch "$home/go.sum"; cp "$home/go.mod" "$log.mod"; cp "$home/go.sum" "$log.sum"
low=1 high=$# found=
next=$(echo "$later" | awk -v learned="$learned" '$0 == learned { at = NR } END { print learned == "none" ? NR : at ? at : 1 }')
while [ $low -le $high ]; do
  version=$(echo "$@" | cut -d' ' -f$next)
  echo "trying $version"
  if get "$module@$version" >"$log" 2>&1 && go build -o /dev/null "$package" >"$log" 2>&1 &&
    { ! $link || go build -o "$log.bin/" $all >"$log" 2>&1; }; then
    found=$version high=$((next - 1))
  elif grep -q 'requires go' "$log"; then
    high=$((next - 1))
  else
    low=$((next + 1))
  fi
  cp "$log.mod" "$home/go.mod"; cp "$log.sum" "$home/go.sum"
  next=$(((low + high) / 2))
  if [ "$found" = "$version" ] && [ "$version" = "$learned" ]; then next=$high; fi
done
[ -n "$found" ] || { cat "$log"; exit 1; }
get "$module@$found"
resolve
echo "upgraded to $(go list -m -f '{{.Version}}' "$module")"
