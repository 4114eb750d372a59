package verify

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/portyard/portyard/internal/base/shellword"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/protocol"
)

// loadScript prints a line "RESULT index status message" for each call of start and resolve.
// A start is short: a second of CPU time, or three of waiting. It uses builtins where it can, since
// every process here is emulated.
const loadScript = `cd /tmp || { mkdir /tmp && cd /tmp; } || exit 1
for loader in /lib/ld-linux-riscv64-lp64d.so.1 /lib/ld-musl-riscv64.so.1; do [ -e "$loader" ] && break; done
report() {
  message= lines=0
  while [ $((lines += 1)) -le 50 ] && IFS= read -r line; do
    case $line in
      *"error while loading shared libraries"*|*"rror loading shared library"*|*"not found (required by"*|"SIGILL: illegal instruction"*|\
      "goroutine "*"]:"|"thread '"*"panicked at"*)
        message=$line; break ;;
    esac
  done < "$1.err"
  printf 'RESULT %s %s %.500s\n' "$1" "$2" "$message"
}
start() {
  [ -z "$3" ] || [ -e "$3" ] || { echo "RESULT $1 127 its loader $3 does not exist"; return; }
  [ -x "$2" ] || { cp "$2" "$1.run" && chmod +x "$1.run" && set -- "$1" "./$1.run" "$3" "$4"; }
  (ulimit -t 1; ulimit -c 0; ulimit -f 2048; LD_LIBRARY_PATH=$libraries exec timeout -s KILL 3 "$2" $4) </dev/null >/dev/null 2>"$1.err"
  report "$1" $?
}
resolve() {
  LD_LIBRARY_PATH=$libraries "$loader" --list "$2" </dev/null >/dev/null 2>"$1.err"
  report "$1" $?
}
`

const (
	startsAtOnce = 16
	statusSIGILL = 128 + 4
)

var loadResult = regexp.MustCompile(`(?m)^RESULT (\d+) (\d+) (.*)$`)

// Load checks, in a bare box, that each program starts and each library's own libraries resolve.
// It changes the verdict when one does not.
func (o *Outputs) Load(ctx context.Context, open func() (sandbox.Box, error), isa string, log io.Writer) error {
	if o.checkExtensions(isa); o.Cause != "" {
		return nil
	}
	if o.checkCounters(); o.Cause != "" {
		return nil
	}
	files := o.checks()
	if len(files) == 0 {
		return nil
	}
	box, err := open()
	if err != nil {
		return err
	}
	defer box.Close()
	var output bytes.Buffer
	if _, err := box.Exec(ctx, sandbox.Command{Script: o.script(files), Output: &output}); err != nil {
		return err
	}
	results := loadResult.FindAllStringSubmatch(output.String(), -1)
	if len(results) != len(files) {
		return protocol.Errorf(protocol.CauseSandbox, "the load check answered for %d of %d files: %.500s", len(results), len(files), output.String())
	}
	for _, result := range results {
		index, _ := strconv.Atoi(result[1])
		status, _ := strconv.Atoi(result[2])
		if index < len(files) {
			o.judgeLoad(files[index], status, result[3], isa, sandbox.Unemulated(box))
		}
	}
	fmt.Fprintf(log, "checked that %d programs and libraries load on %s\n", len(o.loadable()), isa)
	return nil
}

func (o *Outputs) judgeLoad(f check, status int, message, isa string, unemulated []string) {
	switch illegal := status == statusSIGILL || strings.HasPrefix(message, "SIGILL"); {
	case o.Cause != "":
	case illegal && len(unemulated) > 0:
		o.refuse(protocol.Unverified, protocol.CauseEmulator,
			"%s raises an illegal instruction, but this node's QEMU is too old to check %s, as it lacks %s: use a board, or QEMU %s or later",
			f.path(), isa, strings.Join(unemulated, ", "), sandbox.QEMUForRVA23)
	case illegal:
		o.refuse(protocol.Unverified, protocol.CauseIllegalInstr,
			"%s raises an illegal instruction on %s: build it for that baseline, or pass a higher one with --isa", f.path(), isa)
	case f.kind == typeProgram && (CrashSignal(status) != "" || Panicked(status, message)):
		ending := protocol.Ending{Code: status, Panicked: Panicked(status, message), Stderr: message}
		o.Crashes = append(o.Crashes, Crash{Path: f.path(), Argument: f.argument, Ending: ending})
	case status != 0 && message != "" && !panicReport.MatchString(message):
		o.refuse(protocol.Unverified, protocol.CauseMissingLibrary, "%s does not load: %s", f.path(), message)
	case f.kind == typeProgram && f.argument != "":
		o.Verification.Loaded++
	}
}

// loadable returns the programs and shared libraries, leaving out copies.
func (o *Outputs) loadable() []file {
	var files []file
	seen := map[digest]bool{}
	for _, f := range o.built {
		if f.kind != typeStatic && f.kind != typeWheel && !seen[f.code[0]] {
			seen[f.code[0]] = true
			files = append(files, f)
		}
	}
	return files
}

// check is one start of a program, or the resolving of a library.
type check struct {
	file
	argument string
}

// checks starts every program with --version, and the main ones with no arguments too.
func (o *Outputs) checks() []check {
	var checks []check
	for _, f := range o.loadable() {
		if checks = append(checks, check{f, "--version"}); f.kind == typeProgram && f.role() == "primary" {
			checks = append(checks, check{f, ""})
		}
	}
	return checks
}

func (o *Outputs) script(checks []check) string {
	var script strings.Builder
	script.WriteString(loadScript + "libraries=" + shellword.Quote(o.LibraryPath()) + "\n")
	for i, c := range checks {
		function := "resolve"
		if c.kind == typeProgram {
			function = "start"
		}
		fmt.Fprintf(&script, "%s %d %s 2>/dev/null &\n", function, i, shellword.Join(path.Join(c.folder.InBox, c.name), c.interpreter, c.argument))
		if (i+1)%startsAtOnce == 0 {
			script.WriteString("wait\n")
		}
	}
	return script.String() + "wait\n"
}

// checkExtensions catches what a short start cannot: code compiled for more than the baseline,
// which has no way to ask the CPU first.
func (o *Outputs) checkExtensions(isa string) {
	index := slices.IndexFunc(o.built, func(f file) bool { return len(beyond(isa, f.extensions)) > 0 })
	if index < 0 {
		return
	}
	f := o.built[index]
	extensions := strings.Join(beyond(isa, f.extensions), ", ")
	if slices.ContainsFunc(o.built, file.canDispatch) {
		o.Warnings = append(o.Warnings, fmt.Sprintf("%s has code for %s, beyond %s, and appears to check the CPU before using it", f.path(), extensions, isa))
		return
	}
	o.refuse(protocol.Unverified, protocol.CauseIllegalInstr,
		"%s was compiled for %s, which %s lacks: build it for that baseline, or pass a higher one with --isa", f.path(), extensions, isa)
}

// canDispatch reports whether the file could choose its instructions at run time.
func (f file) canDispatch() bool {
	content, err := f.open()
	if err != nil {
		return false
	}
	defer content.Close()
	const overlap = 32
	buffer := make([]byte, 1<<20)
	for kept := 0; ; {
		n, err := io.ReadFull(content, buffer[kept:])
		if slices.ContainsFunc(dispatchMarks, func(mark []byte) bool { return bytes.Contains(buffer[:kept+n], mark) }) {
			return true
		}
		if err != nil {
			return false
		}
		kept = copy(buffer, buffer[len(buffer)-overlap:])
	}
}
