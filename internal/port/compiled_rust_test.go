//go:build toolchains

package port_test

import (
	"maps"
	"strings"
	"testing"

	"github.com/portyard/portyard/protocol"
)

func TestRustReusesOnlyItsDependencies(t *testing.T) {
	n := newNights(t)
	manifest := func(name, more string) string {
		return "[package]\nname = \"" + name + "\"\nversion = \"1.0.0\"\nedition = \"2021\"\n" + more
	}
	source := files{
		"Cargo.toml":  manifest("sum", "[dependencies]\nten = { git = \"file:///tmp/deps\" }\nsame = { git = \"file:///tmp/deps\" }\n"),
		"src/main.rs": "fn main() { println!(\"{}\", same::same!(ten::ten() + 1)); }\n",
		// A step makes a repository of these.
		"deps/ten/Cargo.toml":  manifest("ten", ""),
		"deps/ten/build.rs":    "fn main() { println!(\"cargo:rerun-if-changed=build.rs\"); }\n",
		"deps/ten/src/lib.rs":  "pub fn ten() -> u32 { 10 }\n",
		"deps/same/Cargo.toml": manifest("same", "[lib]\nproc-macro = true\n"),
		"deps/same/src/lib.rs": "use proc_macro::TokenStream;\n#[proc_macro]\npub fn same(input: TokenStream) -> TokenStream { input }\n",
	}
	cargo := func(job *protocol.Job) {
		job.Package.Recipe = makeRecipe(`export GIT_AUTHOR_DATE='@1000000000 +0000' GIT_COMMITTER_DATE='@1000000000 +0000'
(cp -r deps /tmp && cd /tmp/deps && git init -q && git add . && git -c user.name=a -c user.email=a@example.invalid commit -qm deps)
cargo build --release`)
		job.Package.Recipe.BuildSystem, job.Package.Recipe.Toolchains = "cargo", []protocol.Toolchain{protocol.ToolchainRust}
	}
	n.pass("the first night", n.port("sum", source, "target/release/sum | grep -x 11", cargo), "Compiling ten")
	// The file keeps its size and its time.
	next := with(source, files{"src/main.rs": strings.Replace(source["src/main.rs"], "+ 1", "+ 2", 1)})
	warm := n.pass("the next", n.port("sum", next, "target/release/sum | grep -x 12", cargo), "Compiling sum")
	if strings.Contains(warm.log, "Compiling ten") || strings.Contains(warm.log, "Compiling same") {
		t.Error("a dependency was compiled again")
	}
	if replayed := n.pass("a replay", n.port("sum", next, "true", asReplayOf(warm)), "Compiling ten"); !maps.Equal(warm.outputs, replayed.outputs) {
		t.Errorf("the replay made %v, and the cached build %v", replayed.outputs, warm.outputs)
	}
}
