//go:build systems

package port_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/portyard/portyard/internal/testing/testbed"
	"github.com/portyard/portyard/protocol"
)

func TestSystemsPortRealPackages(t *testing.T) {
	const wheel = "-linux_riscv64.whl"
	for _, test := range []struct{ name, system, output string }{
		{"markupsafe", "python", wheel},
		{"siphashc", "python", wheel},
		{"python-lzo", "python", wheel},
		{"python-cbor", "python", wheel},
		{"python-tinyalign", "python", wheel},
		{"node-modern-syslog", "node", "/core.node"},
		{"node-iconv", "node", "/iconv.node"},
		{"fsplib", "scons", "/libfsplib.a"},
		{"msi-keyboard", "qmake", "/msi-keyboard"},
		{"xvier", "imake", "/xvier"},
		{"picosat", "configure.sh", "/picosat"},
		{"palbart", "sources", "/palbart"},
		{"earlyoom", "make", "/earlyoom"},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			p := testbed.NewPort(t, "debian:trixie/"+test.name)
			p.Job.Package.Name, p.Job.Options = test.name, protocol.Options{}
			result := p.Run().Result
			wantVerdict(t, result, protocol.StatusPass, "")
			made := slices.ContainsFunc(result.Verification.RISCV64, func(a protocol.Artifact) bool { return strings.HasSuffix(a.Path, test.output) })
			if result.Recipe.BuildSystem != test.system || !made || result.Evidence == protocol.EvidenceLoads {
				t.Errorf("%s made %v with the evidence %q", result.Recipe.BuildSystem, result.Verification.RISCV64, result.Evidence)
			}
			t.Logf("evidence %s, tests %+v, %d repairs, phases %v", result.Evidence, result.Tests.Counts, len(result.Repairs), result.Phases)
		})
	}
}

func TestSystemsRefuseAModuleThatDoesNotImport(t *testing.T) {
	t.Parallel()
	p := testbed.NewPort(t, testbed.Tree(t, files{
		"setup.py": "from setuptools import *\nsetup(name='a', version='1', ext_modules=[Extension('a', ['a.c'])])\n",
		"a.c":      "void *only_on_x86(void);\nvoid *PyInit_a(void) { return only_on_x86(); }\n",
	}))
	p.Job.Options.NoRepair = true
	result := p.Run().Result
	wantVerdict(t, result, protocol.StatusFail, protocol.CauseMissingLibrary)
	if !strings.Contains(result.Failure.Message, "only_on_x86") {
		t.Errorf("%q does not name the symbol", result.Failure.Message)
	}
}

func TestSystemsRepairFlagsReachSCons(t *testing.T) {
	t.Parallel()
	p := testbed.NewPort(t, testbed.Tree(t, files{
		"a.c":        helloC,
		"SConstruct": "env = Environment(CCFLAGS='-msse2')\nenv.Alias('install', env.Install(ARGUMENTS.get('DESTDIR', '') + '/usr/bin', env.Program('a.c')))\n",
	}))
	p.Job.Package.Expect = []string{"stage/usr/bin/a"}
	wantVerdict(t, p.Run().Result, protocol.StatusPass, "")
}
