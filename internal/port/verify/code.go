package verify

import (
	"crypto/sha256"
	"slices"
)

// Code identifies the machine code and data of one output, whatever its debug information.
type Code [sha256.Size]byte

// Code returns the code of each riscv64 output in the named folder, by its path there.
func (o *Outputs) Code(folder string) map[string]Code {
	code := map[string]Code{}
	for _, f := range o.built {
		if f.folder.Name != folder {
			continue
		}
		sum := sha256.New()
		for _, part := range f.code {
			sum.Write(part[:])
		}
		code[f.name] = Code(sum.Sum(nil))
	}
	return code
}

// Beyond returns the extensions that the outputs were compiled for and isa lacks.
func (o *Outputs) Beyond(isa string) []string {
	var extensions []string
	for _, f := range o.built {
		extensions = append(extensions, beyond(isa, f.extensions)...)
	}
	slices.Sort(extensions)
	return slices.Compact(extensions)
}
