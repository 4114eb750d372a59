// Package jsonpos reads JSON values with their offsets, so that an error can name its line.
package jsonpos

import (
	"bytes"
	"encoding/json"
	"errors"
)

// Value is a valid JSON value, without the space around it.
type Value struct {
	// Key is its name, if it is a member of an object.
	Key    string
	Offset int
	Raw    json.RawMessage
}

// Parse checks a whole document. After an error, the value's Offset is that of the damage.
func Parse(content []byte) (Value, error) {
	root := Value{Offset: len(content) - len(bytes.TrimLeft(content, " \t\r\n"))}
	err := json.Unmarshal(content, &root.Raw)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		root.Offset = int(syntax.Offset) - 1
	}
	return root, err
}

// Is reports whether the value starts with {, [ or ".
func (v Value) Is(delimiter byte) bool { return len(v.Raw) > 0 && v.Raw[0] == delimiter }

// Children returns the members of an object or the items of an array, in order and with repeats.
func (v Value) Children() []Value {
	// Parse has checked the syntax, so the decoder cannot fail.
	decoder := json.NewDecoder(bytes.NewReader(v.Raw))
	_, _ = decoder.Token()
	var children []Value
	for decoder.More() {
		var child Value
		if v.Is('{') {
			key, _ := decoder.Token()
			child.Key, _ = key.(string)
		}
		if decoder.Decode(&child.Raw) != nil {
			break
		}
		child.Offset = v.Offset + int(decoder.InputOffset()) - len(child.Raw)
		children = append(children, child)
	}
	return children
}
