package agentnode

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"

	"github.com/portyard/portyard/internal/base/distro"
	"github.com/portyard/portyard/internal/base/fileutil"
	"github.com/portyard/portyard/protocol"
)

// binfmt is the kernel's table of interpreters for foreign programs.
type binfmt struct {
	dir string
	// rules are the files in which QEMU's packages describe the riscv64 entry.
	rules   []string
	release distro.Release
}

var systemBinfmt = binfmt{
	dir: "/proc/sys/fs/binfmt_misc", release: distro.Local(),
	rules: []string{
		"/etc/binfmt.d/qemu-riscv64*.conf", "/usr/lib/binfmt.d/qemu-riscv64*.conf", "/usr/share/qemu/binfmt.d/qemu-riscv64.conf",
	},
}

var (
	// riscv64Magic is a 64-bit ELF header up to its machine number, 243.
	riscv64Magic = regexp.MustCompile(`(?m)^magic 7f454c4602[0-9a-f]{26}f300`)
	// fixedFlag has the kernel hold the interpreter open, so that it works inside containers.
	fixedFlag = regexp.MustCompile(`(?m)^flags: \w*F`)
)

// entry returns the path and text of the riscv64 entry, under whatever name it was registered.
func (b binfmt) entry() (path, text string) {
	entries, _ := os.ReadDir(b.dir) // not mounted means no entry
	for _, entry := range entries {
		if content, _ := os.ReadFile(filepath.Join(b.dir, entry.Name())); riscv64Magic.Match(content) {
			path, text = filepath.Join(b.dir, entry.Name()), string(content)
			if strings.HasPrefix(text, "enabled") {
				break
			}
		}
	}
	return path, text
}

// ensure makes the kernel run riscv64 programs, or says how to.
func (b binfmt) ensure(context.Context) error {
	if _, err := os.Stat(filepath.Join(b.dir, "register")); err != nil {
		if err := syscall.Mount("binfmt_misc", b.dir, "binfmt_misc", 0, ""); err != nil && !errors.Is(err, syscall.EBUSY) {
			// Inside a container the table is hidden, though the host's entries apply.
			if fileutil.Exists("/.dockerenv") || fileutil.Exists("/run/.containerenv") {
				return nil
			}
			return needsRoot("binfmt_misc is not mounted", err)
		}
	}
	path, text := b.entry()
	switch {
	case path == "":
		return b.register()
	case !fixedFlag.MatchString(text):
		return b.replace(path, "lacks the F flag")
	case isDynamic(interpreterOf(text)):
		return b.replace(path, "names a QEMU that is not static")
	case !strings.HasPrefix(text, "enabled"):
		if err := os.WriteFile(path, []byte("1"), 0); err != nil {
			return needsRoot(path+" is disabled", err)
		}
	}
	return nil
}

func (b binfmt) replace(entry, problem string) error {
	return protocol.Errorf(protocol.CauseSandbox,
		"%s %s, so it does not work in containers: %s, remove the entry with `echo -1 | sudo tee %[1]s`, and run `sudo portyard setup --emulator`",
		entry, problem, b.release.Install(b.release.EmulatorPackage()))
}

func (b binfmt) register() error {
	rule := b.rule()
	if rule == "" {
		return protocol.Errorf(protocol.CauseSandbox, "no riscv64 emulator is installed: %s", b.release.Install(b.release.EmulatorPackage()))
	}
	if err := os.WriteFile(filepath.Join(b.dir, "register"), []byte(rule), 0); err != nil && !errors.Is(err, os.ErrExist) {
		return needsRoot("the riscv64 emulator is not registered with the kernel", err)
	}
	return nil
}

// rule returns the registration line that QEMU's package ships, with the F flag.
func (b binfmt) rule() string {
	for _, pattern := range b.rules {
		paths, _ := filepath.Glob(pattern)
		for _, path := range paths {
			content, _ := os.ReadFile(path)
			for line := range strings.Lines(string(content)) {
				if line = strings.TrimSpace(line); strings.HasPrefix(line, ":") {
					if !strings.Contains(line[strings.LastIndex(line, ":"):], "F") {
						line += "F"
					}
					return line
				}
			}
		}
	}
	return ""
}

func needsRoot(problem string, err error) error {
	return &protocol.Error{Cause: protocol.CauseSandbox, Err: fmt.Errorf("%s (%w): run `sudo portyard setup --emulator`", problem, err)}
}

// RegisterEmulator makes this machine run riscv64 programs. Unless it does already, that needs root.
func RegisterEmulator(ctx context.Context) error {
	if runtime.GOARCH == "riscv64" {
		return nil
	}
	return systemBinfmt.ensure(ctx)
}
