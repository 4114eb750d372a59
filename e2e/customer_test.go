package e2e_test

import (
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/internal/sandbox/platform"
)

// customerFunctions have apt read the repository alone.
const customerFunctions = `set -e
apt() { apt-get -qy -o Dir::Etc::SourceList=/tmp/sources.list -o Dir::Etc::SourceParts=- -o APT::Sandbox::User=root "$@"; }
trust() { cp repo/key.asc /tmp/; echo 'deb [signed-by=/tmp/key.asc] file:/workspace/repo stable main' >/tmp/sources.list; }
`

// customer is a fresh riscv64 container that sees the user's folder "served".
type customer struct{ sandbox.Box }

func (u *user) customer(pool *sandbox.Pool) customer {
	box, err := pool.Open(u.Context(), sandbox.Spec{Job: "customer", Platform: platform.Debian, Dir: u.path("served")})
	u.must(err)
	u.Cleanup(func() { u.must(box.Close()) })
	return customer{box}
}

func (c customer) runs(u *user, script string) (string, int) {
	var said output
	exit, err := c.Exec(u.Context(), sandbox.Command{Script: customerFunctions + script, Output: &said})
	u.must(err)
	return said.String(), exit.Code
}

func (c customer) succeeds(u *user, script string) string {
	u.Helper()
	said, code := c.runs(u, script)
	if code != 0 {
		u.Fatalf("the customer's commands exited %d:\n%s", code, said)
	}
	return said
}
