package isa

import (
	"slices"
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		"rv64imafdcsu":            "a c d f i m",
		"RV64GC_Zba_Zfh":          "a c d f i m zba zfh zfhmin",
		"rv64i2p1_m2p0_zve32x1p0": "i m zve32x",
		"rv64imaczicsr_zifencei":  "a c i m zicsr zifencei",
		"rv64imb":                 "b i m zba zbb zbs",
		"rva20u64":                "a c d f i m",
		"rva22u64_v":              "a b c d f i m v zba zbb zbs zfhmin zicbom zicboz",
		"rva21u64":                "",
		"rv32imac":                "",
		"rv64":                    "",
		"rv64gc,v=on":             "",
		"":                        "",
	} {
		extensions, err := Parse(text)
		if got := strings.Join(extensions, " "); got != want || (err != nil) != (want == "") {
			t.Errorf("Parse(%q) = %q, %v; want %q", text, got, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("rv64i2p1_m2p0_zba1p0")
	f.Add("rva23u64_zbc")
	f.Fuzz(func(t *testing.T, text string) {
		extensions, err := Parse(text)
		if err == nil && (!slices.Contains(extensions, "i") || strings.ContainsAny(strings.Join(extensions, ""), " ,=_")) {
			t.Errorf("Parse(%q) = %q", text, extensions)
		}
	})
}
