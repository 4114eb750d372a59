package platform

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

const wideList = `Package: wanted
Version: 1
Pre-Depends: early
Depends: first (>= 1) | second:any, virtual, current, outdated
Recommends: unrelated

Package: early
Version: 1
Depends: wanted

Version: 1
Package: first

Package: second
Version: 1

Package: provider
Version: 1
Provides: other, virtual (= 1)

Package: current
Version: 1
Depends: behind-current

Package: behind-current
Version: 1

Package: outdated
Version: 2
Depends: behind-outdated

Package: behind-outdated
Version: 1

Package: unrelated
Version: 1
`

func indexAndNarrow(lists fstest.MapFS, wanted []string, installed map[string]string) (map[string][]byte, error) {
	index, err := indexDebianLists(lists)
	if err != nil {
		return nil, err
	}
	return narrowDebianLists(lists, index, wanted, installed)
}

func TestNarrowListsHoldAllThatAnInstallCanDrawIn(t *testing.T) {
	narrow, err := indexAndNarrow(fstest.MapFS{
		"main_Packages": {Data: []byte(wideList)}, "security_Packages": {Data: []byte("\r\n\r\nPackage: unrelated\r\n\r\n\r\nPackage: second\r\nVersion: 2")},
		"updates_Packages": {}, "main_InRelease": {Data: []byte("signed")}, "srcpkgcache.bin": {},
	}, []string{"wanted", "unknown"}, map[string]string{"current": "1", "outdated": "1"})
	if err != nil {
		t.Fatal(err)
	}

	var names []string
	for line := range strings.Lines(string(narrow["main_Packages"])) {
		if name, found := strings.CutPrefix(line, "Package: "); found {
			names = append(names, strings.TrimSpace(name))
		}
	}
	slices.Sort(names)
	if want := strings.Fields("behind-outdated current early first outdated provider second wanted"); !slices.Equal(names, want) {
		t.Errorf("kept %v, want %v", names, want)
	}
	if len(narrow) != 4 || string(narrow["security_Packages"]) != "Package: second\nVersion: 2\n\n" || string(narrow["main_InRelease"]) != "signed" {
		t.Errorf("the other lists: %q", narrow)
	}
}

func FuzzNarrowLists(f *testing.F) {
	f.Add([]byte(wideList), "wanted")
	f.Fuzz(func(t *testing.T, list []byte, wanted string) {
		narrow, _ := indexAndNarrow(fstest.MapFS{"a_Packages": {Data: list}}, []string{wanted}, nil)
		for text := range bytes.SplitSeq(narrow["a_Packages"], []byte("\n")) {
			if !bytes.Contains(list, text) {
				t.Errorf("%q is not in the list", text)
			}
		}
	})
}
