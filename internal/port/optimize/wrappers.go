package optimize

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/portyard/portyard/internal/base/shellword"
	"github.com/portyard/portyard/protocol"
)

// ownFolder, in each tree, holds its compiler settings and log, and what a workload builds.
const ownFolder = ".portyard"

// wrapperScript runs after a recipe's own wrappers, so that a tune's flags come last. It takes them
// from the live tree, and logs each compile's own optimization level.
const wrapperScript = `input= source= level=-O0 lto=
for argument; do
  case $argument in
    -O*) level=$argument ;;
    -flto|-flto=*) lto=lto ;;
    -fno-lto) lto= ;;
    *.c|*.cc|*.cpp|*.cxx|*.c++|*.C) input=yes source=yes ;;
    -|[!-]*) input=yes ;;
  esac
done
. "$own/settings"
if [ -n "$clang" ]; then
  case ${0##*/} in *++*) real="$clang --driver-mode=g++" ;; *) real=$clang ;; esac
  flags="$flags -Qunused-arguments -Wno-error"
fi
[ -n "$input" ] || exec $real "$@"
[ -z "$source" ] || echo "$level $lto" >>"$own/cc.log"
exec $real "$@" $flags
`

func (s *stage) installWrappers() string {
	if s.Record.Language != languageC {
		return ""
	}
	return writeFile("wrapper", "own="+shellword.Quote(s.livePath()+"/"+ownFolder)+"\n"+wrapperScript) +
		`for real in /usr/bin/cc /usr/bin/c++ /usr/bin/c99 /usr/bin/gcc /usr/bin/g++ /usr/bin/gcc-[0-9]* /usr/bin/g++-[0-9]* \
    /usr/bin/riscv64-*-gcc /usr/bin/riscv64-*-g++ /usr/bin/clang /usr/bin/clang++; do
  [ -x "$real" ] || continue
  { printf '#!/bin/sh\nreal=%s\n' "$real"; cat wrapper; } >"bin/${real##*/}"
  chmod +x "bin/${real##*/}"
done
`
}

// writeSettings tells the wrappers of a tree's variant.
func (s *stage) writeSettings(t *buildTree) string {
	own, clang := s.parkedFolder(t.name).InBox+"/"+ownFolder, ""
	if t.variant.Compiler == "clang" {
		clang = "/usr/bin/" + s.Machine.Toolchains["clang"].Command
	}
	return fmt.Sprintf("mkdir -p %s\n", shellword.Quote(own)) +
		writeFile(own+"/settings", fmt.Sprintf("clang=%s flags=%s\n", shellword.Quote(clang), shellword.Quote(strings.Join(t.variant.Flags, " "))))
}

// compilerCalls sums up the compiles of a tree's build steps.
func (s *stage) compilerCalls(ctx context.Context, t *buildTree) (protocol.BuildFlags, error) {
	calls := protocol.BuildFlags{Levels: map[string]int{}}
	answer, err := s.inTree(ctx, t, `sort "$SRC/`+ownFolder+`/cc.log" | uniq -c | head -n 20`)
	for line := range strings.Lines(answer.String()) {
		words := strings.Fields(line)
		if len(words) < 2 {
			continue
		}
		if count, err := strconv.Atoi(words[0]); err == nil {
			calls.Compiles += count
			calls.Levels[words[1]] += count
			calls.LTO = calls.LTO || len(words) > 2
		}
	}
	return calls, err
}
