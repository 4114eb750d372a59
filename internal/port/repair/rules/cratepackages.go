package rules

import (
	"encoding/json"
	"fmt"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/portyard/portyard/internal/base/shellword"
	"github.com/portyard/portyard/internal/base/tree"
	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/internal/sandbox/platform"
	"github.com/portyard/portyard/protocol"
)

const (
	// cratesSetting is "debian" to take Debian's crates without asking the registry, and "registry" never to.
	cratesSetting = "PORTYARD_CRATES"
	debianCrates  = "/usr/share/cargo/registry"
	// maxReleaseNumber bounds the search for the release that Debian has.
	maxReleaseNumber = 400
)

var unreachableRegistry = regexp.MustCompile(`download of \S+ failed|unable to update registry`)

// anticipateDebianCrates builds against Debian's librust-*-dev packages where the registry is out of reach.
// It cannot wait for a failed build, since one that the network failed is not repaired.
func anticipateDebianCrates(b *failedBuild) []*draft {
	setting := strings.ToLower(strings.TrimSpace(os.Getenv(cratesSetting)))
	isManifest := func(name string) bool { return tree.Matches(name, "Cargo.toml") }
	dir, hasCrate := b.crateDir()
	if !hasCrate || b.Platform != platform.Debian || setting == "registry" ||
		buildsys.HasOwnCrates(buildsys.Folder{Tree: b.tree, Dir: b.Recipe.Dir}) || len(b.grep(isManifest, "dependencies")) == 0 {
		return nil
	}
	if setting != "" && setting != "debian" {
		b.err = protocol.Errorf(protocol.CauseSandbox, "%s is %.40q: use debian or registry", cratesSetting, setting)
	}
	script := enter(dir) + "cargo metadata --no-deps --offline --format-version 1 >_metadata.json"
	if setting != "debian" {
		script += "\nCARGO_NET_RETRY=1 cargo generate-lockfile 2>&1 || :"
	}
	scratch, ok := b.try(b.Recipe, script)
	var metadata cargoMetadata
	if !ok || setting != "debian" && !unreachableRegistry.MatchString(scratch.Output) ||
		json.Unmarshal([]byte(tree.New(scratch.Dir).Read(b.inDir(path.Join(dir, "_metadata.json")))), &metadata) != nil {
		return nil
	}
	b.Failure = protocol.Failure{Cause: protocol.CauseCrate, Message: "the crate registry is out of reach, or " + cratesSetting + " rules it out"}
	return b.useDebianCrates(dir, metadata)
}

// crateDir finds the top Cargo.toml from the recipe's folder. A Python package may keep it further down.
func (b *failedBuild) crateDir() (string, bool) {
	if b.system() != buildsys.Python || !slices.Contains(b.Recipe.Toolchains, protocol.ToolchainRust) {
		return ".", b.system() == buildsys.Cargo
	}
	for _, pattern := range []string{"Cargo.toml", "*/Cargo.toml", "*/*/Cargo.toml", "*/*/*/Cargo.toml"} {
		if found := b.tree.Glob(b.inDir(pattern)); len(found) > 0 {
			return path.Dir(strings.TrimPrefix(found[0], b.inDir(".")+"/")), true
		}
	}
	return "", false
}

// enter starts a script that runs in dir.
func enter(dir string) string {
	if dir == "." {
		return ""
	}
	return "cd " + shellword.Quote("./"+dir) + "\n"
}

func (b *failedBuild) useDebianCrates(dir string, metadata cargoMetadata) []*draft {
	d := b.draft("Take crates from Debian").because("Debian has other releases of the crates, and lacks some. This is not for upstream.")
	var removals []string
	var loosened []crateDependency
	fromRegistry := false
	for _, p := range metadata.Packages {
		enabled := metadata.enabled(p)
		for _, dependency := range p.Dependencies {
			if !strings.HasPrefix(dependency.Source, "registry+") {
				continue
			}
			fromRegistry = true
			packages := debianPackagesOf(dependency, featuresOf(dependency, enabled))
			used := forOurTarget(dependency.Target) && (!dependency.Optional || slices.Contains(enabled, dependency.key()))
			switch {
			case !slices.ContainsFunc(packages, func(name string) bool { return !b.exists(name) }):
				if d.install(packages...); b.debianIsOutside(dependency) {
					loosened = append(loosened, dependency)
				}
			case used && dependency.Kind == "dev":
				d.concede("the tests that use the crate %s do not build, since Debian lacks it", dependency.Name)
				fallthrough
			case !used:
				// Cargo looks up even the crates that it will not build.
				removals = append(removals, removeCommand(p, dependency))
			}
		}
	}
	if !fromRegistry {
		return nil
	}
	manifests := b.tree.Named("Cargo.toml")
	if len(removals) > 0 {
		if scratch, ok := b.try(b.Recipe, enter(dir)+strings.Join(removals, "\n")); ok {
			d.copyFrom(scratch, manifests...)
		}
	}
	for _, dependency := range loosened {
		d.concede("built with Debian's release of the crate %s, which is outside the %s that Cargo.toml asks for: fixes may be missing",
			dependency.Name, dependency.Req)
		for _, name := range manifests {
			d.edit(name, dependency.loosen)
		}
	}
	unlock := "rm -f " + shellword.Quote(path.Join(dir, "Cargo.lock"))
	return d.concede("built with Debian's crates, not with the releases that Cargo.lock or the registry would give").
		replaceInSteps(" --locked", "").prepareFirst(unlock + "\n" + buildsys.CratesFrom(debianCrates)).only()
}

// removeCommand edits the manifest, and then fails to bring the lock file in line, which is of no matter.
func removeCommand(p cargoPackage, dependency crateDependency) string {
	words := []string{"--offline", "--package=" + p.Name}
	if dependency.Kind != "" {
		words = append(words, "--"+dependency.Kind)
	}
	if dependency.Target != "" {
		words = append(words, "--target="+dependency.Target)
	}
	return "cargo remove " + shellword.Join(append(words, "--", dependency.key())...) + " 2>&1 | sed -n /Removing/p"
}

var simpleRequirement = regexp.MustCompile(`^([=~^]?)(\d+(?:\.\d+){0,2})(?:\.\*|[-+][\w.+-]+)?$`)

// numbers returns a requirement's operator and numbers, and how many of those name its series of compatible releases.
func (c crateDependency) numbers() (operator string, numbers []string, series int) {
	match := simpleRequirement.FindStringSubmatch(c.Req)
	if match == nil {
		return "", nil, 0
	}
	numbers = strings.Split(match[2], ".")
	if series = slices.IndexFunc(numbers, func(n string) bool { return n != "0" }) + 1; series == 0 {
		series = len(numbers)
	}
	return match[1], numbers, series
}

// debianCrate names the package, often a virtual one, that has a feature of a crate in a release that starts so.
func debianCrate(crate string, release []string, feature string) string {
	name := "librust-" + crate
	if len(release) > 0 {
		name += "-" + strings.Join(release, ".")
	}
	if feature != "" {
		name += "+" + feature
	}
	return strings.ToLower(strings.ReplaceAll(name, "_", "-")) + "-dev"
}

func debianPackagesOf(dependency crateDependency, features []string) (packages []string) {
	_, numbers, series := dependency.numbers()
	if len(features) == 0 {
		features = []string{""}
	}
	for _, feature := range features {
		packages = append(packages, debianCrate(dependency.Name, numbers[:series], feature))
	}
	return packages
}

// debianIsOutside reports whether Debian's release of the same series is one that the requirement leaves out.
func (b *failedBuild) debianIsOutside(dependency crateDependency) bool {
	operator, numbers, series := dependency.numbers()
	if fixed := map[string]int{"=": len(numbers), "~": min(len(numbers), 2)}[operator]; fixed > series &&
		!b.exists(debianCrate(dependency.Name, numbers[:fixed], "")) {
		return true
	}
	for at := series; at < len(numbers); at++ {
		if b.exists(debianCrate(dependency.Name, numbers[:at+1], "")) {
			continue
		}
		wanted, _ := strconv.Atoi(numbers[at]) // too large a number is as zero
		for older := min(wanted, maxReleaseNumber) - 1; older >= 0; older-- {
			if b.exists(debianCrate(dependency.Name, append(slices.Clone(numbers[:at]), strconv.Itoa(older)), "")) {
				return true
			}
		}
		break
	}
	return false
}

// loosen has a manifest take any release of the dependency's series. Another series may behave otherwise, so none is taken.
func (c crateDependency) loosen(manifest string) string {
	_, numbers, length := c.numbers()
	key, series := regexp.QuoteMeta(c.key()), strings.Join(numbers[:length], ".")
	requirement := regexp.MustCompile(`(?m)(^[ \t]*"?` + key + `"?(?:\.version)?\s*=\s*(?:\{[^}]*?\bversion\s*=\s*)?` +
		`|^\[.*dependencies\.` + key + `\].*\n(?:[^\[\n].*\n|\n)*?version\s*=\s*)["'][=~^]? ?` + regexp.QuoteMeta(series) + `\.[^"']*["']`)
	return requirement.ReplaceAllString(manifest, `${1}"`+series+`"`)
}

func (b *failedBuild) usesDebianCrates() bool {
	return slices.ContainsFunc(b.Recipe.Steps, func(s protocol.Step) bool { return strings.Contains(s.Command, debianCrates) })
}

var lackingCrate = anyOf("no matching package named `([\\w-]+)`", "searched package name: `([\\w-]+)`",
	"failed to select a version for (?:the requirement )?`([\\w-]+)")

// lackingDebianCrate says where the project asks for a crate that Debian cannot give.
func lackingDebianCrate(b *failedBuild) []*draft {
	lacking := captures(lackingCrate, b.Output)
	if !b.usesDebianCrates() || len(lacking) == 0 {
		return nil
	}
	crate, failure := lacking[0], b.Failure
	mention := regexp.MustCompile(`(?m)^(?:\[.*dependencies\.)?` + crate + `[\]. =]`)
	place := ""
	for _, name := range slices.Backward(b.tree.Named("Cargo.toml")) {
		if at := mention.FindStringIndex(b.tree.Read(name)); at != nil {
			place = fmt.Sprintf("%s:%d: ", name, lineAt(b.tree.Read(name), at[0]))
		}
	}
	failure.Message = place + "Debian has no release of the crate " + crate + " that fits: let the node reach the registry and run with --force, " +
		"or vendor the crates. The build's error is: " + failure.Message
	d := b.draft("Debian lacks %s", crate)
	d.Refusal = &failure
	return d.only()
}
