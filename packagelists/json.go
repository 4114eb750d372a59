package packagelists

import (
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/jsonpos"
	"github.com/portyard/portyard/protocol"
)

const schemaVersion = 1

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
	root, err := jsonpos.Parse([]byte(text))
	if err != nil {
		b.fail(r.line(root.Offset), "not valid JSON: %v (JSON allows no comments, trailing commas or single quotes)", err)
		return
	}
	if !root.Is('{') {
		b.fail(r.line(root.Offset), `a JSON list is an object: {"$schema_version": 1, "packages": [...]}`)
		return
	}
	top := map[string]jsonpos.Value{}
	for _, member := range root.Children() {
		key := strings.ToLower(trim(member.Key))
		if _, twice := top[key]; twice {
			b.fail(r.line(member.Offset), "%q is given twice", key)
		} else if !slices.Contains([]string{"$schema_version", "$schema", "description", "defaults", "packages"}, key) {
			r.ignore(member)
		}
		if string(member.Raw) != "null" {
			top[key] = member
		}
	}
	if version, ok := top["$schema_version"]; !ok {
		b.fail(r.line(root.Offset), `"$schema_version": %d is missing`, schemaVersion)
	} else if n, _ := asCount(version.Raw); n != schemaVersion {
		b.fail(r.line(version.Offset), "$schema_version is %s, and this release reads only %d", version.Raw, schemaVersion)
		return
	}
	if description, ok := top["description"]; ok {
		b.list.Description, _ = asText(description.Raw)
	}
	r.readPackages(top["packages"], r.readDefaults(top["defaults"]))
}

func (r jsonReader) readDefaults(object jsonpos.Value) (defaults protocol.Package) {
	if object.Raw == nil {
		return defaults
	}
	if !object.Is('{') {
		r.fail(r.line(object.Offset), "defaults must be an object")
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

func (r jsonReader) readPackages(array jsonpos.Value, defaults protocol.Package) {
	if !array.Is('[') {
		r.fail(r.line(array.Offset), `"packages" must be a list of entries`)
		return
	}
	for _, entry := range array.Children() {
		switch line := r.line(entry.Offset); entry.Raw[0] {
		case '{':
			r.addEntry(defaults, line, r.fields(entry))
		case '"':
			r.addEntry(defaults, line, []field{{"url", line, entry.Raw}})
		default:
			r.fail(line, `an entry is an object, as in {"name": "x", "url": "https://host/o/x"}`)
		}
	}
}

func (r jsonReader) fields(object jsonpos.Value) []field {
	var fields []field
	for _, member := range object.Children() {
		f := field{fieldName(member.Key), r.line(member.Offset), member.Raw}
		switch {
		// Aliases are for column headings; here such a key may be the list owner's own note.
		case f.name == "" || fieldAliases[strings.ToLower(member.Key)] != "":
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
func (r jsonReader) ignore(member jsonpos.Value) {
	if !r.unknown[member.Key] && !strings.HasPrefix(member.Key, "_") && !strings.HasPrefix(member.Key, "//") {
		hint := ""
		if meant := fieldName(member.Key); meant != "" {
			hint = "; an entry's field is called " + meant
		}
		r.warn(r.line(member.Offset), "unknown field %q is ignored%s", member.Key, hint)
	}
	r.unknown[member.Key] = true
}
