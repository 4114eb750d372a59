package twin

import (
	"testing"

	"pgregory.net/rapid"
)

func TestWhichOutputsDiffer(t *testing.T) {
	type twin = []string
	for name, test := range map[string]struct {
		twin    twin
		port    string
		differs bool
	}{
		"another number":                   {twin{"bytes=5\n"}, "bytes=1000\n", true},
		"another sign":                     {twin{"sum -1\n"}, "sum 1\n", true},
		"a last digit":                     {twin{"0.30000000000000004\n"}, "0.30000000000000005\n", true},
		"a missing line":                   {twin{"a\nb\n"}, "a\n", true},
		"an extra line":                    {twin{"a\n"}, "a\nb\n", true},
		"no output":                        {twin{"a\n"}, "", true},
		"a 32-bit checksum":                {twin{"crc 0xe3069283\n"}, "crc 0xe3069284\n", true},
		"a 64-bit checksum":                {twin{"0xcbf29ce484222325\n"}, "0xcbf29ce484222326\n", true},
		"a number beside a machine's name": {twin{"x86_64 bits=64\n"}, "riscv64 bits=32\n", true},
		"a result beside a code path":      {twin{"sse2 sum=10\n"}, "scalar sum=11\n", true},
		"a number beside a varying one":    {twin{"pid 7 sum 3\n", "pid 9 sum 3\n"}, "pid 8 sum 4\n", true},
		"a line before varying ones":       {twin{"sum 3\na\n", "sum 3\nb\nc\n"}, "sum 4\nd\n", true},
		"a count of things":                {twin{"3 steps\n"}, "4 steps\n", true},

		"the machine's name":        {twin{"built for x86_64\n"}, "built for riscv64\n", false},
		"a triplet":                 {twin{"tool (x86_64-pc-linux-gnu)\n"}, "tool (riscv64-unknown-linux-gnu)\n", false},
		"Go's name":                 {twin{"tool linux_amd64\n"}, "tool linux_riscv64\n", false},
		"an unknown machine":        {twin{"cpu: amd64\n"}, "cpu: unknown\n", false},
		"a list of extensions":      {twin{"using SSE2, SSE4.1 AVX2\nok\n"}, "using no SIMD\nok\n", false},
		"a line on the twin alone":  {twin{"a\nAVX2 enabled\nb\n"}, "a\nb\n", false},
		"a library's path":          {twin{"/usr/lib/x86_64-linux-gnu/a.so\n"}, "/usr/lib/riscv64-linux-gnu/a.so\n", false},
		"an address":                {twin{"at 0x7ffd4e2a1b3c\n"}, "at 0x4000800abc\n", false},
		"a time of day":             {twin{"2026-01-02T03:04:05Z up\n"}, "2026-01-03T04:05:06Z up\n", false},
		"a duration":                {twin{"done in 0.00 s\n"}, "done in 1.25 s\n", false},
		"a duration without a unit": {twin{"elapsed: 0\n"}, "elapsed: 12\n", false},
		"a rate":                    {twin{"hash  900.1 MB/s\n"}, "hash   12.5 MB/s\n", false},
		"a varying word":            {twin{"pid 7 sum 3\n", "pid 9 sum 3\n"}, "pid 8000 sum 3\n", false},
		"a varying line":            {twin{"a b\nend\n", "c\nend\n"}, "d e f\nend\n", false},
		"a varying length":          {twin{"top\na\n", "top\nb\nc\n"}, "top\nd\ne\nf\n", false},
	} {
		if line := firstOddLine(test.twin, test.port); line >= 0 != test.differs {
			t.Errorf("%s: the first odd line of %q against %q is %d, want a difference: %t", name, test.port, test.twin, line, test.differs)
		}
	}
}

func TestAnyOutputOfTheTwinIsAllowed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		outputs := rapid.SliceOfN(rapid.StringMatching(`([a-c0-9 .=\n\x01]|amd64| ms){0,20}`), 1, 4).Draw(t, "outputs")
		other := rapid.String().Draw(t, "other")
		if line := firstOddLine(outputs, rapid.SampledFrom(outputs).Draw(t, "port")); line >= 0 {
			t.Errorf("line %d of one of the twin's own outputs is odd", line)
		}
		if line := firstOddLine(outputs, other); line > len(maskedLines(other)) {
			t.Errorf("the odd line %d is past the end of %q", line, other)
		}
	})
}
