package repository

import (
	"archive/tar"
	"bufio"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/clearsign"

	"github.com/portyard/portyard/protocol"
)

var (
	indexLine   = regexp.MustCompile(`(?m)^ (\w{64}) \d+ `)
	packageFile = regexp.MustCompile(`Filename: (\S+)\nSize: \d+\nSHA256: (\w+)`)
)

// readAsApt follows the signature to the index and the index to each file, and returns the index.
func readAsApt(t *testing.T, root string) string {
	t.Helper()
	dir := filepath.Join(root, "repo")
	keys, err := openpgp.ReadArmoredKeyRing(strings.NewReader(read(t, dir, publicKeyFile)))
	must(t, err)
	signed, _ := clearsign.Decode([]byte(read(t, dir, suiteFolder, "InRelease")))
	_, err = signed.VerifySignature(keys, nil)
	must(t, err)
	checked := func(name, sum string) string {
		content := read(t, dir, name)
		if fmt.Sprintf("%x", sha256.Sum256([]byte(content))) != sum {
			t.Fatalf("%s does not match its checksum", name)
		}
		return content
	}
	sum := string(indexLine.FindSubmatch(signed.Plaintext)[1])
	index := checked(filepath.Join(suiteFolder, indexFolder, "by-hash/SHA256", sum), sum)
	for _, match := range packageFile.FindAllStringSubmatch(index, -1) {
		checked(match[1], match[2])
	}
	return index
}

func toolsOf(t testing.TB, number int) *night {
	return newNight(t, number).pass("one", nil, "bin/one").pass("two", nil, "bin/two")
}

// TestPublishOneNight is the process that the next test kills.
func TestPublishOneNight(t *testing.T) {
	root := os.Getenv("PUBLISH_ROOT")
	if root == "" {
		t.Skip("only as a child process")
	}
	number, err := strconv.Atoi(os.Getenv("PUBLISH_NIGHT"))
	must(t, err)
	p := toolsOf(t, number).publisher(root)
	fmt.Println("publishing")
	publish(t, p)
}

func TestAReaderMeetsAWholeRepositoryDuringAndAfterAKilledPublish(t *testing.T) {
	root, random, killed := t.TempDir(), rand.New(rand.NewPCG(1, 1)), 0
	publish(t, toolsOf(t, 1).publisher(root))
	// Each is written in its turn, so the kill comes soon after a chosen step.
	steps := []string{poolFolder + "/debian/one", poolFolder + "/debian/two", catalogFile, publicKeyFile, suiteFolder + "/" + indexFolder, suiteFolder}
	for number := 2; number < 20; number++ {
		step := filepath.Join(root, "repo", steps[random.IntN(len(steps))])
		before, err := os.Stat(step)
		must(t, err)
		child := exec.Command(os.Args[0], "-test.run=^TestPublishOneNight$")
		child.Env = append(os.Environ(), "PUBLISH_ROOT="+root, fmt.Sprint("PUBLISH_NIGHT=", number), "TMPDIR="+root)
		output, err := child.StdoutPipe()
		must(t, err)
		must(t, child.Start())
		lines := bufio.NewReader(output)
		_, err = lines.ReadString('\n')
		must(t, err)
		ended := make(chan error, 1)
		go func() { ended <- child.Wait() }()
		for changed := false; !changed && len(ended) == 0; {
			readAsApt(t, root)
			now, err := os.Stat(step)
			changed = err == nil && !now.ModTime().Equal(before.ModTime())
		}
		_ = child.Process.Kill() // It may have ended.
		if <-ended != nil {
			killed++
		}
		readAsApt(t, root)
		publish(t, toolsOf(t, number).publisher(root))
		if index := readAsApt(t, root); strings.Count(index, "Package: ") != 4 || strings.Count(index, fmt.Sprintf("Version: 1.0-202601%02d", number)) != 2 {
			t.Fatalf("after night %d, want its versions and one older of each:\n%s", number, index)
		}
	}
	if versions, _ := filepath.Glob(filepath.Join(root, "repo/pool/debian/*/*")); len(versions) != 4 {
		t.Errorf("the pool has %v", versions)
	}
	t.Logf("%d publishes were killed", killed)
}

func TestTheLastGoodPackageStays(t *testing.T) {
	root := t.TempDir()
	publish(t, toolsOf(t, 1).pass("three", nil, "bin/three").publisher(root))
	p := newNight(t, 2).
		pass("one", func(_ *protocol.Package, r *protocol.Result) { r.Status = protocol.StatusFail }).
		pass("two", func(_ *protocol.Package, r *protocol.Result) { r.Evidence = protocol.EvidenceLoads }, "bin/two").
		pass("three", func(_ *protocol.Package, r *protocol.Result) { r.Contents.ProjectVersion = "0.9" }, "bin/three").publisher(root)
	p.Evidence, p.Keep = protocol.EvidenceRuns, 0
	rows := publish(t, p)
	contains(t, rows["one"], "left-out", "FAIL", "one 1.0-20260101000000 stays")
	contains(t, rows["two"], "left-out", `less than "runs"`, "stays")
	contains(t, readAsApt(t, root), "one_1.0-20260101000000", "two_1.0-20260101000000", "Version: 1:0.9-20260102000000")
	contains(t, publish(t, newNight(t, 1).pass("three", nil, "bin/three").publisher(root))["three"], "a later run's is published")
}

// chain is a program before the library that it links.
func chain(t *testing.T, number int, platform protocol.Platform, libraryHas protocol.Evidence) *night {
	return newNight(t, number).pass("app", func(p *protocol.Package, r *protocol.Result) {
		p.Depends, r.Platform = []string{"word"}, platform
		r.Supplied = []protocol.Supplied{{Name: "word", Digest: fmt.Sprint("word", number)}}
		r.Contents.Links = []protocol.Link{{Soname: "libword.so.1", Entry: "word"}}
	}, "bin/app", "include/app.h").pass("word", func(p *protocol.Package, r *protocol.Result) {
		p.Shipping.Name, r.Platform, r.Evidence, r.Contents.Libraries = "libword", platform, libraryHas, []string{"libword.so.1"}
	}, "lib/libword.so.1", "include/word.h")
}

func TestAModulesPackageDependsOnItsInterpreter(t *testing.T) {
	root := t.TempDir()
	publish(t, newNight(t, 1).pass("module", func(_ *protocol.Package, r *protocol.Result) {
		r.Contents.Interpreters = []string{"python3", "no\nEssential: yes"}
	}, "lib/module.abi3.so").publisher(root))
	contains(t, readAsApt(t, root), "Depends: python3\n")
}

func TestAPackageDependsOnThePublishedBuildOfItsLibrary(t *testing.T) {
	root := t.TempDir()
	publish(t, chain(t, 1, "debian", protocol.EvidenceRuns).publisher(root))
	contains(t, readAsApt(t, root), "Depends: libword (>= 1.0-20260101000000), soname-libword.so.1\n", "Provides: soname-libword.so.1\n",
		"Depends: app (= 1.0-20260101000000), libword-dev (>= 1.0-20260101000000)\n")
	p := chain(t, 2, "debian", protocol.EvidenceLoads).publisher(root)
	p.Evidence = protocol.EvidenceRuns
	contains(t, publish(t, p)["app"], "left-out", "it needs word", "stays")
}

func TestAlpinePackages(t *testing.T) {
	root := t.TempDir()
	rows := publish(t, chain(t, 1, "alpine", protocol.EvidenceRuns).publisher(root))
	// An .apk is tars that were gzipped apart, and reads as one.
	unpacked := func(name string) (text string) {
		unzipped, err := gzip.NewReader(strings.NewReader(read(t, root, "repo", rows[name].Files[0])))
		must(t, err)
		for entries := tar.NewReader(unzipped); ; {
			header, err := entries.Next()
			if err != nil {
				return text
			}
			content, err := io.ReadAll(entries)
			must(t, err)
			text += header.Name + "\n" + string(content)
		}
	}
	contains(t, unpacked("app"), "pkgver = 1.0-r20260101000000\n", "arch = riscv64", "depend = libword>=1.0-r20260101000000", "depend = so:libword.so.1", "usr/local/bin/app")
	contains(t, unpacked("word"), "pkgname = libword\n", "provides = so:libword.so.1=0", "usr/share/licenses/libword/LICENSE")
}

func TestTheSameResultGivesTheSameBytesInEveryFormat(t *testing.T) {
	for _, platform := range []protocol.Platform{"debian", "alpine"} {
		first, second := t.TempDir(), t.TempDir()
		publish(t, chain(t, 1, platform, protocol.EvidenceRuns).publisher(first))
		for _, row := range publish(t, chain(t, 1, platform, protocol.EvidenceRuns).publisher(second)) {
			if len(row.Files) != 4 {
				t.Errorf("want two packages, a tarball and an SPDX file: %v", row)
			}
			for _, name := range row.Files {
				if read(t, first, "repo", name) != read(t, second, "repo", name) {
					t.Errorf("%s differs", name)
				}
			}
		}
	}
}

func TestTheKeyStaysPrivateAndTheSame(t *testing.T) {
	root := t.TempDir()
	p := toolsOf(t, 1).publisher(root)
	publish(t, p)
	key := filepath.Join(p.Home.Credentials(), OwnKeyFile)
	if info, err := os.Stat(key); err != nil || info.Mode() != 0o600 {
		t.Errorf("the key's file: %v, %v", info, err)
	}
	served, err := openpgp.ReadArmoredKeyRing(strings.NewReader(read(t, p.Dir, publicKeyFile)))
	if must(t, err); served[0].PrivateKey != nil || len(served.DecryptionKeys()) > 0 {
		t.Error("the served key has a private part")
	}
	must(t, fs.WalkDir(os.DirFS(p.Dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && strings.Contains(read(t, p.Dir, name), openpgp.PrivateKeyType) {
			t.Errorf("%s holds a private key", name)
		}
		return err
	}))

	p.Key = filepath.Join(p.Dir, "vendor.asc")
	_, err = p.Publish(t.Context(), "run")
	contains(t, err, "would be served with the repository")
	p.Key = filepath.Join(root, "vendor.asc")
	must(t, makeKey(p.Key))
	_, err = p.Publish(t.Context(), "run")
	contains(t, err, "--new-key")
	p.NewKey = true
	publish(t, p)
	readAsApt(t, root)
}
