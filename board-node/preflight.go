package boardnode

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/pkg/sftp"

	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/internal/sandbox/machine"
)

// Outcome is how a check went.
type Outcome string

// The outcomes. Only a failure keeps a board from work.
const (
	Passed Outcome = "ok"
	Warned Outcome = "warning"
	Failed Outcome = "failed"
)

// Check is one thing that a board needs.
type Check struct {
	Name    string  `json:"name"`
	Outcome Outcome `json:"outcome"`
	Detail  string  `json:"detail"`
	Remedy  string  `json:"remedy,omitempty"`
}

// Checks are the findings of a preflight.
type Checks []Check

func (c Checks) String() string {
	var text strings.Builder
	for _, check := range c {
		fmt.Fprintf(&text, "%-8s %-18s %s\n", check.Outcome, check.Name, check.Detail)
		if check.Remedy != "" {
			fmt.Fprintf(&text, "%-27s remedy: %s\n", "", check.Remedy)
		}
	}
	return text.String()
}

// Err describes the failed checks, if any.
func (c Checks) Err() error {
	var failures []error
	for _, check := range c {
		if check.Outcome != Failed {
			continue
		}
		text := check.Name + ": " + check.Detail
		if check.Remedy != "" {
			text += "; remedy: " + check.Remedy
		}
		failures = append(failures, errors.New(text))
	}
	return errors.Join(failures...)
}

func passed(name, detail string) Check { return Check{Name: name, Outcome: Passed, Detail: detail} }

func warned(name, detail, remedy string) Check { return Check{name, Warned, detail, remedy} }

func failed(name, detail, remedy string) Check { return Check{name, Failed, detail, remedy} }

// inspection is a board that has been through the preflight.
type inspection struct {
	checks Checks
	// link is nil for this machine, and for a board that could not be logged in to.
	link  *link
	shell machine.Shell
	facts facts
}

func (i *inspection) add(checks ...Check) { i.checks = append(i.checks, checks...) }

func (i *inspection) close() {
	if i.link != nil {
		i.link.close()
	}
}

// Preflight checks that a board can take work. The checks that lead to a login stop at the first
// failure; the rest all run. If none has failed, it tries a container.
func Preflight(ctx context.Context, cfg Config) Checks {
	found := inspect(ctx, cfg)
	b, err := openBoard(ctx, cfg, found, nil)
	if err != nil {
		if found.checks.Err() == nil {
			found.add(failed("sandbox", err.Error(), ""))
		}
		return found.checks
	}
	defer b.close()
	for _, finding := range b.pool.Prove(ctx) {
		found.add(Check{finding.Name, Outcome(finding.State), finding.Detail, finding.Remedy})
	}
	return found.checks
}

func inspect(ctx context.Context, cfg Config) *inspection {
	found, workDir := &inspection{shell: machine.LocalShell}, cfg.home().Temp()
	if cfg.SSH != nil {
		if found.logIn(ctx, *cfg.SSH); found.checks.Err() != nil {
			return found
		}
		workDir = cmp.Or(cfg.SSH.WorkDir, defaultWorkDir)
	}
	var err error
	if found.facts, err = gatherFacts(ctx, found.shell, workDir); err != nil {
		found.add(failed("system", err.Error(), "check that the account has a working /bin/sh"))
		return found
	}
	f := found.facts
	found.add(f.checkArchitecture(cfg.AllowEmulated), f.checkHardware(cfg.AllowEmulated), f.checkPodman(), f.checkRootless())
	if found.link != nil {
		found.add(found.link.checkSFTP(), f.checkTools("tools", "flock", "timeout", "xargs"))
	}
	found.add(f.checkWorkDir(), f.checkSpace(), f.checkClock(), f.checkLimits())
	return found
}

func (i *inspection) logIn(ctx context.Context, remote Remote) {
	i.add(passed("settings", remote.String()))
	route, err := remote.route(ctx)
	if errors.Is(err, errNoSSHClient) {
		i.add(failed("ssh client", err.Error(), "install openssh-client on this machine"))
		return
	}
	i.add(passed("ssh client", "installed"))
	if err != nil {
		i.add(failed("ssh configuration", err.Error(), "correct it until `ssh -G "+remote.Host+"` works"))
		return
	}
	board := route[len(route)-1]
	if i.add(checkKeys(board, len(route)-1)); i.checks.Err() != nil {
		return
	}
	i.link, err = openLink(ctx, remote, route)
	switch refused, isRefusal := errors.AsType[*refusal](err); {
	case err == nil:
		i.shell = i.link.shell
		i.add(i.link.checkQuoting(ctx))
	case isRefusal:
		i.add(failed("login", refused.problem, refused.remedy))
	default:
		i.add(failed("login", err.Error(), "check that the board is on, and that `ssh "+remote.Host+"` reaches it"))
	}
}

func checkKeys(board hop, jumps int) Check {
	own := loadIdentities(board)
	defer own.close()
	if len(own.signers) == 0 {
		return failed("ssh configuration", "there is no key to log in with", own.remedy(board))
	}
	detail := board.get("user") + "@" + board.address()
	if jumps > 0 {
		detail += " through " + board.get("proxyjump")
	}
	return passed("ssh configuration", detail)
}

func (l *link) checkQuoting(ctx context.Context) Check {
	const awkward = "it's \"$HOME\" `id` \\n *;\n"
	var output, problems strings.Builder
	_, err := l.run(ctx, sandbox.Process{Args: []string{"printf", "%s", awkward}, Stdout: &output, Stderr: &problems}, nil)
	switch {
	case err != nil:
		return failed("login", err.Error(), "check that the account may run commands")
	case output.String() == awkward:
		return passed("login", "by key, to a known host")
	case strings.Contains(output.String(), awkward):
		return failed("login", fmt.Sprintf("the login shell prints %.80q", strings.Replace(output.String(), awkward, "", 1)),
			"make the account's start-up files, such as ~/.bashrc, silent when the shell is not interactive")
	}
	return failed("login", fmt.Sprintf("the login shell changes commands: it printed %.120q", output.String()+problems.String()),
		"give the account a POSIX shell with `chsh -s /bin/sh`, and its key no forced command")
}

func (l *link) checkSFTP() Check {
	files, err := sftp.NewClient(l.client)
	if err != nil {
		return failed("file transfer", "SFTP does not start: "+err.Error(), "add `Subsystem sftp internal-sftp` to the board's sshd_config, or install openssh-sftp-server")
	}
	_ = files.Close()
	return passed("file transfer", "SFTP")
}
