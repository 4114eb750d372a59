package platform

import "regexp"

var rustToolchain = toolchain{
	Debian: {
		packages: []string{"rustc-web", "cargo-web"},
		members:  regexp.MustCompile(`^(rust|rustup|(rustc|cargo)(-web)?)$`),
		compiler: regexp.MustCompile(`^rustc(-web)?$`),
		folder:   "debian/rust",
	},
	Alpine: {
		packages: []string{"rust", "cargo"},
		members:  regexp.MustCompile(`^(rust|rustc|rustup|cargo)$`),
		compiler: regexp.MustCompile(`^rust$`),
		folder:   "alpine/packages",
	},
}
