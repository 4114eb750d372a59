package behaviour

import (
	"context"
	"crypto/rand"
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"
	"time"

	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/internal/base/shellword"
	"github.com/portyard/portyard/internal/port/twin"
	"github.com/portyard/portyard/internal/port/verify"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/protocol"
)

// startScript defines `start NAME FOLDER FILE-LIMIT COMMAND...`, which leaves the command's stdout,
// stderr and exit status in $results. It uses builtins where it can, since every process may be emulated.
const startScript = `set +e
start() {
  name=$1 folder=$2 blocks=$3; shift 3
  (cd "$folder" && ulimit -c 0 && { [ -z "$blocks" ] || ulimit -f "$blocks"; } &&
    HOME=/tmp/start/$name LD_LIBRARY_PATH=$libraries exec timeout -s KILL "$limit" "$@") </dev/null >"$results/$name.out" 2>"$results/$name.err"
  echo $? >"$results/$name.code"
}
read -r host </proc/sys/kernel/hostname
`

const (
	startsAtOnce = 8
	// A program that writes more than programBlocks of 512 bytes is taken to print for ever.
	programBlocks = "2048"
	// Output is compared up to these sizes.
	programBytes  = 256 << 10
	workloadBytes = 16 << 20

	statusKilled      = 128 + 9
	statusFileTooLong = 128 + 25
)

func (m *machine) start(ctx context.Context, starts []twin.Start, limit time.Duration, emulate bool) (map[string]protocol.Ending, error) {
	var err error
	if m.bare == nil {
		if m.bare, err = m.build.Box.Bare(ctx, m.build.ISA); err != nil {
			return nil, err
		}
	}
	// The folder's random name also marks where each file begins in the output.
	results := "/tmp/" + rand.Text()
	script, commands := m.script(starts, limit, results, emulate)
	if len(commands) == 0 {
		return nil, nil
	}
	var output strings.Builder
	runner := m.build.Runner()
	runner.Box, runner.Recipe.Compiler = m.bare, protocol.CompilerFlags{}
	command := runner.Command(script, &output)
	command.Emulated = emulate
	if _, err := m.bare.Exec(ctx, command); err != nil {
		return nil, err
	}
	files := map[string]string{}
	for _, part := range strings.Split("\n"+output.String(), "\n==> "+results+"/")[1:] {
		name, content, _ := strings.Cut(part, " <==\n")
		files[name] = content
	}
	endings := map[string]protocol.Ending{}
	for name, command := range commands {
		code, err := strconv.Atoi(strings.TrimSpace(files[name+".code"]))
		if err != nil {
			continue // a program has ended the script, or removed its files
		}
		stdout, stderr := files[name+".out"], files[name+".err"]
		if host := strings.TrimSpace(files["zz-host"]); len(host) > 8 {
			stdout = strings.ReplaceAll(stdout, host, "HOST")
		}
		endings[command] = protocol.Ending{
			Code: code, Running: code == statusKilled || code == statusFileTooLong, Panicked: verify.Panicked(code, stderr),
			Stdout: stdout, Stderr: plain.CutBytes(stderr, 2000, ""),
		}
	}
	return endings, nil
}

// script returns the script that runs starts, and their command lines by the names of their results.
func (m *machine) script(starts []twin.Start, limit time.Duration, results string, emulate bool) (string, map[string]string) {
	var folders, calls strings.Builder
	commands, programs, most := map[string]string{}, m.build.Outputs.Programs(), programBytes
	for _, start := range starts {
		// The name depends on the command alone, so that a program sees the same home on both sides.
		name := fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(start.String())))
		call := []string{"start", name, ".", "", "sh", "-ec", start.Workload}
		if start.Workload != "" {
			most = workloadBytes
		} else if program, found := counterpart(programs, start.Program); found {
			if call = []string{"start", name, "/tmp/start/" + name, programBlocks}; emulate {
				call = append(call, sandbox.UnderEmulator...)
			}
			call = append(append(call, program.InBox), strings.Fields(start.Argument)...)
		} else {
			continue
		}
		commands[name] = start.String()
		folders.WriteString(" /tmp/start/" + name)
		calls.WriteString(shellword.Join(call...) + " 2>/dev/null &\n")
		if len(commands)%startsAtOnce == 0 {
			calls.WriteString("wait\n")
		}
	}
	return fmt.Sprintf("results=%s limit=%.0f libraries=%s\n%srm -rf /tmp/start\nmkdir -p $results%s\n%swait\n"+
		"echo \"$host\" >$results/zz-host\nhead -c %d $results/*\n",
		results, limit.Seconds(), shellword.Quote(m.build.Outputs.LibraryPath()), startScript, &folders, &calls, most), commands
}
