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
	"github.com/portyard/portyard/protocol"
)

// chainList has a program before the library that it needs, and that before its own. Its verb is a suite.
const chainList = `name,url,depends
nfacct,debian:trixie/nfacct,libnetfilter-acct
libnetfilter-acct,debian:trixie/libnetfilter-acct,libmnl
libmnl,debian:%s/libmnl,
`

// TestAChainInstallsAndUpgradesOnTheVirtualBoard is `make ship-test`.
func TestAChainInstallsAndUpgradesOnTheVirtualBoard(t *testing.T) {
	u := newUser(t, map[string]string{"list.csv": fmt.Sprintf(chainList, "bookworm")})
	server := httptest.NewServer(http.FileServer(http.Dir(u.path("repo"))))
	defer server.Close()
	u.start("coordinator", "--listen", "127.0.0.1:0", "--http", "off", "--reserve", "0").untilItSays("coordinator ready")
	status := func(u *user) report.Summary { return u.run(0, "status", "--json").summary() }
	await := func(u *user) report.Summary {
		u.eventually(func() bool { return status(u).State == protocol.RunFinished })
		u.Log(u.run(0, "status").stdout.String())
		if summary := status(u); summary.Tally.Passed != 3 || summary.Tally.Cached != 0 {
			u.Fatalf("want three builds that pass: %v", verdicts(summary))
		}
		u.Log(u.run(0, "publish", "--to", "repo").stdout.String())
		return status(u)
	}

	// The first node is drained once it has the first library, so the second builds against another's.
	u.start("agent-node", "--name", "first", "--slots", "1", "--platform", "debian")
	u.run(0, "run", "list.csv", "--no-llm", "--detach")
	u.eventually(func() bool { return u.row(status(u), "libmnl").Node == "first" })
	u.run(0, "node", "drain", "first")
	u.start("agent-node", "--name", "second", "--slots", "1", "--platform", "debian")
	if summary := await(u); u.row(summary, "libmnl").Node != "first" || u.row(summary, "nfacct").Node != "second" {
		t.Fatalf("one node built the whole chain: %+v", summary.Results)
	}

	board := u.bootBoard()
	// QEMU's user network shows this machine's loopback as 10.0.2.2. Debian's own lists would only slow the board down.
	prepare := "rm -rf /etc/apt/sources.list /etc/apt/sources.list.d/*; URL=" + strings.Replace(server.URL, "127.0.0.1", "10.0.2.2", 1)
	page := regexp.MustCompile(`(?s)\ncurl .*?apt update\n`).FindString(u.read("repo/index.html"))
	const show = "\nuname -m; nfacct version; ldd /usr/local/sbin/nfacct; dpkg-query -W '*-portyard'\n"
	u.contains(board(prepare+strings.ReplaceAll(page, "&gt;", ">")+"apt install -y nfacct-portyard"+show),
		"riscv64", "nfacct v1.", "/usr/local/lib/libmnl.so.0", "/usr/local/lib/libnetfilter_acct.so.1", "libmnl-portyard\t1.0.4-")

	u.write("list.csv", fmt.Sprintf(chainList, "trixie"))
	u.run(0, "run", "list.csv", "--no-llm", "--detach")
	await(u)
	u.contains(board("apt update; apt upgrade -y"+show), "nfacct v1.", "libmnl-portyard\t1.0.5-")
}

// bootBoard returns a function that runs a script as root in a Debian container on the virtual board,
// whose own disk has no package database.
func (u *user) bootBoard() func(script string) string {
	disk := os.Getenv("VIRTUAL_BOARD")
	if disk == "" {
		u.Fatal("run this with `make ship-test`")
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	u.must(err)
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	u.must(listener.Close())
	machine := exec.CommandContext(u.Context(), "../scripts/virtual-board/boot", disk, port, u.path("board"))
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
