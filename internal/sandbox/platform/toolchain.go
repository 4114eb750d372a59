package platform

import (
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/portyard/portyard/protocol"
)

// toolchains is the table of compilers that an image can have besides GCC. Each has a file.
var toolchains = map[protocol.Toolchain]toolchain{
	protocol.ToolchainClang: clangToolchain,
	protocol.ToolchainGo:    goToolchain,
	protocol.ToolchainRust:  rustToolchain,
}

// toolchain says how each platform packages one toolchain.
type toolchain map[protocol.Platform]packaging

type packaging struct {
	// packages give the toolchain on a plain machine.
	packages []string
	// members matches all packages that belong to it, and compiler the one whose version is its version.
	members, compiler *regexp.Regexp
	// folder holds the scripts of its layer.
	folder string
}

// Toolchains returns the toolchains' names, sorted.
func Toolchains() []protocol.Toolchain { return slices.Sorted(maps.Keys(toolchains)) }

// CheckToolchain refuses a name that is not in the table.
func CheckToolchain(name protocol.Toolchain) error {
	if toolchains[name] == nil {
		return fmt.Errorf("unknown toolchain %.80q: use any of %v", name, Toolchains())
	}
	return nil
}

// ToolchainPackages returns the packages that give the toolchains on a plain machine.
func (p *Profile) ToolchainPackages(names []protocol.Toolchain) []string {
	var packages []string
	for _, name := range names {
		packages = append(packages, toolchains[name][p.Name].packages...)
	}
	return packages
}

// Provided returns the toolchain that stands in for a package, such as Go for golang-go.
func (p *Profile) Provided(pkg string) (protocol.Toolchain, bool) {
	for name, toolchain := range toolchains {
		if toolchain[p.Name].members.MatchString(pkg) {
			return name, true
		}
	}
	return "", false
}

// ToolVersions picks the compilers and build tools out of the installed packages' versions.
func (p *Profile) ToolVersions(installed map[string]string) map[string]string {
	patterns := maps.Clone(p.tools)
	for name, toolchain := range toolchains {
		patterns[string(name)] = toolchain[p.Name].compiler
	}
	tools := map[string]string{}
	for pkg, version := range installed {
		for tool, pattern := range patterns {
			if pattern.MatchString(pkg) {
				tools[tool] = max(tools[tool], version)
			}
		}
	}
	return tools
}
