// Package source pins a package's source to one revision, and lays that revision out as a tree.
//
// A Resolver pins without cloning. It runs on the coordinator, or on the submitter for a source on
// the submitter's disk. A Fetcher runs on a node, and opens no path that a job names.
package source

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/portyard/portyard/internal/base/archive"
)

const (
	defaultRate     = 10
	defaultPatience = 2 * time.Minute
)

// Config is shared by resolvers and fetchers. The zero value is ready to use.
type Config struct {
	// CacheDir holds downloads, git mirrors and Debian's indexes. No build may reach it.
	// It defaults to a folder in the user's cache, which serves every home.
	CacheDir string
	// Exclude holds absolute paths that never count as part of a local folder, such as the state home.
	Exclude []string
	// MaxBytes caps a download and an unpacked source.
	MaxBytes int64
	// Rate caps the requests per second to one host.
	Rate float64
	// Patience is how long a host may throttle every request before its sources fail.
	Patience time.Duration
	// Tokens maps HOST[:PORT] to TOKEN or USER:TOKEN, for git over HTTPS.
	Tokens map[string]string
	// SSHKeys maps HOST[:PORT] to a private key file, or to "default" for the user's SSH set-up.
	SSHKeys map[string]string
	// KnownHosts replaces the user's known_hosts file.
	KnownHosts string
	// DebianMirror and DebianKeyring override what the host's own tools use.
	DebianMirror  string
	DebianKeyring string

	// gitStall is how long a fetch may receive nothing, as while the server packs.
	gitStall time.Duration
	// invalid is a bad setting. Every operation reports it.
	invalid error
}

// ConfigFromEnv reads the settings from the environment.
func ConfigFromEnv() Config {
	c := Config{
		CacheDir:      os.Getenv("PORTYARD_SOURCE_CACHE"),
		KnownHosts:    os.Getenv("PORTYARD_GIT_KNOWN_HOSTS"),
		DebianMirror:  os.Getenv("PORTYARD_DEBIAN_MIRROR"),
		DebianKeyring: os.Getenv("PORTYARD_DEBIAN_KEYRING"),
	}
	c.Tokens = c.hostsSetting("PORTYARD_GIT_TOKENS", "TOKEN")
	c.SSHKeys = c.hostsSetting("PORTYARD_GIT_SSH_KEYS", "KEYFILE")
	c.Rate = c.numberSetting("PORTYARD_SOURCE_RATE")
	c.MaxBytes = int64(c.numberSetting("PORTYARD_SOURCE_MAX_MB") * (1 << 20))
	if token := cmp.Or(c.Tokens["github.com"], os.Getenv("GIT_TOKEN"), os.Getenv("GH_TOKEN")); token != "" {
		c.Tokens["github.com"] = token
	}
	// Porting the current folder must not carry Portyard's own secrets into a sandbox.
	for _, private := range []string{".env", os.Getenv("PORTYARD_HOME")} {
		if abs, err := filepath.Abs(private); err == nil && private != "" {
			c.Exclude = append(c.Exclude, abs)
		}
	}
	return c
}

func (c *Config) hostsSetting(name, what string) map[string]string {
	hosts := map[string]string{}
	for pair := range strings.SplitSeq(os.Getenv(name), ",") {
		if strings.TrimSpace(pair) == "" {
			continue
		}
		host, value, _ := strings.Cut(pair, "=")
		host, value = strings.ToLower(strings.TrimSpace(host)), strings.TrimSpace(value)
		if host == "" || value == "" || strings.Contains(host, "/") {
			c.invalid = fmt.Errorf("%s must be HOST=%s pairs separated by commas", name, what)
			continue
		}
		hosts[host] = value
	}
	return hosts
}

func (c *Config) numberSetting(name string) float64 {
	text := strings.TrimSpace(os.Getenv(name))
	if text == "" {
		return 0
	}
	if n, err := strconv.ParseFloat(text, 64); err == nil && n > 0 && n <= 1e9 {
		return n
	}
	c.invalid = fmt.Errorf("%s must be a positive number, not %q", name, text)
	return 0
}

// Err reports a setting that ConfigFromEnv could not read.
func (c Config) Err() error { return c.invalid }

func (c Config) withDefaults() Config {
	if c.CacheDir == "" {
		base, err := os.UserCacheDir()
		if err != nil {
			c.invalid = fmt.Errorf("no folder for the source cache (%w): set PORTYARD_SOURCE_CACHE", err)
		}
		c.CacheDir = filepath.Join(base, "portyard", "sources")
	}
	if abs, err := filepath.Abs(c.CacheDir); err == nil {
		c.CacheDir = abs
	}
	c.Exclude = append([]string{c.CacheDir}, c.Exclude...)
	for index, path := range c.Exclude {
		if real, err := filepath.EvalSymlinks(path); err == nil {
			c.Exclude[index] = real
		}
	}
	c.MaxBytes = cmp.Or(c.MaxBytes, archive.DefaultMaxBytes)
	c.Rate = cmp.Or(c.Rate, defaultRate)
	c.gitStall = cmp.Or(c.gitStall, 10*time.Minute)
	c.Patience = cmp.Or(c.Patience, defaultPatience)
	return c
}
