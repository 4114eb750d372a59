package e2e_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/portyard/portyard/internal/ship/repository"
	"github.com/portyard/portyard/internal/testing/testbed"
)

const greetMakefile = `VERSION = 1.2.0
greet: main.c word.c
	cc -shared -fPIC -Wl,-soname,libword.so.1 word.c -o libword.so.1
	cc main.c libword.so.1 -o greet
install:
	install -Dt $(DESTDIR)/usr/local/bin greet
	install -Dt $(DESTDIR)/usr/local/lib libword.so.1
	ln -s libword.so.1 $(DESTDIR)/usr/local/lib/libword.so
	install -Dm644 -t $(DESTDIR)/usr/local/include word.h
`

func TestPublishedPackagesInstallAndUpgradeWithApt(t *testing.T) {
	pool := testbed.Sandboxes(t)
	licence, err := os.ReadFile("../LICENSE")
	u := newUser(t, map[string]string{
		"list.csv":       "name,url,maintainer\nyard-greet,./greet,Example Boards <ports@example.com>\ngrep,./plain,\nyard-broken,./broken,\n",
		"greet/Makefile": greetMakefile, "greet/LICENSE": string(licence), "greet/word.h": "const char *word(void);\n",
		"greet/word.c":    `const char *word(void) { return "first night"; }`,
		"greet/main.c":    "#include <stdio.h>\n#include \"word.h\"\nint main(void) { return puts(word()) < 0; }\n",
		"plain/Makefile":  makefile + "\tmkdir dist && echo wheel > dist/Fast_add-1.0-py3-none-linux_riscv64.whl\n",
		"plain/main.c":    mainC,
		"broken/Makefile": makefile + "install:\n\tcp absent $(DESTDIR)\n", "broken/main.c": mainC,
	})
	u.must(err)
	u.must(os.Mkdir(u.path("served"), 0o755))
	customer := u.customer(pool)
	publish := func(u *user, dir string) map[string]repository.Row {
		var report repository.Report
		u.run(0, "publish", "--to", dir, "--keep", "0", "--json").decode(&report)
		rows := map[string]repository.Row{}
		for _, row := range report.Packages {
			rows[row.Name] = row
		}
		return rows
	}
	u.run(0, "run", "list.csv", "--no-tests")
	first := publish(u, "served/repo")

	u.step("what is shipped, and what is said of it", func(u *user) {
		u.contains(first["yard-greet"].Version, "1.2.0-")
		u.contains(first["grep"].Package+strings.Join(first["grep"].Notes, ";"), "grep-portyard", "main ones were taken")
		u.contains(string(first["yard-broken"].Outcome)+strings.Join(first["yard-broken"].Notes, ";"), "left-out", "install step failed")
		u.contains(u.read("served/repo/wheels/debian/fast-add/index.html"), "linux_riscv64.whl#sha256=")
		folder := filepath.Join("served/repo", filepath.Dir(first["yard-greet"].Files[0]))
		u.contains(u.read(folder+"/yard-greet.spdx.json"), "GENERATED_FROM", "Apache-2.0", `"libc6"`)
		u.contains(u.read("served/repo/dists/stable/main/binary-riscv64/Packages"), "Depends: libc6 (>= ", "Maintainer: Example Boards")
		u.contains(u.run(1, "publish", "--to", "strict", "--evidence", "tests").stdout.String(), `less than "tests"`)
	})
	u.step("the same result gives the same bytes", func(u *user) {
		publish(u, "again")
		again := u.files("again/pool")
		for name, content := range u.files("served/repo/pool") {
			if again[name] != content {
				u.Errorf("%s differs in a second repository", name)
			}
		}
		u.contains(string(publish(u, "again")["yard-greet"].Outcome), "unchanged")
	})
	u.step("apt refuses it without the key, and installs with it", func(u *user) {
		said, code := customer.runs(u, "echo 'deb file:/workspace/repo stable main' >/tmp/sources.list; apt update")
		if code == 0 || !strings.Contains(said, "not signed") {
			u.Errorf("apt exited %d without the key:\n%s", code, said)
		}
		said = customer.succeeds(u, `trust; apt update; apt install yard-greet-dev grep-portyard; greet; ls /usr/local/include/word.h /usr/local/bin/tool
cat /var/lib/dpkg/info/yard-greet.shlibs`)
		u.contains(said, "first night", "libword 1 yard-greet (>= 1.2.0)")
	})
	u.step("a schedule publishes an upgrade, and a failure keeps its last version", func(u *user) {
		u.write("greet/word.c", `const char *word(void) { return "second night"; }`)
		u.write("plain/main.c", "#error broken tonight\n")
		service := u.start("coordinator", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0", "--reserve", "0")
		service.untilItSays("coordinator ready")
		u.start("agent-node", "--slots", "1", "--platform", "debian")
		u.run(0, "schedule", "add", "nightly", "--cron", "@yearly", "--list", "list.csv", "--no-tests", "--publish-to", "served/repo", "--keep", "0")
		u.run(1, "schedule", "run", "nightly")
		service.untilItSays("run published")
		said := customer.succeeds(u, "apt update; apt upgrade; greet")
		u.contains(said, "second night")
		u.contains(strings.Join(publish(u, "served/repo")["grep"].Notes, ";"), first["grep"].Version+" stays")
		if _, err := os.Stat(u.path("served/repo/" + first["yard-greet"].Files[0])); err == nil {
			u.Error("--keep 0 kept the older version")
		}
		// A key's second line holds its secret part.
		const key = "home/credentials/" + repository.OwnKeyFile
		secret := strings.Split(u.read(key), "\n")[3]
		written := u.files("served")
		written["the coordinator's log"] = service.stderr.String()
		for name, content := range u.files("home/runs") {
			written[name] = content
		}
		for name, content := range written {
			if strings.Contains(content, secret) {
				u.Errorf("%s holds the private key", name)
			}
		}
	})
}
