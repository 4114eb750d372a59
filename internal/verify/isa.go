package verify

import (
	"bytes"
	"debug/buildinfo"
	"debug/elf"
	"io"
	"regexp"
	"slices"
	"strings"
)

// DefaultISA is what the oldest boards run.
const DefaultISA = "rv64gc"

var (
	archAttribute = regexp.MustCompile(`rv64[ie][0-9a-z_]+`)
	// optional matches extensions beyond rv64gc that compilers emit by themselves.
	optional = regexp.MustCompile(`^(v|zb[abcs]|zbkb|zicond|zfa|zfh|zfhmin|zcb|zvbb|zve\d+[xfd]|xthead[a-z]+)(?:\d+p\d+)?$`)
)

var profiles = map[string][]string{
	"rva20u64": nil,
	"rva22u64": {"zba", "zbb", "zbs", "zfhmin"},
	"rva23u64": {"zba", "zbb", "zbs", "zfhmin", "v", "zicond", "zfa", "zcb", "zvbb"},
}

// extensionsOf returns the optional extensions that the file was compiled for.
func extensionsOf(file *elf.File, content io.ReaderAt) []string {
	var extensions []string
	if section := file.Section(".riscv.attributes"); section != nil {
		attributes, _ := io.ReadAll(io.LimitReader(section.Open(), 4096))
		for part := range strings.SplitSeq(string(archAttribute.Find(attributes)), "_") {
			if match := optional.FindStringSubmatch(part); match != nil {
				extensions = append(extensions, match[1])
			}
		}
	}
	if file.Section(".go.buildinfo") == nil {
		return extensions
	}
	if info, err := buildinfo.Read(content); err == nil {
		for _, setting := range info.Settings {
			if setting.Key == "GORISCV64" && len(profiles[setting.Value]) > 0 {
				extensions = append(extensions, "zba", "zbb", "zbs")
			}
		}
	}
	return extensions
}

// beyond returns those of extensions that isa, such as rv64gcv_zba or rva22u64, lacks.
func beyond(isa string, extensions []string) []string {
	parts := strings.Split(strings.ToLower(isa), "_")
	has := slices.Concat(parts[1:], profiles[parts[0]])
	if letters, ok := strings.CutPrefix(parts[0], "rv64"); ok {
		has = append(has, strings.Split(letters, "")...)
	}
	return slices.DeleteFunc(slices.Clone(extensions), func(extension string) bool {
		return slices.Contains(has, extension) ||
			strings.HasPrefix(extension, "zve") && (slices.Contains(has, "v") || slices.Contains(extensions, "v")) ||
			extension == "zfhmin" && slices.Contains(has, "zfh") ||
			slices.Contains([]string{"zba", "zbb", "zbs"}, extension) && slices.Contains(has, "b")
	})
}

// dispatchMarks are the ways in which code can learn what the CPU has, or survive guessing wrong.
var dispatchMarks = [][]byte{
	[]byte("getauxval"), []byte("hwprobe"), []byte("/proc/cpuinfo"), []byte("sigsetjmp"), []byte("__riscv_feature_bits"), []byte("\x00syscall\x00"),
}

// canDispatch reports whether the content could choose its instructions at run time.
func canDispatch(content io.Reader) bool {
	const overlap = 32
	buffer := make([]byte, 1<<20)
	for kept := 0; ; {
		n, err := io.ReadFull(content, buffer[kept:])
		if slices.ContainsFunc(dispatchMarks, func(mark []byte) bool { return bytes.Contains(buffer[:kept+n], mark) }) {
			return true
		}
		if err != nil {
			return false
		}
		kept = copy(buffer, buffer[len(buffer)-overlap:])
	}
}
