package distro

import (
	"cmp"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strings"
)

// FallbackSetting names the mirror of a host that knows none itself. `board add` sets it.
const FallbackSetting = "PORTYARD_DEBIAN_FALLBACK_MIRROR"

var bootstrapDefault = regexp.MustCompile(`\$mirror\s*=\s*['"](https?://[^'"]+)['"]`)

// DebianMirror returns the address of Debian's archive as this host's tools know it, or "".
func DebianMirror() string {
	var targets []byte
	// Vendors also end their addresses in /debian, so on a host that is not Debian none counts.
	if Local().ID == "debian" {
		targets, _ = exec.Command("apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)", "Component: main").Output()
	}
	return pickMirror(string(targets), cmp.Or(BootstrapMirror(), strings.TrimSpace(os.Getenv(FallbackSetting))))
}

// pickMirror picks Debian's archive from apt's repositories. One with a deeper path may well be a
// vendor's, and so ranks below a mirror that is known to be Debian's.
func pickMirror(targets, known string) string {
	var listed, plain, deeper string
	for target := range strings.FieldsSeq(targets) {
		u, err := url.Parse(strings.TrimRight(target, "/"))
		switch {
		case err != nil:
		case u.Scheme == "mirror+file":
			// Debian's cloud images keep their mirrors in a file.
			listed = cmp.Or(listed, firstListed(u.Path))
		case u.Scheme != "http" && u.Scheme != "https":
		case u.Path == "/debian":
			plain = cmp.Or(plain, u.String())
		case strings.HasSuffix(u.Path, "/debian"):
			deeper = cmp.Or(deeper, u.String())
		}
	}
	return cmp.Or(listed, plain, known, deeper)
}

var listedMirror = regexp.MustCompile(`(?m)^(https?://\S+/debian)/?(?:\s|$)`)

func firstListed(path string) string {
	list, _ := os.ReadFile(path) // apt cannot use it either
	return firstGroup(listedMirror, list)
}

// BootstrapMirror returns the mirror that mmdebstrap takes by default, or "". No option prints it.
func BootstrapMirror() string {
	path, err := exec.LookPath("mmdebstrap")
	if err != nil {
		return ""
	}
	script, _ := os.ReadFile(path)
	return firstGroup(bootstrapDefault, script)
}

func firstGroup(pattern *regexp.Regexp, text []byte) string {
	if match := pattern.FindSubmatch(text); match != nil {
		return string(match[1])
	}
	return ""
}
