# Functions for the scripts that edit go.mod.
# resolve records what the packages and their tests import, and no more. If the latest release of a
# new dependency needs a newer Go, it takes the last that does not.
export GOFLAGS="-mod=mod -buildvcs=false"
log=$(mktemp)
versions() { go list -m -e -versions -f '{{range .Versions}}{{println .}}{{end}}' "$1" | sed '/^$/d'; }
resolve() {
  for round in 1 2 3 4 5 6 7 8 9 10 11 12; do
    if go list -deps ./... >/dev/null 2>"$log"; then
      go list -e -deps -test ./... >/dev/null 2>"$log" || cat "$log"
      return 0
    fi
    cat "$log"
    module=$(sed -n 's/.*[ 	]\([^ 	@]*\)@v[^ ]* requires go >= .*/\1/p' "$log" | head -n 1)
    [ -n "$module" ] || return 1
    fitting=
    for version in $(versions "$module" | tail -n 40 | tac); do
      if go get "$module@$version" 2>"$log"; then fitting=$version; break; fi
    done
    [ -n "$fitting" ] || { cat "$log"; return 1; }
  done
  return 1
}
