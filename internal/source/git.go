package source

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"
	"unicode"

	"github.com/portyard/portyard/internal/base/archive"
	"github.com/portyard/portyard/internal/base/awake"
	"github.com/portyard/portyard/internal/base/diskfull"
	"github.com/portyard/portyard/internal/base/fileutil"
	"github.com/portyard/portyard/internal/base/loopback"
	"github.com/portyard/portyard/internal/base/wait"
	"github.com/portyard/portyard/protocol"
)

// The only variables of the node that git sees.
var inheritedByGit = []string{
	"PATH", "TMPDIR", "GIT_EXEC_PATH", "SSL_CERT_FILE", "SSL_CERT_DIR", "GIT_SSL_CAINFO", "GIT_SSL_CAPATH",
	"http_proxy", "https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY", "no_proxy", "NO_PROXY",
}

var gitSettings = []string{
	"core.hooksPath=/dev/null", "core.logAllRefUpdates=false", "gc.auto=0", "maintenance.auto=false",
	"init.defaultBranch=main", "fetch.recurseSubmodules=false", "fetch.unpackLimit=1",
	"http.lowSpeedLimit=1", "http.lowSpeedTime=120",
}

// tokenHelper answers git from the environment; printf is a shell builtin, so no argument list holds the token.
const tokenHelper = `!f() { printf 'username=%s\npassword=%s\n' "$PORTYARD_GIT_USER" "$PORTYARD_GIT_SECRET"; }; f`

var (
	gitThrottled = regexp.MustCompile(`(?i)(error:|HTTP) (429|503)|too many (requests|connections)|rate.limit|kex_exchange_identification|` +
		`temporarily limiting|(retry|try again) later`)
	gitNetwork = regexp.MustCompile(`(?i)(error:|HTTP) (5\d\d|40[78])|could(n't| not) (resolve|connect)|` +
		`failed to connect|unable to (look up|connect)|connection (refused|reset|closed)|timed out|unreachable|no route|` +
		`early EOF|too slow|empty reply|(recv|send) failure|RPC failed|transfer closed|gnutls|SSL.(connect|read|certificate)|` +
		`certificate verif|CONNECT tunnel|unexpected disconnect`)
	gitRedirected = regexp.MustCompile(`(?i)(error:|HTTP) 30\d`)
	gitDenied     = regexp.MustCompile(`(?i)could not read (username|password)|authentication failed|error: 40[13]|permission denied \(`)
)

// gitCall is one run of git, cut off from the user's configuration, credentials and hooks.
type gitCall struct {
	dir      string
	env      []string
	settings []string
	secret   string
	// unasked, if set, is the setting that sends the token with the first request.
	unasked string
}

func (g gitCall) run(ctx context.Context, args ...string) (string, error) {
	var full []string
	for _, setting := range append(g.settings, gitSettings...) {
		full = append(full, "-c", setting)
	}
	cmd := exec.CommandContext(ctx, "git", append(full, args...)...)
	cmd.Dir = cmp.Or(g.dir, "/")
	cmd.Env = append(inherit(inheritedByGit...), "HOME=/nonexistent", "LC_ALL=C", "GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0", "GIT_ALLOW_PROTOCOL=file")
	cmd.Env = append(cmd.Env, g.env...)
	// Its own session keeps ssh from the terminal, and lets a cancel reach git's helpers.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = 5 * time.Second
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); ctx.Err() != nil {
		return "", ctx.Err()
	} else if err != nil && !exited {
		return "", protocol.Errorf(protocol.CauseInternal, "git sources need git 2.29 or later on this machine: %w", err)
	} else if err != nil {
		return "", g.failure(args[0], cmp.Or(stderr.String(), err.Error()))
	}
	return stdout.String(), nil
}

func (g gitCall) failure(command, stderr string) error {
	if g.secret != "" {
		stderr = strings.ReplaceAll(stderr, g.secret, "***")
	}
	text := strings.Join(strings.FieldsFunc(stderr, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " ")
	message := fmt.Sprintf("git %s: %.600s", command, text)
	// Match without the URL, which may hold words such as rate-limit or gnutls.
	text = quotedOrURL.ReplaceAllString(text, "")
	switch {
	case diskfull.Message.MatchString(text):
		return protocol.Errorf(protocol.CauseDiskFull, "%s", message)
	case gitThrottled.MatchString(text):
		fault := networkFault("%s", message)
		fault.throttled = true
		return fault
	case gitRedirected.MatchString(text):
		return badSource("%w (%s)", errRedirected, message)
	case gitDenied.MatchString(text):
		return badSource("%w; for a private one, set PORTYARD_GIT_TOKENS or PORTYARD_GIT_SSH_KEYS for its host (%s)", errDenied, message)
	case gitNetwork.MatchString(text):
		return networkFault("%s", message)
	case strings.Contains(text, "Host key verification failed"):
		return badSource("the host's SSH key is unknown or has changed: add it to known_hosts, or set PORTYARD_GIT_KNOWN_HOSTS (%s)", message)
	}
	return badSource("%s", message)
}

var (
	errDenied     = errors.New("the repository is missing or private")
	errRedirected = errors.New("the repository has moved")
)

// runWithToken sends a token unasked, since a host that limits anonymous clients does not ask for one.
// Git would send that header wherever it is redirected, so after a redirect, or if the token is refused,
// the command runs again with the token given only on request.
func (g gitCall) runWithToken(ctx context.Context, args ...string) (string, error) {
	if g.unasked != "" {
		eager := g
		eager.env = append(slices.Clone(g.env), "GIT_CONFIG_PARAMETERS='http.followRedirects=false' '"+g.unasked+"'")
		if out, err := eager.run(ctx, args...); !errors.Is(err, errRedirected) && !errors.Is(err, errDenied) {
			return out, err
		}
	}
	return g.run(ctx, args...)
}

var quotedOrURL = regexp.MustCompile(`'[^' ]*'|\S+://\S+`)

// gitRemote runs a git command that talks to the repository at l, with that host's credentials only.
func (c *client) gitRemote(ctx context.Context, l location, dir string, timeout time.Duration, args ...string) (out string, err error) {
	call, err := c.cfg.gitAccess(l)
	if err != nil {
		return "", err
	}
	call.dir = dir
	if l.local() {
		return call.run(ctx, args...)
	}
	err = c.limits.do(ctx, l.host, func() error {
		bounded, cancel := awake.WithTimeout(ctx, timeout)
		defer cancel()
		if dir != "" {
			go cancelWhenStill(bounded, filepath.Join(dir, "objects"), c.cfg.gitStall, cancel)
		}
		if out, err = call.runWithToken(bounded, args...); err != nil && bounded.Err() != nil {
			return protocol.Errorf(protocol.CauseNetwork, "git %s: %s stopped sending, or did not finish in %s", args[0], l.host, timeout)
		}
		return err
	})
	return out, err
}

// cancelWhenStill ends a fetch whose folder has not changed in size for a while. Git watches only HTTP by itself.
func cancelWhenStill(ctx context.Context, dir string, limit time.Duration, cancel func()) {
	const glances = 10
	var last int64
	for still := 0; still < glances && wait.For(ctx, limit/glances); still++ {
		var size int64
		// A file that git renames under the walk changes the sum, which counts as progress.
		_ = archive.Root{Dir: dir}.Walk(ctx, func(_ string, info fs.FileInfo) error { size += info.Size(); return nil })
		if size != last {
			last, still = size, -1
		}
	}
	cancel()
}

// tokenFor returns the credentials for a repository, unless they would travel in the clear.
func (c Config) tokenFor(l location) (user, secret string) {
	token := c.Tokens[l.host]
	if !l.web() || l.scheme != "https" && !loopback.Is(l.host) {
		return "", ""
	}
	if user, secret, hasUser := strings.Cut(token, ":"); hasUser {
		return user, secret
	}
	return "x-access-token", token
}

func (c Config) gitAccess(l location) (gitCall, error) {
	switch l.scheme {
	case "", "file":
		// The user's configuration says which repositories of other owners are safe to read.
		return gitCall{env: inherit("HOME", "XDG_CONFIG_HOME")}, nil
	case "ssh":
		return c.sshAccess(l)
	}
	call := gitCall{env: []string{"GIT_ALLOW_PROTOCOL=https:" + l.scheme}}
	user, secret := c.tokenFor(l)
	if secret == "" {
		return call, nil
	}
	// git asks a helper per host, so a redirect to another host gets no token.
	call.settings = []string{fmt.Sprintf("credential.%s://%s.helper=%s", l.scheme, l.host, tokenHelper)}
	call.env = append(call.env, "PORTYARD_GIT_USER="+user, "PORTYARD_GIT_SECRET="+secret)
	call.secret = secret
	call.unasked = "http.extraHeader=Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+secret))
	return call, nil
}

func (c Config) sshAccess(l location) (gitCall, error) {
	key := c.SSHKeys[l.host]
	if key == "" {
		return gitCall{}, badSource("no SSH key is configured for %s: "+
			"set PORTYARD_GIT_SSH_KEYS=%[1]s=KEYFILE (or %[1]s=default for your own SSH set-up), or use an https URL", l.host)
	}
	call := gitCall{env: []string{"GIT_ALLOW_PROTOCOL=ssh", "GIT_SSH_VARIANT=ssh"}}
	command := "ssh -o BatchMode=yes -o StrictHostKeyChecking=yes -o ConnectTimeout=30 -o ServerAliveInterval=30"
	if key == "default" {
		call.env = append(call.env, inherit("SSH_AUTH_SOCK")...)
	} else {
		command += ` -F /dev/null -o IdentitiesOnly=yes -o IdentityAgent=none -i "$PORTYARD_SSH_KEY"`
		call.env = append(call.env, "PORTYARD_SSH_KEY="+fileutil.Absolute(".", key))
	}
	if c.KnownHosts != "" {
		command += ` -o "UserKnownHostsFile=\"$PORTYARD_SSH_HOSTS\""`
		call.env = append(call.env, "PORTYARD_SSH_HOSTS="+fileutil.Absolute(".", c.KnownHosts))
	}
	call.env = append(call.env, "GIT_SSH_COMMAND="+command)
	return call, nil
}

func inherit(names ...string) []string {
	var env []string
	for _, name := range names {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}
