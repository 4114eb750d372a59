package e2e_test

import (
	"testing"

	"github.com/portyard/portyard/internal/testing/testbed"
)

func TestAnEditInTheShellIsSavedAndReplayed(t *testing.T) {
	testbed.NeedContainers(t)
	t.Parallel()
	u := newUser(t, map[string]string{"tool/Makefile": makefile, "tool/main.c": needsLanes})
	u.run(1, "run", "./tool", "--no-llm", "--no-tests")
	var recipe string

	u.step("shell --save ports again with the edit", func(u *user) {
		u.input = "sed -i s/LANES/1/ main.c\n"
		shell := u.run(0, "shell", "latest", "tool", "--save", "--message", "Use one lane")
		u.contains(shell.stdout.String(), "The step that failed", "LANES", "1 passed")
		u.contains(shell.stderr.String(), "Changed: main.c")
		if got := u.read("tool/main.c"); got != needsLanes {
			u.Errorf("the user's own source became %q", got)
		}
		recipe = u.read(u.row(u.run(0, "fetch", "latest", "--json").summary(), "tool").Files.Recipe)
		u.contains(recipe, "Use one lane", "+int main(void) { return 1 - 1; }")
	})
	u.step("replay builds the recipe in another home", func(u *user) {
		u.write("recipe.json", recipe)
		replayed := u.run(0, "replay", "recipe.json", "--home", "other", "--no-tests", "--json").summary()
		if got := verdicts(replayed)["tool"]; got != "PASS" {
			u.Errorf("got %q, want PASS", got)
		}
	})
	u.step("replay refuses a changed folder and a file that is no recipe", func(u *user) {
		u.write("tool/NEWS", "release 2\n")
		u.contains(u.run(2, "replay", "recipe.json").stderr.String(), "has changed since the port")
		u.contains(u.run(2, "replay", "tool/main.c").stderr.String(), "is no usable recipe.json")
	})
}
