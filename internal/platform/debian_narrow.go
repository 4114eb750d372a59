package platform

import (
	"bytes"
	"strings"
)

// stanza is one package's paragraph in a list.
type stanza struct {
	list string
	text []byte
}

// field returns the value of a one-line field.
func (s stanza) field(name string) string {
	_, rest, _ := bytes.Cut(s.text, []byte("\n"+name+":"))
	value, _, _ := bytes.Cut(rest, []byte("\n"))
	return string(bytes.TrimSpace(value))
}

// related returns the package names of a field such as Depends, alternatives included.
func (s stanza) related(field string) []string {
	var names []string
	for relation := range strings.FieldsFuncSeq(s.field(field), func(r rune) bool { return r == ',' || r == '|' }) {
		name := strings.TrimSpace(relation)
		if end := strings.IndexAny(name, " (:"); end >= 0 {
			name = name[:end]
		}
		names = append(names, name)
	}
	return names
}

// narrowDebianLists keeps the packages that installing wanted could draw in. An installed package of
// the listed version draws in nothing more.
func narrowDebianLists(lists map[string][]byte, wanted []string, installed map[string]string) map[string][]byte {
	narrow := map[string][]byte{}
	answering := map[string][]*stanza{}
	for list, content := range lists {
		if !strings.HasSuffix(list, "_Packages") {
			narrow[list] = content
			continue
		}
		narrow[list] = nil
		for text := range bytes.SplitSeq(content, []byte("\n\n")) {
			s := &stanza{list, bytes.Trim(text, "\n")}
			for _, name := range append(s.related("Provides"), s.name()) {
				answering[name] = append(answering[name], s)
			}
		}
	}
	kept := map[*stanza]bool{}
	for queue := append([]string(nil), wanted...); len(queue) > 0; queue = queue[1:] {
		for _, s := range answering[queue[0]] {
			if kept[s] {
				continue
			}
			kept[s] = true
			narrow[s.list] = append(append(narrow[s.list], s.text...), "\n\n"...)
			if installed[s.name()] != s.field("Version") {
				queue = append(append(queue, s.related("Pre-Depends")...), s.related("Depends")...)
			}
		}
	}
	return narrow
}

func (s stanza) name() string {
	if rest, first := bytes.CutPrefix(s.text, []byte("Package:")); first {
		name, _, _ := bytes.Cut(rest, []byte("\n"))
		return string(bytes.TrimSpace(name))
	}
	return s.field("Package")
}
