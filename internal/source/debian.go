package source

import (
	"cmp"
	"context"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/portyard/portyard/internal/base/loopback"
	"github.com/portyard/portyard/protocol"
)

var (
	debianComponents  = []string{"main", "contrib", "non-free", "non-free-firmware"}
	debianFilePattern = regexp.MustCompile(`^[a-z0-9][\w.+~-]*$`)
	bootstrapMirror   = regexp.MustCompile(`\$mirror\s*=\s*['"](https?://[^'"]+)['"]`)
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

// mirrorURL returns the address of a file on the mirror: the configured one, else apt's on a
// Debian host, else the one that mmdebstrap would use.
func (c *client) mirrorURL(path ...string) (string, error) {
	c.debian.find.Do(func() {
		address := c.cfg.DebianMirror
		if address == "" {
			targets, _ := exec.Command("apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)", "Component: main").Output()
			address = cmp.Or(pickAptMirror(string(targets)), mmdebstrapMirror())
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

// pickAptMirror picks Debian's archive from apt's repositories. Vendors also end theirs in
// /debian, so on a host that is not Debian none counts, and a deeper path ranks lower.
func pickAptMirror(targets string) string {
	release, _ := os.ReadFile("/etc/os-release")
	if !strings.Contains("\n"+string(release), "\nID=debian\n") {
		return ""
	}
	var deeper string
	for target := range strings.FieldsSeq(targets) {
		u, err := url.Parse(strings.TrimRight(target, "/"))
		switch {
		case err != nil || u.Scheme != "http" && u.Scheme != "https":
		case u.Path == "/debian":
			return u.String()
		case strings.HasSuffix(u.Path, "/debian"):
			deeper = cmp.Or(deeper, u.String())
		}
	}
	return deeper
}

// mmdebstrapMirror reads the default from the script, which has no option that prints it.
func mmdebstrapMirror() string {
	path, err := exec.LookPath("mmdebstrap")
	if err != nil {
		return ""
	}
	script, _ := os.ReadFile(path)
	if m := bootstrapMirror.FindSubmatch(script); m != nil {
		return string(m[1])
	}
	return ""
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
