//go:build systems

package port_test

import (
	"strings"
	"testing"

	"github.com/portyard/portyard/internal/testing/testbed"
	"github.com/portyard/portyard/protocol"
)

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
