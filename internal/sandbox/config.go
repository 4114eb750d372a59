package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/internal/sandbox/engine"
	"github.com/portyard/portyard/internal/sandbox/platform"
)

// The limits of a box, unless configured.
const (
	DefaultMemory    = 8 << 30
	DefaultDisk      = 32 << 30
	defaultProcesses = 4096
)

// defaultCompileCache is the room for all projects' compile caches.
const defaultCompileCache = 20 << 30

// Config describes a Pool. Every zero value has a default.
type Config struct {
	// Host is where containers run; nil means this machine.
	Host Host
	// Home and Node label the containers, so that a sweep touches only its own.
	Home string
	Node string
	// CacheDir holds what serves every home: package lists, downloads and locks.
	CacheDir string
	// HostCacheDir takes its place for what stays on a remote Host.
	HostCacheDir string
	// CompileCache is the bytes that all compile caches may take; less than zero turns them off.
	CompileCache int64
	// Engine is podman or docker; empty means the first that works.
	Engine string
	// Network is the engine's network for boxes, such as host or none.
	Network string
	// Memory and Disk are in bytes.
	Memory    int64
	Disk      int64
	Processes int
	// CPUs is how many cores the open boxes share; zero means all of the host's.
	CPUs int
	// Sources says where the distributions come from.
	Sources platform.Sources

	// Emulator readies the host to run riscv64 programs. It is called before the first container,
	// and is nil on a board.
	Emulator func(context.Context) error
	// EmulatorVersion returns QEMU's release, such as 7.2, or "".
	EmulatorVersion func(context.Context) string
	// Accelerate adds the host-speed layer to images.
	Accelerate bool
	// Images shares images within a fleet.
	Images ImageStore
	// Builder makes the images of a host that lacks the tools to.
	Builder *Pool
}

// ImageStore hands image archives from the node that built them to the others.
type ImageStore interface {
	Fetch(ctx context.Context, key, path string) (found bool, err error)
	Publish(ctx context.Context, key, path string) error
}

// ConfigFromEnv reads the sandbox's settings.
func ConfigFromEnv() (Config, error) {
	cfg := Config{
		CacheDir: os.Getenv("PORTYARD_CACHE_DIR"),
		Engine:   strings.ToLower(strings.TrimSpace(os.Getenv("PORTYARD_ENGINE"))),
		Network:  strings.TrimSpace(os.Getenv("PORTYARD_SANDBOX_NETWORK")),
	}
	var problems [6]error
	if cfg.Engine != "" && cfg.Engine != engine.Podman && cfg.Engine != engine.Docker {
		problems[0] = fmt.Errorf("PORTYARD_ENGINE is %q: use podman or docker", cfg.Engine)
	}
	cfg.Memory, problems[1] = sizeSetting("PORTYARD_SANDBOX_MEMORY")
	cfg.Disk, problems[2] = sizeSetting("PORTYARD_SANDBOX_DISK")
	cfg.Processes, problems[3] = countSetting("PORTYARD_SANDBOX_PROCESSES", 32)
	cfg.CPUs, problems[4] = countSetting("PORTYARD_SANDBOX_CPUS", 1)
	cfg.Sources, problems[5] = platform.SourcesFromEnv()
	cacheSize, cacheErr := sizeSetting("PORTYARD_COMPILE_CACHE")
	if cfg.CompileCache = cacheSize; strings.EqualFold(strings.TrimSpace(os.Getenv("PORTYARD_COMPILE_CACHE")), "off") {
		cfg.CompileCache, cacheErr = -1, nil
	}
	return cfg, errors.Join(append(problems[:], cacheErr)...)
}

func (c Config) withDefaults() (Config, error) {
	if c.Host == nil {
		c.Host = Local{}
	}
	c.Memory = cmp.Or(c.Memory, DefaultMemory)
	c.Disk = cmp.Or(c.Disk, DefaultDisk)
	c.CompileCache = cmp.Or(c.CompileCache, defaultCompileCache)
	c.Processes = cmp.Or(c.Processes, defaultProcesses)
	if c.CacheDir == "" {
		cache, err := os.UserCacheDir()
		if err != nil {
			return c, fmt.Errorf("no folder for the sandbox's caches (%w): set PORTYARD_CACHE_DIR", err)
		}
		c.CacheDir = filepath.Join(cache, "portyard")
	}
	var err error
	c.CacheDir, err = filepath.Abs(c.CacheDir)
	return c, err
}

const smallestSize = 16 << 20

func sizeSetting(name string) (int64, error) {
	text := strings.TrimSpace(os.Getenv(name))
	if text == "" {
		return 0, nil
	}
	if size, err := plain.ParseBinarySize(text); err == nil && size >= smallestSize && size < 1<<60 {
		return int64(size), nil
	}
	return 0, fmt.Errorf("%s is %q: give a size of at least 16m, such as 512m or 8g", name, text)
}

func countSetting(name string, least int) (int, error) {
	text := strings.TrimSpace(os.Getenv(name))
	if text == "" {
		return 0, nil
	}
	count, err := strconv.Atoi(text)
	if err != nil || count < least {
		return 0, fmt.Errorf("%s is %q: give a whole number of at least %d", name, text, least)
	}
	return count, nil
}
