package e2e_test

import (
	"strings"
	"testing"

	"github.com/portyard/portyard/internal/port/patch"
	"github.com/portyard/portyard/internal/testing/testbed"
)

const guarded = "/* a tool */\nint first;\nint second;\nint limit = 1;\nint third;\nint fourth;\nint main(void) { return 0; }\n"

func TestAPersonsPatchIsNeverDropped(t *testing.T) {
	testbed.NeedContainers(t)
	t.Parallel()
	u := newUser(t, map[string]string{
		"tool/Makefile": makefile, "tool/main.c": guarded,
		"cve.patch": patch.FileDiff("main.c", guarded, strings.Replace(guarded, "= 1", "= 2", 1)),
		"list.json": `{"$schema_version": 1, "packages": [{"name": "listed", "url": "./tool", "patches": ["cve.patch"]}]}`,
	})
	upstream := func(u *user, old, changed string) { u.write("tool/main.c", strings.Replace(guarded, old, changed, 1)) }
	night := func(u *user, code int, what string, flags ...string) string {
		return u.run(code, append([]string{"run", what, "--no-llm", "--no-tests"}, flags...)...).stdout.String()
	}
	series := func(u *user, name string) string { return u.run(0, "patches", "latest", name).stdout.String() }

	u.step("a list's patch applies with fuzz, or fails the port", func(u *user) {
		upstream(u, "a tool", "the tool")
		u.contains(night(u, 0, "list.json"), "PASS", `patch "cve" applied with fuzz`)
		u.contains(series(u, "listed"), "\nindex ", " /* the tool */", "+int limit = 2;")
		upstream(u, "= 1", "= 5")
		u.contains(night(u, 1, "list.json"), "patch-failed")
		u.contains(series(u, "listed"), "+int limit = 2;")
	})
	u.step("a hand fix ends the cached pass, and outlasts --force", func(u *user) {
		upstream(u, "", "")
		night(u, 0, "./tool")
		u.input = "sed -i 's/= 1/= 3/' main.c\n"
		u.run(0, "shell", "latest", "tool", "--save", "--message", "Three")
		for _, flags := range [][]string{nil, {"--force"}} {
			night(u, 0, "./tool", flags...)
			u.contains(series(u, "tool"), "+int limit = 3;")
		}
	})
	u.step("a merged fix is reported, and stays for a later revision", func(u *user) {
		upstream(u, "= 1", "= 3")
		u.contains(night(u, 0, "./tool"), `patch "Three" merged upstream`)
		upstream(u, "= 1", "= 7")
		u.contains(night(u, 1, "./tool"), "patch-failed")
	})
	u.step("a fix that is made again replaces the stale one", func(u *user) {
		u.input = "sed -i 's/= 7/= 4/' main.c\n"
		u.contains(u.run(0, "shell", "latest", "tool", "--save", "--message", "Four").stderr.String(), `replace the hand fix "Three"`)
		night(u, 0, "./tool")
		u.contains(series(u, "tool"), "[PATCH 1/1] Four")
	})
	u.step("drop-patch, rollback and pin", func(u *user) {
		u.run(0, "cache", "drop-patch", "tool", "Four")
		u.contains(u.run(0, "cache", "history", "tool").stdout.String(), "dropped the patch", `hand fix "Three"`)
		u.run(0, "cache", "rollback", "tool")
		u.run(0, "cache", "pin", "tool")
		u.contains(u.run(0, "cache", "show", "tool").stdout.String(), "pinned", "Four (person)")
		u.contains(u.run(1, "shell", "latest", "tool", "--save").stderr.String(), "cache unpin tool")
	})
}
