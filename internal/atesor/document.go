// Package atesor reads and writes the recipe cache and the example files of Eclipse Atesor.
//
// An imported recipe is a plan to try, and does not count as verified. Each keeps its original JSON,
// so that an export loses no field.
package atesor

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/portyard/portyard/internal/base/jsonpos"
	"github.com/portyard/portyard/internal/base/plain"
)

const (
	formatVersion = "2.0"
	maxFileBytes  = 128 << 20
)

// value is a piece of a JSON file, with its position.
type value struct {
	jsonpos.Value
	file *file
	// path is where it stands in the document.
	path string
}

type file struct {
	name    string
	content []byte
}

// errorf describes a fault by its file, line, column and path.
func (v value) errorf(format string, args ...any) error {
	before := v.file.content[:min(max(v.Offset, 0), len(v.file.content))]
	line, column := bytes.Count(before, []byte("\n"))+1, utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:])+1
	place := fmt.Sprintf("%s: line %d, column %d", v.file.name, line, column)
	if v.path != "" {
		place += " (" + v.path + ")"
	}
	return fmt.Errorf("%s: %s", place, fmt.Sprintf(format, args...))
}

func readDocument(name string, r io.Reader) (value, error) {
	content, err := io.ReadAll(io.LimitReader(r, maxFileBytes+1))
	if err != nil {
		return value{}, fmt.Errorf("read %s: %w", name, err)
	}
	if len(content) > maxFileBytes {
		return value{}, fmt.Errorf("%s is larger than %d MiB: split it", name, maxFileBytes>>20)
	}
	content = plain.DecodeBOM(content)
	document := value{file: &file{name, content}}
	for offset := 0; offset < len(content); {
		r, size := utf8.DecodeRune(content[offset:])
		if r == utf8.RuneError && size == 1 {
			document.Offset = offset
			return value{}, document.errorf("this is not UTF-8 text")
		}
		offset += size
	}
	if document.Value, err = jsonpos.Parse(content); err != nil {
		return value{}, document.errorf("%v", err)
	}
	return document, nil
}

// members returns an object's values in order. A repeated key is an error, as one of the two would be lost.
func (v value) members() (members, error) {
	if !v.Is('{') {
		return nil, v.errorf("expected an object")
	}
	all := v.children()
	seen := map[string]bool{}
	for _, member := range all {
		if seen[member.Key] {
			return nil, member.errorf("the key %q appears twice", member.Key)
		}
		seen[member.Key] = true
	}
	return all, nil
}

func (v value) children() (children []value) {
	for index, child := range v.Children() {
		path := fmt.Sprintf("%s[%d]", v.path, index)
		if v.Is('{') {
			path = strings.TrimPrefix(v.path+"."+child.Key, ".")
		}
		children = append(children, value{child, v.file, path})
	}
	return children
}

// decode fills a struct, and gives the position of a field of the wrong type.
func (v value) decode(into any) error {
	if !v.Is('{') {
		return v.errorf("expected an object")
	}
	err := json.Unmarshal(v.Raw, into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		v.Offset, v.path = v.Offset+int(wrong.Offset)-1, v.path+"."+wrong.Field
		wanted := map[string]string{"slice": "a list", "struct": "an object", "map": "an object", "ptr": "an object", "string": "a string"}
		return v.errorf("expected %s, found a JSON %s", cmp.Or(wanted[wrong.Type.Kind().String()], "a number"), wrong.Value)
	} else if err != nil {
		return v.errorf("%v", err)
	}
	return nil
}

type members []value

func (m members) get(key string) (value, bool) {
	if at := slices.IndexFunc(m, func(member value) bool { return member.Key == key }); at >= 0 {
		return m[at], true
	}
	return value{}, false
}

// without returns the other members, for an export to put back.
func (m members) without(keys ...string) fields {
	others := fields{}
	for _, member := range m {
		if !slices.Contains(keys, member.Key) {
			others[member.Key] = member.Raw
		}
	}
	return others
}

// fields is an object whose values pass through unread.
type fields map[string]json.RawMessage

func checkVersion(top members) error {
	version, found := top.get("version")
	if major, _, _ := strings.Cut(strings.Trim(string(version.Raw), `"`), "."); found && major != "1" && major != "2" {
		return version.errorf("this is format %s, and Portyard reads up to %s", version.Raw, formatVersion)
	}
	return nil
}
