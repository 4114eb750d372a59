package diagnose

import (
	"regexp"

	"github.com/portyard/portyard/internal/base/diskfull"
	"github.com/portyard/portyard/protocol"
)

// faults are failures of the environment. They outrank the first error, which only follows from them.
var faults = []symptom{
	{protocol.CauseDiskFull, diskfull.Message},
	{protocol.CauseOutOfMemory, anyOf(`Killed signal terminated program`, `virtual memory exhausted`, `: out of memory`, `[Cc]annot allocate memory`,
		`signal: killed`, `terminated with signal 9`, `signal: 9, SIGKILL`, `\] Killed$`)},
	{protocol.CauseEmulator, anyOf(`^qemu(?:-riscv64)?(?:-static)?: (?:[^u]|un[^c])`, `QEMU internal SIG`, `^qemu:.*(?:Assertion|code should not be reached)`)},
	{protocol.CauseNetwork, anyOf(`Temporary failure (?:resolving|in name resolution)`, `Could not resolve (?:host|proxy)`, `Couldn't resolve host`,
		`dial tcp.*(?:timeout|refused|unreachable|no such host|misbehaving)`, `TLS handshake timeout`, `proxyconnect tcp`,
		`read tcp .*(?:reset by peer|timeout)`, `Network is unreachable`, `Failed to connect to`, `^E: Failed to fetch`,
		`unable to resolve host address`, `temporary error \(try again later\)`,
		`: (?:429 Too Many Requests|50[234] (?:Bad Gateway|Service Unavailable|Gateway Time-?out))`, `spurious network error`)},
}

// environmentFault looks around the first error for a fault that is not in the source.
func environmentFault(lines []string, at int) (protocol.Cause, int) {
	const reach = 15
	for _, fault := range faults {
		for i := max(at-reach, 0); i < min(at+reach, len(lines)); i++ {
			// The compiler quotes source lines, and those can hold any message.
			if fault.pattern.MatchString(lines[i]) && !noise.MatchString(lines[i]) && !compilerError.MatchString(lines[i]) {
				return fault.cause, i
			}
		}
	}
	return "", 0
}

var compilerError = regexp.MustCompile(`^\S+:\d+:\d+: error: `)

var (
	// EmulatorInTests matches QEMU's own complaints in a test run, not its report of a program's crash.
	EmulatorInTests = anyOf(`Unsupported syscall`, `QEMU internal SIG`, `qemu: unhandled CPU exception`)
	// HostTool matches what a host-speed tool prints when it meets a riscv64 plugin, or names its own machine.
	HostTool = anyOf(`(?i)x86_64-(?:pc-|unknown-)?linux|aarch64-(?:unknown-)?linux|exec format error|wrong ELF class|cannot open shared object`,
		`error loading plugin|can't load '|internal compiler error|segmentation fault|file in wrong format|ImportError: |No module named '_`)
)
