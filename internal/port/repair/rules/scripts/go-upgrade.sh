# Bisects the later releases of $module for the first with which $package builds, and the program
# links if $link is true. It starts with the very next release, which is the usual answer.
current=$(go list -m -f '{{.Version}}' "$module")
later=$( (versions "$module"; echo "$current") | grep -v -e '-\(rc\|alpha\|beta\)' |
  sed 's/-/~/' | sort -uV | sed 's/~/-/' | awk -v current="$current" 'seen; $0 == current { seen = 1 }')
set -- ${later:-latest}
touch go.sum; cp go.mod "$log.mod"; cp go.sum "$log.sum"
low=1 high=$# next=1 found=
while [ $low -le $high ]; do
  version=$(echo "$@" | cut -d' ' -f$next)
  if go get "$module@$version" >"$log" 2>&1 && go build -o /dev/null "$package" >"$log" 2>&1 &&
    { ! $link || go build -o "$log.bin/" ./... >"$log" 2>&1; }; then
    found=$version high=$((next - 1))
  elif grep -q 'requires go' "$log"; then
    high=$((next - 1))
  else
    low=$((next + 1))
  fi
  cp "$log.mod" go.mod; cp "$log.sum" go.sum
  next=$(((low + high) / 2))
done
[ -n "$found" ] || { cat "$log"; exit 1; }
go get "$module@$found"
resolve
echo "upgraded to $(go list -m -f '{{.Version}}' "$module")"
