// Package machine finds out what a RISC-V machine is and what it runs. Read takes a quick look
// through any shell; Probe adds trial instructions and compilers, through a sandbox.
package machine

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/portyard/portyard/protocol"
)

// Shell runs a POSIX script on some machine and returns what it printed.
type Shell func(ctx context.Context, script string) (string, error)

// LocalShell is the Shell of this machine.
func LocalShell(ctx context.Context, script string) (string, error) {
	var problems bytes.Buffer
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", script)
	cmd.Stderr = &problems
	output, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%w: %s", err, bytes.TrimSpace(problems.Bytes()))
	}
	return string(output), err
}

// Reading is what a machine's kernel says of it.
type Reading struct {
	// Arch is the kernel's name for the architecture, such as riscv64.
	Arch   string
	Kernel string
	// Extensions are those that cpuinfo gives for every CPU.
	Extensions  []string
	Core        protocol.CoreIdentity
	AllowedCPUs []int
	MemKiB      int64
	Board       protocol.BoardState

	firmwareVendor string
}

// readingScript prints lines of "source:text". One grep reads every file, because starting a
// process is slow on a board and this runs beside measurements.
const readingScript = `echo "uname:$(uname -rm)"
for fact in model compatible; do
	[ -r /proc/device-tree/$fact ] && echo "$fact:$(tr '\0' ' ' </proc/device-tree/$fact)"
done
cpu=/sys/devices/system/cpu
grep -s . /proc/cpuinfo /proc/meminfo /proc/loadavg /proc/self/status /sys/class/dmi/id/sys_vendor \
	/proc/sys/kernel/perf_event_paranoid /proc/sys/kernel/perf_user_access \
	$cpu/cpu[0-9]*/cpufreq/scaling_governor $cpu/cpu[0-9]*/cpufreq/scaling_cur_freq \
	$cpu/cpu[0-9]*/cpufreq/cpuinfo_max_freq \
	$cpu/cpu0/cache/index*/level $cpu/cpu0/cache/index*/type $cpu/cpu0/cache/index*/size \
	/sys/class/thermal/thermal_zone*/temp /sys/class/hwmon/hwmon*/temp1_input /sys/class/hwmon/hwmon*/name
exit 0`

// Read looks at a machine without a container or a compiler.
func Read(ctx context.Context, shell Shell) (Reading, error) {
	output, err := shell(ctx, readingScript)
	if err != nil {
		return Reading{}, fmt.Errorf("read the machine: %w", err)
	}
	reading := parseReading(output)
	if reading.Arch == "" {
		return Reading{}, fmt.Errorf("read the machine: its shell printed %.200q, and no system name", output)
	}
	return reading, nil
}

// Emulation says how the machine is known not to be RISC-V hardware. It is empty for hardware.
func (r Reading) Emulation() string {
	identity := strings.ToLower(strings.Join(append([]string{r.Core.Model, r.Core.Uarch, r.firmwareVendor}, r.Core.Compatible...), " "))
	switch {
	case r.Arch != "riscv64":
		return "its processor is " + r.Arch
	case len(r.Extensions) == 0:
		return "its cpuinfo is another processor's"
	case strings.Contains(identity, "qemu"), strings.Contains(identity, "riscv-virtio"), strings.Contains(identity, "dummy-virt"):
		return "it is a virtual machine"
	case strings.Contains(identity, "ucbbar,spike"):
		return "it is the Spike simulator"
	case r.Core.MVendorID == "0x0" && hasQEMUArchID(r.Core):
		return "its cores are QEMU's"
	}
	return ""
}

// hasQEMUArchID holds on QEMU's models of real boards too. QEMU has architecture id 42; before
// that was assigned, it gave its own version as both ids.
func hasQEMUArchID(core protocol.CoreIdentity) bool {
	return core.MArchID == "0x2a" || core.MArchID == core.MImpID && core.MArchID != "0x0"
}

// Machine returns the part of a board's profile that needs no probe.
func (r Reading) Machine() protocol.Machine {
	profile := protocol.Machine{
		Version: protocol.Version, Kind: protocol.TargetNative, EmulatedBoard: r.Emulation() != "",
		Extensions: slices.Clone(r.Extensions), Core: r.Core,
		Misaligned: protocol.MisalignedUnknown, MisalignedSource: "none",
		Cores: len(r.AllowedCPUs), AllowedCPUs: r.AllowedCPUs, MemKiB: r.MemKiB, Kernel: r.Kernel, Board: r.Board,
		Toolchains: map[string]protocol.Compiler{}, Sources: []string{}, Tests: map[string]string{}, Warnings: []string{},
	}
	if len(r.Extensions) > 0 {
		profile.Sources = append(profile.Sources, "cpuinfo")
	}
	if !profile.EmulatedBoard {
		profile.CoreName = identify(r.Core)
	}
	if strings.HasPrefix(profile.CoreName, "thead-") {
		// Vendor kernels print v for these cores' draft of the extension, which is not compatible.
		profile.Extensions = without(profile.Extensions, "v")
	}
	profile.Label = label(profile.Extensions)
	return profile
}

func parseReading(output string) Reading {
	files := map[string][]string{}
	for line := range strings.Lines(output) {
		if source, text, ok := strings.Cut(line, ":"); ok {
			files[source] = append(files[source], strings.TrimSpace(text))
		}
	}
	first := func(source string) string {
		if lines := files[source]; len(lines) > 0 {
			return lines[0]
		}
		return ""
	}
	var reading Reading
	reading.Kernel, reading.Arch, _ = strings.Cut(first("uname"), " ")
	reading.Extensions, reading.Core = parseCPUInfo(files["/proc/cpuinfo"])
	reading.Core.Model = first("model")
	reading.Core.Compatible = strings.Fields(first("compatible"))
	reading.firmwareVendor = first("/sys/class/dmi/id/sys_vendor")
	reading.AllowedCPUs = parseCPUList(field(files["/proc/self/status"], "Cpus_allowed_list"))
	reading.MemKiB = integer(strings.TrimSuffix(field(files["/proc/meminfo"], "MemTotal"), " kB"))
	reading.Board = parseBoard(files, first)
	return reading
}

var cpufreqFile = regexp.MustCompile(`/cpu(\d+)/cpufreq/`)

func parseBoard(files map[string][]string, first func(string) string) protocol.BoardState {
	board := protocol.BoardState{
		FrequenciesKHz: map[int]int64{}, MaxFrequenciesKHz: map[int]int64{},
		TemperaturesC: map[string]float64{}, Perf: map[string]string{}, Caches: map[string]string{},
	}
	lastMinute, _, _ := strings.Cut(first("/proc/loadavg"), " ")
	board.Load = amount(lastMinute)
	governedCPU := -1
	for source := range files {
		folder, name := path.Split(source)
		value, cpu := first(source), 0
		if match := cpufreqFile.FindStringSubmatch(source); match != nil {
			cpu = int(integer(match[1]))
		}
		switch name {
		case "scaling_governor":
			// Measurements are pinned to the highest CPU.
			if cpu > governedCPU {
				board.Governor, governedCPU = value, cpu
			}
		case "scaling_cur_freq":
			board.FrequenciesKHz[cpu] = integer(value)
		case "cpuinfo_max_freq":
			board.MaxFrequenciesKHz[cpu] = integer(value)
		case "perf_event_paranoid", "perf_user_access":
			board.Perf[name] = value
		case "size":
			board.Caches["L"+first(folder+"level")+" "+first(folder+"type")] = value
		case "temp", "temp1_input":
			// A hot disk does not slow the cores, and a sensor that is not wired reads nonsense.
			celsius, sensor := float64(integer(value))/1000, first(folder+"name")
			if celsius > 0 && celsius < 150 && sensor != "nvme" && sensor != "drivetemp" {
				board.TemperaturesC[path.Base(folder)] = celsius
			}
		}
	}
	return board
}

// field returns the value of the first "name: value" line of that name.
func field(lines []string, name string) string {
	for _, line := range lines {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

func integer(text string) int64 {
	number, _ := strconv.ParseInt(text, 10, 64)
	return number
}

// amount returns zero for all but a finite, positive number.
func amount(text string) float64 {
	if number, err := strconv.ParseFloat(text, 64); err == nil && number > 0 && !math.IsInf(number, 0) {
		return number
	}
	return 0
}

const maxCPUs = 8192

// parseCPUList reads the kernel's form, such as 0-3,6.
func parseCPUList(list string) []int {
	cpus := []int{}
	for span := range strings.SplitSeq(list, ",") {
		from, to, isRange := strings.Cut(span, "-")
		if !isRange {
			to = from
		}
		first, err := strconv.Atoi(from)
		for cpu := first; err == nil && int64(cpu) <= integer(to) && len(cpus) < maxCPUs; cpu++ {
			cpus = append(cpus, cpu)
		}
	}
	return cpus
}
