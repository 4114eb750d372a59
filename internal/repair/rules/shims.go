package rules

import (
	"embed"
	"path"
)

//go:embed shims
var shims embed.FS

// shimFolder is where stand-in headers go in the source.
const shimFolder = "portability"

// shim adds one of our stand-in headers to the source, to be found after the system's own.
func (d *draft) shim(header string) *draft {
	text, _ := shims.ReadFile("shims/" + path.Base(header)) // embedded
	return d.write(path.Join(shimFolder, header), string(text)).flags("-idirafter$SRC/" + shimFolder).
		because("This system has no " + header + ". The stand-in is used only where the real one is absent.")
}
