package rules

import (
	"path"
	"regexp"
	"strings"

	"github.com/portyard/portyard/internal/base/shellword"
)

var staleLock = regexp.MustCompile(`lock file .* (?:needs to be updated|because --locked)`)

func cargoLock(b *failedBuild) []*draft {
	if !b.hasError(staleLock) {
		return nil
	}
	return b.draft("Bring Cargo.lock in line with Cargo.toml").because("The lock file does not match the " +
		"manifest.").pinCrates("cargo update --workspace").only()
}

var (
	absentTarget = regexp.MustCompile("can't find `[\\w-]+` (?:bench|example) at")
	sideTarget   = regexp.MustCompile(`(?m)^\[\[(bench|example)\]\].*\n(?:\w.*\n)*?name *= *"([\w-]+)".*\n(?:\w.*\n)*\n?`)
)

// cargoTargets is for a published crate that leaves out benchmarks or examples which its manifest names.
func cargoTargets(b *failedBuild) []*draft {
	if !absentTarget.MatchString(b.Output) {
		return nil
	}
	// Cargo reports one at a time.
	dropIfAbsent := func(table string) string {
		target := sideTarget.FindStringSubmatch(table)
		stem := b.inDir(path.Join(map[string]string{"bench": "benches", "example": "examples"}[target[1]], target[2]))
		if strings.Contains(table, "\npath") || b.tree.Has(stem+".rs") || b.tree.Has(stem+"/main.rs") {
			return table
		}
		return ""
	}
	return b.draft("Drop the benchmarks and examples that the source lacks").because("Cargo refuses a manifest that names them.").
		edit(b.inDir("Cargo.toml"), func(text string) string { return sideTarget.ReplaceAllStringFunc(text, dropIfAbsent) }).only()
}

var failedCrate = regexp.MustCompile("(?:could not compile|failed to run custom build command for) `([\\w-]+)")

// crateUpgrade moves a crate that does not build to the last release that its dependents allow.
func crateUpgrade(b *failedBuild) []*draft {
	lock := b.tree.Read(b.inDir("Cargo.lock"))
	var names, specs []string
	for _, name := range captures(failedCrate, b.Output) {
		// Only a crate with a source is a dependency.
		for _, version := range captures(regexp.MustCompile(`name = "`+name+`"\nversion = "([^"]+)"\nsource = `), lock) {
			names, specs = addNew(names, name), append(specs, "-p "+shellword.Quote(name+"@"+version))
		}
	}
	if len(specs) == 0 || b.usesDebianCrates() {
		return nil
	}
	return b.draft("Upgrade %s", strings.Join(names, ", ")).because("The locked version does not build for riscv64.").
		pinCrates("cargo update " + strings.Join(specs, " ")).only()
}

func (d *draft) pinCrates(command string) *draft {
	b := d.from
	if scratch, ok := b.try(d.Recipe, b.toolchainSteps()+"CARGO_RESOLVER_INCOMPATIBLE_RUST_VERSIONS=fallback "+command); ok {
		d.copyFrom(scratch, b.inDir("Cargo.lock"))
	}
	return d
}

var (
	deniedWarning  = regexp.MustCompile("implied by `#\\[(?:deny|forbid)\\(warnings\\)\\]`")
	deniesWarnings = regexp.MustCompile(`(#!?\[)(?:deny|forbid)(\([^()]*\bwarnings\b)`)
)

// rustWarnings is for a crate that refuses every warning, even those of compilers newer than itself.
func rustWarnings(b *failedBuild) []*draft {
	if !deniedWarning.MatchString(b.Output) {
		return nil
	}
	d := b.draft("Let warnings be warnings").because("Each release of Rust adds warnings.")
	for _, name := range b.grep(func(name string) bool { return path.Ext(name) == ".rs" && !bundledCrate.MatchString(name) }, "warnings") {
		d.edit(name, func(text string) string { return deniesWarnings.ReplaceAllString(text, "${1}warn$2") })
	}
	return d.only()
}

// bundledCrate has checksums, and Cargo hides its warnings anyway.
var bundledCrate = regexp.MustCompile(`(?:^|/)vendor/`)
