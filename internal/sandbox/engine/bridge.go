package engine

import (
	"bytes"
	"cmp"
	"context"
	"log/slog"
	"strings"
)

// pinScript sets a bridge's address to the one that it has, unless the kernel says that it is set (3).
const pinScript = `cd "/sys/class/net/$0" 2>/dev/null || exit 0
read -r kind <addr_assign_type; read -r address <address
[ "$kind" = 3 ] || PATH=$PATH:/usr/sbin:/sbin ip link set dev "$0" address "$address"`

// PinBridge keeps the hardware address of podman's bridge from changing. Under older netavark it
// is the lowest of the ports' addresses, so a container loses its network when another starts or ends.
// Podman deletes a bridge with its last container, so this must follow the start of each.
func (e *Engine) PinBridge(ctx context.Context) {
	if e.FindBridge(ctx); e.bridge == "" {
		return
	}
	if _, err := Capture(ctx, e.Host, nil, "sh", "-c", pinScript, e.bridge); err != nil && ctx.Err() == nil {
		slog.Warn("containers may lose their network: install iproute2", "bridge", e.bridge, "error", err)
	}
}

// FindBridge does the part of PinBridge that need not wait for a container.
func (e *Engine) FindBridge(ctx context.Context) {
	if e.Name != Podman || e.Rootless {
		return
	}
	e.findBridge.Do(func() {
		// This fails for host and none, which have no bridge.
		name, _ := e.Output(context.WithoutCancel(ctx),
			"network", "inspect", "--format", `{{if eq .Driver "bridge"}}{{.NetworkInterface}}{{end}}`, cmp.Or(e.Network, "podman"))
		e.bridge = strings.TrimSpace(name)
	})
}

// announceStart begins a script whose standard error is a pinOnStart. It prints a form feed, which
// messages lose with their other leading white space.
const announceStart = `printf '\f' >&2; `

// pinOnStart is called when a script announces that its container runs.
type pinOnStart func()

func (pin pinOnStart) Write(data []byte) (int, error) {
	if bytes.ContainsRune(data, '\f') {
		pin()
	}
	return len(data), nil
}
