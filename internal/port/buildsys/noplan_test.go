package buildsys_test

import (
	"strings"
	"testing"

	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/internal/testing/testbed"
)

func TestATreeWithNoPlanIsToldWhatItHolds(t *testing.T) {
	_, err := buildsys.Plan(testbed.Tree(t, map[string]string{"README": "", "notes.md": "", "project.unknown": ""}), "demo")
	if err == nil || !strings.Contains(err.Error(), "but saw project.unknown:") {
		t.Errorf("%v does not name just the file that may build it", err)
	}
}

func TestATreeWithNoPlanIsToldWhatToDo(t *testing.T) {
	for want, tree := range map[string]files{
		`"recipe": {"steps": [{"phase": "build", "command": "COMMAND"}]}`: {"lib.c": "int one(void) { return 1; }\n"},
		`"command": "zig build"`:             {"build.zig": "", "tool.c": mainC},
		`"packages": ["libperl-dev"]`:        {"Makefile.PL": "", "A.xs": ""},
		"no native code, only Python":        {"pyproject.toml": "[project]\nname = 'a'\n", "a/__init__.py": ""},
		"no native code, only JavaScript":    {"package.json": "{}", "index.js": ""},
		"no native code, only shell scripts": {"bin/tool": "#!/bin/bash\n", "build.sh": "tar cf tool.tar bin\n"},
		"but saw a.py, b.py, helper.c":       {"a.py": "", "b.py": "", "helper.c": mainC},
		"but saw one.c":                      {"one.c": mainC, "parts/two.c": ""},
		"but saw c.py, d.py, e.py":           {"c.py": "", "d.py": "", "e.py": "", "contrib/x/Makefile": "", "contrib/x/x.c": mainC},
	} {
		if plan, err := buildsys.Plan(testbed.Tree(t, tree), "tool"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v and the plan %v, want %s", tree, err, plan.Steps, want)
		}
	}
}
