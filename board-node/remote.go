package boardnode

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"os/user"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const defaultWorkDir = "~/portyard"

// Remote says how to reach a board. What it leaves open comes from OpenSSH's configuration.
type Remote struct {
	// Host is a name, an address or an alias in the SSH configuration.
	Host         string
	User         string
	Port         int
	IdentityFile string
	// ConfigFile replaces ~/.ssh/config.
	ConfigFile string
	// WorkDir is the board's folder for builds; empty means ~/portyard.
	WorkDir string
	// Confirm is asked whether to trust a host key that known_hosts lacks. Nil refuses.
	Confirm func(host, fingerprint string) bool

	// patience replaces linkPatience in tests.
	patience time.Duration
}

// String returns the board as USER@HOST:PORT, without the parts that were not given.
func (r Remote) String() string {
	address := r.Host
	if r.Port != 0 {
		if strings.Contains(address, ":") {
			address = "[" + address + "]"
		}
		address += ":" + strconv.Itoa(r.Port)
	}
	if r.User != "" {
		address = r.User + "@" + address
	}
	return address
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9_]+`)

// NodeName returns a name for the board's node, made from its host's.
func (r Remote) NodeName() string {
	name := strings.Trim(notInName.ReplaceAllString(r.Host, "-"), "-_")
	return cmp.Or(name[:min(len(name), 48)], "board")
}

// Neither form can begin an option of ssh's, or mean anything to a ProxyCommand's shell.
var (
	hostForm = regexp.MustCompile(`^[A-Za-z0-9_:][A-Za-z0-9_.:%+-]*$`)
	userForm = regexp.MustCompile(`^([A-Za-z0-9_][A-Za-z0-9_.@-]*)?$`)
)

// ParseRemote reads [USER@]HOST[:PORT], and takes the work folder and the SSH configuration file
// from the environment.
func ParseRemote(address string) (Remote, error) {
	remote, err := parseAddress(address)
	remote.ConfigFile = setting("PORTYARD_SSH_CONFIG")
	remote.WorkDir = cmp.Or(setting("PORTYARD_REMOTE_WORKDIR"), setting("ATESOR_REMOTE_WORKDIR"))
	return remote, err
}

func parseAddress(address string) (Remote, error) {
	invalid := fmt.Errorf("%q is not a board's address: write USER@HOST, USER@HOST:PORT or an alias from ~/.ssh/config", address)
	remote := Remote{Host: strings.TrimPrefix(strings.TrimSpace(address), "ssh://")}
	if at := strings.LastIndex(remote.Host, "@"); at >= 0 {
		remote.User, remote.Host = remote.Host[:at], remote.Host[at+1:]
	}
	// A bare IPv6 address has several colons and no port.
	if strings.Count(remote.Host, ":") == 1 || strings.HasPrefix(remote.Host, "[") {
		parts := url.URL{Host: remote.Host}
		remote.Host = parts.Hostname()
		if port := parts.Port(); port != "" {
			if remote.Port = parsePort(port); remote.Port == 0 {
				return Remote{}, invalid
			}
		}
	}
	if !hostForm.MatchString(remote.Host) || !userForm.MatchString(remote.User) || strings.Count(remote.Host, ":") == 1 {
		return Remote{}, invalid
	}
	return remote, nil
}

// parsePort returns zero for anything but a TCP port.
func parsePort(text string) int {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil {
		return 0
	}
	return int(port)
}

// errNoBoard means that no setting names a board.
var errNoBoard = errors.New("the native target needs a board: set PORTYARD_SSH_HOST to USER@HOST or to an alias from ~/.ssh/config, or use a fleet with --server")

var sshSettings = []string{"HOST", "HOSTNAME", "PORT", "USER", "IDENTITY_FILE"}

// remoteFromEnv reads the board from the PORTYARD_SSH_* settings, or else from Atesor's.
func remoteFromEnv() (Remote, error) {
	if remote, err := remoteFromSettings("PORTYARD_SSH_"); !errors.Is(err, errNoBoard) {
		return remote, err
	}
	return remoteFromSettings("ATESOR_SSH_")
}

func remoteFromSettings(prefix string) (Remote, error) {
	given := map[string]string{}
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		field, ours := strings.CutPrefix(name, prefix)
		if !ours || setting(name) == "" || name == "PORTYARD_SSH_CONFIG" {
			continue
		}
		if !slices.Contains(sshSettings, field) {
			return Remote{}, fmt.Errorf("%s is not a setting: remove it, or use one of %s{%s}", name, prefix, strings.Join(sshSettings, ","))
		}
		given[field] = setting(name)
	}
	switch {
	case len(given) == 0:
		return Remote{}, errNoBoard
	case given["HOST"] != "" && len(given) > 1:
		return Remote{}, fmt.Errorf("%[1]sHOST cannot be mixed with %[1]sHOSTNAME, _PORT, _USER or _IDENTITY_FILE: name the board in one way", prefix)
	case given["HOST"] != "":
		return ParseRemote(given["HOST"])
	case given["HOSTNAME"] == "":
		return Remote{}, fmt.Errorf("%sHOSTNAME is not set: give the board's name or address", prefix)
	}
	address := given["HOSTNAME"]
	if given["USER"] != "" {
		address = given["USER"] + "@" + address
	}
	remote, err := ParseRemote(address)
	if err != nil {
		return Remote{}, err
	}
	remote.IdentityFile = given["IDENTITY_FILE"]
	if port := given["PORT"]; port != "" {
		if remote.Port = parsePort(port); remote.Port == 0 {
			return Remote{}, fmt.Errorf("%sPORT is %q: give a number from 1 to 65535", prefix, port)
		}
	}
	return remote, nil
}

func setting(name string) string { return strings.TrimSpace(os.Getenv(name)) }

const maxJumps = 8

var errNoSSHClient = errors.New("OpenSSH's ssh, which reads the SSH configuration, is not installed")

// hop is OpenSSH's configuration for one machine, by lower-case keyword.
type hop map[string][]string

// get returns a keyword's value, and nothing for "none".
func (h hop) get(keyword string) string {
	if values := h[keyword]; len(values) > 0 && values[0] != "none" {
		return values[0]
	}
	return ""
}

func (h hop) address() string { return net.JoinHostPort(h.get("hostname"), h.get("port")) }

// expand fills in the tokens that ssh -G leaves in paths and commands.
func (h hop) expand(text string) string {
	home, _ := os.UserHomeDir()
	var login string
	if account, err := user.Current(); err == nil {
		// As in OpenSSH, the account's home counts, whatever $HOME says.
		home, login = account.HomeDir, account.Username
	}
	if rest, ok := strings.CutPrefix(text, "~/"); ok {
		text = "%d/" + rest
	}
	return strings.NewReplacer("%%", "%", "%d", home, "%u", login, "%h", h.get("hostname"),
		"%n", cmp.Or(h.get("host"), h.get("hostname")), "%p", h.get("port"), "%r", h.get("user")).Replace(text)
}

// route returns the jump hosts in order, then the board.
func (r Remote) route(ctx context.Context) ([]hop, error) {
	var route []hop
	for jumps := []Remote{r}; len(jumps) > 0; {
		if len(route) > maxJumps {
			return nil, fmt.Errorf("the way to %s has over %d jumps: look for a ProxyJump that applies to the jump host itself", r, maxJumps)
		}
		last := jumps[len(jumps)-1]
		last.ConfigFile, jumps = r.ConfigFile, jumps[:len(jumps)-1]
		next, err := last.configuration(ctx)
		if err != nil {
			return nil, err
		}
		route = append([]hop{next}, route...)
		// Of a list of jumps, only the first is reached in the way that its own entry says.
		if len(jumps) > 0 || next.get("proxyjump") == "" {
			continue
		}
		for address := range strings.SplitSeq(next.expand(next.get("proxyjump")), ",") {
			jump, err := parseAddress(address)
			if err != nil {
				return nil, fmt.Errorf("ProxyJump of %s: %w", last, err)
			}
			jumps = append(jumps, jump)
		}
	}
	return route, nil
}

// configuration asks ssh itself, so that Include, Match and the defaults mean what they do there.
func (r Remote) configuration(ctx context.Context) (hop, error) {
	args := []string{"-G", "-T"}
	if r.ConfigFile != "" {
		args = append(args, "-F", r.ConfigFile)
	}
	if r.User != "" {
		args = append(args, "-l", r.User)
	}
	if r.Port != 0 {
		args = append(args, "-p", strconv.Itoa(r.Port))
	}
	var problems bytes.Buffer
	cmd := exec.CommandContext(ctx, "ssh", append(args, "--", r.Host)...)
	cmd.Stderr = &problems
	output, err := cmd.Output()
	if errors.Is(err, exec.ErrNotFound) {
		return nil, errNoSSHClient
	}
	if err != nil {
		return nil, fmt.Errorf("ssh cannot read its configuration (%w): %s", err, bytes.TrimSpace(problems.Bytes()))
	}
	found := hop{}
	for line := range strings.Lines(string(output)) {
		keyword, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		found[keyword] = append(found[keyword], value)
	}
	if r.IdentityFile != "" {
		if _, err := os.Stat(found.expand(r.IdentityFile)); err != nil {
			return nil, fmt.Errorf("identity file: %w", err)
		}
		found["identityfile"], found["identitiesonly"] = []string{r.IdentityFile}, []string{"yes"}
	}
	return found, nil
}
