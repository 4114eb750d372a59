package verify

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/portyard/portyard/protocol"
)

// image returns a small ELF file with the given code, and optionally a RISC-V arch attribute.
func image(machine elf.Machine, kind elf.Type, code, attributes string) string {
	const names = "\x00.text\x00.shstrtab\x00.riscv.attributes\x00"
	body := code + names + attributes
	header := elf.Header64{
		Type: uint16(kind), Machine: uint16(machine), Version: 1, Flags: 5, Ehsize: 64,
		Shoff: uint64(64 + len(body)), Shentsize: 64, Shnum: 4, Shstrndx: 2,
	}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01\x01")
	var file bytes.Buffer
	_ = binary.Write(&file, binary.LittleEndian, header)
	file.WriteString(body)
	_ = binary.Write(&file, binary.LittleEndian, []elf.Section64{
		{},
		{Name: 1, Type: uint32(elf.SHT_PROGBITS), Flags: uint64(elf.SHF_ALLOC | elf.SHF_EXECINSTR), Off: 64, Size: uint64(len(code))},
		{Name: 7, Type: uint32(elf.SHT_STRTAB), Off: uint64(64 + len(code)), Size: uint64(len(names))},
		{Name: 17, Type: 0x70000003, Off: uint64(64 + len(code) + len(names)), Size: uint64(len(attributes))},
	})
	return file.String()
}

func program(machine elf.Machine, code string) string { return image(machine, elf.ET_EXEC, code, "") }

func object(machine elf.Machine, code string) string { return image(machine, elf.ET_REL, code, "") }

func archive(members ...string) string {
	text := archiveMagic
	for _, member := range members {
		text += fmt.Sprintf("%-48s%-10d`\n%s%s", "m.o/", len(member), member, strings.Repeat("\n", len(member)%2))
	}
	return text
}

func write(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o755); err != nil {
			t.Fatal(err)
		}
	}
}

type files = map[string]string

func TestInspect(t *testing.T) {
	const rv, x86 = elf.EM_RISCV, elf.EM_X86_64
	tests := []struct {
		name                       string
		shipped, configured, built files
		expect                     []string
		want                       protocol.Cause
	}{
		{name: "a program", built: files{"a": program(rv, "a")}},
		{name: "an archive", built: files{"liba.a": archive(object(rv, "a"), "text")}},
		{name: "a Go package", built: files{"a.a": archive("go object linux riscv64 go1.25\n")}},
		{name: "nothing", built: files{"a.txt": "text"}, want: protocol.CauseNoOutput},
		{name: "objects alone", built: files{"a.o": object(rv, "a")}, want: protocol.CauseNoOutput},
		{name: "a header alone", built: files{"a": program(rv, "a")[:64]}, want: protocol.CauseNoOutput},
		{name: "one foreign program", built: files{"a": program(rv, "a"), "b": program(x86, "b")}, want: protocol.CauseWrongArch},
		{name: "one foreign member", built: files{"liba.a": archive(object(rv, "a"), object(x86, "b"))}, want: protocol.CauseWrongArch},
		{name: "firmware beside a program", built: files{"a": program(rv, "a"), "f.elf": program(elf.EM_AVR, "f"), "p.o": object(elf.EM_BPF, "p")}},
		{name: "a shipped foreign program", shipped: files{"x": program(x86, "x")}, built: files{"a": program(rv, "a")}},
		{name: "a runnable copy of it", shipped: files{"x": program(x86, "x")},
			built: files{"a": program(rv, "a"), "y": program(x86, "x")}, want: protocol.CauseForeignProgram},
		{name: "a stripped copy of a shipped program", shipped: files{"a": image(rv, elf.ET_EXEC, "a", "extra")},
			built: files{"b": program(rv, "a")}, want: protocol.CauseNoOutput},
		{name: "an archive of shipped objects", shipped: files{"a.o": object(rv, "a")},
			built: files{"liba.a": archive(object(rv, "a"))}, want: protocol.CauseNoOutput},
		{name: "a configure probe", configured: files{"try": program(rv, "p")}, want: protocol.CauseNoOutput},
		{name: "a CMake probe", built: files{"b/CMakeFiles/3/CompilerIdC/a.out": program(rv, "p")}, want: protocol.CauseNoOutput},
		{name: "expected by name and by path", built: files{"out/bin/a": program(rv, "a")}, expect: []string{"a", "bin/*", "out/bin/a"}},
		{name: "expected, but a script", built: files{"a": program(rv, "a"), "b": "#!/bin/sh"}, expect: []string{"b"}, want: protocol.CauseMissingExpected},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			tree := Folder{Name: protocol.OutputsTree, Local: t.TempDir()}
			write(t, tree.Local, test.shipped)
			baseline, err := NewBaseline(t.Context(), tree)
			if err != nil {
				t.Fatal(err)
			}
			write(t, tree.Local, test.configured)
			if err := baseline.MarkProbes(t.Context(), tree); err != nil {
				t.Fatal(err)
			}
			write(t, tree.Local, test.built)
			outputs, err := Inspect(t.Context(), baseline, test.expect, tree)
			if err != nil {
				t.Fatal(err)
			}
			if outputs.Cause != test.want || (outputs.Verification.Status == protocol.Verified) != (test.want == "") {
				t.Errorf("got %q, %s (%s), want %q", outputs.Cause, outputs.Verification.Status, outputs.Verification.Reason, test.want)
			}
		})
	}
}

func TestExtensionsBeyondTheBaseline(t *testing.T) {
	const vector = "rv64i2p1_m2p0_a2p1_f2p2_d2p2_c2p0_v1p0_zicsr2p0_zba1p0_zve32f1p0_zvl128b1p0\x00"
	library := image(elf.EM_RISCV, elf.ET_DYN, "a", vector)
	found := identify(io.NewSectionReader(strings.NewReader(library), 0, int64(len(library))))
	for isa, want := range map[string][]string{"rv64gc": {"v", "zba"}, "rv64gcv": {"zba"}, "rv64gcv_zba": {}, "rva22u64": {"v"}, "rva23u64": {}} {
		if got := beyond(isa, found.extensions); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", isa, got, want)
		}
	}

	for code, want := range map[string]protocol.Cause{"plain": protocol.CauseIllegalInstr, "calls getauxval": ""} {
		tree := Folder{Local: t.TempDir()}
		write(t, tree.Local, files{"liba.so": image(elf.EM_RISCV, elf.ET_DYN, code, vector)})
		outputs, err := Inspect(t.Context(), &Baseline{}, nil, tree)
		if err != nil {
			t.Fatal(err)
		}
		if outputs.checkExtensions(DefaultISA); outputs.Cause != want {
			t.Errorf("%s: got %q, want %q", code, outputs.Cause, want)
		}
	}
}

func FuzzIdentify(f *testing.F) {
	f.Add([]byte(program(elf.EM_RISCV, "a")))
	f.Add([]byte(archive(object(elf.EM_RISCV, "a"), "go object linux amd64 go1")))
	f.Fuzz(func(t *testing.T, data []byte) {
		found := identify(io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))))
		if found.class != classNone && len(found.code) == 0 {
			t.Error("a compiled file has no identity")
		}
	})
}
