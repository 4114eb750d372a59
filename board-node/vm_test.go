//go:build vm

package boardnode

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/portyard/portyard/protocol"
)

// hostFromGuest is this machine's loopback, as QEMU's user network shows it to the board.
const hostFromGuest = "10.0.2.2"

// TestVirtualBoard is `make board-test`.
func TestVirtualBoard(t *testing.T) {
	if os.Getenv("VIRTUAL_BOARD") == "" {
		t.Fatal("run this with `make board-test`")
	}
	dir, fleetPort := t.TempDir(), freePort(t)
	t.Setenv("PORTYARD_HOME", filepath.Join(dir, "home"))
	t.Setenv("PORTYARD_SSH_CONFIG", filepath.Join(dir, "ssh_config"))
	background(t, "../scripts/virtual-board/boot", os.Getenv("VIRTUAL_BOARD"), freePort(t), dir)
	background(t, os.Getenv("PORTYARD"), "coordinator", "--listen", "127.0.0.1:"+fleetPort, "--advertise", hostFromGuest+":"+fleetPort, "--http", "off", "--lease", "5m")
	onBoard := func(script string) (string, error) { return onVirtualBoard("porter", script, nil) }
	step(t, "boot", func() {
		for deadline := time.Now().Add(10 * time.Minute); ; time.Sleep(3 * time.Second) {
			if _, err := onBoard("systemctl --user is-system-running --wait"); err == nil {
				return
			} else if time.Now().After(deadline) {
				t.Fatalf("%v\n%s", err, read(t, filepath.Join(dir, "console.log")))
			}
		}
	})
	step(t, "install the .deb on a vendor's system", func() {
		deb, err := os.Open(os.Getenv("PORTYARD_DEB"))
		check(t, err)
		defer deb.Close()
		// The disk's packages were only unpacked, so dpkg knows none of them.
		output, err := onVirtualBoard("root", `printf 'ID=ubuntu\nID_LIKE=debian\nVERSION_ID=24.04\n' >/etc/os-release &&
			cat >portyard.deb && dpkg --install --force-depends portyard.deb && portyard version && id portyard`, deb)
		if err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
	})
	step(t, "check", func() {
		_, err := portyard(t, nil, "board", "check", "virtual-board", "--allow-emulated")
		check(t, err)
	})
	step(t, "refuse the emulated board", func() {
		if messages, err := portyard(t, nil, "board", "add", "virtual-board"); err == nil || !strings.Contains(messages, "--allow-emulated") {
			t.Fatalf("got %v", err)
		}
	})
	enrol := func() {
		var added struct{ Machine protocol.Machine }
		_, err := portyard(t, &added, "board", "add", "virtual-board", "--allow-emulated")
		check(t, err)
		if m := added.Machine; !m.EmulatedBoard || m.Kind != protocol.TargetNative || !m.Has("v", "zba", "zbb") || m.VLEN != 256 || len(m.Sources) != 3 {
			t.Fatalf("the board's profile: %+v", m)
		}
	}
	step(t, "enrol", enrol)
	port := func(source string) {
		var run struct {
			Results []struct {
				Status, Node  string
				EmulatedBoard bool `json:"emulated_board"`
			}
		}
		_, err := portyard(t, &run, "run", source, "--target", "native", "--no-llm", "--deadline", "20m", "--server", "tls://127.0.0.1:"+fleetPort)
		check(t, err)
		if len(run.Results) != 1 || run.Results[0].Status != "PASS" || run.Results[0].Node != "virtual-board" || !run.Results[0].EmulatedBoard {
			t.Fatalf("got %+v", run)
		}
	}
	step(t, "port through the fleet", func() {
		source := filepath.Join(dir, "greet")
		write(t, filepath.Join(source, "Makefile"), "greet: greet.c\n\ncheck: greet\n\t./greet\n")
		write(t, filepath.Join(source, "greet.c"), "int puts(const char *);\nint main(void) { return puts(\"hello\") < 0; }\n")
		port(source)
	})
	step(t, "reboot, and port a debian: source with nobody logged in", func() {
		const bootID = "cat /proc/sys/kernel/random/boot_id"
		before, err := onVirtualBoard("root", bootID, nil)
		check(t, err)
		_, _ = onVirtualBoard("root", "systemctl reboot", nil) // The link may go first.
		for deadline := time.Now().Add(10 * time.Minute); ; time.Sleep(3 * time.Second) {
			if after, err := onVirtualBoard("root", bootID, nil); err == nil && after != before {
				break
			} else if time.Now().After(deadline) {
				t.Fatalf("%v\n%s", err, read(t, filepath.Join(dir, "console.log")))
			}
		}
		list := filepath.Join(dir, "list.json")
		write(t, list, `{"$schema_version": 1, "packages": [{"url": "debian:trixie/libinih",
			"recipe": {"steps": [{"phase": "build", "command": "cc -shared -fPIC ini.c -o libinih.so"}]}}]}`)
		port(list)
	})
	step(t, "repair a damaged installation", func() {
		key, err := onBoard("systemctl --user disable --now portyard-board 2>/dev/null && echo damage >>portyard/portyard && cksum portyard/join.json")
		check(t, err)
		enrol()
		after, err := onBoard("cksum portyard/join.json; systemctl --user is-enabled portyard-board; podman ps --all --quiet; ls portyard/links")
		if err != nil || after != key+"\nenabled" {
			t.Fatalf("want the same key, an enabled service and nothing left over, got %v:\n%s", err, after)
		}
	})
	step(t, "send the image over SSH", func() {
		_, err := onBoard("systemctl --user stop portyard-board && podman rmi --all")
		check(t, err)
		if messages, err := portyard(t, nil, "board", "add", "virtual-board", "--allow-emulated"); err != nil || !strings.Contains(messages, "Sending the image") {
			t.Fatalf("got %v", err)
		}
	})
}

func onVirtualBoard(account, script string, input io.Reader) (string, error) {
	cmd := exec.Command("ssh", "-F", os.Getenv("PORTYARD_SSH_CONFIG"), "-oBatchMode=yes", "-oConnectTimeout=30", "-l", account, "virtual-board", script)
	cmd.Stdin = input
	output, err := cmd.CombinedOutput()
	return strings.TrimSpace(string(output)), err
}

func step(t *testing.T, name string, do func()) {
	started := time.Now()
	do()
	t.Logf("%s: %s", name, time.Since(started).Round(time.Second))
}

// portyard runs a command, shows and returns its messages, and decodes its JSON.
func portyard(t *testing.T, document any, args ...string) (string, error) {
	var messages bytes.Buffer
	cmd := exec.CommandContext(t.Context(), os.Getenv("PORTYARD"), append(args, "--json")...)
	cmd.Stderr = io.MultiWriter(&messages, t.Output())
	output, err := cmd.Output()
	if err == nil && document != nil {
		err = json.Unmarshal(output, document)
	}
	return messages.String(), err
}

func background(t *testing.T, program string, args ...string) {
	ctx, stop := context.WithCancel(context.Background())
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stderr, cmd.WaitDelay = t.Output(), 30*time.Second
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	check(t, cmd.Start())
	t.Cleanup(func() {
		stop()
		_ = cmd.Wait() // It was told to stop.
	})
}

func freePort(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}
