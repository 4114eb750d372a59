package source

import (
	"context"
	"net/url"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/portyard/portyard/internal/base/distro"
	"github.com/portyard/portyard/internal/base/loopback"
	"github.com/portyard/portyard/protocol"
)

var (
	debianComponents  = []string{"main", "contrib", "non-free", "non-free-firmware"}
	debianFilePattern = regexp.MustCompile(`^[a-z0-9][\w.+~-]*$`)
	aptProxySetting   = regexp.MustCompile(`(?im)^Acquire::(https?)::Proxy "(https?://[^"]+)";`)
)

// debianFile is a file in the archive's pool.
type debianFile struct {
	Name   string `json:"name"`
	SHA256 string `json:"sha256"`
}

// debianArchive is what a client has learnt about Debian's archive.
type debianArchive struct {
	find   sync.Once
	mirror atomic.Pointer[debianMirror]

	indexes sync.Map // index key → loadedIndex
}

type debianMirror struct {
	url   *url.URL
	proxy *url.URL
}

// proxyFor returns apt's proxy if address is on the mirror.
func (d *debianArchive) proxyFor(address *url.URL) *url.URL {
	if mirror := d.mirror.Load(); mirror != nil && mirror.url.Host == address.Host {
		return mirror.proxy
	}
	return nil
}

// mirrorURL returns the address of a file on the mirror: the configured one, else the host's.
func (c *client) mirrorURL(path ...string) (string, error) {
	c.debian.find.Do(func() {
		address := c.cfg.DebianMirror
		if address == "" {
			address = distro.DebianMirror()
		}
		u, err := url.Parse(address)
		if err != nil || u.Scheme != "http" && u.Scheme != "https" {
			return
		}
		mirror := &debianMirror{url: u}
		if !loopback.Is(u.Host) {
			settings, _ := exec.Command("apt-config", "dump").Output()
			for _, m := range aptProxySetting.FindAllStringSubmatch(string(settings), -1) {
				if strings.EqualFold(m[1], u.Scheme) {
					mirror.proxy, _ = url.Parse(m[2])
				}
			}
		}
		c.debian.mirror.Store(mirror)
	})
	mirror := c.debian.mirror.Load()
	if mirror == nil {
		return "", protocol.Errorf(protocol.CauseNetwork,
			"no Debian mirror is known: install mmdebstrap, or set PORTYARD_DEBIAN_MIRROR to an http or https URL")
	}
	return mirror.url.JoinPath(path...).String(), nil
}

// debianTarball looks up the upstream tarball of a source package.
func (c *client) debianTarball(ctx context.Context, suite, name string) (debianFile, error) {
	for _, component := range debianComponents {
		index, err := c.debianIndex(ctx, suite, component)
		if component != "main" && missing(err) {
			continue
		}
		if err != nil {
			return debianFile{}, err
		}
		if file, ok := index.Tarballs[name]; ok {
			return file, nil
		}
	}
	return debianFile{}, badSource("Debian %s has no source package %q: `apt-cache showsrc` names the source of a binary package", suite, name)
}

// downloadDebian needs no index, since the file is checked against the pinned hash.
func (c *client) downloadDebian(ctx context.Context, name string, file debianFile) (string, error) {
	if !debianFilePattern.MatchString(file.Name) {
		return "", badSource("%q is not the name of a file in Debian's archive", file.Name)
	}
	if path, ok := c.cache.download(file.SHA256); ok {
		return path, nil
	}
	shelf := name[:1]
	if strings.HasPrefix(name, "lib") && len(name) > 3 {
		shelf = name[:4]
	}
	for _, component := range debianComponents {
		address, err := c.mirrorURL("pool", component, shelf, name, file.Name)
		if err != nil {
			return "", err
		}
		if path, err := c.download(ctx, address, file.SHA256); !missing(err) {
			return path, err
		}
	}
	return "", badSource("the Debian mirror does not serve %s: set PORTYARD_DEBIAN_MIRROR to one that carries sources", file.Name)
}
