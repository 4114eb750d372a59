package boardnode

import (
	"fmt"
	"path"
	"strings"

	"github.com/portyard/portyard/internal/base/shellword"
)

const serviceName = "portyard-board"

// installation names what enrolment puts in a board's work folder.
type installation struct{ dir string }

func (i installation) binary() string   { return path.Join(i.dir, "portyard") }
func (i installation) joinFile() string { return path.Join(i.dir, "join.json") }
func (i installation) launcher() string { return path.Join(i.dir, "start") }
func (i installation) home() string     { return path.Join(i.dir, "node") }

// launcherScript holds the whole command, so that every kind of service manager starts one thing.
func (i installation) launcherScript(command []string) string {
	return fmt.Sprintf("#!/bin/sh\n# Written by `portyard board add`. Settings go in node/.env, beside this file.\nexec %s\n", shellword.Join(command...))
}

// The unit stops the node alone at first, so that it can hand back its jobs and remove their
// containers. Exit status 2 is a revoked key or a bad setting, which a restart does not mend.
const systemdUnit = `[Unit]
Description=Portyard board node
StartLimitIntervalSec=0

[Service]
ExecStart=/bin/sh "%s"
Restart=always
RestartSec=10
RestartPreventExitStatus=2
KillMode=mixed
OOMPolicy=continue
Delegate=yes
TimeoutStopSec=120

[Install]
WantedBy=default.target
`

func (i installation) systemdScript() string {
	unit := fmt.Sprintf(systemdUnit, strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%", "$", "$$").Replace(i.launcher()))
	return fmt.Sprintf(`set -e
units=${XDG_CONFIG_HOME:-$HOME/.config}/systemd/user
mkdir -p "$units"
printf %%s %[1]s >"$units/%[2]s.service"
systemctl --user daemon-reload
systemctl --user --quiet enable %[2]s
systemctl --user restart %[2]s`, shellword.Quote(unit), serviceName)
}

// supervisor stands in for systemd. The lock keeps a second one from starting, and vouches for the pid.
const supervisor = `#!/bin/sh
# Written by "portyard board add": keeps the node running.
cd "$(dirname "$0")" && exec 9>supervisor.lock && flock -w 5 9 || exit
echo $$ >supervisor.pid
trap 'kill "$child"; wait; exit' TERM
while :; do
	[ -f node.log ] && mv node.log node.log.old
	sh ./start >node.log 2>&1 9>&- &
	child=$!
	wait "$child"
	[ $? = 2 ] && exit
	sleep 10 9>&- &
	child=$!
	wait "$child"
done
`

// stopSupervisorScript does nothing where there is none.
func (i installation) stopSupervisorScript() string {
	return fmt.Sprintf(`cd %s || exit
if [ -f supervisor.lock ] && ! flock -n supervisor.lock true; then
	kill "$(cat supervisor.pid)" && flock supervisor.lock true || exit
fi
`, shellword.Quote(i.dir))
}

func (i installation) supervisorScript(withCron bool) string {
	script := i.stopSupervisorScript() + fmt.Sprintf(`printf %%s %s >supervise || exit
setsid sh "$PWD/supervise" </dev/null >/dev/null 2>&1 &
`, shellword.Quote(supervisor))
	if withCron {
		line := "@reboot sh " + strings.ReplaceAll(shellword.Quote(path.Join(i.dir, "supervise")), "%", `\%`) + " # " + serviceName
		script += fmt.Sprintf(`others=$(crontab -l 2>/dev/null | grep -v '# %s$')
printf '%%s\n' ${others:+"$others"} %s | crontab -`, serviceName, shellword.Quote(line))
	}
	return script
}

func (i installation) logScript(systemd bool) string {
	if systemd {
		return "systemctl --user status --no-pager --full --lines 15 " + serviceName + "; exit 0"
	}
	return "tail -n 15 " + shellword.Quote(path.Join(i.dir, "node.log"))
}

// lingerScript keeps the account's services running when nobody is logged in.
const lingerScript = `[ -e "/var/lib/systemd/linger/$(id -un)" ] || loginctl --no-ask-password enable-linger`
