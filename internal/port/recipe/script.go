package recipe

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/shellword"
	"github.com/portyard/portyard/protocol"
)

// quoteValue quotes a recipe's environment value or flag, in which only $SRC is a variable.
func quoteValue(text string) string {
	parts := strings.Split(text, "$SRC")
	if len(parts) == 1 {
		return shellword.Quote(text)
	}
	for i, part := range parts {
		if part != "" {
			parts[i] = shellword.Quote(part)
		}
	}
	return strings.Join(parts, `"$SRC"`)
}

func quoteValues(values []string) string {
	var words strings.Builder
	for _, value := range values {
		words.WriteString(" " + quoteValue(value))
	}
	return words.String()
}

// Environment returns the script that installs the recipe's compiler wrappers and exports its variables.
// It expects $SRC and $WRAPPERS.
func Environment(recipe protocol.Recipe) string {
	var script strings.Builder
	script.WriteString(installWrappers(recipe.Compiler))
	for _, name := range slices.Sorted(maps.Keys(recipe.Env)) {
		fmt.Fprintf(&script, "export %s=%s\n", name, quoteValue(recipe.Env[name]))
	}
	if !recipe.Compiler.IsZero() {
		script.WriteString("export PATH=\"$WRAPPERS:$PATH\"\n")
	}
	return script.String()
}

// installWrappers writes compilers into $WRAPPERS that edit their arguments and call the real ones.
func installWrappers(flags protocol.CompilerFlags) string {
	if flags.IsZero() {
		return ""
	}
	drop := ""
	if len(flags.Drop) > 0 {
		drop = "    " + strings.Join(flags.Drop, "|") + ") continue ;;\n"
	}
	return `mkdir -p "$WRAPPERS"
cat > "$WRAPPERS/wrapper" <<'WRAPPER'
#!/bin/sh
name=${0##*/} links=yes input=no
case $name in *++*) language=c++ ;; *) language=c ;; esac
for argument; do
  shift
  case $argument in
` + drop + `    -c|-S|-E|-M|-MM|-fsyntax-only) links=no ;;
    *.cc|*.cpp|*.cxx|*.c++|*.C|c++|-xc++) language=c++ input=yes ;;
    -|[!-]*) input=yes ;;
  esac
  set -- "$@" "$argument"
done
if [ $input = yes ]; then
  if [ $language = c ]; then set -- "$@"` + quoteValues(flags.C) + `; else set -- "$@"` + quoteValues(flags.CXX) + `; fi
  if [ $links = yes ]; then set -- "$@"` + quoteValues(flags.Link) + `; fi
fi
IFS=:
for folder in $PATH; do
  if [ -x "$folder/$name" ] && ! [ "$folder/$name" -ef "$0" ]; then exec "$folder/$name" "$@"; fi
done
echo "$name: not found" >&2
exit 127
WRAPPER
chmod +x "$WRAPPERS/wrapper"
for name in cc gcc c++ g++ c99 riscv64-linux-gnu-gcc riscv64-linux-gnu-g++ musl-gcc clang clang++; do
  if command -v "$name" >/dev/null; then ln -sf wrapper "$WRAPPERS/$name"; fi
done
`
}

// Block is a titled piece of shell script.
type Block struct {
	Title  string
	Script string
}

// Commands returns what a person types, from the patched source's root, to repeat the recipe.
func Commands(recipe protocol.Recipe) []Block {
	setup := `export SRC="$PWD" STAGE="$PWD/../stage" JOBS=` + jobsExpression(recipe) + "\n"
	if !recipe.Compiler.IsZero() {
		setup += `WRAPPERS="$PWD/../wrappers"` + "\n"
	}
	setup += Environment(recipe)
	if recipe.Dir != "" {
		setup += "cd " + shellword.Quote("./"+recipe.Dir) + "\n"
	}
	blocks := []Block{{Title: "setup", Script: strings.TrimSpace(setup)}}
	for _, step := range recipe.Steps {
		blocks = append(blocks, Block{Title: string(step.Phase), Script: step.Command})
	}
	return blocks
}

func jobsExpression(recipe protocol.Recipe) string {
	if recipe.MaxJobs > 0 {
		return fmt.Sprint(recipe.MaxJobs)
	}
	return `"$(nproc)"`
}
