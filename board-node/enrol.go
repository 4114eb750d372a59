package boardnode

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/portyard/portyard/internal/base/distro"
	"github.com/portyard/portyard/internal/base/shellword"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

// imageSettings decide an image's name, so the board must share them to find the image it was sent.
var imageSettings = []string{"PORTYARD_DEBIAN_MIRROR", "PORTYARD_APT_SOURCES", "PORTYARD_ALPINE_MIRROR", "PORTYARD_ALPINE_IMAGE"}

// Installer puts a node on a board. Each of its steps may be repeated.
type Installer struct {
	cfg   Config
	board *board
	place installation
}

// NewInstaller runs the preflight of cfg.SSH, with the checks that a resident node adds. It returns
// the checks even with an error. The caller closes the installer.
func NewInstaller(ctx context.Context, cfg Config) (*Installer, Checks, error) {
	found := inspect(ctx, cfg)
	if len(found.facts.values) > 0 {
		found.add(found.facts.checkTools("node tools", "git", "sha256sum"), found.checkService(ctx))
	}
	b, err := openBoard(ctx, cfg, found, nil)
	if err != nil {
		return nil, found.checks, err
	}
	return &Installer{cfg: cfg, board: b, place: installation{found.facts.workDir()}}, found.checks, nil
}

// Close ends the connection.
func (i *Installer) Close() { i.board.close() }

func (f facts) hasSystemd() bool { return f.values["systemd"] != "" }

func (i *inspection) checkService(ctx context.Context) Check {
	const name = "service"
	switch {
	case !i.facts.hasSystemd() && i.facts.has("crontab"):
		return passed(name, "started by cron, as the account has no systemd")
	case !i.facts.hasSystemd():
		return warned(name, "with no systemd or cron for the account, the node will not start after a reboot", "install dbus-user-session or cron")
	}
	if _, err := i.shell(ctx, lingerScript); err != nil {
		return failed(name, "systemd would stop the node at logout", "run `sudo loginctl enable-linger "+i.facts.values["user"]+"` on the board")
	}
	return passed(name, "a systemd user unit")
}

// SendBinary installs a riscv64 portyard, unless the board has the very same. A file replaces the
// old one only once it has arrived whole and has run. It returns the file's release.
func (i *Installer) SendBinary(ctx context.Context, file string) (release string, err error) {
	content, err := os.ReadFile(file)
	if err != nil {
		return "", err
	}
	check := func(remote string) (string, error) {
		output, err := i.board.shell(ctx, fmt.Sprintf(`sum=$(sha256sum <%[1]s) && [ "${sum%%%% *}" = %[2]x ] || { echo "it arrived damaged" >&2; exit 1; }; %[1]s version --json`,
			shellword.Quote(remote), sha256.Sum256(content)))
		var built struct {
			Version  string `json:"version"`
			Protocol int    `json:"protocol"`
		}
		if err == nil {
			err = json.Unmarshal([]byte(output), &built)
		}
		if err != nil {
			return "", fmt.Errorf("%s does not run on the board: %w", file, err)
		}
		if built.Protocol != protocol.Version {
			return "", fmt.Errorf("%s speaks protocol %d, and this release %d: use this release's riscv64 build", file, built.Protocol, protocol.Version)
		}
		return built.Version, nil
	}
	if release, err = check(i.place.binary()); err == nil {
		return release, nil
	}
	err = i.put(ctx, i.place.binary(), content, 0o755, func(temporary string) error {
		release, err = check(temporary)
		return err
	})
	return release, err
}

// put replaces a file whole or not at all.
func (i *Installer) put(ctx context.Context, target string, content []byte, mode fs.FileMode, check func(temporary string) error) error {
	host := i.board.host
	temporary := path.Join(host.dir, path.Base(target))
	err := upload(ctx, host.files, bytes.NewReader(content), int64(len(content)), temporary, mode)
	if err == nil && check != nil {
		if err := check(temporary); err != nil {
			return err
		}
	}
	if err == nil {
		err = host.files.PosixRename(temporary, target)
	}
	if err != nil {
		return host.explain(ctx, fmt.Errorf("write %s: %w", target, err))
	}
	return nil
}

// PrepareImage gives the board the image for spec, and returns its name.
func (i *Installer) PrepareImage(ctx context.Context, spec sandbox.Spec) (string, error) {
	return i.board.pool.Prepare(ctx, spec)
}

// Probe has the installed binary probe the board, and keep the profile for its node.
func (i *Installer) Probe(ctx context.Context, spec sandbox.Spec) (protocol.Machine, error) {
	args := []string{"probe", "--json", "--target", "native", "--platform", string(spec.Platform), "--here"}
	for _, toolchain := range spec.Toolchains {
		args = append(args, "--toolchain", string(toolchain))
	}
	var profile protocol.Machine
	var output, problems bytes.Buffer
	code, err := i.board.host.Run(ctx, sandbox.Process{Args: i.command(args...), Stdout: &output, Stderr: &problems})
	if err == nil && code != 0 {
		err = fmt.Errorf("the probe failed on the board: %s", strings.TrimSpace(problems.String()))
	}
	if err == nil {
		err = json.Unmarshal(output.Bytes(), &profile)
	}
	return profile, err
}

// command runs the installed binary as its service does.
func (i *Installer) command(args ...string) []string {
	command := []string{"env"}
	for _, name := range imageSettings {
		if value := setting(name); value != "" {
			command = append(command, name+"="+value)
		}
	}
	// A board that is not plain Debian knows no mirror for debian: sources. It gets the one of its image.
	if mirror := cmp.Or(distro.BootstrapMirror(), distro.DebianMirror()); mirror != "" {
		command = append(command, distro.FallbackSetting+"="+mirror)
	}
	command = append(append(command, i.place.binary()), args...)
	if i.cfg.AllowEmulated {
		command = append(command, "--allow-emulated")
	}
	return append(command, "--home", i.place.home())
}

// JoinFile returns the credentials that the board holds. They are empty if it has none that can be read.
func (i *Installer) JoinFile() jetstream.JoinFile {
	file, err := i.board.host.files.Open(i.place.joinFile())
	if err != nil {
		return jetstream.JoinFile{}
	}
	defer file.Close()
	var held jetstream.JoinFile
	if json.NewDecoder(io.LimitReader(file, 1<<20)).Decode(&held) != nil {
		return jetstream.JoinFile{}
	}
	return held
}

// SendJoinFile installs the node's credentials.
func (i *Installer) SendJoinFile(ctx context.Context, join jetstream.JoinFile) error {
	credentials, err := json.MarshalIndent(join, "", "  ")
	if err != nil {
		return err
	}
	return i.put(ctx, i.place.joinFile(), credentials, 0o600, nil)
}

// StartService installs the node's service, and starts it anew.
func (i *Installer) StartService(ctx context.Context) error {
	args := []string{"board-node", "--credentials", i.place.joinFile()}
	if i.cfg.Slots > 0 {
		args = append(args, "--slots", fmt.Sprint(i.cfg.Slots))
	}
	if err := i.put(ctx, i.place.launcher(), []byte(i.place.launcherScript(i.command(args...))), 0o755, nil); err != nil {
		return err
	}
	script := i.place.supervisorScript(i.board.facts.has("crontab"))
	if i.board.facts.hasSystemd() {
		script = i.place.stopSupervisorScript() + i.place.systemdScript()
	}
	if _, err := i.board.shell(ctx, script); err != nil {
		return fmt.Errorf("start the service: %w", err)
	}
	return nil
}

// ServiceLog returns the end of the node's log, or why it cannot be read.
func (i *Installer) ServiceLog(ctx context.Context) string {
	output, err := i.board.shell(ctx, i.place.logScript(i.board.facts.hasSystemd()))
	if err != nil {
		return err.Error()
	}
	return output
}
