package sandbox_test

import (
	"testing"
	"time"

	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/internal/testing/testbed"
	"github.com/portyard/portyard/protocol"
)

func TestAStalledDownloadIsEndedAndAQuietBuildIsNot(t *testing.T) {
	t.Parallel()
	box := open(t, testbed.Sandboxes(t), sandbox.Spec{})
	sandbox.SetStallLimit(box, 3*time.Second)
	const stalled = `perl -MIO::Socket::INET -e '$s = IO::Socket::INET->new(LocalAddr => "127.0.0.1:8123", Listen => 1); fork && exit; sleep 999'
/usr/lib/apt/apt-helper -o Acquire::http::Proxy=DIRECT -o Acquire::http::Timeout=999 download-file http://127.0.0.1:8123/x /tmp/x`
	for script, want := range map[string]protocol.Cause{
		stalled: protocol.CauseNetwork,
		// A tool that can download, waiting for its quiet child.
		`printf '#!/bin/sh\nsleep 9; true\n' >/tmp/cargo; chmod +x /tmp/cargo; /tmp/cargo`: "",
	} {
		exit, err := box.Exec(t.Context(), sandbox.Command{Script: script, Downloads: true})
		if got := protocol.CauseOf(err, ""); got != want || exit.Code != 0 {
			t.Errorf("%s\nended with %+v and %v, want the cause %q", script, exit, err, want)
		}
	}
}
