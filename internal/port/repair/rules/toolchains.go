package rules

import (
	"cmp"
	_ "embed"
	"fmt"
	"os"
	"path"
	"regexp"
	"strings"

	"golang.org/x/mod/semver"

	"github.com/portyard/portyard/internal/base/shellword"
	"github.com/portyard/portyard/internal/sandbox/platform"
	"github.com/portyard/portyard/protocol"
)

// rustReleasesSetting names where releases of Rust are downloaded from.
const rustReleasesSetting = "PORTYARD_RUST_RELEASES"

const (
	toolchainRoot = "/tmp/portyard-toolchains"
	systemPath    = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
)

var (
	neededRust = anyOf(`requires rustc (1\.\d+(?:\.\d+)?)`)
	pinnedRust = regexp.MustCompile(`(?m)^(?:channel\s*=\s*")?(1\.\d+(?:\.\d+)?)"?\s*$`)
	newerRust  = anyOf(`E0658`, `feature .edition\d+. is required`, `lock file version`)
	sha256Sum  = regexp.MustCompile(`(?m)^[0-9a-f]{64}\b`)
)

// newest returns the highest of the versions, with three numbers.
func newest(versions []string) string {
	best := ""
	for _, version := range versions {
		if semver.Compare("v"+version, best) > 0 {
			best = semver.Canonical("v" + version)
		}
	}
	return strings.TrimPrefix(best, "v")
}

func rustToolchain(b *failedBuild) []*draft {
	versions := captures(neededRust, b.Output)
	if len(versions) > 0 || b.hasError(newerRust) {
		pin := b.tree.Read(b.inDir("rust-toolchain.toml")) + b.tree.Read(b.inDir("rust-toolchain"))
		versions = append(versions, captures(pinnedRust, pin)...)
	}
	version := newest(versions)
	profile, err := platform.Lookup(string(b.Platform))
	if version == "" || err != nil {
		return nil
	}
	libc := strings.Replace(profile.Libc, "glibc", "gnu", 1)
	url := cmp.Or(os.Getenv(rustReleasesSetting), "https://static.rust-lang.org/dist") + "/rust-" + version + "-riscv64gc-unknown-linux-" + libc + ".tar.gz"
	return b.fetchToolchain("rust"+version, url, `sh "$download"/rust-*/install.sh --prefix="$prefix" --without=rust-docs --disable-ldconfig`)
}

// fetchRelease is a format of the folder, the address, the checksum and the command that installs.
//
//go:embed scripts/fetch-release.txt
var fetchRelease string

// fetchToolchain pins a release by its published checksum. A site that cannot be reached leaves
// the failure to other rules.
func (b *failedBuild) fetchToolchain(name, url, install string) []*draft {
	scratch, err := b.Try(b.ctx, b.Recipe, "curl -fsSL --max-time 30 "+shellword.Quote(url+".sha256"))
	sum := sha256Sum.FindString(scratch.Output)
	if b.err = err; scratch.Code != 0 || sum == "" {
		return nil
	}
	prefix := path.Join(toolchainRoot, name)
	return b.draft("Fetch %s", name).setEnv("PATH", prefix+"/bin:"+cmp.Or(b.Recipe.Env["PATH"], systemPath)).
		prepareFirst(fmt.Sprintf(fetchRelease, prefix, shellword.Quote(url), sum, install)).only()
}

// toolchainSteps are the recipe's fetches, which a script of our own needs too.
func (b *failedBuild) toolchainSteps() string {
	var script strings.Builder
	for _, step := range b.Recipe.Steps {
		if step.Phase == protocol.PhasePrepare && strings.HasPrefix(step.Command, "prefix="+toolchainRoot) {
			script.WriteString(step.Command + "\n")
		}
	}
	return script.String()
}
