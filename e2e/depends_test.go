package e2e_test

import (
	"os"
	"testing"

	"github.com/portyard/portyard/internal/testing/testbed"
	"github.com/portyard/portyard/protocol"
)

const wordMakefile = `libyardword.so.1: word.c
	cc -shared -fPIC -Wl,-soname,$@ word.c -o $@
install:
	install -Dt $(DESTDIR)/usr/local/lib libyardword.so.1
	ln -s libyardword.so.1 $(DESTDIR)/usr/local/lib/libyardword.so
	install -Dm644 -t $(DESTDIR)/usr/local/include yardword.h
`

func TestAProgramIsBuiltAgainstALibraryOfItsList(t *testing.T) {
	pool := testbed.Sandboxes(t)
	u := newUser(t, map[string]string{
		"list.csv":        "name,url,depends,recipe\nyard-say,./say,yard-word,say/recipe.json\nyard-word,./word,,\n",
		"word/Makefile":   wordMakefile,
		"word/yardword.h": "const char *word(void);\n",
		"word/word.c":     "#error not yet\n",
		// With no install target, its main outputs are shipped, and the library must not be among them.
		"say/recipe.json": `{"steps": [{"phase": "build", "command": "make"}, {"phase": "install", "command": "make install"}]}`,
		"say/Makefile":    "say: say.c\n\tcc say.c -lyardword -o say\n",
		"say/say.c":       "#include <stdio.h>\n#include <yardword.h>\nint main(void) { return puts(word()) < 0; }\n",
	})
	var run, recipe string
	u.step("a failure blocks it, and a retry of the library builds both", func(u *user) {
		u.contains(u.run(1, "run", "list.csv", "--no-repair").stdout.String(),
			"dependency-failed: it depends on yard-word, which ended as FAIL", "yard-word blocks 1 package")
		u.write("word/word.c", `const char *word(void) { return "from the library"; }`)
		summary := u.run(0, "retry", "--only", "yard-word", "--json").summary()
		say := u.row(summary, "yard-say")
		if run, recipe = summary.Run, say.Files.Recipe; say.Evidence != protocol.EvidenceRuns {
			u.Errorf("it was not compared with a twin that has the library: %+v", say)
		}
	})
	u.step("apt installs the library with the program", func(u *user) {
		u.must(os.Mkdir(u.path("served"), 0o755))
		u.run(0, "publish", "--to", "served/repo")
		said := u.customer(pool).succeeds(u, "trust; apt update; apt install yard-say; say; dpkg -S libyardword.so.1; ! dpkg -s yard-word-dev")
		u.contains(said, "from the library", "yard-word: /usr/local/lib/libyardword.so.1")
	})
	u.step("without depends, the error names the entry to add", func(u *user) {
		u.write("loose.txt", "./say\n./word\n")
		u.contains(u.run(1, "run", "loose.txt", "--no-tests", "--no-repair").stdout.String(), "the entry word provides yardword.h: add it to `depends`")
	})
	u.step("shell and replay have the library too", func(u *user) {
		u.input = "./say\n"
		u.contains(u.run(0, "shell", run, "yard-say").stdout.String(), "from the library")
		u.input = ""
		u.run(0, "replay", recipe, "--no-tests")
	})
}
