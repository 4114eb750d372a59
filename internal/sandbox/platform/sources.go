package platform

import (
	"fmt"
	"net/url"
	"os"
	"regexp"
	"strings"
)

// Sources says where the distributions come from. Empty fields leave it to each tool's default.
type Sources struct {
	DebianMirror string
	// AptSources are extra lines for sources.list. A signed-by option names a key file on this machine.
	AptSources []string
	// AlpineRoot is a root archive to use in place of AlpineImage.
	AlpineRoot   string
	AlpineImage  string
	AlpineMirror string
}

var aptLine = regexp.MustCompile(`^deb\s+(?:\[[^\]]*\]\s+)?(\S+)\s+\S+`)

// SourcesFromEnv reads the settings that Sources holds.
func SourcesFromEnv() (Sources, error) {
	get := func(name string) string { return strings.TrimSpace(os.Getenv(name)) }
	sources := Sources{
		DebianMirror: get("PORTYARD_DEBIAN_MIRROR"),
		AlpineRoot:   get("PORTYARD_ALPINE_ROOTFS"),
		AlpineImage:  get("PORTYARD_ALPINE_IMAGE"),
		AlpineMirror: get("PORTYARD_ALPINE_MIRROR"),
	}
	for _, name := range []string{"PORTYARD_DEBIAN_MIRROR", "PORTYARD_ALPINE_MIRROR"} {
		if err := checkRepository(name, get(name)); err != nil {
			return sources, err
		}
	}
	for line := range strings.FieldsFuncSeq(get("PORTYARD_APT_SOURCES"), func(r rune) bool { return r == ';' || r == '\n' }) {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		match := aptLine.FindStringSubmatch(line)
		if match == nil {
			return sources, fmt.Errorf(`entry %d of PORTYARD_APT_SOURCES is not of the form "deb [options] URL SUITE COMPONENT"`,
				len(sources.AptSources)+1)
		}
		if err := checkRepository("PORTYARD_APT_SOURCES", match[1]); err != nil {
			return sources, err
		}
		sources.AptSources = append(sources.AptSources, line)
	}
	return sources, nil
}

func checkRepository(setting, address string) error {
	if address == "" {
		return nil
	}
	parsed, err := url.Parse(address)
	switch {
	case err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https":
		return fmt.Errorf("%s needs an http or https URL", setting)
	case parsed.User != nil:
		return fmt.Errorf("%s has a user name or password, which every build could read: use a mirror that needs none", setting)
	}
	return nil
}
