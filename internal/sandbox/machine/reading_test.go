package machine

import (
	"context"
	"encoding/json"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/portyard/portyard/protocol"
)

// fixture reads one of the model-written files in testdata. They follow the kernel's formats, and
// were not captured on hardware.
func fixture(t testing.TB, name string) string {
	t.Helper()
	content, err := os.ReadFile("testdata/" + name + ".txt")
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func TestKnownCores(t *testing.T) {
	for core, want := range map[string]struct {
		label   string
		cores   int
		celsius float64
	}{
		"sifive-u74":   {"rv64gc+zba+zbb", 4, 48.25},
		"sifive-p550":  {"rv64gc+zba+zbb", 4, 41},
		"spacemit-x60": {"rv64gc+v+zba+zbb+zbs+zfhmin+zicond", 8, 55},
		"thead-c906":   {"rv64gc", 1, 0},
		"thead-c910":   {"rv64gc", 4, 61.5},
	} {
		got := parseReading(fixture(t, core)).Machine()
		if got.CoreName != core || got.Label != want.label || got.Cores != want.cores || got.Board.Hottest() != want.celsius || got.EmulatedBoard {
			t.Errorf("%s: want %+v, got\n%s", core, want, Describe(got))
		}
	}
}

func TestCoreIsKnownByIDsAlone(t *testing.T) {
	for want, core := range map[string]protocol.CoreIdentity{
		"sifive-p550":  {MVendorID: "0x489", MArchID: "0x8000000000000008"},
		"spacemit-x60": {MVendorID: "0x710", MArchID: "0x8000000058000001"},
		"":             {MVendorID: "0x5b7", MArchID: "0x0"},
	} {
		if got := identify(core); got != want {
			t.Errorf("identify(%+v) = %q, want %q", core, got, want)
		}
	}
}

func TestAC920IsKnownByItsChip(t *testing.T) {
	for chip, want := range map[string]string{
		"milkv,pioneer sophgo,sg2042": "thead-c920 rv64gc", "sophgo,mango": "thead-c920 rv64gc", "sophgo,sg2044": " rv64gc+v",
	} {
		got := parseReading("uname:6.1.31 riscv64\ncompatible:" + chip + "\n/proc/cpuinfo:isa : rv64imafdcv\n" +
			"/proc/cpuinfo:uarch : thead,c920\n/proc/cpuinfo:mvendorid : 0x5b7\n/proc/cpuinfo:marchid : 0x0\n").Machine()
		if got.CoreName+" "+got.Label != want {
			t.Errorf("%s: got %q with %s, want %q", chip, got.CoreName, got.Label, want)
		}
	}
}

func TestBoardState(t *testing.T) {
	frequencies := map[int]int64{0: 1500000, 1: 1500000, 2: 1500000, 3: 1500000}
	want := protocol.BoardState{
		Governor: "schedutil", FrequenciesKHz: frequencies, MaxFrequenciesKHz: frequencies, Load: 0.25,
		TemperaturesC: map[string]float64{"thermal_zone0": 48.25},
		Perf:          map[string]string{"perf_event_paranoid": "2"}, Caches: map[string]string{"L1 Data": "32K"},
	}
	if diff := cmp.Diff(want, parseReading(fixture(t, "sifive-u74")).Board); diff != "" {
		t.Error(diff)
	}
}

func TestEmulation(t *testing.T) {
	virt := fixture(t, "qemu-virt")
	for want, output := range map[string]string{
		"virtual machine":   virt,
		"QEMU's":            strings.NewReplacer("riscv-virtio,qemu", "SiFive HiFive Unleashed A00", "riscv-virtio", "sifive,fu540").Replace(virt),
		"x86_64":            "uname:6.1.0 x86_64\n",
		"another processor": "uname:6.1.0 riscv64\n/proc/cpuinfo:vendor_id : GenuineIntel\n",
	} {
		if got := parseReading(output).Emulation(); !strings.Contains(got, want) {
			t.Errorf("Emulation() = %q, want %q in it", got, want)
		}
	}
}

func TestUnlikeCoresShareOnlyCommonExtensions(t *testing.T) {
	got, _ := parseCPUInfo([]string{"isa : rv64imac_zba_zbb", "hart isa : rv64i", "isa : rv64imac_zbb"})
	if want := []string{"a", "c", "i", "m", "zbb"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestReadThisMachine(t *testing.T) {
	got, err := Read(context.Background(), LocalShell)
	if err != nil || len(got.AllowedCPUs) != runtime.NumCPU() || got.MemKiB == 0 || got.Kernel == "" {
		t.Errorf("Read = %+v, %v", got, err)
	}
}

func FuzzProfile(f *testing.F) {
	f.Add(fixture(f, "spacemit-x60"), "test v present\nvlen 256\nmisaligned 1.0 1.1\nhwprobe 4 0x3f\n")
	f.Add("/proc/self/status:Cpus_allowed_list: 0-99999999999\n/proc/loadavg:NaN", "misaligned nan inf")
	f.Fuzz(func(t *testing.T, reading, trialOutput string) {
		profile := combine(parseReading(reading), parseTrial(trialOutput), Options{Kind: protocol.TargetNative})
		if _, err := json.Marshal(profile); err != nil || !strings.HasPrefix(profile.Label, "rv64gc") {
			t.Errorf("label %q, JSON error %v", profile.Label, err)
		}
	})
}
