package platform

import "regexp"

var clangToolchain = toolchain{
	Debian: {
		packages: []string{"clang", "lld", "llvm"},
		members:  regexp.MustCompile(`^(clang|lld)(-\d+)?$`),
		compiler: regexp.MustCompile(`^clang-\d+$`),
		folder:   "debian/clang",
	},
	Alpine: {
		packages: []string{"clang", "lld", "llvm"},
		members:  regexp.MustCompile(`^(clang|lld)\d*$`),
		compiler: regexp.MustCompile(`^clang\d+$`),
		folder:   "alpine/packages",
	},
}
