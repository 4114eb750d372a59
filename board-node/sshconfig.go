package boardnode

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"regexp"
	"strconv"
	"strings"
)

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
	local, _ := os.Hostname()
	short, _, _ := strings.Cut(local, ".")
	host, alias := h.get("hostname"), cmp.Or(h.get("host"), h.get("hostname"))
	connection := sha1.Sum([]byte(local + host + h.get("port") + h.get("user")))
	return strings.NewReplacer("%%", "%", "%d", home, "%u", login, "%i", strconv.Itoa(os.Getuid()), "%h", host, "%n", alias,
		"%k", cmp.Or(h.get("hostkeyalias"), alias), "%l", local, "%L", short, "%C", hex.EncodeToString(connection[:]),
		"%p", h.get("port"), "%r", h.get("user")).Replace(text)
}

var variable = regexp.MustCompile(`\$\{\w+\}`)

// expandPath also fills in ${NAME}, which in a command is left to the shell.
func (h hop) expandPath(path string) string {
	return variable.ReplaceAllStringFunc(h.expand(path), os.ExpandEnv)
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
		if _, err := os.Stat(found.expandPath(r.IdentityFile)); err != nil {
			return nil, fmt.Errorf("identity file: %w", err)
		}
		found["identityfile"], found["identitiesonly"] = []string{r.IdentityFile}, []string{"yes"}
	}
	return found, nil
}
