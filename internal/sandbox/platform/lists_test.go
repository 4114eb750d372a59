package platform

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func gzipped(content []byte) []byte {
	var buffer bytes.Buffer
	writer := gzip.NewWriter(&buffer)
	_, _ = writer.Write(content)
	_ = writer.Close()
	return buffer.Bytes()
}

// signedIndex lays an index out as apk-v2(5) says: a signature in a tar without an end, then the rest.
func signedIndex(index string) []byte {
	var signature, rest bytes.Buffer
	add := func(writer *tar.Writer, name, content string) {
		_ = writer.WriteHeader(&tar.Header{Name: name, Size: int64(len(content))})
		_, _ = io.WriteString(writer, content)
		_ = writer.Flush()
	}
	add(tar.NewWriter(&signature), ".SIGN.RSA.key.rsa.pub", "signature")
	writer := tar.NewWriter(&rest)
	add(writer, "DESCRIPTION", "v3.22")
	add(writer, "APKINDEX", index)
	_ = writer.Close()
	return append(gzipped(signature.Bytes()), gzipped(rest.Bytes())...)
}

const alpineIndex = `C:Q1abc=
P:zlib-dev
V:1.3.1-r2
A:riscv64
U:https://example.org/
D:pkgconfig zlib=1.3.1-r2
p:pc:zlib=1.3.1

P:xz
V:5.8.1-r0
p:cmd:xz=5.8.1-r0 so:liblzma.so.5=5.8.1 other
`

const debianList = `Package: bison
Version: 2:3.8.2+dfsg-1
Architecture: riscv64
Provides: yacc (= 1), parser-generator
Description: a parser generator
 Package: not a field
SHA256: 0123

Package: foreign
Version: 1
Architecture: amd64

Package: autoconf
Architecture: all
Version: 2.72-3
`

func files(t *testing.T, profile *Profile, name string, content []byte) []string {
	t.Helper()
	var found []string
	if err := profile.ReadFiles(name, bytes.NewReader(content), func(path, pkg []byte) { found = append(found, string(path)+" in "+string(pkg)) }); err != nil {
		t.Fatal(err)
	}
	return found
}

func TestDebianLists(t *testing.T) {
	var got []Package
	if err := debian.ReadPackages("x_binary-riscv64_Packages", strings.NewReader(debianList), func(pkg Package) { got = append(got, pkg) }); err != nil {
		t.Fatal(err)
	}
	want := []Package{
		{Name: "bison", Version: "2:3.8.2+dfsg-1", Provides: []string{"yacc", "parser-generator"}, File: "bison_2%3a3.8.2+dfsg-1_riscv64.deb", SHA256: "0123"},
		{Name: "autoconf", Version: "2.72-3", File: "autoconf_2.72-3_all.deb"},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}

	contents := "usr/bin/yacc    devel/bison,non-free/devel/byacc\nusr/share/doc/x/zlib.h doc/x\nusr/include/a b.h\t  libdevel/liba-dev\n"
	wantFiles := []string{"/usr/bin/yacc in bison", "/usr/bin/yacc in byacc", "/usr/include/a b.h in liba-dev"}
	if diff := cmp.Diff(wantFiles, files(t, debian, "x_Contents-all.gz", gzipped([]byte(contents)))); diff != "" {
		t.Error(diff)
	}
	if !debian.Newer("1.10-1", "1.9-1") || debian.Newer("1.0-1~bpo1", "1.0-1") {
		t.Error("versions are not in dpkg's order")
	}
}

func TestAlpineIndex(t *testing.T) {
	want := []string{"/usr/lib/pkgconfig/zlib.pc in zlib-dev", "/usr/bin/xz in xz", "/usr/lib/liblzma.so.5 in xz"}
	if diff := cmp.Diff(want, files(t, alpine, "APKINDEX.1234abcd.tar.gz", signedIndex(alpineIndex))); diff != "" {
		t.Error(diff)
	}
	if err := alpine.ReadPackages("APKINDEX.1.tar.gz", strings.NewReader("<html>"), func(Package) {}); err == nil {
		t.Error("a web page passed as an index")
	}
}

func FuzzPackageLists(f *testing.F) {
	f.Add(debianList)
	f.Add(alpineIndex)
	f.Fuzz(func(t *testing.T, text string) {
		check := func(pkg Package) {
			if pkg.Name == "" || pkg.Version == "" || strings.Contains(pkg.Name+pkg.Version, "\n") {
				t.Errorf("read %+v", pkg)
			}
		}
		_ = debian.ReadPackages("_Packages", strings.NewReader(text), check)
		_ = alpine.ReadPackages("APKINDEX.", bytes.NewReader(signedIndex(text)), check)
		_ = debian.ReadFiles("Contents-.gz", bytes.NewReader(gzipped([]byte(text))), func(path, _ []byte) {
			if path[0] != '/' {
				t.Errorf("read the path %q", path)
			}
		})
	})
}
