//go:build toolchains

package sandbox_test

import (
	"strings"
	"testing"

	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/internal/testing/testbed"
	"github.com/portyard/portyard/protocol"
)

func manifest(name, rest string) string {
	return "[package]\nname = \"" + name + "\"\nversion = \"0.1.0\"\nedition = \"2021\"\n" + rest
}

func TestRustIsTheSameEitherWay(t *testing.T) {
	files := map[string]string{
		"Cargo.toml":  manifest("app", ""),
		"build.rs":    `fn main() { println!("cargo:rustc-env=SEEN={} {}", std::env::consts::ARCH, std::env::var("HOST").unwrap()); }`,
		"src/main.rs": `fn main() { println!(env!("SEEN")); }`,
	}
	output := sameEitherWay(t, files, "rustc -vV; cargo build -q --release; sha256sum target/release/app; target/release/app", protocol.ToolchainRust)
	if !strings.HasSuffix(output, "\nriscv64 riscv64gc-unknown-linux-gnu") {
		t.Errorf("got:\n%s", output)
	}
}

// Debian's crates stand in for the registry. The macro's own dependencies have build scripts.
func TestRustProceduralMacros(t *testing.T) {
	dir := testbed.Tree(t, map[string]string{
		".cargo/config.toml": "[source.crates-io]\nreplace-with = \"debian\"\n[source.debian]\ndirectory = \"/usr/share/cargo/registry\"\n",
		"Cargo.toml":         manifest("app", "[dependencies]\nthiserror = \"*\"\n"),
		"src/lib.rs": "/// ```\n/// assert_eq!(app::Fault(1).to_string(), \"fault 1\");\n/// ```\n" +
			"#[derive(Debug, thiserror::Error)]\n#[error(\"fault {0}\")]\npub struct Fault(pub u8);\n",
		"src/main.rs": `fn main() { println!("{}", app::Fault(42)); }`,
	})
	box := open(t, testbed.Sandboxes(t), sandbox.Spec{Dir: dir, Toolchains: []protocol.Toolchain{protocol.ToolchainRust}})
	install(t, box, "librust-thiserror-dev")
	run(t, box, "cargo build --release")
	if got := run(t, box, "target/release/app; find target -type f -exec file {} + | grep x86-64 || true"); got != "fault 42" {
		t.Errorf("got %q", got)
	}
	if got := run(t, box, "cargo test --release --doc"); !strings.Contains(got, "1 passed") {
		t.Errorf("the documentation's test did not run:\n%s", got)
	}
}

func TestClangIsTheSameEitherWay(t *testing.T) {
	files := map[string]string{"a.c": "#include <stdio.h>\nint main(void) { puts(\"hello\"); }\n"}
	output := sameEitherWay(t, files,
		"clang -dumpmachine; clang -g -O2 -flto -fuse-ld=lld a.c -o a; clang -O2 a.c -o b; sha256sum a b; ./a", protocol.ToolchainClang)
	if !strings.HasPrefix(output, "riscv64") || !strings.HasSuffix(output, "hello") {
		t.Errorf("got:\n%s", output)
	}
}
