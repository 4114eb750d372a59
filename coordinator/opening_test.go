package coordinator_test

import (
	"fmt"
	"testing"

	"github.com/portyard/portyard/internal/testing/fleettest"
	"github.com/portyard/portyard/protocol"
)

func TestAnIdleNodeGetsTheFirstJobOfTheListFirst(t *testing.T) {
	f := startFleet(t)
	node := f.Node(nodeInfo{Name: "idle", Slots: 1}, fleettest.Pass)
	f.AwaitNode("idle", protocol.NodeReady)
	var names []string
	for i := range 8 {
		names = append(names, fmt.Sprint("package", i))
	}
	f.Port(settings{}, f.Packages(names...)...)
	same(t, "the first build", node.Built()[0], names[0])
}
