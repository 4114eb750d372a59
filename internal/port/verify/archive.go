package verify

import (
	"io"
	"iter"
	"slices"
	"strconv"
	"strings"
)

// A thin archive has other magic, and holds no code of its own.
const archiveMagic = "!<arch>\n"

// identifyArchive is of classRISCV64 only when every compiled member is.
func identifyArchive(file *io.SectionReader) compiled {
	archive := compiled{kind: typeStatic}
	for member := range members(file) {
		archive.addMember(identifyMember(member))
	}
	return archive
}

// members yields the files in a static library.
func members(file *io.SectionReader) iter.Seq[*io.SectionReader] {
	const memberHeader = 60
	return func(yield func(*io.SectionReader) bool) {
		header := make([]byte, memberHeader)
		for at := int64(len(archiveMagic)); ; {
			if _, err := file.ReadAt(header, at); err != nil {
				return
			}
			size, err := strconv.ParseInt(strings.TrimSpace(string(header[48:58])), 10, 64)
			at += memberHeader
			if err != nil || size < 0 || !yield(io.NewSectionReader(file, at, min(size, file.Size()-at))) {
				return
			}
			at += size + size%2
		}
	}
}

func identifyMember(member *io.SectionReader) compiled {
	header := make([]byte, 64)
	n, _ := member.ReadAt(header, 0) // a member may be shorter
	if strings.HasPrefix(string(header), archiveMagic) {
		return compiled{} // linkers ignore nested archives
	}
	if words := strings.Fields(string(header[:n])); len(words) >= 4 && words[0] == "go" && words[1] == "object" {
		found := compiled{class: classForeign, arch: words[3]}
		if words[2] == "linux" && words[3] == "riscv64" {
			found.class = classRISCV64
		}
		return whole(member, found)
	}
	return identify(member)
}

func (c *compiled) addMember(member compiled) {
	if member.class == classNone {
		return
	}
	c.code = append(c.code, member.code...)
	for _, extension := range member.extensions {
		if !slices.Contains(c.extensions, extension) {
			c.extensions = append(c.extensions, extension)
		}
	}
	if c.class == classNone || member.class == classForeign || c.class == classOther && member.class == classRISCV64 {
		c.class, c.arch, c.abi = member.class, member.arch, member.abi
	}
}
