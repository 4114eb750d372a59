package source

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/fileutil"
	"github.com/portyard/portyard/protocol"
)

var (
	// The version in a file's name: dotted first, so that x-264-1.0 keeps its 264.
	dottedVersion = regexp.MustCompile(`(?i)(?:^|[-_.])[vr]?\d+\.\d.*$`)
	plainVersion  = regexp.MustCompile(`(?i)(?:^|[-_])(?:[vr]?\d+(?:[-_]\d+)*[a-z]?(?:[-_.~+]?(?:rc|alpha|beta|pre|dfsg|ds|src|source)\d*)*|[0-9a-f]{40})$`)
	joinedVersion = regexp.MustCompile(`(?i)v?\d+\.\d.*$`)
	debianTarball = regexp.MustCompile(`^([^_]+)_.*\.orig$`)
	// A folder that holds one release, or one year's. A bare number may be a project's id.
	releaseFolder = regexp.MustCompile(`(?i)(?:^|[-_])v?\d+\.[\dx].*$|^v\d+$|^(?:19|20)\d\d(?:-?\d\d){0,2}$`)
	// A forge's snapshot of a repository, and a file attached to one of its releases.
	forgeSnapshot = regexp.MustCompile(`^(/.+?)/(?:-/archive|archive/refs/(?:tags|heads))/|^(/.+\.git)/snapshot/`)
	forgeArchive  = regexp.MustCompile(`^(/[^/]+/[^/]+)/(?:archive|get)/`)
	forgeAsset    = regexp.MustCompile(`^(/.+?)/(?:releases/(?:latest/)?download|-/releases)/`)
	knownForge    = regexp.MustCompile(`^(?:github|gitea|forgejo|codeberg|bitbucket|git\.sr)\.`)
)

// Names so common that they say nothing without their owner. These are Atesor's, which its cache keys use.
var genericNames = []string{"cli", "core", "src", "app", "main", "client", "server", "lib"}

// project returns the identity that keys the recipe cache: the source's address without its version.
func (l location) project(kind protocol.SourceKind, name string) string {
	host := l.forgeHost()
	if l.local() {
		host = "file:"
	}
	switch kind {
	case protocol.SourceDebian:
		return "debian:" + l.path
	case protocol.SourceGit:
		return repoProject(host, l.path)
	case protocol.SourceFolder:
		// The package's name decides whether x-2 is a release of x or a project of its own.
		if folder, base := path.Split(l.path); strings.EqualFold(withoutVersion(base), name) {
			return host + folder + withoutVersion(base)
		}
		return host + l.path
	}
	if repo := l.snapshotRepo(); repo != "" {
		return repoProject(host, repo)
	}
	file := cmp.Or(l.archiveName(), lastSegment(l.path))
	stem := archiveStem(file, name)
	if m := forgeAsset.FindStringSubmatch(l.path); m != nil && !l.local() {
		if stem == "" || strings.EqualFold(stem, lastSegment(m[1])) {
			return repoProject(host, m[1])
		}
		return repoProject(host, m[1]) + "/" + stem
	}
	identity := host
	for folder := range strings.SplitSeq(strings.TrimSuffix(strings.TrimSuffix(l.path, "/download"), file), "/") {
		if folder = releaseFolder.ReplaceAllString(folder, ""); folder != "" {
			identity += "/" + folder
		}
	}
	// A file named by its version alone leaves only the package's name to tell neighbours apart.
	identity += "/" + cmp.Or(stem, name)
	if l.archiveName() == "" && len(l.query) > 0 {
		identity += "?" + l.query.Encode()
	}
	return identity
}

func (l location) forgeHost() string {
	if strings.HasSuffix(l.host, ".github.com") {
		return "github.com"
	}
	return strings.TrimPrefix(l.host, "www.")
}

// snapshotRepo returns the path of the repository that a forge made this archive from, if one did.
func (l location) snapshotRepo() string {
	if !l.web() {
		return ""
	}
	if m := forgeSnapshot.FindStringSubmatch(l.path); m != nil {
		return m[1] + m[2]
	}
	// Elsewhere, a folder named archive holds the tarballs of many projects.
	if m := forgeArchive.FindStringSubmatch(l.path); m != nil && knownForge.MatchString(l.forgeHost()) {
		return m[1]
	}
	return l.forgeDownloadRepo()
}

func repoProject(host, repo string) string {
	repo = strings.TrimRight(strings.TrimSuffix(strings.TrimRight(repo, "/"), ".git"), "/")
	if host == "file:" {
		return host + repo
	}
	return host + strings.ToLower(repo)
}

// archiveStem returns an archive's name without its suffix and version. A package that is named
// with part of the version, as lua-5.3 is beside lua-5.4, keeps that part.
func archiveStem(file, name string) string {
	full := archiveSuffix.ReplaceAllString(file, "")
	stem := withoutVersion(full)
	if stem != "" && len(name) > len(stem) && strings.HasPrefix(full, name) {
		return name
	}
	return stem
}

func withoutVersion(name string) string {
	if m := debianTarball.FindStringSubmatch(name); m != nil {
		return m[1]
	}
	for _, version := range []*regexp.Regexp{dottedVersion, plainVersion, joinedVersion} {
		if at := version.FindStringIndex(name); at != nil {
			return name[:at[0]]
		}
	}
	return name
}

// Names returns names for the package at url, best first: the project's own, then longer ones
// that tell it from a namesake. They are not yet safe for paths.
func Names(url string) []string {
	l, err := parseLocation(url)
	if err != nil {
		return nil
	}
	if l.scheme == "debian" {
		return []string{l.path, l.path + "-" + l.host}
	}
	repo := cmp.Or(l.snapshotRepo(), l.path)
	if file := l.archiveName(); file != "" && repo == l.path {
		full := archiveSuffix.ReplaceAllString(file, "")
		folder := cmp.Or(lastSegment(path.Dir(strings.TrimSuffix(l.path, "/download"))), l.host)
		if m := forgeAsset.FindStringSubmatch(l.path); m != nil {
			folder = lastSegment(m[1])
		}
		return []string{cmp.Or(withoutVersion(full), folder), full, folder + "-" + full}
	}
	repo = repoProject("file:", repo)[len("file:"):]
	name, owner := cmp.Or(lastSegment(repo), l.host), cmp.Or(lastSegment(path.Dir(repo)), l.host)
	if slices.Contains(genericNames, strings.ToLower(name)) {
		name, owner = owner+"-"+name, l.host
	}
	if l.archiveName() != "" {
		return []string{name, name + "-" + archiveSuffix.ReplaceAllString(l.archiveName(), ""), owner + "-" + name}
	}
	return []string{name, owner + "-" + name}
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// Project returns the Source.Project of url without opening it. A path that is named like neither
// an archive nor a git repository is taken for a folder. A malformed url has no project.
func Project(url string) string {
	l, err := parseLocation(url)
	if err != nil {
		return ""
	}
	kind := l.remoteKind("")
	if l.local() {
		if l.path = fileutil.Absolute(".", l.path); l.archiveName() != "" {
			kind = protocol.SourceArchive
		} else if l.scheme == "" && !strings.HasSuffix(l.path, ".git") {
			kind = protocol.SourceFolder
		}
	}
	return l.project(kind, Names(url)[0])
}
