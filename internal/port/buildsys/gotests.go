package buildsys

// goCompileTests has `go test` link each package's tests, and keep the program in place of running it.
const goCompileTests = `cat >/tmp/keep-test <<'SCRIPT'
set -e
kept=$(mktemp -d "$COMPILED_TESTS/package-XXXXXX")
cp "$1" "$kept/"
pwd >"$kept/dir"
go list -buildvcs=false -find . >"$kept/name"
SCRIPT
go build -buildvcs=false -ldflags=-s -o "$COMPILED_TESTS/test2json" cmd/test2json
go test -buildvcs=false -vet=off -count=1 -exec 'sh /tmp/keep-test' `

// goRunCompiled starts those programs as `go test -json` would.
const goRunCompiled = `find "$COMPILED_TESTS" -mindepth 1 -maxdepth 1 -type d -print0 | xargs -0 -r -n 1 -P "$JOBS" sh -c '
  cd "$(cat "$0/dir")" &&
    "$COMPILED_TESTS/test2json" -t -p "$(cat "$0/name")" "$0"/*.test -test.paniconexit0 -test.timeout=10m -test.v=test2json </dev/null || exit 1'`

func goTests(f Folder) *TestSuite {
	patterns, _ := goScope(f)
	empty := func(string) bool { return true } // every Go test is listed by name
	return &TestSuite{
		Framework: "go", Command: "go test -buildvcs=false -vet=off -json " + patterns, Empty: empty,
		Compile: goCompileTests + patterns, RunCompiled: goRunCompiled,
	}
}
