package ship

import (
	"io"
	"path"
	"regexp"
	"strings"
)

// wheel passes on the wheels that a build made, as they are.
var wheel = &Format{
	Name: FormatWheel,
	files: func(p *Package) (files []File) {
		for _, from := range p.Payload.Wheels {
			if name := path.Base(from); WheelProject(name) != "" {
				files = append(files, File{Name: name, Write: func(w io.Writer) error { return p.Payload.copyTo(w, from) }})
			}
		}
		return files
	},
}

var (
	wheelName      = regexp.MustCompile(`^([A-Za-z0-9][\w.]*)(?:-[\w.+!]+){4,5}\.whl$`)
	wheelSeparator = regexp.MustCompile(`[_.]+`)
)

// WheelProject returns the name that pip looks a wheel up by, or nothing if the file is not named as a wheel.
func WheelProject(file string) string {
	match := wheelName.FindStringSubmatch(file)
	if match == nil {
		return ""
	}
	return strings.ToLower(wheelSeparator.ReplaceAllString(match[1], "-"))
}
