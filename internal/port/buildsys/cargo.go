package buildsys

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/protocol"
)

// Cargo builds Rust.
var Cargo = &System{
	Name:       "cargo",
	Language:   LanguageRust,
	Toolchains: []protocol.Toolchain{protocol.ToolchainRust},
	Sources:    []string{".rs"},
	Files:      []string{"Cargo.toml", "Cargo.lock"},
	Detect:     func(f Folder) bool { return f.Has("Cargo.toml") },
	Plan:       cargoPlan,
	Tests: func(Folder) *TestSuite {
		return &TestSuite{Framework: "cargo", Command: `cargo test --release --no-fail-fast -j "$JOBS"`, Empty: func(string) bool { return true }}
	},
	Declared:     readCargo,
	Scaffolding:  func(name string) bool { return strings.Contains(name, "/target/") && cargoWork.MatchString(name) },
	WorkFolders:  []string{"target"},
	Tools:        []Tool{{Names: []string{"cargo"}, Verbs: []string{"build", "install"}, BuildsAll: cargoBuildsAll, RunsTests: namesTestTarget}},
	ParallelSafe: true,
}

var (
	cargoName = regexp.MustCompile(`(?m)^\[(?:package|\[bin\])\]\s*\n(?:[^\[\n].*\n)*?name\s*=\s*"([^"]+)"`)
	cargoPart = regexp.MustCompile(`^(-p|--(package|bin|lib|example|exclude))(=|$)`)
	cargoWork = regexp.MustCompile(`/(build|deps|incremental)/`)
)

// cargoInstall copies programs and C libraries, since `cargo install` would build again and refuses a workspace.
const cargoInstall = `for file in target/release/*; do
  case $file in
    *.so) if ! grep -q __rustc_proc_macro_decls "$file"; then install -Dm644 -t "$STAGE/usr/local/lib" "$file"; fi ;;
    *.a) install -Dm644 -t "$STAGE/usr/local/lib" "$file" ;;
    *) if [ -f "$file" ] && [ -x "$file" ]; then install -Dt "$STAGE/usr/local/bin" "$file"; fi ;;
  esac
done`

func cargoPlan(f Folder) []protocol.Recipe {
	command := `cargo build --release -j "$JOBS"`
	if f.Has("Cargo.lock") {
		command += " --locked"
	}
	steps := []protocol.Step{step(protocol.PhaseBuild, command), step(protocol.PhaseInstall, cargoInstall)}
	if hasVendoredCrates(f) && !replacesRegistry(f) {
		steps = slices.Insert(steps, 0, step(protocol.PhasePrepare, CratesFrom("vendor")))
	}
	return onePlan(steps...)
}

// HasOwnCrates reports whether a Cargo project has its crates with it, or says where they are.
func HasOwnCrates(f Folder) bool { return hasVendoredCrates(f) || replacesRegistry(f) }

func hasVendoredCrates(f Folder) bool {
	return len(f.Tree.Glob(path.Join(f.Dir, "vendor/*/.cargo-checksum.json"))) > 0
}

var replaceWith = regexp.MustCompile(`(?m)^[^#\n]*replace-with`)

func replacesRegistry(f Folder) bool {
	top := Folder{Tree: f.Tree}
	return slices.ContainsFunc([]string{".cargo/config.toml", ".cargo/config"}, func(name string) bool {
		return replaceWith.MatchString(f.Read(name)) || replaceWith.MatchString(top.Read(name))
	})
}

// CratesFrom returns the command that has Cargo take its crates from a folder, and not from the registry.
func CratesFrom(folder string) string {
	return `mkdir -p .cargo
if [ -f .cargo/config ]; then config=.cargo/config; else config=.cargo/config.toml; fi
printf '\n[source.crates-io]\nreplace-with = "folder"\n[source.folder]\ndirectory = "` + folder + `"\n' >>"$config"`
}

func cargoBuildsAll(args []string) bool { return !slices.ContainsFunc(args, cargoPart.MatchString) }

func readCargo(d *Declarations, file File) {
	if file.base() != "Cargo.toml" {
		return
	}
	for _, match := range cargoName.FindAllStringSubmatch(file.text(), -1) {
		d.makes(match[1])
	}
}
