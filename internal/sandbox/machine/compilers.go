package machine

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/protocol"
)

// triedFlags are the flags of performance mode that some compilers, or their runtimes, lack.
var triedFlags = []string{"-mstrict-align", "-flto=auto -ffat-lto-objects", "-fprofile-generate", "-falign-functions=64"}

// compilersScript prints "TOOL FACT VALUE" lines. It is given the flags to try, the whole -march,
// each extension with its own -march, and the names of the core.
const compilersScript = `echo 'int main(void) { return 0; }' >empty.c
try_compiler() {
	tool=$1 cc=$2
	compiles() { "$cc" -Werror "$@" -c empty.c >/dev/null 2>&1; }
	echo "$tool command $cc"
	echo "$tool version $("$cc" -dumpfullversion -dumpversion)"
	compiles -march=%[2]s && all=yes || all=
	for pair in %[3]s; do
		{ [ "$all" ] || compiles "-march=${pair#*=}"; } && echo "$tool extension ${pair%%=*}"
	done
	for tune in %[4]s; do compiles -mtune=$tune && echo "$tool tune $tune" && break; done
	for flags in %[1]s; do
		"$cc" $flags -o empty empty.c >/dev/null 2>&1 && echo "$tool accepts $flags" || echo "$tool refuses $flags"
	done
}
command -v gcc >/dev/null && try_compiler gcc gcc
for cc in clang-22 clang-21 clang-20 clang-19 clang; do
	command -v $cc >/dev/null && { try_compiler clang $cc; break; }
done
if command -v go >/dev/null; then
	echo "go command go"
	echo "go version $(GOTOOLCHAIN=local go env GOVERSION)"
fi
if command -v rustc >/dev/null; then
	echo "rust command rustc"
	echo "rust version $(rustc --version)"
	rustc --print target-features >features 2>/dev/null
	rustc --print target-cpus >cpus 2>/dev/null
	for pair in %[3]s; do grep -q "^ *${pair%%=*} " features && echo "rust extension ${pair%%=*}"; done
	for tune in %[4]s; do grep -qE "^ *$tune( |\$)" cpus && echo "rust tune $tune" && break; done
fi
exit 0`

func probeCompilers(ctx context.Context, shell Shell, profile protocol.Machine) (map[string]protocol.Compiler, error) {
	var pairs []string
	for _, name := range tunableOf(profile.Extensions) {
		pairs = append(pairs, name+"="+March([]string{name}))
	}
	output, err := shell(ctx, inScratch+fmt.Sprintf(compilersScript,
		"'"+strings.Join(triedFlags, "' '")+"'", March(profile.Extensions),
		strings.Join(pairs, " "), strings.Join(tunesOf(profile.CoreName), " ")))
	return parseCompilers(output), err
}

var versionNumber = regexp.MustCompile(`\d+(\.\d+)*`)

func parseCompilers(output string) map[string]protocol.Compiler {
	compilers := map[string]protocol.Compiler{}
	for line := range strings.Lines(output) {
		words := strings.SplitN(strings.TrimSpace(line), " ", 3)
		if len(words) < 3 || !slices.Contains([]string{"gcc", "clang", "go", "rust"}, words[0]) {
			continue
		}
		compiler, fact, value := compilers[words[0]], words[1], words[2]
		switch fact {
		case "command":
			compiler.Command = value
		case "version":
			compiler.Version = versionNumber.FindString(value)
		case "extension":
			compiler.Extensions = append(compiler.Extensions, value)
		case "tune":
			compiler.Tune = value
		case "accepts", "refuses":
			if compiler.Flags == nil {
				compiler.Flags = map[string]bool{}
			}
			compiler.Flags[value] = fact == "accepts"
		}
		compilers[words[0]] = compiler
	}
	return compilers
}
