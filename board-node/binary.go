package boardnode

import (
	"context"
	"debug/buildinfo"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/mod/modfile"
)

const modulePath = "github.com/portyard/portyard"

// besideNames are where a riscv64 build may lie, relative to the running program's folder.
var besideNames = []string{"portyard-linux-riscv64", "../lib/portyard/portyard-linux-riscv64"}

// FindBinary returns a riscv64 portyard: the named file, else the running program, else one beside
// it, else one built from the checkout into cacheDir, as the given release.
func FindBinary(ctx context.Context, named, cacheDir, release string) (string, error) {
	if named != "" {
		return named, checkBinary(named)
	}
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	if checkBinary(self) == nil {
		return self, nil
	}
	for _, name := range besideNames {
		beside := filepath.Join(filepath.Dir(self), name)
		if err := checkBinary(beside); !errors.Is(err, os.ErrNotExist) {
			return beside, err
		}
	}
	for _, start := range []string{filepath.Dir(self), "."} {
		if checkout := findCheckout(start); checkout != "" {
			return crossBuild(ctx, checkout, filepath.Join(cacheDir, besideNames[0]), release)
		}
	}
	return "", fmt.Errorf("found no riscv64 build of portyard: put this release's %s in %s, or name it with --binary", besideNames[0], filepath.Dir(self))
}

func checkBinary(file string) error {
	program, err := elf.Open(file)
	if err != nil {
		return fmt.Errorf("%s is not a riscv64 program: %w", file, err)
	}
	defer program.Close()
	if program.Machine != elf.EM_RISCV || program.Class != elf.ELFCLASS64 {
		return fmt.Errorf("%s is built for %s, not riscv64", file, strings.ToLower(strings.TrimPrefix(program.Machine.String(), "EM_")))
	}
	if info, err := buildinfo.ReadFile(file); err != nil || info.Main.Path != modulePath {
		return fmt.Errorf("%s is not a build of portyard", file)
	}
	return nil
}

func findCheckout(start string) string {
	dir, err := filepath.Abs(start)
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if content, _ := os.ReadFile(filepath.Join(dir, "go.mod")); modfile.ModulePath(content) == modulePath {
			return dir
		}
	}
	return ""
}

func crossBuild(ctx context.Context, checkout, output, release string) (string, error) {
	cmd := exec.CommandContext(ctx, "go", "build", "-trimpath", "-ldflags", "-s -w -X main.version="+release, "-o", output, "./cmd/portyard")
	cmd.Dir, cmd.Env = checkout, append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH=riscv64", "GORISCV64=rva20u64")
	if problems, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build portyard for riscv64 in %s (or name a build with --binary): %w\n%s", checkout, err, problems)
	}
	return output, nil
}
