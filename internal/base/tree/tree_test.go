package tree

import (
	"errors"
	"os"
	"slices"
	"testing"
)

func TestASubfolderIsReadOnlyInsideItsParent(t *testing.T) {
	parent, outside := t.TempDir(), t.TempDir()
	if err := errors.Join(
		os.Mkdir(parent+"/real", 0o755), os.WriteFile(parent+"/real/a.c", []byte("inside"), 0o644),
		os.Symlink(outside, parent+"/link"), os.WriteFile(outside+"/a.c", []byte("outside"), 0o644),
	); err != nil {
		t.Fatal(err)
	}
	for sub, want := range map[string]struct {
		text  string
		files []string
	}{"real": {"inside", []string{"a.c"}}, "link": {}} {
		source := Within(parent, sub)
		if text := source.Read("a.c"); text != want.text {
			t.Errorf("%s: read %q, want %q", sub, text, want.text)
		}
		if files, matches := source.Files(), source.Glob("*.c"); !slices.Equal(files, want.files) || !slices.Equal(matches, want.files) {
			t.Errorf("%s: listed %v and matched %v, want %v", sub, files, matches, want.files)
		}
	}
}
