package verify

import (
	"debug/buildinfo"
	"debug/elf"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/isa"
)

// DefaultISA is what the oldest boards run.
const DefaultISA = isa.Default

var (
	archAttribute = regexp.MustCompile(`rv64[ie][0-9a-z_]+`)
	// optional matches extensions beyond rv64gc that compilers emit by themselves.
	optional = regexp.MustCompile(`^(v|zb[abcs]|zbkb|zicond|zfa|zfh|zfhmin|zcb|zvbb|zve\d+[xfd]|xthead[a-z]+)$`)
)

// extensionsOf returns the optional extensions that the file was compiled for.
func extensionsOf(file *elf.File, content io.ReaderAt) []string {
	var extensions []string
	if section := file.Section(".riscv.attributes"); section != nil {
		attributes, _ := io.ReadAll(io.LimitReader(section.Open(), 4096))
		extensions, _ = isa.Parse(string(archAttribute.Find(attributes))) // a file need not name its ISA
		extensions = slices.DeleteFunc(extensions, func(name string) bool { return !optional.MatchString(name) })
	}
	if file.Section(".go.buildinfo") == nil {
		return extensions
	}
	if info, err := buildinfo.Read(content); err == nil {
		for _, setting := range info.Settings {
			if setting.Key == "GORISCV64" {
				extensions = append(extensions, assumedByGo(setting.Value)...)
			}
		}
	}
	return extensions
}

// assumedByGo returns the extensions of a profile that Go's compiler and runtime use without asking the CPU.
func assumedByGo(profile string) []string {
	extensions, _ := isa.Parse(profile) // Go accepts only profiles
	return slices.DeleteFunc(extensions, func(name string) bool {
		return !slices.Contains([]string{"v", "zba", "zbb", "zbs", "zfa", "zicond"}, name)
	})
}

// beyond returns those of extensions that baseline, such as rv64gcv_zba or rva22u64, lacks.
func beyond(baseline string, extensions []string) []string {
	has, _ := isa.Parse(baseline) // a baseline that cannot be read has no extensions
	return slices.DeleteFunc(slices.Clone(extensions), func(extension string) bool {
		return slices.Contains(has, extension) ||
			strings.HasPrefix(extension, "zve") && (slices.Contains(has, "v") || slices.Contains(extensions, "v"))
	})
}

// dispatchMarks are signs that code detects the CPU's extensions, or handles an illegal instruction.
var dispatchMarks = [][]byte{
	[]byte("getauxval"), []byte("hwprobe"), []byte("/proc/cpuinfo"), []byte("sigsetjmp"), []byte("__riscv_feature_bits"), []byte("\x00syscall\x00"),
}
