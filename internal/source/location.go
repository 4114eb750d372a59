package source

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"unicode"

	"github.com/portyard/portyard/protocol"
)

// latestReleaseRef is the ref that follows a repository's newest stable tag.
const latestReleaseRef = "latest-release"

var (
	schemePattern = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]*://`)
	scpPattern    = regexp.MustCompile(`^(?:(\w[\w.+-]*)@(\w[\w.-]*)|(\w[\w-]*(?:\.[\w-]+)+)):([^:-].*)$`)
	debianPattern = regexp.MustCompile(`^debian:([a-z][a-z0-9-]*)/([a-z0-9][a-z0-9+.-]+)$`)
	hostPattern   = regexp.MustCompile(`^[\pL\d_:][\pL\d_.:-]*$`)
	archiveSuffix = regexp.MustCompile(`(?i)\.(tar(\.(gz|xz|bz2|zst))?|tgz|txz|tbz2?|tzst|zip|crate)$`)
	forgeDownload = regexp.MustCompile(`^(?:/repos)?(/[^/]+/[^/]+)/(?:tarball|zipball|(?:legacy\.)?(?:tar\.gz|zip))(?:/|$)`)
	sha256Pattern = regexp.MustCompile(`^[0-9a-f]{64}$`)
	commitPattern = regexp.MustCompile(`^(?:[0-9a-f]{40}|[0-9a-f]{64})$`)
	badRefPattern = regexp.MustCompile(`^[-/.]|[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|/\.|[/.]$|\.lock$`)
)

// ErrCredentials marks a URL that must not be stored or shown.
var ErrCredentials = errors.New("the URL holds a user name or password, which would be stored with every result: " +
	"remove it, and give the nodes PORTYARD_GIT_TOKENS")

// location is a package's URL, taken apart.
type location struct {
	raw string
	// scheme is http, https, git, ssh, file or debian, and empty for a path.
	scheme string
	// host includes a port that is not the scheme's default. For debian it is the suite.
	host string
	// path is, for debian, the source package's name.
	path  string
	query url.Values
}

func (l location) local() bool { return l.scheme == "" || l.scheme == "file" }
func (l location) web() bool   { return l.scheme == "http" || l.scheme == "https" }

func parseLocation(raw string) (location, error) {
	switch {
	case raw == "":
		return location{}, errors.New("the url is empty")
	case strings.ContainsFunc(raw, unicode.IsControl):
		return location{}, errors.New("the url holds a control character")
	case strings.HasPrefix(raw, "debian:"):
		m := debianPattern.FindStringSubmatch(raw)
		if m == nil {
			return location{}, fmt.Errorf("%q is not of the form debian:SUITE/NAME, as in debian:trixie/zlib", raw)
		}
		return location{raw: raw, scheme: "debian", host: m[1], path: m[2]}, nil
	case schemePattern.MatchString(raw):
		return parseURL(raw)
	}
	if m := scpPattern.FindStringSubmatch(raw); m != nil {
		return location{raw: raw, scheme: "ssh", host: strings.ToLower(m[2] + m[3]), path: "/" + strings.TrimPrefix(m[4], "/")}, nil
	}
	return location{raw: raw, path: raw}, nil
}

func parseURL(raw string) (location, error) {
	u, err := url.Parse(raw)
	if authority, _, _ := strings.Cut(strings.SplitN(raw, "://", 2)[1], "/"); err != nil && strings.Contains(authority, "@") {
		return location{}, ErrCredentials
	} else if err != nil {
		// The parser's message would repeat the URL, and with it any password.
		return location{}, errors.New("the url is malformed: check its host, its port and any % signs")
	}
	if _, hasPassword := u.User.Password(); hasPassword || u.User != nil && u.Scheme != "ssh" {
		return location{}, ErrCredentials
	}
	l := location{raw: raw, scheme: u.Scheme, path: u.Path, query: u.Query()}
	if u.Scheme == "file" {
		if u.Host != "" && u.Host != "localhost" || u.Path == "" {
			return location{}, fmt.Errorf("%q needs an absolute path, as in file:///srv/git/x", raw)
		}
		return l, nil
	}
	defaultPort, known := map[string]string{"http": "80", "https": "443", "ssh": "22", "git": "9418"}[u.Scheme]
	switch {
	case !known:
		return location{}, fmt.Errorf("%s:// is not supported: use https, http, ssh, git, file, debian: or a path", u.Scheme)
	case !hostPattern.MatchString(u.Hostname()) || strings.HasPrefix(u.User.Username(), "-"):
		return location{}, fmt.Errorf("%q names no valid host", raw)
	case strings.ContainsFunc(raw, unicode.IsSpace):
		return location{}, fmt.Errorf("%q holds a space: write it as %%20", raw)
	}
	l.host = strings.TrimSuffix(strings.ToLower(u.Host), ":"+defaultPort)
	// git matches schemes by case.
	l.raw = u.Scheme + raw[len(u.Scheme):]
	return l, nil
}

// archiveName returns the name of the archive that the URL spells out, if it does.
func (l location) archiveName() string {
	// SourceForge puts /download after a file's name.
	path := strings.TrimSuffix(l.path, "/download")
	if archiveSuffix.MatchString(path) {
		return lastSegment(path)
	}
	for _, key := range sortedKeys(l.query) {
		if value := l.query.Get(key); archiveSuffix.MatchString(value) {
			return lastSegment(value)
		}
	}
	return ""
}

// remoteKind tells the form of a source that is not local. A checksum marks any URL as an archive.
func (l location) remoteKind(sha256 string) protocol.SourceKind {
	switch {
	case l.scheme == "debian":
		return protocol.SourceDebian
	case !l.web() || strings.HasSuffix(strings.TrimRight(l.path, "/"), ".git"):
		return protocol.SourceGit
	case sha256 != "" || l.archiveName() != "" || l.forgeDownloadRepo() != "":
		return protocol.SourceArchive
	}
	return protocol.SourceGit
}

// forgeDownloadRepo returns /OWNER/REPO for GitHub's archive addresses that end in no file name.
func (l location) forgeDownloadRepo() string {
	if m := forgeDownload.FindStringSubmatch(l.path); m != nil && strings.HasSuffix(l.host, "github.com") {
		return m[1]
	}
	return ""
}

func lastSegment(path string) string {
	path = strings.TrimRight(path, "/")
	return path[strings.LastIndex(path, "/")+1:]
}

// IsLocal reports whether url names something on the submitter's disk.
func IsLocal(url string) bool { return LocalPath(url) != "" }

// IsArchiveName reports whether a file is named like an archive.
func IsArchiveName(name string) bool { return archiveSuffix.MatchString(name) }

// LocalPath returns the path that a local url names, and otherwise the empty string.
func LocalPath(url string) string {
	if l, err := parseLocation(url); err == nil && l.local() {
		return l.path
	}
	return ""
}

// Validate checks a package's url, ref and sha256 against each other, without touching disk or network.
func Validate(pkg protocol.Package) error {
	_, err := locate(pkg)
	return err
}

func locate(pkg protocol.Package) (location, error) {
	l, err := parseLocation(pkg.URL)
	if err != nil {
		return l, err
	}
	isGit := l.remoteKind(pkg.SHA256) == protocol.SourceGit
	switch {
	case pkg.SHA256 != "" && !sha256Pattern.MatchString(pkg.SHA256):
		return l, fmt.Errorf("sha256 must be 64 hexadecimal digits, not %q", pkg.SHA256)
	case badRefPattern.MatchString(pkg.Ref):
		return l, fmt.Errorf("ref %q is not a valid branch, tag or commit", pkg.Ref)
	case pkg.Ref != "" && pkg.SHA256 != "":
		return l, errors.New("ref pins a git repository and sha256 pins an archive: keep one")
	case pkg.Ref != "" && (!isGit || l.local() && l.archiveName() != ""):
		return l, errors.New("ref applies only to a git repository: remove it")
	case pkg.SHA256 != "" && isGit && !l.local():
		return l, errors.New("sha256 applies only to an archive: pin a git repository with ref")
	}
	return l, nil
}
