package agentnode

import (
	"context"
	"debug/elf"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
)

var (
	interpreterLine = regexp.MustCompile(`(?m)^interpreter (.*)$`)
	qemuVersion     = regexp.MustCompile(`version (\d+\.\d+)`)
)

// interpreterOf returns the program of a binfmt entry, or "" if this process cannot see it.
func interpreterOf(entry string) string {
	match := interpreterLine.FindStringSubmatch(entry)
	if match == nil {
		return ""
	}
	// Under the name of Debian's link, QEMU runs only for the kernel.
	path, _ := filepath.EvalSymlinks(match[1])
	return path
}

// isDynamic reports whether a program needs the host's libraries, which a container lacks.
func isDynamic(path string) bool {
	program, err := elf.Open(path)
	if err != nil {
		return false
	}
	defer program.Close()
	return slices.ContainsFunc(program.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
}

// version returns the release of the registered QEMU, such as 7.2, or "" if that cannot be told.
func (b binfmt) version(ctx context.Context) string {
	_, entry := b.entry()
	output, _ := exec.CommandContext(ctx, interpreterOf(entry), "--version").Output()
	if match := qemuVersion.FindSubmatch(output); match != nil {
		return string(match[1])
	}
	return ""
}
