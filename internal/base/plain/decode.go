package plain

import (
	"regexp"
	"strings"

	"github.com/dustin/go-humanize"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// DecodeBOM drops a leading byte order mark, and converts UTF-16 that has one. Other bytes stay as they are.
func DecodeBOM(data []byte) []byte {
	data, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), data) // damaged UTF-16 becomes U+FFFD
	return data
}

var lineEnds = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n", "\ufeff", "")

// DecodeText reads a file as an editor may have saved it: DecodeBOM, with every line end made \n.
func DecodeText(data []byte) string { return lineEnds.Replace(string(DecodeBOM(data))) }

// ParseSize reads a disk size, where 8g and 8GB are powers of 1000, and 8GiB one of 1024.
func ParseSize(text string) (uint64, error) { return humanize.ParseBytes(text) }

var sizeUnit = regexp.MustCompile(`([kmgtpe])i?b?$`)

// ParseBinarySize reads a size as container engines do, where every unit is a power of 1024.
func ParseBinarySize(text string) (uint64, error) {
	return ParseSize(sizeUnit.ReplaceAllString(strings.ToLower(text), "${1}ib"))
}
