package ship

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/blakesmith/ar"
)

var versionedSoname = regexp.MustCompile(`^([\w+.-]+?)(?:\.so\.([\w.]+)|-(\d[\w.]*)\.so)$`)

// shlibs tells a customer's own Debian builds which package has each library.
func (p *Package) shlibs() string {
	var text strings.Builder
	for _, soname := range p.Result.Contents.Libraries {
		if m := versionedSoname.FindStringSubmatch(soname); m != nil {
			fmt.Fprintf(&text, "%s %s %s (>= %s)\n", m[1], m[2]+m[3], p.Name, strings.TrimSuffix(p.Version.String(), fmt.Sprint("-", p.Version.Build)))
		}
	}
	return text.String()
}

// addShlibs copies a .deb with one more control file, for which nfpm has no setting.
func addShlibs(w io.Writer, deb io.Reader, shlibs string) error {
	from, to := ar.NewReader(deb), ar.NewWriter(w)
	if err := to.WriteGlobalHeader(); err != nil {
		return err
	}
	for {
		header, err := from.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		member, err := io.ReadAll(from)
		if err == nil && header.Name == "control.tar.gz" {
			member, err = appendToTar(member, &tar.Header{Name: "./shlibs", Mode: 0o644, ModTime: header.ModTime, Format: tar.FormatGNU}, shlibs)
		}
		if err != nil {
			return err
		}
		header.Size, header.Mode = int64(len(member)), 0o644
		if err := to.WriteHeader(header); err != nil {
			return err
		}
		// The writer pads every write of an odd length, so a member is written at once.
		if _, err := to.Write(member); err != nil {
			return err
		}
	}
}

func appendToTar(packed []byte, header *tar.Header, text string) ([]byte, error) {
	const endMark = 2 * 512
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	entries, err := io.ReadAll(reader)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	compressor := gzip.NewWriter(&out)
	more := tar.NewWriter(compressor)
	header.Size = int64(len(text))
	_, copyErr := compressor.Write(entries[:len(entries)-endMark])
	headerErr := more.WriteHeader(header)
	_, textErr := io.WriteString(more, text)
	err = errors.Join(copyErr, headerErr, textErr, more.Close(), compressor.Close())
	return out.Bytes(), err
}
