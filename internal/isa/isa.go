// Package isa reads the names of 64-bit RISC-V instruction sets, such as rv64gcv_zba or rva22u64.
package isa

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Default is what the oldest boards run.
const Default = "rv64gc"

// profiles holds the mandatory extensions of the ratified user profiles, but for those that add no
// instruction or only hints.
var profiles = map[string]string{
	"rva20u64": "i m a f d c",
	"rva22u64": "i m a f d c b zfhmin zicbom zicboz",
	"rva23u64": "i m a f d c b zfhmin zicbom zicboz v zicond zfa zca zcb zvbb zvfhmin zawrs zimop zcmop",
}

// implied maps an extension to those that it includes.
var implied = map[string]string{"b": "zba zbb zbs", "zfh": "zfhmin"}

var (
	form    = regexp.MustCompile(`^(?:(rva\d+u64)|rv64([ig][a-z0-9]*?)([zx][a-z0-9]+)?)((?:_[a-z0-9]*)*)$`)
	version = regexp.MustCompile(`\d+p\d+`)
)

// Parse returns the sorted extensions of an ISA as a user, a compiler or a kernel writes it: in any
// case, with or without versions. A profile may be followed by more extensions, as in rva22u64_v.
func Parse(text string) ([]string, error) {
	match := form.FindStringSubmatch(version.ReplaceAllString(strings.ToLower(text), ""))
	if match == nil || match[1] != "" && profiles[match[1]] == "" {
		return nil, fmt.Errorf("%.80q is not a 64-bit RISC-V ISA: write it as rv64gc, rv64gcv_zba_zbb, rva20u64, rva22u64 or rva23u64", text)
	}
	extensions := strings.Fields(profiles[match[1]] + " " + strings.ReplaceAll(match[3]+match[4], "_", " "))
	for _, letter := range strings.ReplaceAll(match[2], "g", "imafd") {
		// Old kernels list the privilege modes s and u among the letters.
		if strings.ContainsRune("imafdqcbvh", letter) {
			extensions = append(extensions, string(letter))
		}
	}
	for _, name := range extensions {
		extensions = append(extensions, strings.Fields(implied[name])...)
	}
	slices.Sort(extensions)
	return slices.Compact(extensions), nil
}
