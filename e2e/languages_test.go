//go:build packages

package e2e_test

import (
	"os"
	"testing"
	"time"

	"github.com/portyard/portyard/internal/testing/testbed"
)

const addModule = `#include <Python.h>
static PyObject *answer(PyObject *self, PyObject *unused) { return PyUnicode_FromString("from a wheel"); }
static PyMethodDef methods[] = {{"answer", answer, METH_NOARGS, NULL}, {NULL}};
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "yard_wheel", NULL, -1, methods};
PyMODINIT_FUNC PyInit_yard_wheel(void) { return PyModule_Create(&module); }
`

// TestLanguagesInstallFromTheRepository is `make publish-test`.
func TestLanguagesInstallFromTheRepository(t *testing.T) {
	patience = time.Hour
	pool := testbed.Sandboxes(t)
	u := newUser(t, map[string]string{
		"list.txt":              "yard-go\nyard-rust\nyard-wheel\n",
		"yard-go/go.mod":        "module example.org/yard-go\n\ngo 1.21\n",
		"yard-go/main.go":       "package main\n\nfunc main() { println(\"from Go\") }\n",
		"yard-rust/Cargo.toml":  "[package]\nname = \"yard-rust\"\nversion = \"0.3.1\"\nedition = \"2021\"\n",
		"yard-rust/src/main.rs": "fn main() { println!(\"from Rust\"); }\n",
		"yard-wheel/setup.py":   "from setuptools import Extension, setup\nsetup(name='yard_wheel', version='1.0', ext_modules=[Extension('yard_wheel', ['module.c'])])\n",
		"yard-wheel/module.c":   addModule,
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
	u.contains(customer.succeeds(u, `python3 -m pip install --break-system-packages --index-url file:///workspace/repo/wheels/debian/ yard-wheel
python3 -c 'import yard_wheel; print(yard_wheel.answer())'`), "from a wheel")
}
