# Functions for the scripts that edit go.mod.
# resolve records what the packages and their tests import, and no more. If the latest release of a
# new dependency needs a newer Go, it takes the last that does not.
export GOFLAGS="-mod=mod -buildvcs=false"
log=$(mktemp)
versions() { go list -m -versions "$1" | tr ' ' '\n' | sed 1d; }
resolve() {
  for round in 1 2 3 4 5 6 7 8 9 10 11 12; do
    if go list -deps ./... >/dev/null 2>"$log"; then
      go list -e -deps -test ./... >/dev/null 2>"$log" || cat "$log"
      return 0
    fi
    cat "$log"
    module=$(sed -n 's/.*[ 	]\([^ 	@]*\)@v[^ ]* requires go >= .*/\1/p' "$log" | head -n 1)
    [ -n "$module" ] || return 1
    running=$(go env GOVERSION | cut -d. -f2)
    fitting=$(go list -m -e -f '{{.Version}} {{.GoVersion}}' $(versions "$module" | tail -n 40 | sed "s|^|$module@|") |
      awk -v running="$running" '{ split($2, go, "."); if (go[2] + 0 <= running + 0) last = $1 } END { print last }')
    [ -n "$fitting" ] || return 1
    go get "$module@$fitting"
  done
  return 1
}
