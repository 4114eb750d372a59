# Functions for the scripts that edit go.mod. $home is the module that they edit, and $all the packages.
log=$(mktemp)
case $(go env GOWORK) in
'' | off)
  export GOFLAGS="${GOFLAGS:-} -mod=mod -buildvcs=false"
  modules=. home=. all=./...
  get() { go get "$1"; }
  ;;
*)
  # A workspace refuses -mod=mod, and go get would look for its other modules on the network.
  export GOFLAGS="${GOFLAGS:-} -mod=readonly -buildvcs=false"
  modules=$(go list -m -f '{{.Dir}}') all=$(go list -m -f '{{.Dir}}/...')
  home=$(grep -lF "${module:-module}" $(go list -m -f '{{.GoMod}}') | sed 's,/go.mod$,,;q')
  : "${home:=$(echo "$modules" | head -n 1)}"
  get() { exact=$(go list -m -f '{{.Path}}@{{.Version}}' "$1") && go mod edit -require "$exact" "$home/go.mod"; }
  ;;
esac
tidy() { for folder in $modules; do go -C "$folder" mod tidy -e; done; }
versions() { go list -m -e -versions -f '{{range .Versions}}{{println .}}{{end}}' "$1" | sed '/^$/d'; }
# resolve records what the packages and their tests import, and no more. If the latest release of a
# new dependency needs a newer Go, it takes the last that does not.
resolve() {
  for round in 1 2 3 4 5 6 7 8 9 10 11 12; do
    if go list -deps $all >/dev/null 2>"$log"; then
      go list -e -deps -test $all >/dev/null 2>"$log" || cat "$log"
      return 0
    fi
    cat "$log"
    demanding=$(sed -n 's/.*[ 	]\([^ 	@]*\)@v[^ ]* requires go >= .*/\1/p' "$log" | head -n 1)
    [ -n "$demanding" ] || return 1
    fitting=
    for version in $(versions "$demanding" | tail -n 40 | tac); do
      if get "$demanding@$version" 2>"$log"; then fitting=$version; break; fi
    done
    [ -n "$fitting" ] || { cat "$log"; return 1; }
  done
  return 1
}
