package sandbox

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestSplitterFindsReportsHoweverTheStreamIsCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const mark = "\x1eNONCE"
		var stream, wantOutput string
		var want, got []commandStatus
		for i, output := range rapid.SliceOf(rapid.StringOf(rapid.RuneFrom([]rune("\x1eNOa\n")))).Draw(t, "outputs") {
			stream += fmt.Sprintf("%s%s %d 1 2 3\n", output, mark, i)
			wantOutput, want = wantOutput+output, append(want, commandStatus{i, 1, 2, 3})
		}
		var output bytes.Buffer
		s := splitter{mark: []byte(mark), output: &output, deliver: func(r commandStatus) { got = append(got, r) }}
		for stream != "" {
			n := rapid.IntRange(1, min(len(stream), 20)).Draw(t, "n")
			_, _ = s.Write([]byte(stream[:n]))
			stream = stream[n:]
		}
		if output.String() != wantOutput || !slices.Equal(got, want) {
			t.Fatalf("got %q and %v, want %q and %v", output.String(), got, wantOutput, want)
		}
	})
}

func TestSettings(t *testing.T) {
	for text, want := range map[string]int64{"8g": 8 << 30, "512 MiB": 512 << 20, "1.5GB": 3 << 29, "8": 0, "-1g": 0, "lots": 0, "99999999999t": 0} {
		t.Setenv("PORTYARD_SANDBOX_MEMORY", text)
		cfg, err := ConfigFromEnv()
		if cfg.Memory != want || (want == 0) != (err != nil && strings.Contains(err.Error(), "PORTYARD_SANDBOX_MEMORY")) {
			t.Errorf("%q read as %d, %v", text, cfg.Memory, err)
		}
	}
}

func TestCPUProperties(t *testing.T) {
	for isa, want := range map[string]string{
		"":            "",
		"rv64imafdc":  "",
		"RV64GC_Zbb":  "zbb",
		"rv64gcbv":    "v zba zbb zbs",
		"rva22u64_v":  "v zba zbb zbs zfhmin zicbom zicboz",
		"rv64gc,v=on": "refused",
		"x86":         "refused",
	} {
		properties, err := cpuProperties(isa)
		var on []string
		for _, property := range properties {
			if name, enabled := strings.CutSuffix(property, "=true"); enabled {
				on = append(on, name)
			}
		}
		if err != nil {
			on = []string{"refused"}
		}
		if got := strings.Join(on, " "); got != want {
			t.Errorf("%q turns on %q, want %q", isa, got, want)
		}
	}
}
