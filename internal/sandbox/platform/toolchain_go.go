package platform

import "regexp"

var goToolchain = toolchain{
	Debian: {
		packages: []string{"golang-go"},
		members:  regexp.MustCompile(`^(go|gccgo.*|golang(-1\.\d+)?(-go|-src|-any)?)$`),
		compiler: regexp.MustCompile(`^golang-1\.\d+-go$`),
		folder:   "debian/go",
	},
	Alpine: {
		packages: []string{"go"},
		members:  regexp.MustCompile(`^(go|gcc-go|golang(-1\.\d+)?(-go|-any)?)$`),
		compiler: regexp.MustCompile(`^go$`),
		folder:   "alpine/packages",
	},
}
