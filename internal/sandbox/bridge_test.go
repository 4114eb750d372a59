package sandbox_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/internal/testing/testbed"
)

func TestABoxKeepsItsNetworkWhenTheBridgeLosesAPort(t *testing.T) {
	testbed.NeedContainers(t)
	if os.Geteuid() != 0 {
		t.Skip("only root's containers are on a bridge")
	}
	network := fmt.Sprint("portyard-test-", os.Getpid())
	podman(t, "network", "create", "--disable-dns", network)
	t.Cleanup(func() { podman(t, "network", "rm", network) })
	details := podman(t, "network", "inspect", "--format", "{{.NetworkInterface}} {{(index .Subnets 0).Gateway}}", network)
	bridge, gateway, _ := strings.Cut(details, " ")
	t.Setenv("PORTYARD_SANDBOX_NETWORK", network)
	box := open(t, testbed.Sandboxes(t), sandbox.Spec{})

	listener, err := net.Listen("tcp", gateway+":0")
	if err != nil {
		t.Fatal(err)
	}
	answer := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "reached") })
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: answer}}
	server.Start()
	defer server.Close()
	fetch := "curl -sS --noproxy '*' --connect-timeout 5 " + server.URL

	ip := func(args ...string) {
		if output, err := exec.Command("ip", args...).CombinedOutput(); err != nil {
			t.Fatalf("ip %v: %v\n%s", args, err, output)
		}
	}
	// Another container's port has a random address. This one is the lowest that it could have.
	port := fmt.Sprint("pyt", os.Getpid())
	ip("link", "add", port, "address", "02:00:00:00:00:01", "master", bridge, "type", "veth")
	before, _ := try(t, box, sandbox.Command{Script: fetch})
	ip("link", "delete", port)
	if after, _ := try(t, box, sandbox.Command{Script: fetch}); before != "reached" || after != "reached" {
		t.Errorf("the box got %q from the host with the port and %q without it, want %q", before, after, "reached")
	}
}
