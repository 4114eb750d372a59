package source

import (
	"strings"
	"testing"

	"github.com/portyard/portyard/protocol"
)

func TestProjects(t *testing.T) {
	// The URLs of one line are one project, and no two lines are.
	seen := map[string]string{}
	for line := range strings.Lines(`https://github.com/a/x https://GitHub.com/A/x.git/ git@github.com:a/x.git ssh://git@github.com:22/a/x https://github.com/a/x/archive/refs/tags/v1.0.tar.gz https://github.com/a/x/archive/main.zip https://github.com/a/x/releases/download/v2.0/x-2.0.tar.xz https://codeload.github.com/a/x/tar.gz/v3
https://github.com/b/x
https://github.com/a/x/releases/download/v2.0/plugin-2.0.tar.xz https://github.com/a/x/releases/download/v3.0/plugin-3.0.tar.xz
https://github.com/a/zip
https://gitlab.com/g/s/x https://gitlab.com/g/s/x/-/archive/v1/x-v1.tar.bz2
https://example.org/x/x-1.2/x-1.2.3.tar.gz http://www.example.org/x/x-1.3/x-1.3.0-rc1.tar.xz
https://example.org/a/b/archive/x-1.0.tar.gz https://example.org/a/b/archive/x-2.tar.gz
https://example.org/a/b/archive/y-1.0.tar.gz
https://example.org/files/101/x-1.0.tar.gz
https://example.org/files/102/x-1.0.tar.gz
https://example.org/p/1.0/x_1_0.zip/download https://example.org/p/1.1/x_1_1.zip/download
https://example.org/get?file=x-1.0.tgz https://example.org/get?file=x-1.1.tgz
/src/libx2_1.0+dfsg.orig.tar.gz /src/libx2_59.orig.tar.xz /src/libx2-3.0.zip
/src/libx3_1.0.orig.tar.gz
/src/pkg-001
/src/pkg-002
/other/pkg-001
debian:bookworm/x debian:trixie/x`) {
		urls := strings.Fields(line)
		project := Project(urls[0])
		if seen[project] != "" {
			t.Errorf("%s and %s collide as %q", urls[0], seen[project], project)
		}
		seen[project] = urls[0]
		for _, url := range urls {
			if got := Project(url); got != project {
				t.Errorf("%s is %q, but %s is %q", url, got, urls[0], project)
			}
		}
	}
}

func TestNumberedNamesAreSeparateProjects(t *testing.T) {
	project := func(path, name string) string { return location{path: path}.project(protocol.SourceArchive, name) }
	if project("/x-1.tgz", "x-1") == project("/x-2.tgz", "x-2") || project("/x-1.tgz", "x") != project("/x-2.tgz", "x") {
		t.Error("the package's name does not decide whether a number is a version")
	}
}

func TestValidate(t *testing.T) {
	for want, pkg := range map[string]protocol.Package{
		"user name or password": {URL: "https://me:secret@example.org/x"},
		"not supported":         {URL: "ftp://example.org/x.tgz"},
		"no valid host":         {URL: "ssh://-x/y"},
		"SUITE/NAME":            {URL: "debian:x"},
		"not a valid branch":    {URL: "https://example.org/x", Ref: "--all"},
		"only to a git":         {URL: "https://example.org/x.tgz", Ref: "v1"},
		"only to an archive":    {URL: "https://example.org/x.git", SHA256: sumOf(nil)},
		"64 hexadecimal":        {URL: "https://example.org/x.tgz", SHA256: "abc"},
	} {
		if err := Validate(pkg); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v, want %q", pkg.URL, err, want)
		}
	}
}

func FuzzLocation(f *testing.F) {
	for _, seed := range []string{"git@example.org:a/x.git", "https://example.org/x-1.0.tar.gz?a=b", "debian:trixie/zlib", "file:///x", "../x"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, url string) {
		l, err := parseLocation(url)
		if err != nil {
			return
		}
		if Project(url) == "" || !l.local() && (l.host == "" || l.host[0] == '-' || l.raw[0] == '-') {
			t.Errorf("%q parsed as %+v", url, l)
		}
	})
}
