package web

import (
	"strings"
	"testing"

	"github.com/portyard/portyard/protocol"
)

func TestARepairStandsBeforeTheBuildThatTriedIt(t *testing.T) {
	sandbox := protocol.Event{Kind: protocol.EventPhase, Name: "sandbox"}
	command := func(name string) protocol.Event { return protocol.Event{Kind: protocol.EventCommand, Name: name} }
	repair := func(name string) protocol.Event { return protocol.Event{Kind: protocol.EventRepair, Name: name} }
	var names []string
	for _, moment := range timelineOf([]protocol.Event{
		sandbox, command("first"), sandbox, command("packages"), command("second"), repair("install"), command("resumed"), repair("patch"),
	}) {
		names = append(names, moment.Name)
	}
	if got, want := strings.Join(names, " "), "first install packages second resumed patch"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
