package verify

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/portyard/portyard/protocol"
)

// checkCounters refuses code that reads the cycle or instruction counter. QEMU allows that, and Linux
// has not since 6.6. In a test or an example beside the real outputs it is only a warning.
func (o *Outputs) checkCounters() {
	for _, f := range o.built {
		read := f.counterRead()
		if read == "" {
			continue
		}
		message := fmt.Sprintf("%s has %s, which QEMU allows and Linux 6.6 and later do not: use rdtime or clock_gettime", f.path(), read)
		if f.role() != o.built[0].role() {
			o.Warnings = append(o.Warnings, message)
		} else {
			o.refuse(protocol.Unverified, protocol.CauseIllegalInstr, "%s", message)
		}
		return
	}
}

// counterRead names the first such instruction in the file, and its function if that is known.
func (f file) counterRead() string {
	content, err := f.open()
	if err != nil {
		return ""
	}
	defer content.Close()
	whole := io.NewSectionReader(content, 0, f.info.Size())
	if f.kind != typeStatic {
		return counterReadIn(whole)
	}
	for member := range members(whole) {
		if read := counterReadIn(member); read != "" {
			return read
		}
	}
	return ""
}

func counterReadIn(content *io.SectionReader) string {
	parsed, err := elf.NewFile(content)
	if err != nil {
		return ""
	}
	for index, section := range parsed.Sections {
		if section.Type != elf.SHT_PROGBITS || section.Flags&elf.SHF_EXECINSTR == 0 || section.Flags&elf.SHF_COMPRESSED != 0 {
			continue
		}
		code, _ := section.Data() // a short section is read as far as it goes
		var symbols []elf.Symbol
		for at := 0; at+4 <= len(code); at += 2 {
			word := binary.LittleEndian.Uint32(code[at:])
			if word&3 != 3 {
				continue // a compressed instruction
			}
			if name := counterInstruction(word); name != "" {
				if symbols == nil {
					symbols, _ = parsed.Symbols() // a stripped file has none
					symbols = slices.DeleteFunc(symbols, func(s elf.Symbol) bool { return int(s.Section) != index })
				}
				if function, isData := placeOf(symbols, section.Addr+uint64(at)); function != "" {
					return name + " in " + function
				} else if !isData {
					return name
				}
			}
			at += 2
		}
	}
	return ""
}

// counterInstruction names a read of a counter other than the timer.
func counterInstruction(word uint32) string {
	// csrrs, csrrc and their immediate forms only read when their source is zero.
	const mask, readsCSR = 0x000fa07f, 0x00002073
	const cycle, instret, lastCounter = 0xc00, 0xc02, 0xc1f
	switch csr := word >> 20; {
	case word&mask != readsCSR:
		return ""
	case csr == cycle:
		return "rdcycle"
	case csr == instret:
		return "rdinstret"
	case csr > instret && csr <= lastCounter:
		return fmt.Sprint("a read of hpmcounter", csr-cycle)
	}
	return ""
}

// placeOf returns the function that holds an address, or else whether the address is data among the code.
func placeOf(symbols []elf.Symbol, address uint64) (function string, isData bool) {
	var nearest uint64
	for _, s := range symbols {
		kind := elf.ST_TYPE(s.Info)
		switch inside := address-s.Value < s.Size; {
		case s.Value > address:
		case inside && kind == elf.STT_FUNC:
			return s.Name, false
		case inside && kind == elf.STT_OBJECT:
			return "", true
		case strings.HasPrefix(s.Name, "$") && s.Value >= nearest:
			// The assembler marks the start of data with $d, and of code with $x.
			nearest, isData = s.Value, strings.HasPrefix(s.Name, "$d")
		}
	}
	return "", isData
}
