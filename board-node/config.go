// Package boardnode ports on a RISC-V board: either this machine, or one driven over SSH. It also
// checks boards and installs the node on them.
package boardnode

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"time"

	"github.com/portyard/portyard/internal/home"
	"github.com/portyard/portyard/internal/settings"
	"github.com/portyard/portyard/jetstream"
)

// Config describes a board node.
type Config struct {
	Conn *jetstream.Conn
	// HomeDir is the state home's absolute path. Home, which is for Portyard's own use, counts when it is empty.
	HomeDir string
	Home    home.Home
	Name    string
	// Run, when set, is the one attached run that the node works for.
	Run string
	// Slots is how many jobs it runs at once; zero follows the board's cores and memory.
	Slots int
	// SSH is the board to drive; nil means this machine.
	SSH *Remote
	// AllowEmulated accepts a board that is not RISC-V hardware, and marks its results.
	AllowEmulated bool
	// Grace is how long running jobs may go on once the node is told to stop.
	Grace   time.Duration
	Release string
	// Settings is for Portyard's own use. Nil reads them from the environment.
	Settings *settings.Settings
}

func (c Config) home() home.Home { return home.Home{Root: cmp.Or(c.HomeDir, c.Home.Root)} }

// ConfigFromEnv reads which board the native target means: the one in the SSH settings, or else
// this machine if it is riscv64.
func ConfigFromEnv() (Config, error) {
	var cfg Config
	switch value := strings.ToLower(setting("PORTYARD_ALLOW_EMULATED")); value {
	case "1", "true", "yes", "on":
		cfg.AllowEmulated = true
	case "", "0", "false", "no", "off":
	default:
		return cfg, fmt.Errorf("PORTYARD_ALLOW_EMULATED is %q: use true or false", value)
	}
	remote, err := remoteFromEnv()
	if errors.Is(err, errNoBoard) && runtime.GOARCH == "riscv64" {
		cfg.Name = "board"
		return cfg, nil
	}
	cfg.SSH, cfg.Name = &remote, remote.NodeName()
	return cfg, err
}

// maxDrivenSlots keeps a link within the ten sessions that OpenSSH allows it: two for each job,
// and one each for files, the guard, readings and images.
const maxDrivenSlots = 3

// capacity shares a board out. A job gets at least four cores and about 4 GiB unless the board has
// less, since a build uses several compilers at once.
func (c Config) capacity(cores int, memKiB int64) (slots int, jobBytes int64) {
	const coresPerJob, bytesPerJob, leastReserve, leastJob = 4, 3500 << 20, 256 << 20, 64 << 20
	memory := memKiB << 10
	slots = cmp.Or(c.Slots, max(1, min(cores/coresPerJob, int(memory/bytesPerJob))))
	if c.SSH != nil {
		slots = min(slots, maxDrivenSlots)
	}
	return slots, max(leastJob, (memory-max(leastReserve, memory/16))/int64(slots))
}
