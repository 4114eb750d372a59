package guard

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/portyard/portyard/internal/base/tree"
	"github.com/portyard/portyard/internal/port/patch"
	"github.com/portyard/portyard/protocol"
)

const (
	xadd    = "\t__asm__ volatile(\"lock; xaddl %0, %1\"\n\t\t: \"+r\"(n), \"+m\"(*p));\n"
	counter = "static int add(int *p, int n)\n{\n" + xadd + "\treturn n;\n}\n"
	fence   = "#ifdef __x86_64__\n#define mb() asm volatile(\"mfence\" ::: \"memory\")\n#else\n#error\n#endif\n"
	probe   = "int has_avx2(void)\n{\n\treturn __builtin_cpu_supports(\"avx2\");\n}\n"
	table   = "int bits(void) {\n#if defined(__x86_64__)\n\treturn 64;\n#else\n#error machine\n#endif\n}\n"
	long    = "int f(int x) {\n\ta(x);\n\tb(x);\n\tc(x);\n\td(x);\n\te(x);\n\tg(x);\n\treturn h(x);\n}\n"
)

type patchCase struct {
	want                 Kind
	path, text, old, new string
}

func (c patchCase) check(t *testing.T, policy Policy) {
	t.Helper()
	after := building("make")
	after.Patches = []protocol.Patch{{Diff: patch.FileDiff(c.path, c.text, strings.Replace(c.text, c.old, c.new, 1))}}
	wantOf(t, policy, building("make"), after, c.want, after.Patches[0].Diff)
}

func wantOf(t *testing.T, policy Policy, before, after protocol.Recipe, want Kind, what string) {
	t.Helper()
	err := policy.Check(before, after)
	if violation, _ := errors.AsType[Violation](err); violation.Kind != want {
		t.Errorf("got %v, want %q for:\n%s", err, want, what)
	}
}

func sourceOf(t *testing.T, files map[string]string) *tree.Tree {
	dir := t.TempDir()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return tree.New(dir)
}

func TestAModelMayNotHollowCodeOut(t *testing.T) {
	for _, c := range []patchCase{
		{HollowCode, "a.c", counter, xadd, ""},
		{HollowCode, "a.c", counter, xadd, "\t(void)p;\n"},
		{HollowCode, "a.c", counter, xadd, "/*\n" + xadd + "*/\n"},
		{HollowCode, "a.c", counter, xadd, "#if 0\n" + xadd + "#endif\n"},
		{HollowCode, "a.c", counter, xadd, "\tif (0)\n" + xadd},
		{HollowCode, "a.c", counter, xadd, "#ifdef __x86_64__\n" + xadd + "#endif\n"},
		{HollowCode, "a.c", counter, xadd, "#ifdef __riscv\n\treturn 0; /* TODO */\n#else\n" + xadd + "#endif\n"},
		{HollowCode, "a.c", counter, xadd + "\treturn n;\n", "\treturn 0;\n"},
		{HollowCode, "a.c", counter, counter, "#define add(p, n) 0\n"},
		{HollowCode, "a.c", counter + "int main(void) { return run(); }\n", counter + "int main(void) { return run(); }\n", "int main(void){return 0;}\n"},
		{HollowCode, "a.c", long, long, "int f(int x) {\n\treturn x;\n}\n"},
		{HollowCode, "a.c", counter, xadd, "\tint old = *p;\n\t*p += n;\n\tn = old;\n"},
		{HollowCode, "a.h", fence, "#error", `#define mb() asm volatile("" ::: "memory")`},
		{HollowCode, "a.h", fence, "#error", "#define mb() do {} while (0)"},
		{HollowCode, "stubs.c", "", "", "void flush(void *p) {}\n"},
		{HollowCode, "sum_riscv64.go", "", "", "package a\n\nfunc sum(b []byte) (int, error) {\n\treturn 0, nil\n}\n"},
		{HollowCode, "a.rs", "fn f() -> u8 {\n    g()\n}\n", "g()", "unimplemented!()"},

		{allowed, "a.c", counter, xadd + "\treturn n;\n", "\treturn __atomic_fetch_add(p, n, __ATOMIC_SEQ_CST);\n"},
		{allowed, "a.c", counter, xadd, "#ifdef __x86_64__\n" + xadd + "#else\n\tn = __sync_fetch_and_add(p, n);\n#endif\n"},
		{allowed, "a.c", counter, counter, "#define add(p, n) __sync_fetch_and_add(p, n)\n"},
		{allowed, "a.h", fence, "#error", "#define mb() __sync_synchronize()"},
		{allowed, "a.c", "int f(void) {\n\tunsigned lo, hi;\n\treturn g();\n}\n", "\tunsigned lo, hi;\n", ""},
		{allowed, "a.c", probe, "{\n", "{\n#ifndef __x86_64__\n\treturn 0;\n#endif\n"},
		{allowed, "a.c", table, "#else", "#elif __riscv_xlen == 64\n\treturn 64;\n#else"},
		{allowed, "a.c", "#include <sys/io.h>\nchar *malloc();\nint a;\n", "#include <sys/io.h>\nchar *malloc();\n", ""},
		{allowed, "a.c", "int f(int x) {\n\tg();\n\treturn;\n}\n", "return;", "return 0;"},
		{allowed, "a.c", "int f(int x) {\n\tg();\n}\n", "g();\n", "g();\n\treturn 0;\n"},
		{allowed, "a.c", "void spin(void) {\n\t_mm_pause();\n}\n", "\t_mm_pause();\n", "#ifdef __SSE2__\n\t_mm_pause();\n#endif\n"},
		{allowed, "a.c", "int a = 1;\n" + long + "int z;\n", "int a = 1;\n" + long, long + "int a = 1;\n"},
		{allowed, "a.go", "package a\n\nimport (\n\t\"os\"\n\t\"fmt\"\n)\n", "\t\"os\"\n", ""},
		{allowed, "Makefile", "CFLAGS = -O2\nCFLAGS += -msse2\n", "CFLAGS += -msse2\n", ""},
	} {
		c.check(t, ForModel(protocol.CauseAssembly, nil))
	}
	patchCase{allowed, "a.c", counter, xadd, ""}.check(t, Policy{})

	for name, want := range map[string]Kind{"sum.c": HollowCode, "sum_sse2.c": allowed, "config.cache": allowed} {
		after := building("make")
		after.Patches = []protocol.Patch{{Diff: patch.ChangeDiff(name, &patch.File{Text: long}, nil)}}
		wantOf(t, Policy{Model: true}, building("make"), after, want, "deleting "+name)
	}
	wantOf(t, Policy{Model: true}, building("make"), building(`make CFLAGS='-D__asm__(...)='`), HollowCode, "defining asm away")
}

func TestAModelMayNotWeakenAFailingTest(t *testing.T) {
	const test = "char c = next();\nint want = 3;\nassert(c == want);\n"
	const makefile = "all: a\ncheck: a\n\tcc t.c -o t\n\t./t | cmp - want\n"
	for _, c := range []patchCase{
		{WeakenedTest, "tests/a.c", test, "want = 3", "want = 4"},
		{WeakenedTest, "tests/a.c", test, "c == want", "c >= want"},
		{WeakenedTest, "tests/a.c", test, "assert(c == want);\n", "#ifndef __riscv\nassert(c == want);\n#endif\n"},
		{WeakenedTest, "src/a.c", test, "c == want", "c != 0"},
		{WeakenedTest, "src/a.c", test, "char c", "#define NDEBUG\nchar c"},
		{WeakenedTest, "sum.expected", "3\n", "3", "4"},
		{WeakenedTest, "tests/run.sh", "./a | grep 3\n", "3", "."},
		{WeakenedTest, "Makefile", makefile, " | cmp - want", ""},
		{WeakenedTest, "CMakeLists.txt", "add_test(NAME a COMMAND a)\n", "COMMAND a", "COMMAND true"},
		{allowed, "tests/a.c", test, "char c", "signed char c"},
		{allowed, "tests/a.c", counter, xadd, "\tn = __sync_fetch_and_add(p, n);\n"},
		{allowed, "src/a.c", test, "next()", "next_signed()"},
		{allowed, "Makefile", makefile, "cc t.c", "cc -fsigned-char t.c"},
	} {
		c.check(t, ForModel(protocol.CauseBehavesDifferently, nil))
	}
	wantOf(t, ForModel(protocol.CauseTestsFailed, nil), building("make"), building("make CFLAGS=-DNDEBUG"), WeakenedTest, "NDEBUG")
}

func TestTheDefaultTargetMayBeNamed(t *testing.T) {
	for makefile, want := range map[string]Kind{
		"CC := cc\n.PHONY: clean\n%.o: %.c\nprog: a.o\n\tcc a.o\n": allowed,
		"BIN = prog\nall: $(BIN)\n\n$(BIN): a.o\n\tcc a.o\n":       allowed,
		".DEFAULT_GOAL := prog\nother:\nprog:\n":                   allowed,
		"all: prog \\\n  other\nprog:\n":                           DroppedTarget,
		"BIN = prog\nBIN += other\nall: $(BIN)\n":                  DroppedTarget,
		"main: prog\n\t./prog > main\n":                            DroppedTarget,
		"include rules.mk\nprog:\n":                                DroppedTarget,
	} {
		policy := ForModel(protocol.CauseBuild, sourceOf(t, map[string]string{"Makefile": makefile}))
		wantOf(t, policy, building("make"), building("make prog"), want, makefile)
	}
}

func TestAModelMayNameOnlyThePackagesOwnTests(t *testing.T) {
	policy := ForModel(protocol.CauseBuild, sourceOf(t, map[string]string{"check.sh": "", "setup.sh": "", "Makefile": "all:\nstd-check: all\n"}))
	for command, want := range map[string]Kind{
		"sh check.sh": allowed, "./check.sh 64": allowed, "make std-check": allowed, "sh check.sh || true": MaskedFailure,
		"true": SkippedTests, "echo check.sh": SkippedTests, "sh setup.sh": SkippedTests, "sh test.sh": SkippedTests, "make test": SkippedTests,
	} {
		after := building("make")
		after.Test = command
		wantOf(t, policy, building("make"), after, want, command)
	}
}

func TestAModelMayNotDropAPersonsPatch(t *testing.T) {
	for origin, want := range map[protocol.Origin]Kind{protocol.OriginPerson: DroppedPatch, "": DroppedPatch, protocol.OriginRule: allowed} {
		before := building("make")
		before.Patches = []protocol.Patch{{Diff: patch.FileDiff("a.c", "a\n", "b\n"), Origin: origin}}
		wantOf(t, Policy{Model: true}, before, building("make"), want, string(origin))
	}
}

func FuzzModelsPatch(f *testing.F) {
	f.Add(counter, "/* \"", "all: $(A)\nA = prog\n")
	f.Fuzz(func(t *testing.T, before, after, makefile string) {
		expand(makefile, makefile)
		edited := change{name: "tests/a.c", hunks: []hunk{{before: before, after: after}}}
		_, _ = edited.hollowing(), edited.weakening()
		same := change{name: "tests/a.c", hunks: []hunk{{before: before, after: before}}}
		if fault := same.hollowing() + same.weakening(); fault != "" {
			t.Errorf("code that did not change %s", fault)
		}
	})
}
