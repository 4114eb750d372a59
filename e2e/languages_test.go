//go:build packages

package e2e_test

import (
	"os"
	"testing"
	"time"

	"github.com/portyard/portyard/internal/testing/testbed"
)

// wheelMakefile zips a wheel by itself, which spares the test Python's build tools under emulation.
const wheelMakefile = `info = yard_wheel-1.0.dist-info
all:
	cc -shared -fPIC answer.c -o yard_wheel/answer.so
	mkdir $(info) && touch $(info)/RECORD
	printf 'Metadata-Version: 2.1\nName: yard-wheel\nVersion: 1.0\n' >$(info)/METADATA
	printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: py3-none-linux_riscv64\n' >$(info)/WHEEL
	python3 -m zipfile -c yard_wheel-1.0-py3-none-linux_riscv64.whl yard_wheel $(info)
`

// TestLanguagesInstallFromTheRepository is `make publish-test`.
func TestLanguagesInstallFromTheRepository(t *testing.T) {
	patience = time.Hour
	pool := testbed.Sandboxes(t)
	u := newUser(t, map[string]string{
		"list.txt":                          "yard-go\nyard-rust\nyard-wheel\n",
		"yard-go/go.mod":                    "module example.org/yard-go\n\ngo 1.21\n",
		"yard-go/main.go":                   "package main\n\nfunc main() { println(\"from Go\") }\n",
		"yard-rust/Cargo.toml":              "[package]\nname = \"yard-rust\"\nversion = \"0.3.1\"\nedition = \"2021\"\n",
		"yard-rust/src/main.rs":             "fn main() { println!(\"from Rust\"); }\n",
		"yard-wheel/Makefile":               wheelMakefile,
		"yard-wheel/answer.c":               "int answer(void) { return 42; }\n",
		"yard-wheel/yard_wheel/__init__.py": "import ctypes\nanswer = ctypes.CDLL(__path__[0] + '/answer.so').answer\n",
	})
	u.must(os.Mkdir(u.path("served"), 0o755))
	u.run(0, "run", "list.txt", "--no-tests", "--no-llm")
	u.Log(u.run(0, "publish", "--to", "served/repo").stdout.String())
	customer := u.customer(pool)
	u.contains(customer.succeeds(u, `trust; apt update; apt install yard-go yard-rust; yard-go; yard-rust; dpkg-query -W yard-rust
dpkg -L yard-go yard-rust | grep ^/usr/local/.*/ | xargs echo ships`),
		"from Go", "from Rust", "0.3.1-", "ships /usr/local/bin/yard-go /usr/local/bin/yard-rust\n")
	if exit, err := customer.Install(u.Context(), []string{"python3-pip"}, nil); err != nil || exit.Code != 0 {
		t.Fatalf("install pip: %+v, %v", exit, err)
	}
	// The box's own python3 is a host-speed one, which cannot load riscv64 code.
	u.contains(customer.succeeds(u, `python3 -m pip install --break-system-packages --index-url file:///workspace/repo/wheels/debian/ yard-wheel
"$(readlink -f /usr/bin/python3).emulated" -c 'import yard_wheel; print("the answer is", yard_wheel.answer())'`), "the answer is 42")
}
