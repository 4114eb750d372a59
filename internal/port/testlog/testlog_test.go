package testlog_test

import (
	"io"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/portyard/portyard/internal/port/testlog"
	"github.com/portyard/portyard/protocol"
)

var samples = []struct {
	name, framework, output string
	// want is a line for each case: its status, its name, and a piece of its output after a bar.
	want []string
}{
	{"ctest", "ctest", `    Start 1: reads
1/6 Test #1: reads ............................   Passed    0.01 sec
2/6 Test #2: signed char ......................***Failed    0.02 sec
not ok 1 - got 255
3/6 Test #3: crashes ..........................***Exception: SegFault  0.10 sec
4/6 Test #4: off ..............................***Not Run (Disabled)   0.00 sec
5/6 Test #5: unbuilt ..........................***Not Run   0.00 sec
6/6 Test #6: words ............................***Failed  Required regular expression not found. Regex=[a
]  0.01 sec
`, []string{"passed reads", "failed signed char|got 255", "failed crashes", "skipped off", "failed unbuilt", "failed words"}},
	{"meson", "meson", `1/4 demo:unit / reads OK              0.01s
2/4 sums              FAIL            0.02s   exit status 1
wanted 3
3/4 later             EXPECTEDFAIL    0.00s   exit status 1
4/4 slow              TIMEOUT        30.01s   killed by signal 15 SIGTERM

Summary of Failures:

2/4 sums              FAIL            0.02s   exit status 1
`, []string{"passed demo:unit / reads", "failed sums|wanted 3", "skipped later", "failed slow"}},
	{"automake in two folders, in colour", "make", "PASS: basic\n\x1b[0;31mFAIL\x1b[m: wide.sh\nXFAIL: later\n# FAIL:  1\nPASS: basic\r\n",
		[]string{"passed basic", "failed wide.sh", "skipped later", "passed basic (2)"}},
	{"autotest", "make", "  1: reads a file        ok\n  2: sums      FAILED (sums.at:12)\n  3: later   skipped (x.at:1)\n",
		[]string{"passed 1: reads a file", "failed 2: sums", "skipped 3: later"}},
	{"TAP", "make", "1..4\nok 1 - reads\nnot ok 2 - sums\n# got 255\nnot ok 3 later # TODO soon\nok 4\nok then\n",
		[]string{"passed 1 - reads", "failed 2 - sums|got 255", "skipped 3 later", "passed 4"}},
	{"cargo", "cargo", `     Running unittests src/lib.rs (target/release/deps/demo-0123456789abcdef)
test tests::sums ... FAILED
test tests::reads ... ok
test tests::refuses - should panic ... ok
test tests::later ... ignored, slow
failures:
---- tests::sums stdout ----
assertion failed: left 255
failures:
   Doc-tests demo
test src/lib.rs - add (line 3) ... ok
`, []string{"failed demo: tests::sums|left 255", "passed demo: tests::reads", "passed demo: tests::refuses",
		"skipped demo: tests::later", "passed Doc-tests demo: src/lib.rs - add (line 3)"}},
	{"pytest", "pytest", "t/test_a.py::test_sum[1 2] PASSED   [ 50%]\nt/test_a.py::test_char FAILED [100%]\nFAILED t/test_a.py::test_char - no\n",
		[]string{"passed t/test_a.py::test_sum[1 2]", "failed t/test_a.py::test_char"}},
	{"pytest with a file that it cannot import", "pytest", "t/a.py::test_sum PASSED\n___ ERROR collecting t/b.py ___\nE   ImportError: no\n",
		[]string{"passed t/a.py::test_sum", "failed t/b.py|ImportError"}},
	{"go", "go", `go: downloading nothing
{"Action":"run","Package":"a","Test":"TestSum"}
{"Action":"run","Package":"b","Test":"TestCrash"}
{"Action":"output","Package":"a","Test":"TestSum","Output":"sum_test.go:9: got 255\n"}
{"Action":"output","Package":"b","Test":"TestCrash","Output":"SIGILL: illegal instruction\n"}
{"Action":"fail","Package":"a","Test":"TestSum","Elapsed":0.5}
{"Action":"pass","Package":"a","Test":"TestRead/empty"}
{"Action":"fail","Package":"a"}
{"Action":"fail","Package":"b"}
{"ImportPath":"c [c.test]","Action":"build-output","Output":"undefined: x\n"}
{"Action":"output","Package":"c","Output":"FAIL\tc [build failed]\n"}
{"Action":"fail","Package":"c"}
{"Action":"skip","Package":"d"}`,
		[]string{"failed a TestSum|got 255", "passed a TestRead/empty", "failed b TestCrash|SIGILL", "failed c|build failed"}},
}

func read(framework string, pieces ...string) []protocol.TestCase {
	reader := testlog.NewReader(framework, io.Discard)
	for _, piece := range pieces {
		_, _ = io.WriteString(reader, piece)
	}
	return reader.Cases()
}

func TestEachRunnersCasesAreRead(t *testing.T) {
	for _, sample := range samples {
		t.Run(sample.name, func(t *testing.T) {
			cases := read(sample.framework, sample.output)
			var got, want []string
			for _, c := range cases {
				got = append(got, c.Status+" "+c.Name)
			}
			for i, line := range sample.want {
				result, output, _ := strings.Cut(line, "|")
				want = append(want, result)
				if i < len(cases) && !strings.Contains(cases[i].Output, output) {
					t.Errorf("the output of %s is %q, want it to hold %q", cases[i].Name, cases[i].Output, output)
				}
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("cases (-want +got):\n%s", diff)
			}
		})
	}
}

func TestGoEventsReachTheLogAsText(t *testing.T) {
	var log strings.Builder
	reader := testlog.NewReader("go", &log)
	_, _ = io.WriteString(reader, `{"Action":"run","Test":"A"}`+"\n"+`{"Action":"output","Test":"A","Output":"hello\n"}`+"\n{plain}")
	reader.Cases()
	if want := "hello\n{plain}"; log.String() != want {
		t.Errorf("the log is %q, want %q", log.String(), want)
	}
}

func TestCasesDoNotDependOnHowOutputIsSplit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sample := rapid.SampledFrom(samples).Draw(t, "sample")
		at := rapid.IntRange(0, len(sample.output)).Draw(t, "at")
		whole, split := read(sample.framework, sample.output), read(sample.framework, sample.output[:at], sample.output[at:])
		if diff := cmp.Diff(whole, split); diff != "" {
			t.Errorf("cases (-whole +split):\n%s", diff)
		}
	})
}

func FuzzTestResults(f *testing.F) {
	for _, sample := range samples {
		f.Add(sample.framework, sample.output)
	}
	f.Fuzz(func(t *testing.T, framework, output string) {
		for _, c := range read(framework, output) {
			if c.Status == "" || !utf8.ValidString(c.Name+c.Output) || len(c.Name) > 400 || len(c.Output) > 2000 {
				t.Errorf("%+v is no valid case", c)
			}
		}
	})
}
