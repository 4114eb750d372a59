package platform

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"slices"
	"sort"
	"strings"

	"github.com/portyard/portyard/internal/base/stanza"
)

var debianListName = regexp.MustCompile(`_(Packages|InRelease|Release|Release\.gpg)$`)

func debianLists(lists fs.FS) ([]string, error) {
	names, err := fs.Glob(lists, "*")
	return slices.DeleteFunc(names, func(name string) bool { return !debianListName.MatchString(name) }), err
}

// place is where a package is described: a range of bytes in one of debianLists.
type place struct{ list, start, end int }

// indexDebianLists returns sorted lines, each with a name that a package has or provides, and its place.
func indexDebianLists(lists fs.FS) ([]byte, error) {
	names, err := debianLists(lists)
	if err != nil {
		return nil, err
	}
	var index []string
	for number, list := range names {
		if !strings.HasSuffix(list, "_Packages") {
			continue
		}
		content, err := lists.Open(list)
		if err != nil {
			return nil, err
		}
		start := 0
		err = stanza.ReadWithEnds(content, func(s stanza.Stanza, end int) {
			for _, name := range append(s.Packages("Provides"), s.Field("Package")) {
				index = append(index, fmt.Sprintln(name, number, start, end))
			}
			start = end
		})
		if err = errors.Join(err, content.Close()); err != nil {
			return nil, err
		}
	}
	slices.Sort(index)
	return []byte(strings.Join(index, "")), nil
}

func placesOf(index []byte, name string) (places []place) {
	key := []byte(name + " ")
	first := sort.Search(len(index), func(at int) bool {
		return bytes.Compare(index[bytes.LastIndexByte(index[:at], '\n')+1:], key) >= 0
	})
	for line := range bytes.Lines(index[first:]) {
		numbers, found := bytes.CutPrefix(line, key)
		if !found {
			break
		}
		var p place
		if _, err := fmt.Sscan(string(numbers), &p.list, &p.start, &p.end); err == nil {
			places = append(places, p)
		}
	}
	return places
}

// narrowDebianLists keeps the packages that installing wanted could draw in. An installed package of
// the listed version draws in nothing more.
func narrowDebianLists(lists fs.FS, index []byte, wanted []string, installed map[string]string) (map[string][]byte, error) {
	names, err := debianLists(lists)
	if err != nil {
		return nil, err
	}
	narrow := map[string][]byte{}
	for _, list := range names {
		if narrow[list] = nil; !strings.HasSuffix(list, "_Packages") {
			if narrow[list], err = fs.ReadFile(lists, list); err != nil {
				return nil, err
			}
		}
	}
	kept := map[place]bool{}
	for queue := slices.Clone(wanted); len(queue) > 0; queue = queue[1:] {
		for _, p := range placesOf(index, queue[0]) {
			if kept[p] || p.list >= len(names) {
				continue
			}
			kept[p] = true
			list := names[p.list]
			s, err := readPlace(lists, list, p)
			if err != nil {
				return nil, err
			}
			narrow[list] = append(narrow[list], strings.TrimPrefix(string(s), "\n")+"\n\n"...)
			if installed[s.Field("Package")] != s.Field("Version") {
				queue = append(append(queue, s.Packages("Pre-Depends")...), s.Packages("Depends")...)
			}
		}
	}
	return narrow, nil
}

func readPlace(lists fs.FS, list string, p place) (found stanza.Stanza, err error) {
	content, err := lists.Open(list)
	if err != nil {
		return "", err
	}
	defer content.Close()
	file, ok := content.(io.ReaderAt)
	if !ok {
		return "", errors.ErrUnsupported
	}
	err = stanza.Read(io.NewSectionReader(file, int64(p.start), int64(p.end-p.start)), func(s stanza.Stanza) { found = s })
	return found, err
}
