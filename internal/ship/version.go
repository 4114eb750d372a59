package ship

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	debian "pault.ag/go/debian/version"

	"github.com/portyard/portyard/internal/ship/naming"
	"github.com/portyard/portyard/protocol"
)

// Version orders the releases of a package, as Debian does.
type Version struct {
	Epoch    uint   `json:"epoch,omitempty"`
	Upstream string `json:"upstream"`
	// Build is when the build began, as in 20260812153045, so that a rebuild of one source is an upgrade.
	Build int64 `json:"build"`
}

func (v Version) debian() debian.Version {
	return debian.Version{Epoch: v.Epoch, Version: v.Upstream, Revision: strconv.FormatInt(v.Build, 10)}
}

func (v Version) String() string { return v.debian().String() }

// InName is the version as a file's name holds it.
func (v Version) InName() string { return strings.ReplaceAll(v.String(), ":", "_") }

// Compare orders two versions.
func (v Version) Compare(other Version) int { return debian.Compare(v.debian(), other.debian()) }

// After returns v, raised as little as it takes to be an upgrade of previous.
func (v Version) After(previous Version) Version {
	v.Epoch = previous.Epoch
	if v.Compare(previous) > 0 {
		return v
	}
	if v.Build = max(v.Build, previous.Build+1); v.Compare(previous) <= 0 {
		v.Epoch++
	}
	return v
}

func versionOf(shipping protocol.Shipping, result protocol.Result) Version {
	build, _ := strconv.ParseInt(result.StartedAt.UTC().Format("20060102150405"), 10, 64) // all digits
	listed, _ := naming.Version(shipping.Version)                                         // the list has warned of a bad one
	archive := archiveSuffix.ReplaceAllString(result.Source.Filename, "")
	var packaged string
	if match := debianTarball.FindStringSubmatch(result.Source.Filename); match != nil {
		packaged, _ = naming.Version(match[1]) // one that is too long is none
	}
	stated, _ := naming.Version(result.Contents.ProjectVersion)
	return Version{Upstream: cmp.Or(listed, versionIn(result.Source.Ref), packaged, versionIn(archive), stated, "0"), Build: build}
}

var (
	archiveSuffix = regexp.MustCompile(`(?i)(?:[._-](?:orig|src|source))?(?:\.tar(?:\.\w+)?|\.t[gbx]z2?|\.zip)$`)
	// debianTarball is how Debian names an upstream archive, whose version may be of any form.
	debianTarball = regexp.MustCompile(`^[^_]+_(\d[^_]*)\.orig\.tar\.\w+$`)
	taggedVersion = regexp.MustCompile(`(?i)^(?:[a-z][\w+.-]*?[-_/]v?|[a-z]*)(\d+(?:[._-]\d+)+)` +
		`([._-]?(?:rc|alpha|beta|pre|dev)[._-]?\d*|[a-z]\d*)?$`)
)

// versionIn returns the version that a tag or an archive's name ends in, or nothing.
func versionIn(name string) string {
	match := taggedVersion.FindStringSubmatch(strings.TrimPrefix(name, "refs/tags/"))
	if match == nil {
		return ""
	}
	version, _ := naming.Version(match[1] + match[2]) // one that is too long is none
	return version
}
