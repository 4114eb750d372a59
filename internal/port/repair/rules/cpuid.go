package rules

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/tree"
)

// cpuFeature is an x86 extension, with its place in CPUID's answer.
type cpuFeature struct {
	name string
	// register is b for leaf 7, and c or d for leaf 1.
	register byte
	bit      int
}

// cpuFeatures are those that a program's CPU check is told it has.
type cpuFeatures []cpuFeature

var (
	// Each of simdLevels implies those before it.
	simdLevels = cpuFeatures{
		{"mmx", 'd', 23}, {"sse", 'd', 25}, {"sse2", 'd', 26}, {"sse3", 'c', 0}, {"ssse3", 'c', 9},
		{"sse4.1", 'c', 19}, {"sse4.2", 'c', 20}, {"avx", 'c', 28}, {"avx2", 'b', 5},
	}
	otherFeatures = cpuFeatures{{"popcnt", 'c', 23}, {"pclmul", 'c', 1}, {"aes", 'c', 25}, {"fma", 'c', 12}, {"bmi", 'b', 3}, {"bmi2", 'b', 8}}

	givesUp        = regexp.MustCompile(`(?i)\b(?:_?exit|abort|die|fatal\w*|errx?|panic)\s*\(|\bthrow\b`)
	returnsError   = regexp.MustCompile(`\breturn\s*\(?\s*(?:-?[1-9]|EXIT_FAILURE)`)
	complainsOfCPU = regexp.MustCompile(`(?i)"[^"\n]*(?:requir|need|must|not |n't|\bno |lack|unsupported|missing|without)`)
	assertsCPU     = regexp.MustCompile(`(?i)\bassert\s*\(.*(?:cpu|bit_|has_?(?:s?sse|avx))`)
)

const baselineLevels = 3 // up to SSE2, which every x86-64 has

// claimedFeatures decides what CPU checks are told. Whatever was compiled runs on riscv64, so a claim
// cannot cause an illegal instruction, but it can select code that was compiled out. So a feature is
// claimed only if the program would refuse to run without it, or SIMDe stands in for the x86-64 baseline.
func (b *failedBuild) claimedFeatures() cpuFeatures {
	if b.features != nil {
		return b.features
	}
	b.features = cpuFeatures{}
	if b.patched(simdeTitle) > 0 || len(b.findCode(intrinsicInclude)) > 0 {
		b.features = append(b.features, simdLevels[:baselineLevels]...)
	}
	for _, name := range b.grep(tree.IsC, "") {
		if !tree.IsSideFile(name) {
			b.features = addNew(b.features, requiredFeatures(b.tree.Read(name))...)
		}
	}
	return b.features
}

var simdName = regexp.MustCompile(`(?i)sse|avx|cpu`)

// requiredFeatures finds the features that are named just before the code gives up.
func requiredFeatures(text string) (required cpuFeatures) {
	const reach = 4
	if !simdName.MatchString(text) {
		return nil
	}
	lines := strings.Split(blankComments(text), "\n")
	for i, line := range lines {
		check := line
		if !assertsCPU.MatchString(line) {
			if !givesUp.MatchString(line) && !returnsError.MatchString(line) {
				continue
			}
			check = strings.Join(lines[max(i-reach, 0):i+1], "\n")
			check = check[max(strings.LastIndex(check, "if ("), strings.LastIndex(check, "if("), 0):]
			if !complainsOfCPU.MatchString(check) && (!givesUp.MatchString(line) || !strings.Contains(check, "!")) {
				continue
			}
		}
		words := strings.NewReplacer("sse4_1", "sse4.1", "sse41", "sse4.1", "sse4_2", "sse4.2", "sse42", "sse4.2", "sse_4_1", "sse4.1",
			"sse_4_2", "sse4.2", "_sse4_", "_sse4.2_").Replace(strings.ReplaceAll(splitWords(check), "sse4_", "sse4"))
		for at, feature := range slices.Concat(simdLevels, otherFeatures) {
			if strings.Contains(words, "_"+feature.name+"_") {
				if at < len(simdLevels) {
					required = addNew(required, simdLevels[:at]...)
				}
				required = addNew(required, feature)
			}
		}
	}
	return required
}

func (f cpuFeatures) has(name string) bool {
	return slices.ContainsFunc(f, func(feature cpuFeature) bool { return feature.name == name })
}

// cpuid returns C for eax, ebx, ecx and edx, given C for the leaf.
func (f cpuFeatures) cpuid(leaf string) [4]string {
	const xsave = 3 << 26
	masks := map[byte]uint32{}
	for _, feature := range f {
		masks[feature.register] |= 1 << feature.bit
	}
	if f.has("avx") {
		masks['c'] |= xsave
	}
	answer := func(atLeaf int, value uint32) string {
		if value == 0 {
			return "0"
		}
		return fmt.Sprintf("(%s == %d ? %#xu : 0)", leaf, atLeaf, value)
	}
	// Leaf 1 is always there, since many programs take its absence for a broken CPU.
	highest := uint32(1)
	if masks['b'] != 0 {
		highest = 7
	}
	return [4]string{answer(0, highest), answer(7, masks['b']), answer(1, masks['c']), answer(1, masks['d'])}
}

// xcr0 is xgetbv's answer: which registers the system saves.
func (f cpuFeatures) xcr0() string {
	if f.has("avx") {
		return "7"
	}
	return "3"
}

// supports is the body of a macro that stands for __builtin_cpu_supports(feature).
func (f cpuFeatures) supports() string {
	tests := []string{"0"}
	for _, feature := range f {
		tests = append(tests, `!__builtin_strcmp(feature,"`+feature.name+`")`)
	}
	return "(" + strings.Join(tests, "||") + ")"
}

// cpuidHeader fills the answers into the stand-in for cpuid.h.
func (f cpuFeatures) cpuidHeader(template string) string {
	answers := f.cpuid("(leaf)")
	return strings.NewReplacer("@EAX@", answers[0], "@EBX@", answers[1], "@ECX@", answers[2], "@EDX@", answers[3]).Replace(template)
}
