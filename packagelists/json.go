package packagelists

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/portyard/portyard/protocol"
)

const schemaVersion = 1

// node is a JSON value with its place in the file.
type node struct {
	key    string
	offset int
	value  json.RawMessage
}

// children returns the members of an object or the items of an array, which is known to be valid.
func (n node) children() []node {
	decoder := json.NewDecoder(strings.NewReader(string(n.value)))
	_, _ = decoder.Token()
	var children []node
	for decoder.More() {
		var child node
		if n.value[0] == '{' {
			key, _ := decoder.Token()
			child.key, _ = key.(string)
		}
		if decoder.Decode(&child.value) != nil {
			break
		}
		child.offset = n.offset + int(decoder.InputOffset()) - len(child.value)
		children = append(children, child)
	}
	return children
}

// jsonReader reads Atesor's schema 1.
type jsonReader struct {
	*builder
	lineEnds []int
	unknown  map[string]bool
}

func (r jsonReader) line(offset int) int {
	before, _ := slices.BinarySearch(r.lineEnds, offset)
	return before + 1
}

func (b *builder) readJSON(text string) {
	r := jsonReader{builder: b, unknown: map[string]bool{}}
	for at := range len(text) {
		if text[at] == '\n' {
			r.lineEnds = append(r.lineEnds, at)
		}
	}
	root := node{offset: len(text) - len(strings.TrimLeft(text, " \t\n"))}
	if err := json.Unmarshal([]byte(text), &root.value); err != nil {
		offset := 0
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			offset = int(syntax.Offset) - 1
		}
		b.fail(r.line(offset), "not valid JSON: %v (JSON allows no comments, trailing commas or single quotes)", err)
		return
	}
	if root.value[0] != '{' {
		b.fail(r.line(root.offset), `a JSON list is an object: {"$schema_version": 1, "packages": [...]}`)
		return
	}
	top := map[string]node{}
	for _, member := range root.children() {
		key := strings.ToLower(trim(member.key))
		if _, twice := top[key]; twice {
			b.fail(r.line(member.offset), "%q is given twice", key)
		} else if !slices.Contains([]string{"$schema_version", "$schema", "description", "defaults", "packages"}, key) {
			r.ignore(member)
		}
		if string(member.value) != "null" {
			top[key] = member
		}
	}
	if version, ok := top["$schema_version"]; !ok {
		b.fail(r.line(root.offset), `"$schema_version": %d is missing`, schemaVersion)
	} else if n, _ := asCount(version.value); n != schemaVersion {
		b.fail(r.line(version.offset), "$schema_version is %s, and this release reads only %d", version.value, schemaVersion)
		return
	}
	if description, ok := top["description"]; ok {
		b.list.Description, _ = asText(description.value)
	}
	r.readPackages(top["packages"], r.readDefaults(top["defaults"]))
}

func (r jsonReader) readDefaults(object node) (defaults protocol.Package) {
	if object.value == nil {
		return defaults
	}
	if object.value[0] != '{' {
		r.fail(r.line(object.offset), "defaults must be an object")
		return defaults
	}
	for _, f := range r.fields(object) {
		if f.name == "name" || f.name == "url" || f.name == "sha256" {
			r.fail(f.line, "%s belongs to one package, not to defaults", f.name)
		} else {
			r.apply(&defaults, []field{f})
		}
	}
	return defaults
}

func (r jsonReader) readPackages(array node, defaults protocol.Package) {
	if array.value == nil || array.value[0] != '[' {
		r.fail(r.line(array.offset), `"packages" must be a list of entries`)
		return
	}
	for _, entry := range array.children() {
		switch line := r.line(entry.offset); entry.value[0] {
		case '{':
			r.addEntry(defaults, line, r.fields(entry))
		case '"':
			r.addEntry(defaults, line, []field{{"url", line, entry.value}})
		default:
			r.fail(line, `an entry is an object, as in {"name": "x", "url": "https://host/o/x"}`)
		}
	}
}

func (r jsonReader) fields(object node) []field {
	var fields []field
	for _, member := range object.children() {
		f := field{fieldName(member.key), r.line(member.offset), member.value}
		switch {
		// Aliases are for column headings; here such a key may be the list owner's own note.
		case f.name == "" || fieldAliases[strings.ToLower(member.key)] != "":
			r.ignore(member)
		case slices.ContainsFunc(fields, func(other field) bool { return other.name == f.name }):
			r.fail(f.line, "%s is given twice", f.name)
		case string(f.value) != "null":
			fields = append(fields, f)
		}
	}
	return fields
}

// ignore warns once of each unknown key. Keys such as _comment are notes by convention.
func (r jsonReader) ignore(member node) {
	if !r.unknown[member.key] && !strings.HasPrefix(member.key, "_") && !strings.HasPrefix(member.key, "//") {
		hint := ""
		if meant := fieldName(member.key); meant != "" {
			hint = "; an entry's field is called " + meant
		}
		r.warn(r.line(member.offset), "unknown field %q is ignored%s", member.key, hint)
	}
	r.unknown[member.key] = true
}
