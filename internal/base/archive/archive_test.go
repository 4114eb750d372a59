package archive

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

var stamp = time.Date(2019, 3, 4, 5, 6, 8, 0, time.UTC)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// tarOf builds a tar from "folder/", "link -> target", "link => target" and file names. A file holds its name.
func tarOf(entries ...string) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, entry := range entries {
		h := &tar.Header{Name: entry, Mode: 0o4750, ModTime: stamp, Typeflag: tar.TypeReg}
		if name, target, ok := strings.Cut(entry, " -> "); ok {
			h.Name, h.Linkname, h.Typeflag = name, target, tar.TypeSymlink
		} else if name, target, ok := strings.Cut(entry, " => "); ok {
			h.Name, h.Linkname, h.Typeflag = name, target, tar.TypeLink
		} else if strings.HasSuffix(entry, "/") {
			h.Typeflag = tar.TypeDir
		} else {
			h.Size = int64(len(entry))
		}
		_ = w.WriteHeader(h)
		_, _ = w.Write([]byte(entry)[:h.Size])
	}
	_ = w.Close()
	return out.Bytes()
}

func unpackBytes(t testing.TB, data []byte, opts Options) (string, error) {
	t.Helper()
	path, dir := filepath.Join(t.TempDir(), "download"), t.TempDir()
	must(t, os.WriteFile(path, data, 0o600))
	_, err := Unpack(t.Context(), path, dir, opts)
	return dir, err
}

// describe maps each file and link to its mode, time and content.
func describe(t testing.TB, dir string) map[string]string {
	t.Helper()
	tree := map[string]string{}
	must(t, Root{Dir: dir}.Walk(t.Context(), func(name string, info fs.FileInfo) error {
		if target, err := os.Readlink(filepath.Join(dir, name)); err == nil {
			tree[name] = "-> " + target
		} else if data, err := os.ReadFile(filepath.Join(dir, name)); err == nil {
			tree[name] = info.Mode().String() + " " + info.ModTime().UTC().Format(time.RFC3339Nano) + " " + string(data)
		}
		return nil
	}))
	return tree
}

func TestEachCompressionUnpacksAndIsChecked(t *testing.T) {
	plain := tarOf("./x/", "x/x/a", "x/INSTALL -> /usr/share/INSTALL", "x/b => x/x/a")
	file := "-rwxr-x--- 2019-03-04T05:06:08Z x/x/a"
	want := map[string]string{"x/a": file, "b": file, "INSTALL": "-> /usr/share/INSTALL"}
	for _, name := range []string{"cat", "gzip", "xz", "xz without the program", "bzip2", "zstd"} {
		t.Run(name, func(t *testing.T) {
			cmd := exec.Command(strings.Fields(name)[0])
			cmd.Stdin = bytes.NewReader(plain)
			data, err := cmd.Output()
			must(t, err)
			if strings.Contains(name, "without") {
				t.Setenv("PATH", "")
			}
			dir, err := unpackBytes(t, data, Options{StripTop: true})
			must(t, err)
			if diff := cmp.Diff(want, describe(t, dir)); diff != "" {
				t.Error(diff)
			}
			if name == "cat" {
				return
			}
			if _, err := unpackBytes(t, data[:len(data)-3], Options{}); err == nil {
				t.Error("a truncated archive unpacked")
			}
			data[len(data)-3] ^= 0xff
			if _, err := unpackBytes(t, data, Options{}); err == nil {
				t.Error("an archive with a wrong trailer unpacked")
			}
		})
	}
}

func TestZipFromWindows(t *testing.T) {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for name, content := range map[string]string{`x\configure`: "#!/bin/sh", `x\src\a.c`: "int a;", "__MACOSX/._x": "junk"} {
		entry, err := w.CreateHeader(&zip.FileHeader{Name: name, Modified: stamp})
		must(t, err)
		_, err = entry.Write([]byte(content))
		must(t, err)
	}
	must(t, w.Close())
	dir, err := unpackBytes(t, out.Bytes(), Options{StripTop: true})
	must(t, err)
	want := map[string]string{"configure": "-rwxr-xr-x 2019-03-04T05:06:08Z #!/bin/sh", "src/a.c": "-rw-r--r-- 2019-03-04T05:06:08Z int a;"}
	if diff := cmp.Diff(want, describe(t, dir)); diff != "" {
		t.Error(diff)
	}
}

func TestRefusals(t *testing.T) {
	outside := t.TempDir()
	for name, c := range map[string]struct {
		data []byte
		opts Options
		want error
	}{
		"parent path":       {tarOf("a/../../b"), Options{}, errUnsafe},
		"absolute path":     {tarOf(outside + "/b"), Options{}, errUnsafe},
		"through a link":    {tarOf("a -> "+outside, "a/b"), Options{}, errUnsafe},
		"folder turns link": {tarOf("a/", "a -> "+outside, "a/b"), Options{}, errUnsafe},
		"hard link out":     {tarOf("a => ../b"), Options{}, errUnsafe},
		"bytes":             {tarOf("four", "five"), Options{MaxBytes: 7}, ErrTooLarge},
		"linked bytes":      {tarOf("four", "b => four"), Options{MaxBytes: 7}, ErrTooLarge},
		"entries":           {tarOf("a", "b", "c"), Options{MaxEntries: 2}, ErrTooLarge},
		"web page":          {[]byte("<html>"), Options{}, ErrFormat},
		"nothing":           {nil, Options{}, ErrFormat},
	} {
		if _, err := unpackBytes(t, c.data, c.opts); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func TestNoMixOfEntriesReachesOutside(t *testing.T) {
	base := t.TempDir()
	outside := filepath.Join(base, "outside")
	must(t, os.Mkdir(outside, 0o700))
	must(t, os.WriteFile(filepath.Join(outside, "a"), []byte("private"), 0o600))
	before := describe(t, outside)
	names := []string{"a", "b", "a/a", "b/a", ".", "../outside/a"}
	endings := []string{"", "/", " -> " + outside, " -> " + outside + "/a", " -> ../outside", " -> b", " => a", " => a/a", " => b/a"}
	rapid.Check(t, func(r *rapid.T) {
		var entries []string
		for range rapid.IntRange(1, 6).Draw(r, "count") {
			entries = append(entries, rapid.SampledFrom(names).Draw(r, "name")+rapid.SampledFrom(endings).Draw(r, "ending"))
		}
		dir := filepath.Join(base, "tree")
		defer os.RemoveAll(dir)
		_, _ = Extract(t.Context(), bytes.NewReader(tarOf(entries...)), dir, Options{StripTop: true})
		if diff := cmp.Diff(before, describe(t, outside)); diff != "" {
			r.Fatal(diff)
		}
		for name, content := range describe(t, dir) {
			if strings.HasSuffix(content, " private") {
				r.Fatalf("%s is the file outside", name)
			}
		}
	})
}

func TestPackAndCopyKeepTheTree(t *testing.T) {
	from, err := unpackBytes(t, tarOf("a/b", "link -> a", "skipped/c"), Options{})
	must(t, err)
	must(t, SetModTime(filepath.Join(from, "a/b"), stamp.Add(123*time.Millisecond)))
	want := describe(t, from)
	copied := filepath.Join(t.TempDir(), "new", "copy")
	must(t, CopyTree(t.Context(), from, copied))
	if diff := cmp.Diff(want, describe(t, copied)); diff != "" {
		t.Error(diff)
	}
	pack := func(dir string) []byte {
		var out bytes.Buffer
		skip := func(name string, _ fs.DirEntry) bool { return name == "skipped" }
		must(t, Pack(t.Context(), &out, Root{Dir: dir, Prefix: "one", Skip: skip}, Root{Dir: filepath.Join(dir, "a/b"), Prefix: "two/b"}))
		return out.Bytes()
	}
	if !bytes.Equal(pack(from), pack(copied)) {
		t.Error("equal trees packed to different bytes")
	}
	dir, err := unpackBytes(t, pack(from), Options{})
	must(t, err)
	if diff := cmp.Diff(map[string]string{"one/a/b": want["a/b"], "one/link": "-> a", "two/b": want["a/b"]}, describe(t, dir)); diff != "" {
		t.Error(diff)
	}
}

func FuzzUnpack(f *testing.F) {
	f.Add(tarOf("a/", "a/b", "c -> a", "d => a/b"))
	f.Add([]byte("PK\x05\x06" + strings.Repeat("\x00", 18)))
	f.Fuzz(func(t *testing.T, data []byte) {
		dir, _ := unpackBytes(t, data, Options{MaxBytes: 1 << 16, MaxEntries: 50, StripTop: true})
		if beside, _ := os.ReadDir(filepath.Dir(dir)); len(beside) != 2 {
			t.Errorf("wrote beside its folder: %v", beside)
		}
	})
}
