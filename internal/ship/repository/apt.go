package repository

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"pault.ag/go/debian/deb"

	"github.com/portyard/portyard/internal/base/archive"
	"github.com/portyard/portyard/internal/ship"
)

const (
	suiteFolder = "dists/" + ship.Suite
	indexFolder = "main/binary-" + ship.Arch
	// indexAge is how long a client may take between reading InRelease and the index that it names.
	indexAge = 24 * time.Hour
)

// writeApt writes the package index under its hash, and then the one signed file that names it.
func writeApt(dir string, c *catalog, key signer) error {
	var index bytes.Buffer
	for _, r := range c.Releases {
		for _, f := range r.Files {
			if f.Format == ship.FormatDeb {
				fmt.Fprintf(&index, "%s\nFilename: %s\nSize: %d\nSHA256: %s\n\n", f.Control, f.Path, f.Size, f.SHA256)
			}
		}
	}
	sum := fmt.Sprintf("%x", sha256.Sum256(index.Bytes()))
	signed, err := key.sign(fmt.Appendf(nil,
		"Origin: Portyard\nLabel: Portyard\nSuite: %[1]s\nCodename: %[1]s\nDate: %s\nAcquire-By-Hash: yes\n"+
			"Architectures: %s\nComponents: main\nSHA256:\n %s %d %s/Packages\n",
		ship.Suite, time.Now().Add(-clockAllowance).UTC().Format(time.RFC1123), ship.Arch, sum, index.Len(), indexFolder))
	if err != nil {
		return err
	}
	folder := path.Join(suiteFolder, indexFolder)
	byHash := path.Join(folder, "by-hash/SHA256")
	if err := removeOldIndexes(dir, folder, byHash); err != nil {
		return err
	}
	for _, name := range []string{path.Join(byHash, sum), path.Join(folder, "Packages")} {
		if err := writeFile(dir, name, index.Bytes()); err != nil {
			return err
		}
	}
	return writeFile(dir, path.Join(suiteFolder, "InRelease"), signed)
}

// removeOldIndexes spares the index that InRelease names, however old.
func removeOldIndexes(dir, folder, byHash string) error {
	current, _ := os.ReadFile(filepath.Join(dir, suiteFolder, "InRelease")) // absent at first, as the indexes are
	entries, _ := os.ReadDir(filepath.Join(dir, byHash))
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && time.Since(info.ModTime()) > indexAge && !bytes.Contains(current, []byte(entry.Name())) {
			err = os.Remove(filepath.Join(dir, byHash, entry.Name()))
		}
		if err != nil {
			return fmt.Errorf("tidy %s: %w", folder, err)
		}
	}
	return nil
}

// readControl returns a .deb's control paragraph as it is written.
func readControl(name string) (string, error) {
	content, err := os.Open(name)
	if err != nil {
		return "", err
	}
	defer content.Close()
	members, err := deb.LoadAr(content)
	if err != nil {
		return "", err
	}
	for {
		member, err := members.Next()
		if err != nil {
			return "", err
		}
		if strings.HasPrefix(member.Name, "control.tar") {
			entries, err := archive.NewReader(member.Data)
			if err != nil {
				return "", err
			}
			control, err := findControl(entries.Reader)
			return control, errors.Join(err, entries.Close())
		}
	}
}

func findControl(entries *tar.Reader) (string, error) {
	for {
		header, err := entries.Next()
		if err != nil {
			return "", err
		}
		if path.Base(header.Name) == "control" {
			text, err := io.ReadAll(entries)
			return strings.TrimSpace(string(text)), err
		}
	}
}
