package protocol

import (
	"encoding/json"
	"slices"
)

// Machine is a probed RISC-V machine, real or emulated. Its JSON extends Atesor's machine profile.
type Machine struct {
	Version int    `json:"version"`
	Kind    Target `json:"kind"`
	// EmulatedCPU is the emulator's CPU model, when one was named.
	EmulatedCPU string `json:"emulated_cpu"`
	// EmulatedBoard marks a native machine that is not RISC-V hardware.
	EmulatedBoard bool `json:"emulated_board,omitempty"`
	// Label is a short form of the ISA, such as rv64gc+zba+zbb.
	Label string `json:"label"`
	// Extensions are those that the machine runs, in lower case.
	Extensions []string `json:"extensions"`
	// VLEN is the length of a vector register in bits; zero without V.
	VLEN     int          `json:"vlen"`
	Core     CoreIdentity `json:"core"`
	CoreName string       `json:"core_name"`
	// MatchingCPU is the --emulate-cpu value with a native machine's extensions.
	MatchingCPU string     `json:"matching_cpu,omitempty"`
	Misaligned  Misaligned `json:"misaligned"`
	// MisalignedSource is "hwprobe", "timing test" or "none".
	MisalignedSource string          `json:"misaligned_source"`
	MisalignedTest   *MisalignedTest `json:"misaligned_test"`
	Cores            int             `json:"cores"`
	AllowedCPUs      []int           `json:"allowed_cpus"`
	MemKiB           int64           `json:"mem_kib"`
	Kernel           string          `json:"kernel"`
	// Libc is "glibc VERSION" or "musl".
	Libc  string     `json:"libc"`
	Board BoardState `json:"board"`
	// Toolchains holds those of gcc, clang, go and rust that the sandbox has.
	Toolchains map[string]Compiler `json:"toolchains"`
	// Sources are those of cpuinfo, hwprobe and tests that gave facts.
	Sources []string `json:"sources"`
	// Tests maps each extension that was tried to "present", "absent" or "error".
	Tests    map[string]string `json:"tests"`
	Warnings []string          `json:"warnings"`
}

// Has reports whether the machine runs all the extensions.
func (m Machine) Has(extensions ...string) bool {
	return !slices.ContainsFunc(extensions, func(name string) bool { return !slices.Contains(m.Extensions, name) })
}

// MarshalJSON writes null for the facts that are unknown, as readers of Atesor's profile expect.
func (m Machine) MarshalJSON() ([]byte, error) {
	type plain Machine
	return json.Marshal(struct {
		plain
		EmulatedCPU *string `json:"emulated_cpu"`
		VLEN        *int    `json:"vlen"`
		CoreName    *string `json:"core_name"`
		MemKiB      *int64  `json:"mem_kib"`
		Libc        *string `json:"libc"`
	}{plain(m), ifKnown(m.EmulatedCPU), ifKnown(m.VLEN), ifKnown(m.CoreName), ifKnown(m.MemKiB), ifKnown(m.Libc)})
}

func ifKnown[T comparable](fact T) *T {
	var unknown T
	if fact == unknown {
		return nil
	}
	return &fact
}

// CoreIdentity is what a core and its board call themselves.
type CoreIdentity struct {
	MVendorID  string   `json:"mvendorid,omitempty"`
	MArchID    string   `json:"marchid,omitempty"`
	MImpID     string   `json:"mimpid,omitempty"`
	Uarch      string   `json:"uarch,omitempty"`
	Model      string   `json:"model,omitempty"`
	Compatible []string `json:"compatible,omitempty"`
}

// Misaligned is the speed of misaligned scalar access.
type Misaligned string

// The speeds of misaligned access.
const (
	MisalignedFast        Misaligned = "fast"
	MisalignedSlow        Misaligned = "slow"
	MisalignedEmulated    Misaligned = "emulated"
	MisalignedUnsupported Misaligned = "unsupported"
	MisalignedUnknown     Misaligned = "unknown"
)

// MisalignedTest is the time of one load, aligned and not.
type MisalignedTest struct {
	AlignedNanoseconds    float64 `json:"aligned_ns,omitempty"`
	MisalignedNanoseconds float64 `json:"misaligned_ns,omitempty"`
	// Faulted is set when a misaligned load raised a signal.
	Faulted bool `json:"faulted,omitempty"`
}

// BoardState is what changes a board's speed.
type BoardState struct {
	Governor string `json:"governor,omitempty"`
	// FrequenciesKHz and MaxFrequenciesKHz are by CPU number.
	FrequenciesKHz    map[int]int64 `json:"frequencies_khz,omitempty"`
	MaxFrequenciesKHz map[int]int64 `json:"max_frequencies_khz,omitempty"`
	// TemperaturesC is by sensor.
	TemperaturesC map[string]float64 `json:"temperatures_c,omitempty"`
	// Perf holds the kernel's perf_* settings.
	Perf map[string]string `json:"perf,omitempty"`
	// Load is the average of the last minute.
	Load float64 `json:"load"`
	// Caches maps a name such as "L1 Data" to its size.
	Caches map[string]string `json:"caches,omitempty"`
}

// Hottest returns the highest temperature, or zero without a sensor.
func (b BoardState) Hottest() float64 {
	var hottest float64
	for _, celsius := range b.TemperaturesC {
		hottest = max(hottest, celsius)
	}
	return hottest
}

// Compiler is what one toolchain can do for a machine.
type Compiler struct {
	Command string `json:"command"`
	// Version is numbers and dots, such as 14.2.0.
	Version string `json:"version"`
	// Extensions are those of the machine's tunable extensions that it can generate.
	Extensions []string `json:"extensions,omitempty"`
	// Tune is its name for the machine's core, for -mtune or Rust's target-cpu.
	Tune string `json:"tune,omitempty"`
	// Flags says of each flag that was tried whether a program builds with it.
	Flags map[string]bool `json:"flags,omitempty"`
}
