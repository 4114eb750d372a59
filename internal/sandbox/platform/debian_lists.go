package platform

import (
	"bufio"
	"bytes"
	"io"
	"strconv"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/portyard/portyard/internal/base/stanza"
)

func debianPackageReader(arch string) func(string, io.Reader, func(Package)) error {
	return func(name string, content io.Reader, found func(Package)) error {
		return readDebianPackages(arch, name, content, found)
	}
}

func readDebianPackages(arch, name string, content io.Reader, found func(Package)) error {
	if !strings.HasSuffix(name, "_Packages") {
		return nil
	}
	return stanza.Read(content, func(s stanza.Stanza) {
		pkg := Package{Name: s.Field("Package"), Version: s.Field("Version"), SHA256: s.Field("SHA256")}
		architecture := s.Field("Architecture")
		if pkg.Name != "" && pkg.Version != "" && (architecture == arch || architecture == "all") {
			pkg.Provides = append(pkg.Provides, s.Packages("Provides")...)
			for relation := range strings.SplitSeq(s.Field("Pre-Depends")+","+s.Field("Depends"), ",") {
				if relation = strings.TrimSpace(relation); relation != "" {
					pkg.Depends = append(pkg.Depends, relation[:strings.IndexAny(relation+" ", " (:|")])
				}
			}
			kibibytes, _ := strconv.ParseInt(s.Field("Installed-Size"), 10, 64) // the field is optional
			pkg.Size = kibibytes << 10
			pkg.File = pkg.Name + "_" + strings.ReplaceAll(pkg.Version, ":", "%3a") + "_" + architecture + ".deb"
			found(pkg)
		}
	})
}

// readDebianContents reads lines of a path, spaces, and comma-separated section/package names.
func readDebianContents(name string, content io.Reader, found func(path, pkg []byte)) error {
	if !strings.Contains(name, "Contents-") || !strings.HasSuffix(name, ".gz") {
		return nil
	}
	text, err := gzip.NewReader(content)
	if err != nil {
		return err
	}
	scanner := bufio.NewScanner(text)
	scanner.Buffer(make([]byte, 256<<10), 4<<20)
	path := []byte("/")
	for scanner.Scan() {
		line := scanner.Bytes()
		split := bytes.LastIndexAny(line, " \t")
		if split < 0 || !helpsBuilds(line) {
			continue
		}
		path = append(path[:1], bytes.TrimRight(line[:split], " \t")...)
		for owner := range bytes.SplitSeq(line[split+1:], []byte(",")) {
			found(path, owner[bytes.LastIndexByte(owner, '/')+1:])
		}
	}
	return scanner.Err()
}

// helpsBuilds leaves out documentation, artwork and the like, which are most of the archive's files.
func helpsBuilds(line []byte) bool {
	if rest, ok := bytes.CutPrefix(line, []byte("usr/share/")); ok {
		folder, _, _ := bytes.Cut(rest, []byte("/"))
		switch string(folder) {
		case "doc", "man", "info", "help", "locale", "icons", "themes", "fonts", "games", "sounds", "lintian", "gtk-doc", "nodejs", "javascript":
			return false
		}
	}
	for _, prefix := range []string{"usr/lib/debug/", "usr/lib/modules/", "usr/src/linux-"} {
		if bytes.HasPrefix(line, []byte(prefix)) {
			return false
		}
	}
	return true
}
