package stanza

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const index = "\nPackage: a\r\nPre-Depends: early\r\nDepends: b (>= 1) | c:any,d\r\nFiles:\r\n 1 x\r\n\tPackage: y\r\nSize: 3\r\n\r\n\n" +
	"Size: 4\nPackage:b"

func TestRead(t *testing.T) {
	var got []string
	err := Read(strings.NewReader(index), func(s Stanza) {
		got = append(got, fmt.Sprintf("%s %q %q", s.Field("Package"), s.Packages("Depends"), s.Lines("Files")))
	})
	if diff := cmp.Diff([]string{`a ["b" "c" "d"] ["1 x" "Package: y"]`, "b [] []"}, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
	if err := Read(strings.NewReader(strings.Repeat("x", longestLine+1)), func(Stanza) {}); err == nil {
		t.Error("a line without end was read")
	}
}

func FuzzRead(f *testing.F) {
	f.Add(index)
	f.Fuzz(func(t *testing.T, text string) {
		_ = Read(strings.NewReader(text), func(s Stanza) {
			for _, value := range append(append(s.Lines("Files"), s.Packages("Depends")...), s.Field("Package")) {
				if strings.Contains(value, "\n") || !strings.Contains(text, value) {
					t.Errorf("read %q from %q", value, text)
				}
			}
		})
	})
}
