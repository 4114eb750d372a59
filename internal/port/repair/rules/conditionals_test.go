package rules

import (
	"strings"
	"testing"
)

func TestRISCVFollowsOnlyAPortableBranch(t *testing.T) {
	tests := []struct{ name, branch, want string }{
		{"word size", "#ifdef __x86_64__\n#define BITS 64\n", "#if defined(__x86_64__) || (defined(__riscv)"},
		{"name", "#ifdef __aarch64__\n#define CPU \"aarch64\"\n", "#define CPU \"riscv64\""},
		{"saved registers", "#ifdef __x86_64__\npc = c->uc_mcontext.gregs[REG_RIP];\n", "uc_mcontext.__gregs[0]"},
		{"32 bits", "#ifdef __i386__\n#define BITS 32\n", ""},
		{"big-endian", "#ifdef __s390x__\n#define SWAP 1\n", ""},
		{"assembly", "#ifdef __aarch64__\n__asm__(\"yield\");\n", ""},
	}
	for _, test := range tests {
		source := parseC(test.branch + "#else\n#error unknown\n#endif\n")
		if added := addToChain(source, source.chains[0], 1); added != (test.want != "") || !strings.Contains(source.String(), test.want) {
			t.Errorf("%s gives:\n%s", test.name, source)
		}
	}
}

func FuzzCEdits(f *testing.F) {
	f.Add("#if A \\\n || B\n#elif __x86_64__\n#else\n#endif\n#endif\n")
	f.Add("#define R() \\\n asm(\"pause\");\nasm(\"cpuid\" : \"=a\"(a) : \"0\"(1));\n")
	f.Fuzz(func(t *testing.T, text string) {
		source := parseC(text)
		if source.String() != text {
			t.Error("parsing changed the text")
		}
		for _, chain := range source.chains {
			addToChain(source, chain, len(chain)-1)
		}
		if ported := portAssembly(text); len(ported) < len(text) {
			t.Errorf("porting lost text: %q", ported)
		}
	})
}
