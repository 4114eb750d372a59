package boardnode

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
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
