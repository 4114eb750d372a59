package platform

import (
	"errors"
	"io"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/stanza"
)

var debianListName = regexp.MustCompile(`_(Packages|InRelease|Release|Release\.gpg)$`)

// narrowDebianLists keeps the packages that installing wanted could draw in. An installed package of
// the listed version draws in nothing more.
func narrowDebianLists(lists fs.FS, wanted []string, installed map[string]string) (map[string][]byte, error) {
	type entry struct {
		stanza.Stanza
		list string
		kept bool
	}
	files, err := fs.ReadDir(lists, ".")
	if err != nil {
		return nil, err
	}
	narrow := map[string][]byte{}
	providers := map[string][]*entry{}
	for _, file := range files {
		list := file.Name()
		if !debianListName.MatchString(list) {
			continue
		}
		content, err := lists.Open(list)
		if err != nil {
			return nil, err
		}
		if narrow[list] = nil; strings.HasSuffix(list, "_Packages") {
			err = stanza.Read(content, func(s stanza.Stanza) {
				e := &entry{Stanza: s, list: list}
				for _, name := range append(s.Packages("Provides"), s.Field("Package")) {
					providers[name] = append(providers[name], e)
				}
			})
		} else {
			narrow[list], err = io.ReadAll(content)
		}
		if err = errors.Join(err, content.Close()); err != nil {
			return nil, err
		}
	}
	for queue := slices.Clone(wanted); len(queue) > 0; queue = queue[1:] {
		for _, e := range providers[queue[0]] {
			if e.kept {
				continue
			}
			e.kept = true
			narrow[e.list] = append(narrow[e.list], e.Stanza[1:]+"\n\n"...)
			if installed[e.Field("Package")] != e.Field("Version") {
				queue = append(append(queue, e.Packages("Pre-Depends")...), e.Packages("Depends")...)
			}
		}
	}
	return narrow, nil
}
