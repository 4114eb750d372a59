//go:build vm

package e2e_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/portyard/portyard/internal/report"
)

// chainList has a program before the library that it needs, and that before its own. Its verb is a patch of the last.
const chainList = `name,url,depends,recipe,patches
vorbisgain,debian:trixie/vorbisgain,libvorbis,,
libvorbis,debian:trixie/libvorbis,libogg,shared.json,
libogg,debian:trixie/libogg,,shared.json,%s
`

// sharedRecipe asks any CMake project for shared libraries. A static one would leave apt nothing to pull in.
const sharedRecipe = `{"steps": [
  {"phase": "configure", "command": "cmake -B build -G Ninja -DBUILD_SHARED_LIBS=ON -DBUILD_TESTING=OFF"},
  {"phase": "build", "command": "cmake --build build"},
  {"phase": "install", "command": "DESTDIR=$STAGE cmake --install build"}]}`

// announcePatch has the library speak when it is loaded.
var announcePatch = `--- a/src/framing.c
+++ b/src/framing.c
@@ -1 +1,3 @@
+#include <stdio.h>
+__attribute__((constructor)) static void announce(void) { puts("the second night's library"); }
 /` + strings.Repeat("*", 68) + "\n"

// TestAChainInstallsAndUpgradesOnTheVirtualBoard is `make ship-test`.
func TestAChainInstallsAndUpgradesOnTheVirtualBoard(t *testing.T) {
	patience = time.Hour
	u := newUser(t, map[string]string{"list.csv": fmt.Sprintf(chainList, ""), "announce.patch": announcePatch, "shared.json": sharedRecipe})
	server := httptest.NewServer(http.FileServer(http.Dir(u.path("repo"))))
	defer server.Close()
	fleet := "127.0.0.1:" + u.freePort()
	u.start("coordinator", "--listen", fleet, "--http", "off", "--reserve", "0").untilItSays("coordinator ready")
	startPorting := func() *process {
		return u.start("run", "list.csv", "--no-llm", "--no-tests", "--json", "--server", "tls://"+fleet)
	}
	publish := func(porting *process) report.Summary {
		summary := porting.wait(0).summary()
		if summary.Tally.Passed != 3 || summary.Tally.Cached != 0 {
			t.Fatalf("want three builds that pass: %v", verdicts(summary))
		}
		t.Log(u.run(0, "status").stdout.String(), u.run(0, "publish", "--to", "repo").stdout.String())
		return summary
	}

	// The first node is drained once it has the first library, so the second builds against another's.
	u.start("agent-node", "--name", "first", "--slots", "1", "--platform", "debian")
	porting := startPorting()
	porting.untilItSays("3 jobs")
	porting.until("the first build", func() bool { return u.row(u.run(0, "status", "--json").summary(), "libogg").Node != "" })
	u.run(0, "node", "drain", "first")
	u.start("agent-node", "--name", "second", "--slots", "1", "--platform", "debian")
	if summary := publish(porting); u.row(summary, "libogg").Node != "first" || u.row(summary, "vorbisgain").Node != "second" {
		t.Fatalf("one node built the whole chain: %+v", summary.Results)
	}

	u.write("list.csv", fmt.Sprintf(chainList, "announce.patch"))
	porting = startPorting()
	board := u.bootBoard()
	// QEMU's user network shows this machine's loopback as 10.0.2.2. Debian's own lists would only slow the board down.
	prepare := "rm -rf /etc/apt/sources.list /etc/apt/sources.list.d/*; URL=" + strings.Replace(server.URL, "127.0.0.1", "10.0.2.2", 1)
	page := regexp.MustCompile(`(?s)\ncurl .*?apt update\n`).FindString(u.read("repo/index.html"))
	const show = "\nuname -m; vorbisgain --version; ldd /usr/local/bin/vorbisgain; dpkg-query -W '*-portyard'\n"
	said := board(prepare + strings.ReplaceAll(page, "&gt;", ">") + "apt install -y vorbisgain-portyard" + show)
	u.contains(said, "riscv64", "VorbisGain v", "=> /usr/local/lib/libogg.so.0", "=> /usr/local/lib/libvorbis.so.0")

	publish(porting)
	u.contains(board("apt update; apt upgrade -y"+show), "Upgrading: 3,", "VorbisGain v", "the second night's library")
}

func (u *user) freePort() string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	u.must(err)
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	u.must(listener.Close())
	return port
}

// bootBoard returns a function that runs a script as root in a Debian container on the virtual board,
// whose own disk has no apt.
func (u *user) bootBoard() func(script string) string {
	disk := os.Getenv("VIRTUAL_BOARD")
	if disk == "" {
		u.Fatal("run this with `make ship-test`")
	}
	machine := exec.CommandContext(u.Context(), "../scripts/virtual-board/boot", disk, u.freePort(), u.path("board"))
	machine.Cancel = func() error { return machine.Process.Signal(syscall.SIGTERM) }
	u.must(machine.Start())
	u.Cleanup(func() { _ = machine.Wait() }) // It was told to stop.

	ssh := func(ctx context.Context, input string, command ...string) (string, error) {
		options := []string{"-F", u.path("board/ssh_config"), "-oBatchMode=yes", "-oConnectTimeout=30", "virtual-board"}
		cmd := exec.CommandContext(ctx, "ssh", slices.Concat(options, command)...)
		cmd.Stdin = strings.NewReader(input)
		said, err := cmd.CombinedOutput()
		return string(said), err
	}
	for deadline := time.Now().Add(10 * time.Minute); ; time.Sleep(3 * time.Second) {
		if said, err := ssh(u.Context(), "", "systemctl --user is-system-running --wait"); err == nil {
			break
		} else if time.Now().After(deadline) {
			u.Fatalf("the board did not boot: %s\n%s", said, u.read("board/console.log"))
		}
	}
	if said, err := ssh(u.Context(), "", `podman run --detach --name customer --network host "$(podman images --quiet | head -n 1)" sleep infinity`); err != nil {
		u.Fatalf("%v\n%s", err, said)
	}
	return func(script string) string {
		u.Helper()
		said, err := ssh(u.Context(), "{\n"+script+"\n} </dev/null\n", "podman exec --interactive customer sh -e")
		if u.Log(said); err != nil {
			u.Fatal(err)
		}
		return said
	}
}
