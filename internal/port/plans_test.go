package port_test

import (
	"testing"

	"github.com/portyard/portyard/internal/testing/testbed"
	"github.com/portyard/portyard/protocol"
)

func TestDefaultPlansBuildInstallAndTest(t *testing.T) {
	const mainGo = "package main\n\nfunc main() {}\n"
	tests := []struct {
		name   string
		files  files
		expect []string
		tests  string
	}{
		{"cmake in a subfolder", files{"src/a.c": helloC, "src/CMakeLists.txt": "cmake_minimum_required(VERSION 3.20)\nproject(a C)\n" +
			"add_executable(a a.c)\ninstall(TARGETS a)\nenable_testing()\nadd_test(NAME runs COMMAND a)\n"},
			[]string{"usr/local/bin/a"}, protocol.TestsPassed},
		{"meson", files{"a.c": helloC, "meson.build": "project('a', 'c')\ntest('runs', executable('a', 'a.c', install: true))\n"},
			[]string{"usr/local/bin/a"}, protocol.TestsPassed},
		{"autotools without configure", files{"a.c": helloC, "Makefile.am": "bin_PROGRAMS = a\nTESTS = a\n",
			"configure.ac": "AC_INIT([a], [1])\nAM_INIT_AUTOMAKE([foreign])\nAC_PROG_CC\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n"},
			[]string{"usr/local/bin/a"}, protocol.TestsPassed},
		{"a hand-written configure", files{"a.c": helloC, "configure": "#!/bin/sh\nprintf 'a: a.c\\n' > Makefile\n"},
			[]string{"a"}, protocol.TestsSkipped},
		{"sources with no build file", files{"a.c": helloC}, []string{"usr/local/bin/a"}, protocol.TestsSkipped},
		{"every main package of a Go module", files{"go.mod": "module example.test/m\n", "cmd/one/main.go": mainGo, "cmd/two/main.go": mainGo},
			[]string{"one", "two"}, protocol.TestsSkipped},
		{"go without a module", files{"lib/lib.go": "package lib\n", "main.go": "package main\n\nimport _ \"example.test/me/old/lib\"\n\nfunc main() {}\n"},
			[]string{"old"}, protocol.TestsSkipped},
		{"a Go library", files{"go.mod": "module example.test/lib\n", "lib.go": "package lib\n\nfunc One() int { return 1 }\n"},
			[]string{"lib.a"}, protocol.TestsSkipped},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			p := testbed.NewPort(t, testbed.Tree(t, test.files))
			p.Job.Package.Expect, p.Job.Options = test.expect, protocol.Options{NoRepair: true}
			result := p.Run().Result
			wantVerdict(t, result, protocol.StatusPass, "")
			if result.Tests.Status != test.tests {
				t.Errorf("the tests are %+v, want %s", result.Tests, test.tests)
			}
		})
	}
}

func TestABuildThatLacksItsProgramDoesNotPass(t *testing.T) {
	tests := []struct {
		name   string
		files  files
		status protocol.Status
		cause  protocol.Cause
	}{
		{"only a test is built", files{"lib.c": "int one;\n", "test_lib.c": helloC, "Makefile": makefile("cc lib.c test_lib.c -o test_lib")},
			protocol.StatusUnverified, protocol.CauseNoOutput},
		{"a script goes on after an error", files{"a.c": "int main(void) { return absent; }\n", "b.c": helloC, "build.sh": "cc a.c -o a\ncc b.c -o b\n"},
			protocol.StatusFail, protocol.CauseCompile},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			p := testbed.NewPort(t, testbed.Tree(t, test.files))
			p.Job.Options.NoRepair = true
			wantVerdict(t, p.Run().Result, test.status, test.cause)
		})
	}
}
