// Package released tests that today's Portyard keeps the promises of the first release: its records, messages,
// commands, flags, JSON output, routes and stored state.
//
// The release wrote every file in testdata. Never edit one to make a test pass: mend the code. To guard more,
// extend a table here and run `make goldens`, which runs these tests with -update in a checkout of the release.
package released

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
)

var update = flag.Bool("update", false, "write testdata; only for a checkout of the release")

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// golden returns a file of testdata. With -update, it first writes what produce returns.
func golden(t *testing.T, name string, produce func() []byte) []byte {
	t.Helper()
	path := filepath.Join("testdata", name)
	if *update {
		check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		check(t, os.WriteFile(path, produce(), 0o644))
	}
	data, err := os.ReadFile(path)
	check(t, err)
	return data
}

func marshal(t *testing.T, value any) []byte {
	t.Helper()
	data, err := json.Marshal(value)
	check(t, err)
	return append(data, '\n')
}

func parse(t *testing.T, data []byte) (value any) {
	t.Helper()
	if err := json.Unmarshal(data, &value); err != nil {
		t.Fatalf("not one JSON document: %v\n%s", err, data)
	}
	return value
}

// losses lists what the release's document holds and today's does not. Added fields are no loss.
func losses(path string, released, today any) (lost []string) {
	switch released := released.(type) {
	case map[string]any:
		if today, ok := today.(map[string]any); ok {
			for _, key := range slices.Sorted(maps.Keys(released)) {
				if value, found := today[key]; found {
					lost = append(lost, losses(path+"."+key, released[key], value)...)
				} else {
					lost = append(lost, path+"."+key+" is gone")
				}
			}
			return lost
		}
	case []any:
		if today, ok := today.([]any); ok && len(today) == len(released) {
			for i := range released {
				lost = append(lost, losses(fmt.Sprintf("%s[%d]", path, i), released[i], today[i])...)
			}
			return lost
		}
	}
	if !reflect.DeepEqual(released, today) {
		lost = append(lost, fmt.Sprintf("%s was %v in the release, and is %v", path, released, today))
	}
	return lost
}

func wantWhole(t *testing.T, name string, released, today []byte) {
	t.Helper()
	for _, loss := range losses(name, parse(t, released), parse(t, today)) {
		t.Error(loss)
	}
}
