// Package verify inspects what a build produced, from outside the container, and checks that its
// programs load on the baseline CPU.
package verify

import (
	"bytes"
	"crypto/sha256"
	"debug/elf"
	"debug/pe"
	"encoding/binary"
	"io"
	"strings"
)

// The values of protocol.Artifact.Type.
const (
	typeProgram = "binary"
	typeShared  = "library_shared"
	typeStatic  = "library_static"
	typeObject  = "object"
	typeWheel   = "wheel"
)

// class is what a compiled file means for the verdict.
type class int

const (
	classNone class = iota
	classRISCV64
	classForeign
	// classOther is firmware, BPF and wasm: code that no Linux machine runs as a program.
	classOther
)

type digest [sha256.Size]byte

// compiled describes one compiled file.
type compiled struct {
	class class
	kind  string
	arch  string
	abi   string
	// code identifies the file's machine code, or each member's, and survives stripping.
	code []digest
	// extensions are those that the compiler was allowed to use.
	extensions []string
	// interpreter is the loader that a dynamic program names.
	interpreter string
	// needed are the libraries that it names.
	needed []string
	// distributed is set for a file that bears the marks of a distribution's package.
	distributed bool
}

const headerSize = 20

// identify classifies a file. Anything that is not compiled code is of classNone.
func identify(file *io.SectionReader) compiled {
	header := make([]byte, headerSize)
	if _, err := file.ReadAt(header, 0); err != nil {
		return compiled{}
	}
	switch {
	case bytes.HasPrefix(header, []byte(elf.ELFMAG)):
		return identifyELF(file, header)
	case bytes.HasPrefix(header, []byte(archiveMagic)):
		return identifyArchive(file)
	case bytes.HasPrefix(header, []byte("\x00asm")):
		return whole(file, compiled{class: classOther, kind: typeProgram, arch: "wasm"})
	case bytes.HasPrefix(header, []byte("\xcf\xfa\xed\xfe")):
		return whole(file, compiled{class: classForeign, kind: typeProgram, arch: "mach-o"})
	case bytes.HasPrefix(header, []byte("MZ")):
		return identifyPE(file)
	}
	return compiled{}
}

// whole uses all of a file's bytes as the identity of its code.
func whole(file *io.SectionReader, found compiled) compiled {
	found.code = []digest{hash(io.NewSectionReader(file, 0, file.Size()))}
	return found
}

func hash(content io.Reader) digest {
	sum := sha256.New()
	_, _ = io.Copy(sum, content) // a short file has another hash, which is all that matters here
	return digest(sum.Sum(nil))
}

func identifyPE(file *io.SectionReader) compiled {
	image, err := pe.NewFile(file)
	if err != nil {
		return compiled{}
	}
	var subsystem uint16
	var managed bool
	switch header := image.OptionalHeader.(type) {
	case *pe.OptionalHeader32:
		subsystem, managed = header.Subsystem, header.DataDirectory[pe.IMAGE_DIRECTORY_ENTRY_COM_DESCRIPTOR].Size > 0
	case *pe.OptionalHeader64:
		subsystem, managed = header.Subsystem, header.DataDirectory[pe.IMAGE_DIRECTORY_ENTRY_COM_DESCRIPTOR].Size > 0
	}
	if managed || subsystem >= pe.IMAGE_SUBSYSTEM_EFI_APPLICATION {
		return whole(file, compiled{class: classOther, kind: typeProgram, arch: "pe"})
	}
	return whole(file, compiled{class: classForeign, kind: typeProgram, arch: "windows"})
}

func identifyELF(file *io.SectionReader, header []byte) compiled {
	var order binary.ByteOrder = binary.LittleEndian
	if elf.Data(header[elf.EI_DATA]) == elf.ELFDATA2MSB {
		order = binary.BigEndian
	}
	fileType, machine := elf.Type(order.Uint16(header[16:])), elf.Machine(order.Uint16(header[18:]))
	if fileType == elf.ET_CORE {
		return compiled{}
	}
	found := compiled{class: classForeign, kind: typeProgram, arch: archName(machine, elf.Class(header[elf.EI_CLASS]))}
	if fileType == elf.ET_REL {
		found.kind = typeObject
	}
	riscv64 := found.arch == "riscv64" && order == binary.ByteOrder(binary.LittleEndian)
	parsed, err := elf.NewFile(file)
	if err != nil {
		if riscv64 {
			return compiled{} // a header alone proves nothing
		}
		return whole(file, found)
	}

	found.interpreter, found.needed = interpreter(parsed), neededBy(parsed)
	if fileType == elf.ET_DYN && !isProgram(parsed, found.interpreter) {
		found.kind = typeShared
	}
	code, hasCode := codeDigest(parsed)
	found.code = []digest{code}
	switch {
	case riscv64 && !hasCode && found.kind != typeObject:
		return compiled{} // such as detached debug information
	case riscv64:
		found.class, found.abi, found.extensions = classRISCV64, floatABI(file), extensionsOf(parsed, file)
		// Distributions strip the compiler's signature and link to detached debug information.
		found.distributed = parsed.Section(".gnu_debuglink") != nil && parsed.Section(".comment") == nil
	case isFirmware(parsed, found.interpreter):
		found.class = classOther
	}
	return found
}

func archName(machine elf.Machine, size elf.Class) string {
	switch {
	case machine == elf.EM_RISCV && size == elf.ELFCLASS64:
		return "riscv64"
	case machine == elf.EM_RISCV:
		return "riscv32"
	case machine == elf.EM_386:
		return "x86"
	default:
		return strings.ToLower(strings.TrimPrefix(machine.String(), "EM_"))
	}
}

func interpreter(file *elf.File) string {
	const longest = 4096
	for _, segment := range file.Progs {
		if segment.Type == elf.PT_INTERP {
			name, _ := io.ReadAll(io.LimitReader(segment.Open(), longest))
			return string(bytes.TrimRight(name, "\x00"))
		}
	}
	return ""
}

// isProgram tells a position-independent program from a shared library.
func isProgram(file *elf.File, interpreter string) bool {
	if flags, _ := file.DynValue(elf.DT_FLAGS_1); len(flags) > 0 && elf.DynFlag1(flags[0])&elf.DF_1_PIE != 0 {
		return true
	}
	soname, _ := file.DynString(elf.DT_SONAME)
	return interpreter != "" && len(soname) == 0
}

// codeDigest hashes what strip and a change of run path leave alone.
func codeDigest(file *elf.File) (code digest, hasCode bool) {
	var parts []io.Reader
	for _, section := range file.Sections {
		executable := section.Flags&elf.SHF_EXECINSTR != 0
		if section.Type == elf.SHT_PROGBITS && section.Flags&elf.SHF_ALLOC != 0 && section.Flags&elf.SHF_COMPRESSED == 0 {
			parts = append(parts, section.Open())
			hasCode = hasCode || executable && section.Size > 0
		}
	}
	if len(file.Sections) == 0 {
		for _, segment := range file.Progs {
			if segment.Type == elf.PT_LOAD && segment.Flags&elf.PF_X != 0 && segment.Filesz > 0 {
				parts, hasCode = append(parts, segment.Open()), true
			}
		}
	}
	return hash(io.MultiReader(parts...)), hasCode
}

func floatABI(file io.ReaderAt) string {
	const flagsOffset = 48
	var flags [1]byte
	_, _ = file.ReadAt(flags[:], flagsOffset) // the header has parsed
	return [...]string{"lp64", "lp64f", "lp64d", "lp64q"}[flags[0]>>1&3]
}

func isFirmware(file *elf.File, interpreter string) bool {
	switch file.Machine {
	case elf.EM_X86_64, elf.EM_386, elf.EM_AARCH64, elf.EM_PPC64, elf.EM_S390, elf.EM_LOONGARCH:
		return false
	default:
		forLinux := interpreter != "" || file.Type == elf.ET_DYN ||
			file.Section(".note.ABI-tag") != nil || file.Section(".go.buildinfo") != nil
		return !forLinux
	}
}
