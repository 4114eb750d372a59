package verify

import (
	"archive/zip"
	"bytes"
	"io"
	"path"
	"strings"
)

// maxWheelBytes bounds what is unpacked of one wheel.
const maxWheelBytes = 256 << 20

// identifyWheel classifies a Python wheel by its riscv64 modules. Others are judged where they were built or
// unpacked, since a package may carry a library for each machine.
func identifyWheel(file io.ReaderAt, size int64) compiled {
	archive, err := zip.NewReader(file, size)
	if err != nil {
		return compiled{}
	}
	wheel, left := compiled{kind: typeWheel}, int64(maxWheelBytes)
	for _, member := range archive.File {
		if path.Ext(member.Name) != ".so" && !strings.Contains(member.Name, ".so.") {
			continue
		}
		content, err := member.Open()
		if err != nil {
			return compiled{}
		}
		data, _ := io.ReadAll(io.LimitReader(content, left)) // a part of a module is not taken for one
		left -= int64(len(data))
		if module := identify(io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))); module.class == classRISCV64 {
			wheel.addMember(module)
		}
	}
	return wheel
}

// mistagged reports whether the file is a wheel of riscv64 code that pip would install on another machine.
func (f file) mistagged() bool {
	return f.kind == typeWheel && !strings.HasSuffix(f.name, "_riscv64.whl")
}
