package ship

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
)

// tarball holds both parts, to be unpacked at the root. It has no folders, so it changes no folder's mode.
var tarball = &Format{
	Name: FormatTarball,
	files: func(p *Package) []File {
		if len(p.Payload.Files) == 0 {
			return nil
		}
		name := fmt.Sprintf("%s-%s-%s-%s.tar.gz", p.Name, p.Version.InName(), p.Result.Platform, p.Arch)
		return []File{{Name: name, Write: p.writeTarball}}
	},
}

func (p *Package) writeTarball(w io.Writer) error {
	files, err := p.Payload.withDocuments(p.Payload.Files, map[string]string{"usr/local/share/doc/" + p.Name + "/copyright": p.notices()})
	if err != nil {
		return err
	}
	compressor := gzip.NewWriter(w)
	entries := tar.NewWriter(compressor)
	for _, file := range files {
		header := &tar.Header{Name: file.Path, Mode: int64(modeOf(file)), ModTime: p.time(), Uname: "root", Gname: "root"}
		if file.Link != "" {
			header.Typeflag, header.Linkname, header.Mode = tar.TypeSymlink, file.Link, 0o777
			if err := entries.WriteHeader(header); err != nil {
				return err
			}
			continue
		}
		info, err := os.Stat(p.Payload.local[file.From])
		if err != nil {
			return err
		}
		header.Typeflag, header.Size = tar.TypeReg, info.Size()
		if err := errors.Join(entries.WriteHeader(header), p.Payload.copyTo(entries, file.From)); err != nil {
			return err
		}
	}
	return errors.Join(entries.Close(), compressor.Close())
}
