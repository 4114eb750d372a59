package platform

import (
	"bufio"
	"bytes"
	"io"
	"strings"

	"github.com/klauspost/compress/gzip"
)

// longestLine is well above the longest Provides line in Debian's archive.
const longestLine = 4 << 20

func lineScanner(content io.Reader) *bufio.Scanner {
	scanner := bufio.NewScanner(content)
	scanner.Buffer(make([]byte, 256<<10), longestLine)
	return scanner
}

// readStanzas calls field for each "key:value" line, and end after each paragraph.
func readStanzas(content io.Reader, field func(key, value []byte), end func()) error {
	scanner := lineScanner(content)
	for scanner.Scan() {
		if line := scanner.Bytes(); len(line) == 0 {
			end()
		} else if key, value, ok := bytes.Cut(line, []byte(":")); ok {
			field(key, bytes.TrimSpace(value))
		}
	}
	end()
	return scanner.Err()
}

func readDebianPackages(name string, content io.Reader, found func(Package)) error {
	if !strings.HasSuffix(name, "_Packages") {
		return nil
	}
	var pkg Package
	var architecture string
	return readStanzas(content, func(key, value []byte) {
		switch string(key) {
		case "Package":
			pkg.Name = string(value)
		case "Version":
			pkg.Version = string(value)
		case "Architecture":
			architecture = string(value)
		case "SHA256":
			pkg.SHA256 = string(value)
		case "Provides":
			for provided := range strings.SplitSeq(string(value), ",") {
				name, _, _ := strings.Cut(strings.TrimSpace(provided), " ")
				pkg.Provides = append(pkg.Provides, name)
			}
		}
	}, func() {
		if pkg.Name != "" && pkg.Version != "" && (architecture == "riscv64" || architecture == "all") {
			pkg.File = pkg.Name + "_" + strings.ReplaceAll(pkg.Version, ":", "%3a") + "_" + architecture + ".deb"
			found(pkg)
		}
		pkg, architecture = Package{}, ""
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
	scanner := lineScanner(text)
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
